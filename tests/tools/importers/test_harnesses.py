"""The traps of each harness that no published file here shows. All these results are synthetic."""

import io
import json
import math
import zipfile
from importlib.metadata import EntryPoint

import pytest

from evalledger.ledger.errors import InputError
from evalledger.tools.importers import Options, registry
from evalledger.tools.importers.examine import examine
from evalledger.tools.importers.tasklist import tasks_from

STAMP = "2027-01-05T09-30-00.000001"


@pytest.fixture
def check(tmp_path):
    def check(files, path="", **options):
        for name, value in files.items():
            lines = value if name.endswith(".jsonl") else [value]
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text("\n".join(map(json.dumps, lines)))
        return examine(tmp_path / path, Options(**options))

    return check


def figures(checked, key="recomputed"):
    return {metric["title"]: metric.get(key) for metric in checked.metrics}


def said(checked, rule):
    return " ".join(each.message for each in checked.findings if each.rule.id == rule)


def test_tau_bench_counts_an_absent_trial_and_an_exception_as_failures(check):
    trials = [(0, 0, 1.0), (0, 1, 0.9999999), (1, 0, 1.0), (2, 0, 0.5), (2, 1, 0.0)]
    records = [{"task_id": t, "trial": n, "reward": r, "traj": []} for t, n, r in trials]
    records[0]["info"] = {"error": None}
    records[-1]["info"] = {"error": "boom"}
    checked = check({"r.json": records})
    assert figures(checked) == pytest.approx(
        {"pass^1": 0.5, "pass^2": 1 / 3, "average_reward": 0.7}
    )
    assert [checked.metrics[0][key] for key in ("planned", "errored", "missing")] == [6, 1, 1]
    with pytest.raises(InputError, match="task '0', trial 0, is repeated"):
        check({"r.json": records + records[:1]})


def tau2(rewards):
    simulations = [
        {
            "task_id": task,
            "trial": trial,
            "termination_reason": "infrastructure_error" if reward is None else "max_steps",
            "reward_info": {"reward": reward or 0},
        }
        for task, each in rewards.items()
        for trial, reward in enumerate(each)
    ]
    info = {
        "num_trials": 2,
        "agent_info": {"llm": "vendor/model-4.1-2025-04-14"},
        "user_info": {"llm": "small"},
        "environment_info": {"domain_name": "airline"},
    }
    return {"info": info, "tasks": [{"id": task} for task in rewards], "simulations": simulations}


def test_an_infinite_reward_is_refused(check):
    with pytest.raises(InputError, match="record 1: reward: is infinite"):
        check({"r.json": [{"task_id": 0, "reward": math.inf, "traj": []}]}, "r.json")
    with pytest.raises(InputError, match=r"simulation 2: reward_info\.reward: is infinite"):
        check({"r.json": tau2({"a": [1, -math.inf]})}, "r.json")


def test_tau2_says_which_treatment_of_infrastructure_errors_gives_the_submission(check):
    submission = {
        "model_name": "Model 4.1",
        "methodology": {"user_simulator": "large"},
        "results": {"airline": {"pass_1": 50.0, "pass_2": 0.0, "pass_3": None}},
    }
    results = tau2({"a": [1, None], "b": [1, 0]})
    checked = check({"submission.json": submission, "trajectories/airline.json": results})
    assert figures(checked, "status") == {
        "pass^1": "mismatch",
        "pass^2": "not_recomputable",
        "average_reward": "not_stated",
    }
    assert checked.metrics[0]["recomputed"] == 0.75
    assert checked.metrics[0]["claim_matches"] == ["missing_as_zero"]
    assert said(checked, "results.submission") == (
        "submission.json names large as user simulator; the header names small"
    )
    assert check({}, "submission.json").metrics[0]["status"] == "not_recomputable"


def test_tau2_reads_simulations_kept_one_to_a_file(check):
    results = tau2({"a": [1, 1], "b": [1, 0]})
    files = {f"simulations/{n}.json": each for n, each in enumerate(results.pop("simulations"))}
    checked = check({"results.json": results, **files})
    assert figures(checked) == {"pass^1": 0.75, "pass^2": 0.5, "average_reward": 0.75}
    assert checked.findings == []


def test_swe_bench_counts_a_repeated_id_once(check):
    report = {"total_instances": 4, "resolved_instances": 3, "resolved": ["a", "b", "a"]}
    checked = check({"r.json": report})
    assert figures(checked) == {"resolved_rate": 0.5, "resolved_instances": 2}
    assert "3 entries for 2 instances" in said(checked, "results.repeated")
    assert "states 3" in said(checked, "claim.mismatch")


