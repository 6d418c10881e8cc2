"""A small synthetic result of each harness, with the traps of its layout."""

import json
import math
import random

import pytest

from evalledger.ledger.errors import InputError
from support.checked import figures_of, warnings_of
from support.extras import optional


def harbor_job(mean, **more):
    rewards = {"reward": {"1.0": ["a__1", "a__2"], "0.0": ["b__1"]}}
    entry = {"metrics": [{"mean": mean}], "reward_stats": rewards}
    entry["exception_stats"] = {"Timeout": ["a__2", "b__2"]}
    return {"n_total_trials": 4, "stats": {"evals": {"bot": entry}}, **more}


def harbor_trial(task, verified):
    return {"task_name": task, "trial_name": f"{task}__x", "verifier_result": verified}


def terminal_bench(*verdicts, **stated):
    rows = [
        {"trial_name": "t", "task_id": f"t{at % 2}", "is_resolved": verdict}
        for at, verdict in enumerate(verdicts)
    ]
    return {"results": rows, "resolved_ids": ["t0"], **stated}


def deepeval_case(question, score):
    metrics = [{"name": "Relevancy", "score": score}]
    return {"input": question, "success": score > 0.5, "metricsData": metrics}


def promptfoo(version=3):
    rows = [
        {"testIdx": 0, "promptIdx": 0, "success": True, "score": 1, "failureReason": 0},
        {"testIdx": 1, "promptIdx": 0, "success": False, "score": 0.5, "failureReason": 1},
    ]
    prompts = [{"metrics": {"score": 1.5, "testPassCount": 1, "testFailCount": 1}}]
    return {"results": {"version": version, "prompts": prompts, "results": rows}}


def helm_stat(name, split, mean, **more):
    return {"name": {"name": name, "split": split, **more}, "mean": mean, "count": 1}


def helm_instance(task, split, score, **more):
    stats = [helm_stat("exact_match", split, score, **more), helm_stat("num_references", split, 4)]
    return {"instance_id": task, "train_trial_index": 0, "stats": stats, **more}


def mt_bench(question, turn, score):
    return {"question_id": question, "model": "m", "judge": ["j"], "turn": turn, "score": score}


