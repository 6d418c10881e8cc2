"""Figures and settings as harnesses really write them, and what is said of doubtful ones."""

import json
import math
from array import array

import pytest

from evalledger.ledger.errors import InputError


def said(checked):
    return " ".join(each.message for each in checked.findings if each.severity == "warning")


def lm_eval(scores, stated, folder=".", **more):
    rows = tuple({"doc_id": n, "filtered_resps": [], "acc": s} for n, s in enumerate(scores))
    results = {"results": {"t": {"acc,none": stated}}, "n-samples": {}, **more}
    return {f"{folder}/results.json": results, f"{folder}/samples_t.jsonl": rows}


def single(value):
    return array("f", [value])[0]


@pytest.mark.parametrize(
    ("scores", "stated", "status"),
    [
        ([1, 1, 0], single(2 / 3), "match"),
        (["0.1", "0.7", "0.3"], "0.36666667", "match"),
        ([single(0.1), single(0.7), single(0.3)], single(1.1 / 3), "match"),
        ([1, 1, 0], single(0.66667), "mismatch"),
        ([0.1, 0.7, 0.3], 1.1 / 3 + 1e-7, "mismatch"),
    ],
)
def test_a_float32_figure_is_checked_to_its_own_precision(check_files, scores, stated, status):
    assert check_files(lm_eval(scores, stated)).metrics[0]["status"] == status


@pytest.mark.parametrize(("stated", "shown"), [(None, "null"), (math.nan, "nan")])
def test_a_stated_figure_that_is_no_number_is_named(check_files, stated, shown):
    assert f"gives {shown} for acc of t" in said(check_files(lm_eval([1, 0], stated)))
    wrapped = {"avg_score": stated, "cases": [{"id": n, "score": n} for n in (0, 1)]}
    assert f"gives {shown} for avg_score" in said(check_files({"w.json": wrapped}))


@pytest.mark.parametrize(("shots", "code"), [({"t": 5}, 0), ({}, 0), ({"t": 0}, 1)])
def test_compare_needs_the_same_number_of_shots(space, shots, code):
    for folder, given in (("a", {"t": 5}), ("b", shots)):
        (space.folder / folder).mkdir()
        more = {"n-shot": given, "versions": {"t": 1}}
        for name, content in lm_eval([1, 0], 0.5, folder, **more).items():
            rows = content if isinstance(content, tuple) else [content]
            (space.folder / name).write_text("\n".join(map(json.dumps, rows)))
    result = space.run("compare", "a", "b", "--json")
    assert (result.code, "shots 0 in B" in result.out) == (code, code == 1)


def tau2(**info):
    simulations = [{"task_id": 1, "reward_info": {"reward": 1}}]
    return {"info": {"environment_info": {"domain_name": "d"}, **info}, "simulations": simulations}


@pytest.mark.parametrize("effort", ["high", "low"])
def test_a_submissions_settings_are_held_against_its_run(check_files, effort):
    submission = {"reasoning_effort": "high", "results": {"d": {"pass_1": 100}}}
    run = tau2(agent_info={"llm_args": {"reasoning_effort": effort}})
    checked = check_files({"run.json": run, "submission.json": submission})
    assert ("high as reasoning_effort; the header has low" in said(checked)) == (effort == "low")


def test_compare_needs_the_same_limit_on_steps(space):
    for steps in (30, 200):
        (space.folder / f"{steps}.json").write_text(json.dumps(tau2(max_steps=steps)))
    refused = space.run("compare", "30.json", "200.json", "--json")
    assert refused.code == 1 and "max_steps: 30 in A, and 200 in B" in refused.out


def test_a_wide_table_of_unknown_names_warns_until_they_are_confirmed(check_files):
    table = {"t.csv": "id,alpha,beta\n1,0.2,0.5\n2,0.4,0.1\n"}
    assert "a guess that the scores are in 'alpha', 'beta'" in said(check_files(table))
    assert not said(check_files(table, score_columns=["alpha", "beta"]))


def test_a_list_of_metrics_is_a_summary_and_is_not_averaged(check_files):
    with pytest.raises(InputError, match="only a summary"):
        check_files({"t.csv": "metric,score\nfaithfulness,1.0\nrecall,0.5\n"})
    assert check_files({"t.csv": "metric,score\nrecall,1.0\nrecall,0.5\n"}).metrics[0]["n"] == 2


def test_the_json_says_which_formula_gives_a_claim(space):
    (space.folder / "t.csv").write_text("id,subject,score\n1,law,1\n2,law,1\n3,art,0\n")
    imported = space.ok("import", "t.csv", "--claim", "mean=0.50")
    for data in (imported, space.ok("report", imported["id"])):
        [claimed] = (each for each in data["metrics"] if each["status"] == "mismatch")
        assert claimed["explained_by"] == ["the macro average over 'subject' (--group-column)"]


def test_compare_tells_apart_groups_that_reuse_an_id_in_any_order(space):
    (space.folder / "a.csv").write_text("id,subject,score\n1,law,1\n1,art,0\n")
    (space.folder / "b.csv").write_text("id,subject,score\n1,art,0\n1,law,1\n")
    compared = space.ok("compare", "a.csv", "b.csv", "--group-column", "subject")
    assert (compared["both"], compared["neither"]) == (1, 1)


def test_a_count_that_is_written_with_a_decimal_is_checked(check_files):
    cases = [{"id": n, "passed": n > 0} for n in range(3)]
    checked = check_files({"w.json": {"n_passed": 3.0, "n_cases": 3.0, "cases": cases}})
    assert (checked.metrics[-1]["name"], checked.metrics[-1]["status"]) == ("n_passed", "mismatch")