def test_swe_bench_reads_the_layout_of_three_lists(check):
    lists = {"no_generation": ["a"], "no_logs": ["b"], "resolved": ["c", "d"]}
    checked = check({"r.json": lists}, tasks=10, claims=[("resolved_rate", "20.0%")])
    assert figures(checked, "status") == {"resolved_rate": "match"}


def lm_eval(scores, results, **more):
    files = {
        f"samples_{task}_{STAMP}.jsonl": [
            {"doc_id": doc, "filtered_resps": [], "acc": score} for doc, score in rows
        ]
        for task, rows in scores.items()
    }
    sizes = {task: {"effective": len(dict(rows))} for task, rows in scores.items()}
    return files | {f"results_{STAMP}.json": {"results": results, "n-samples": sizes, **more}}


@pytest.mark.parametrize(("stated", "status"), [(0.25, "match"), (0.5, "match"), (0.4, "mismatch")])
def test_an_lm_eval_group_is_weighted_by_size_or_not(check, stated, status):
    scores = {"a_b": [(0, 1)], "a": [(0, 0), (1, 0), (2, 0)]}
    results = {"a_b": {"acc,none": 1}, "a": {"acc,none": 0}, "all": {"acc,none": stated}}
    checked = check(lm_eval(scores, results, group_subtasks={"all": ["a_b", "a"], "a": []}))
    assert list(figures(checked, "status").values()) == ["match", "match", status]


def test_lm_eval_rows_without_filters_are_taken_in_order_and_other_runs_are_left_alone(check):
    files = lm_eval({"t": [(0, 0), (1, 0), (0, 1), (1, 0)]}, {"t": {"acc,x": 0, "acc,y": 0.5}})
    files["samples_t_2026-01-01T00-00-00.1.jsonl"] = [{"doc_id": 0, "filtered_resps": [], "acc": 1}]
    checked = check(files, f"results_{STAMP}.json")
    assert figures(checked, "status") == {"acc (t, x)": "match", "acc (t, y)": "match"}
    assert figures(check({}, "samples_t_2026-01-01T00-00-00.1.jsonl")) == {"acc (t, none)": 1}


@pytest.mark.parametrize(("aggregation", "status"), [("mean", "match"), ("f1", "not_recomputable")])
def test_an_lm_eval_metric_that_is_a_function_takes_its_aggregation(check, aggregation, status):
    listed = {"metric_list": [{"metric": "def pass_at_k(): ...", "aggregation": aggregation}]}
    files = lm_eval({"t": [(0, 0), (1, 0)]}, {"t": {"pass@1,none": 0.5}}, configs={"t": listed})
    for row in files[f"samples_t_{STAMP}.jsonl"]:
        row["pass@1"] = row["doc_id"]
    assert check(files).metrics[0]["status"] == status


def test_a_repeated_lm_eval_row_is_named_by_its_file_and_line(check):
    with pytest.raises(InputError, match=r"jsonl, line 2: task '0' of t is repeated"):
        check(lm_eval({"t": [(0, 1), (0, 1)]}, {"t": {"acc,none": 1}}), f"results_{STAMP}.json")


def inspect_log(values, reducer=None, metric=None, **spec):
    samples = [
        {"id": 1, "epoch": epoch, "scores": {"s": {"value": value}}}
        for epoch, value in enumerate(values, 1)
    ]
    metric = {"name": "accuracy", "value": 0.123, **(metric or {})}
    return {
        "status": "success",
        "eval": {"task": "t", "model": "m", "config": {"epochs": len(values)}, **spec},
        "plan": {},
        "results": {"scores": [{"name": "s", "reducer": reducer, "metrics": {"accuracy": metric}}]},
        "samples": samples[::-1],
    }


@pytest.mark.parametrize(
    "log",
    [
        inspect_log(["C"], reducer="my_reducer"),
        inspect_log(["C"], reducer="collect"),
        inspect_log(["C", "I", "N"], reducer="mode"),
        inspect_log([0.6, 0.7], reducer="at_least_2"),
        inspect_log(["good", "bad"], reducer="mean"),
        inspect_log(["C"], metric={"params": {"to_float": "mine"}}),
        inspect_log(["C"], scorers=[{"name": "s", "metrics": [{"name": "accuracy"}]}]),
    ],
)
def test_inspect_code_that_the_log_does_not_hold_is_not_called_a_mismatch(check, log):
    assert check({"log.json": log}).metrics[0]["status"] == "not_recomputable"