UNSTATED = "not_stated"
TYPOS = {"perturbation": {"name": "typos"}}
CASES = {
    "harbor job, leaving out a trial without a result": (
        {"result.json": harbor_job(2 / 3)},
        {"mean": (0.6667, "match")},
    ),
    "harbor job, counting it as 0": ({"result.json": harbor_job(0.5)}, {"mean": (0.5, "match")}),
    "harbor folder": (
        {
            "result.json": harbor_job(0.75),
            "a1/result.json": harbor_trial("a", {"rewards": {"reward": 1}}),
            "a2/result.json": harbor_trial("a", {"rewards": {"reward": 1}}),
            "b1/result.json": harbor_trial("b", {"rewards": None}),
            "b2/result.json": harbor_trial("b", {"rewards": {"reward": 0}}),
        },
        {"mean": (0.5, "mismatch")},
    ),
    "terminal-bench file": (
        {"r.json": terminal_bench(True, None, False, False, accuracy=0.25, pass_at_k={"2": 0.5})},
        {"accuracy": (0.25, "match"), "pass@2": (0.5, "match")},
    ),
    "terminal-bench folders": (
        {
            "run1/results.json": terminal_bench(True, True, accuracy=1.0),
            "run2/results.json": terminal_bench(True, False, accuracy=0.5),
        },
        {"accuracy": (0.75, UNSTATED)},
    ),
    "browsergym": (
        {
            "2026-01-01_10-00-00_Bot_on_web.a_1/summary_info.json": {"cum_reward": 1},
            "2026-01-01_10-00-01_Bot_on_web.b_7/summary_info.json": {"cum_reward": 0},
            "_2026-01-01_09-00-01_Bot_on_web.b_7/summary_info.json": {"cum_reward": 0},
        },
        {"cum_reward": (0.5, UNSTATED)},
    ),
    "deepeval": (
        {
            "notes.txt": "none",
            ".deepeval/.latest_test_run.json": {
                "testRunData": {
                    "testCases": [deepeval_case("a", 0.9)],
                    "conversationalTestCases": [deepeval_case("b", 0.4)],
                    "testPassed": 1,
                    "testFailed": 1,
                }
            },
        },
        {"Relevancy": (0.65, UNSTATED), "pass_rate": (0.5, UNSTATED), "testPassed": (1, "match")},
    ),
    "promptfoo": (
        {"out.json": promptfoo()},
        {"score": (0.75, UNSTATED), "pass_rate": (0.5, UNSTATED), "testPassCount": (1, "match")},
    ),
    "mt-bench": (
        {"j.jsonl": (mt_bench(1, 1, 9), mt_bench(1, 2, -1), mt_bench(2, 1, 6), mt_bench(2, 2, 3))},
        {"mean": (6, UNSTATED)},
    ),
    "alpaca-eval": (
        {
            "a.json": [
                {"instruction": f"q{each}", "generator_2": "m", "preference": each}
                for each in (2, 1, 0, 1.9)
            ]
        },
        {"win_rate": (0.6, UNSTATED)},
    ),
    "evalplus": (
        {
            "e.json": {
                "eval": {
                    "a": [{"base_status": "pass", "plus_status": "pass"}],
                    "b": [{"base_status": "fail", "plus_status": "pass"}],
                    "c": [{"base_status": "pass", "plus_status": "timeout"}],
                }
            }
        },
        {"base": (0.6667, UNSTATED), "plus": (0.3333, UNSTATED)},
    ),
    "older evalplus": (
        {
            "e.json": {
                "eval": {
                    "a": {"base": [["failed", []]], "plus": []},
                    "b": {"base": [["success", []]], "plus": [["success", []]]},
                }
            }
        },
        {"base": (0.5, UNSTATED), "plus": (0.5, UNSTATED)},
    ),
    "bfcl": (
        {"s.json": ({"accuracy": 0.75, "correct_count": 3, "total_count": 4}, {"id": 2})},
        {"accuracy": (0.75, "match"), "correct_count": (3, "match")},
    ),
    "openai-evals": (
        {
            "log.jsonl": (
                {"spec": {"eval_name": "toy"}},
                {"sample_id": "a", "type": "sampling", "data": {}},
                {"sample_id": "a", "type": "match", "data": {"correct": True}},
                {"sample_id": "b", "type": "match", "data": {"correct": False}},
                {"final_report": {"accuracy": 0.5}},
            )
        },
        {"accuracy": (0.5, "match")},
    ),
    "helm": (
        {
            "per_instance_stats.json": [
                helm_instance("a", "test", 1),
                helm_instance("a", "test", 0, **TYPOS),
                helm_instance("b", "test", 0),
                helm_instance("c", "valid", 1),
            ],
            "stats.json": [
                helm_stat("exact_match", "test", 0.1, **TYPOS),
                helm_stat("exact_match", "test", 0.5),
                helm_stat("exact_match", "valid", 1),
            ],
        },
        {"exact_match (test)": (0.5, "match"), "exact_match (valid)": (1, "match")},
    ),
    "human-eval": (
        {"s.jsonl": tuple({"task_id": "a", "completion": "", "passed": n < 1} for n in range(4))},
        {"pass@1": (0.25, UNSTATED), "mean": (0.25, UNSTATED)},
    ),
    "ragas": (
        {"r.csv": "user_input,response,faithfulness,context_recall\nWho?,a,1,0.5\nWhy?,b,0.5,\n"},
        {"mean (faithfulness)": (0.75, UNSTATED), "mean (context_recall)": (0.5, UNSTATED)},
    ),
    "swe-bench, on some of the predictions": (
        {
            "r.json": {
                "total_instances": 2,
                "submitted_ids": ["a", "b", "c"],
                "resolved_ids": ["a"],
                "unresolved_ids": ["b"],
            }
        },
        {"resolved_rate": (0.5, UNSTATED)},
    ),
    "lm-eval's perplexities": (
        {
            "results.json": {
                "results": {"t": {"word_perplexity,none": math.e, "bits_per_byte,none": 0.3}},
                "configs": {},
            },
            "samples_t.jsonl": (
                {"doc_id": 0, "word_perplexity": [-3, 1], "bits_per_byte": [-3, 10]},
                {"doc_id": 1, "word_perplexity": [-1, 3], "bits_per_byte": [-1, 10]},
            ),
        },
        {
            "word_perplexity (t, none)": (2.7183, "match"),
            "bits_per_byte (t, none)": (0.2885, "mismatch"),
        },
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_a_harness_gives_its_figures(check_files, case):
    files, figures = CASES[case]
    assert figures_of(check_files(files)) == figures


def damaged(value, rng):
    """Return JSON data in which one value, at any depth, is replaced."""
    if not isinstance(value, dict | list | tuple) or not value or rng.random() < 0.15:
        return rng.choice([None, True, -1, 10**400, math.nan, "", "x" * 500, [], {}, [None], [[1]]])
    if isinstance(value, dict):
        key = rng.choice(list(value))
        return value | {key: damaged(value[key], rng)}
    at = rng.randrange(len(value))
    return type(value)([*value[:at], damaged(value[at], rng), *value[at + 1 :]])


@pytest.mark.parametrize("case", CASES)
def test_no_damage_ends_in_a_traceback(check_files, tmp_path, case):
    files, rng = CASES[case][0], random.Random(case)
    for _ in range(25):
        name = rng.choice(list(files))
        try:
            checked = check_files(files | {name: damaged(files[name], rng)})
        except InputError as error:
            assert str(tmp_path) in str(error)
        else:
            json.dumps([checked.metrics, checked.fields], allow_nan=False)


def test_lighteval_is_recomputed_from_its_details_and_not_without_them(check_files, tmp_path):
    pyarrow = optional("pyarrow.parquet")
    results = {"a|0": {"em": 0.5, "em_stderr": 0.5}, "b|0": {"em": 1.0}, "all": {"em": 0.75}}
    files = {"results/m/results_D.json": {"config_general": {}, "results": results}}
    assert "only a summary" in warnings_of(check_files(files))
    (folder := tmp_path / "details/m/D").mkdir(parents=True)
    for task, scores in {"a|0": [1, 0], "b|0": [1]}.items():
        rows = [{"doc": {"id": str(at)}, "metric": {"em": s}} for at, s in enumerate(scores)]
        table = pyarrow.Table.from_pylist(rows)
        pyarrow.parquet.write_table(table, folder / f"details_{task}_D.parquet")
    assert figures_of(check_files(files)) == {
        "em (a|0)": (0.5, "match"),
        "em (b|0)": (1, "match"),
        "em (all)": (0.75, "match"),
    }


@pytest.mark.parametrize(("version", "warned"), [(3, False), (4, True)])
def test_a_newer_version_of_a_format_is_a_warning(check_files, version, warned):
    assert ("version 4" in warnings_of(check_files({"o.json": promptfoo(version)}))) == warned


def test_a_file_that_contradicts_swe_bench_is_not_read_as_it(check_files):
    rows = [{"id": "a", "passed": True}, {"id": "a2", "passed": False}]
    checked = check_files({"r.json": {"resolved_ids": ["a"], "results": rows}})
    assert (checked.format, figures_of(checked)["mean"]) == ("json", (0.5, UNSTATED))


def test_tasks_that_were_only_counted_are_not_paired(space):
    (space.folder / "s.json").write_text('{"accuracy": 1, "correct_count": 2, "total_count": 2}')
    assert "cannot be paired" in space.run("compare", "s.json", "s.json").err


def test_inspects_groups_and_clusters_are_recomputed(check_files):
    grouped = {"metric": {"name": "accuracy"}, "group_key": "topic", "all": "groups"}
    metrics = {
        "x": {"name": "x", "value": 1.0, "params": grouped},
        "all": {"name": "all", "value": 0.5, "params": grouped},
        "stderr": {"name": "stderr", "value": 0.375, "params": {"cluster": "topic"}},
    }
    log = {
        "status": "success",
        "plan": {},
        "eval": {"task": "t", "model": "m"},
        "results": {"total_samples": 4, "scores": [{"name": "s", "metrics": metrics}]},
        "samples": [
            {"id": at, "metadata": {"topic": topic}, "scores": {"s": {"value": topic == "x"}}}
            for at, topic in enumerate("xyyy")
        ],
    }
    found = figures_of(check_files({"log.json": log}))
    assert [found[f"{name} (s, mean)"][1] for name in metrics] == ["match"] * 3


@pytest.mark.parametrize("ending", ["_64", "_64_1", "_64_e6d2d5"])
def test_an_episodes_task_is_named_without_its_date_or_seed(check_files, ending):
    checked = check_files(
        {
            f"2026-01-01_10-00-00_Bot_on_web.a{ending}/summary_info.json": {"err_msg": "down"},
            f"2026-01-01_10-00-01_Bot_on_web.b{ending}/summary_info.json": {"cum_reward": 1},
        }
    )
    assert any("(tasks web.a)" in each.message for each in checked.findings)