def test_a_threshold_is_no_excuse_where_each_score_is_a_pass_or_a_failure(check):
    log = inspect_log(["C", "I"], reducer="at_least_2")
    assert check({"log.json": log}).metrics[0]["status"] == "mismatch"


def test_a_rate_over_several_trials_is_not_held_to_a_whole_count_of_tasks(check):
    checked = check({"r.json": tau2({"a": [1, 1], "b": [0, 0]})}, claims=[("pass^1", "0.75")])
    assert said(checked, "claim.mismatch").endswith("give 0.5000 of 2 (1 of them)")


def test_a_pass_rate_that_errors_leave_undefined_is_given_with_them_as_failures(check):
    checked = check({"r.json": tau2({"a": [1, 1], "b": [1, None]})}, claims=[("pass^2", "50%")])
    assert "with the rest as failures, it is 50.00%" in said(checked, "claim.not_recomputable")


def test_an_lm_eval_group_is_not_recomputed_without_one_of_its_tasks(check):
    results = {name: {"acc,none": 0.5} for name in "abg"}
    rows = {"a": [(0, 1)], "b": [(0, "unscored")]}
    checked = check(lm_eval(rows, results, group_subtasks={"g": ["a", "b"]}))
    assert figures(checked, "status")["acc (g, none)"] == "not_recomputable"


def test_a_list_of_ids_that_is_text_is_refused(check):
    with pytest.raises(InputError, match="unresolved_ids should be a list"):
        check({"r.json": {"resolved_ids": ["a"], "unresolved_ids": "b,c"}})


def test_a_swe_bench_map_may_hold_an_object_for_each_instance(check):
    details = {"a": {"resolved": True, "cost": 0.4}, "b": {"resolved": False}}
    assert figures(check({"r.json": details}, tasks=4)) == {"resolved_rate": 0.25}


def test_fewer_tasks_than_the_file_declares_are_pointed_out(check):
    checked = check({"r.json": {"total_instances": 500, "resolved_ids": ["a"]}}, tasks=300)
    assert "declares 500 tasks, and --tasks 300" in said(checked, "results.header")


def test_the_earliest_inspect_epoch_wins_a_tie_whatever_the_order_in_the_file(check):
    log = inspect_log([0.1, "yes", *(n / 100 for n in range(20, 27)), "0.1", True], reducer="mode")
    assert check({"log.json": log}).metrics[0]["recomputed"] == 0.1


def test_an_inspect_value_that_is_no_score_counts_as_zero_and_is_named(check):
    checked = check({"log.json": inspect_log(["C", "good"])})
    assert checked.metrics[0]["recomputed"] == 0.5
    assert "'good' count as 0" in said(checked, "results.note")


def test_a_zip_bomb_is_refused_unread(tmp_path):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as log:
        log.writestr("header.json", "{}")
        log.getinfo("header.json").file_size = 2**31
    (tmp_path / "log.eval").write_bytes(packed.getvalue())
    with pytest.raises(InputError, match="compression bomb"):
        examine(tmp_path / "log.eval", Options())


@pytest.mark.parametrize(
    "text",
    [
        '["a", "b", "a"]',
        '{"instance_ids": ["a", "b"]}',
        "\ufeffa\r\n\r\nb\r\n",
        "instance_id\na\nb\n",
        "repo;Instance ID\nx;a\nx;b\n",
        '{"instance_id": "a"}\n{"instance_id": "b"}\n',
    ],
)
def test_a_task_list_is_read_in_any_usual_form(tmp_path, text):
    (tmp_path / "tasks").write_bytes(text.encode())
    assert tasks_from(str(tmp_path / "tasks")) == ["a", "b"]


@pytest.mark.parametrize(
    "given", ["0", "-3", "9" * 5000, "absent.json"], ids=lambda given: given[:9]
)
def test_a_bad_number_of_tasks_is_refused(given):
    with pytest.raises(InputError, match=given[:9]):
        tasks_from(given)


def test_a_plugged_in_format_that_is_broken_is_named(check, monkeypatch):
    point = EntryPoint("mine", "no_such_module:FORMAT", registry.ENTRY_POINTS)
    monkeypatch.setattr(registry, "entry_points", lambda group: [point])
    monkeypatch.setattr(registry, "installed_formats", registry.installed_formats.__wrapped__)
    with pytest.raises(InputError, match=r"'mine'.*does not load"):
        check({"t.jsonl": [{"task": 1, "score": 1}]}, "t.jsonl")
