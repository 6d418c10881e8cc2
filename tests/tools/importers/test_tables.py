"""Tables as people save them."""

import json

import pytest

from evalledger.ledger.errors import InputError
from evalledger.tools.importers import Options
from evalledger.tools.importers.examine import examine

CLEAN = "task_id,score\nt1,1\nt2,0.5\nté,0\nt4,0.25\n"


@pytest.fixture
def check(tmp_path):
    def check(content, **options):
        (tmp_path / "t").write_bytes(content if isinstance(content, bytes) else content.encode())
        return examine(tmp_path / "t", Options(**options))

    return check


def figures(checked, *keys):
    return {m["title"]: tuple(m[key] for key in keys or ["recomputed"]) for m in checked.metrics}


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("cp1252"),
        CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";").replace(".", ","),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Results, May\nby A, B\n" + CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace("0.5", '"0,5"').replace("0.25", '"0,25"'),
        CLEAN.replace("task_id,score", " Task ID , SCORE "),
        CLEAN.replace("\n", "\n\n,\n"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("té", "task_id,score\nté"),
        CLEAN.replace("0.5", "50%").replace(",1", ",PASS").replace(",0\n", ",False\n"),
        "Agent results,\nExported,2027-01-05\n\n" + CLEAN,
        CLEAN + "Total,1.75\n",
        CLEAN + "Total,4\n",
        f"```csv\n{CLEAN}```\n",
        "| task | score |\n|:---|---:|\n| a | 1 |\n| b | ０．５ |\n| c | 0 |\n| d | .25 |\n",
        CLEAN + "\nAverage:,43.8%\nSource: the lab,\n",
        CLEAN + ",1.75\n",
        CLEAN + "**Macro avg of 4 tasks**,0.44\nWeighted avg,0.9\n",
        CLEAN.replace("t1", "Overall,0.4375\nt1"),
        CLEAN.replace("té", "Subtotal,1.5\nté") + "Subtotal,0.25\nGrand Total,1.75\n",
        "task,score,note\na,1\nb,0.5,slow\nc,0\nd,0.25\n",
        "task,is_hard,words,f1\na,1,9,1\nb,0,7,0.5\nc,1,3,0\nd,0,8,0.25\n",
        json.dumps([{"id": t, "a": {"b": {"f1": s}}} for t, s in enumerate([1, 0.5, 0, 0.25])]),
        CLEAN + "Average reward,0.44\nStd. dev.,0.43\nMax,1\nCount,4\n",
        CLEAN.replace("té", "# second day\nté") + "Source: the lab\n",
        "[draft] results\n" + CLEAN.replace(",1", ",✔️").replace(",0\n", ",I\n"),
        'task,reply,score\na,"so:\n{""x"": 1}",1\nb,,0.5\nc,,0\nd,,0.25\n',
        "id,label,lang,f1\n1,1,C,1\n2,0,C,0.5\n3,0,C,0\n4,1,C,0.25\n",
        json.dumps([{"id": t, "score": s} for t, s in enumerate([1, 0.5, 0, 0.25])])[:-1]
        + ', {"id": "average", "score": 0.44}]',
        ",task_id,score\n0,t1,1\n1,t2,0.5\n2,t3,0\n3,t4,0.25\n",
        "\r\n\r\n".join(json.dumps({"ID": t, "Score": s}) for t, s in enumerate([1, 0.5, 0, 0.25])),
        json.dumps([{"id": t, "m": {"f1": s}} for t, s in enumerate([True, "0.5", 0, 0.25])]),
    ],
)
def test_a_table_gives_the_result_of_the_clean_one(check, saved):
    checked = check(saved)
    assert figures(checked, "recomputed", "planned", "scored")["mean"] == (0.4375, 4, 4)
    assert [each for each in checked.findings if each.severity != "note"] == []


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (CLEAN + "t1,0\n", r"line 6: task 't1' is repeated.*--trial-column"),
        (CLEAN + "t1,\n", r"line 6: task 't1' is repeated"),
        ("task,score\nt1,\nt1,1\n", r"line 3: task 't1' is repeated"),
        (CLEAN.replace("0.5", "half"), r"line 3, column 'score': 'half' is not a score"),
        (CLEAN.replace("0.5", "0,5"), "line 3: 3 cells under a header of 2"),
        (CLEAN.replace("0.5", '"1,250"'), "decimal mark or a thousands mark"),
        ("task;score\na;0,5\nb;1.250\n", "decimal mark or a thousands mark"),
        (CLEAN.replace("t2", '"t2'), "line 3: a quoted cell"),
        (CLEAN.replace("t2", ""), "line 3, column 'task_id': empty"),
        (CLEAN + ",1\n", "line 6, column 'task_id': empty"),
        ("t1,1\nt2,0\n", "--task-column"),
        ("task,score\n", "no rows"),
        ("task,score,passed\nt1,0.5,0\n", "choose among 'score', 'passed' with --score-column"),
        ("task,score,score\nt1,0.5,0\n", "--score-column"),
        ("task,tokens,cost\nt1,512,0.1\n", "--score-column"),
        ("task,model,agent,score\nt1,a,b,1\n", "--system-column"),
        ("task,a,b\nt1,1,1\nt2,0,oops\nt3,1,0\nt4,1,0\n", "'oops' is not a score"),
        ("task,successes,trials\nt1,5,4\n", "no less than the successes"),
        ('{"task": 1, "score": 1}\n{"task": 2, "sco', "line 2"),
        ('{"task": 1, "score": 1}\n{"task": 2, "score": 1, "score": 0}', "given twice"),
        ("", "empty"),
        (CLEAN.replace("t2", "t\0"), "zero bytes"),
        ('// made on Monday\n{"task": 1, "score": 1}\n', "before the JSON"),
        ('/*\n a\n b\n c\n*/\n[\n {"task": 1, "score": 1},\n {"task": 2}]', "before the JSON"),
        ('Here:\r\n\r\n\r\n```json\r\n{\r\n "resolved": ["a", "b"]}\r\n```', "Markdown fence"),
        ('{"model": "m", "results": "to follow"}', "JSON, but not a result"),
        ("task,status,f1\na,ok,0.2\nb,ok,0.1\n", "--score-column"),
        (
            "task,seed,score\na,1,1\na,2,0\na,mean,0.5\n",
            "line 4, column 'seed': 'mean' is no trial",
        ),
        ("task,rating,flagged\na,4,0\nb,5,1\nc,2,0\n", "--score-column"),
        ("task,score\na,1\nx Total,1\nGrand Total,1\n", "'x Total' may be tasks or subtotals"),
        ("task,score\n\u00e9 1,1\ne\u0301\u00a01,0\n", "is repeated"),
        ("id,label,prediction\n1,1,1\n2,0,1\n", "--score-column"),
        ("task,passed,total\na,3,4\nb,1,4\n", "'passed' holds 3.*successes and trials"),
        ("task,run,score\na,old,1\na,new,0\nb,old,1\n", "may hold systems or trials"),
        ("model,task,score\nA,a,1\n,b,0\n", "line 3, column 'model': empty"),
        ("task,trial,score\na,,1\na,1,0\n", "line 2, column 'trial': empty"),
        ("task,trial,score\na,1,1\na,1.0,0\n", "trial 1, is repeated"),
        ("task,score\na,50%\nb,75\n", "line 3, column 'score': has no per cent sign"),
        ('id\tq\tscore\n1\t"a\t1\n2\tb\t0\n3\tc"\t0\n4\td\t1\n', "rows down to line 4"),
        (",score\nt1,1\nt2,0\n", "--task-column.*'index', 'score'"),
        (b"PK\x05\x06" + bytes(18), "save this workbook as CSV"),
    ],
)
def test_what_is_ambiguous_or_broken_names_its_cause(check, content, words):
    with pytest.raises(InputError, match=words):
        check(content)


def test_an_empty_cell_is_missing_and_not_zero(check):
    checked = check("task,baseline,agent\nt1,1,1\nt2,0,\nt3,error,0\n")
    keys = ("recomputed", "planned", "scored", "errored", "missing", "missing_as_zero")
    assert figures(checked, *keys)["mean (agent)"] == (0.5, 3, 2, 0, 1, 1 / 3)
    assert figures(checked, *keys)["mean (baseline)"] == (0.5, 3, 2, 1, 0, 1 / 3)


def test_a_total_that_does_not_recompute_is_a_mismatch(check):
    assert figures(check(CLEAN + "Mean,0.50\n"), "stated", "status") == {"mean": (0.5, "mismatch")}


def test_a_total_under_each_system_is_that_systems(check):
    checked = check("model,task,score\nA,a,1\nA,b,0\nA,Total,1/2\nB,a,1\nB,b,1\nB,Total,1/3\n")
    found = figures(checked, "recomputed", "planned", "status")
    assert (found["sum (A)"], found["sum (B)"]) == ((1, 2, "match"), (2, 2, "mismatch"))
    assert "line 7 gives 1/3, and 2 scores stand above it" in str(checked.findings)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (CLEAN.replace("t2", "total"), "line 3 (total) is taken for a group's total"),
        (CLEAN + "t5,-1\n", "except in the tasks t5 (-1)"),
        (CLEAN + "summary,0.44\n", "label it Total"),
        ("task,score,cost\na,1,0.2\nb,0.3\nc,0,0.1\n", "line 3: fewer cells"),
        ("id,q,trial,score\n1,a,1,1\n2,a,2,1\n3,b,1,0\n4,b,2,0\n", "only numbers the rows"),
        ("task,model,score\na,GPT,1\na,gpt,0\n", "count as different systems"),
    ],
)
def test_what_may_be_a_slip_is_a_warning(check, content, words):
    [finding] = check(content).findings
    assert (finding.rule.id, finding.severity) == ("results.doubt", "warning")
    assert words in finding.message


def test_an_infinite_score_is_a_warning(check):
    [finding] = check(CLEAN + "t5,inf\n").findings
    assert (finding.rule.id, finding.severity) == ("results.infinite", "warning")
    assert "score is infinite in the tasks t5" in finding.message


@pytest.mark.parametrize(
    ("scores", "claim", "status"),
    [
        ((100, 25), "62.5%", "match"),
        ((100, 25), "60.0%", "mismatch"),
        ((1.5, 0), "75%", "match"),
        ((1, 0), "0.5%", "mismatch"),
    ],
)
def test_a_claim_in_per_cent_fits_scores_in_per_cent(check, scores, claim, status):
    checked = check("task,score\na,{}\nb,{}\n".format(*scores), claims=[("mean", claim)])
    assert figures(checked, "status")["mean"] == (status,)


@pytest.mark.parametrize(
    ("column", "claim"), [("pass@1", "pass@1"), ("Token F1", "token_f1"), ("score", "win_rate")]
)
def test_a_claim_may_call_the_mean_by_its_column(check, column, claim):
    checked = check(
        CLEAN.replace("score", column), claims=[(claim, "0.44")], score_columns=[column]
    )
    assert figures(checked, "recomputed", "status")[claim] == (0.4375, "match")


def test_many_remarks_of_one_kind_leave_room_for_another(check):
    checked = check(CLEAN + "Median,0.4\n" * 20, tasks=["t1"])
    assert "results.outside" in {each.rule.id for each in checked.findings}


def test_a_task_named_like_a_total_stays_a_task_above_others(check):
    checked = check(CLEAN.replace("t2", "sum"))
    assert figures(checked, "scored") == {"mean": (4,)}
    assert "counts as a task" in checked.findings[0].message


@pytest.mark.parametrize(("last", "warnings"), [("0.75", 1), ("3", 1), ("0.5", 0), ("1", 0)])
def test_a_total_under_an_unknown_label_is_pointed_out(check, last, warnings):
    checked = check(f"task,score\n1,1\n2,0\n3,1\n4,1\nYhteensä,{last}\n")
    assert sum("label it Total" in each.message for each in checked.findings) == warnings


@pytest.mark.parametrize(("top", "warnings"), [("1.000000000000001", 0), ("1.01", 1)])
def test_a_rounding_error_is_no_stray_score(check, top, warnings):
    checked = check(f"task,score\na,{top}\nb,0.2\nc,0.9\nd,0.4\ne,0.1\n")
    assert sum("between 0 and 1" in each.message for each in checked.findings) == warnings


def test_named_columns_and_filters_are_taken_whatever_their_case(check):
    table = (
        "Who,Q,Try,Points,Part\nx,1,a,4,dev\nx,1,b,2,dev\nx,2,a,1,dev\nx,2,b,1,dev\nx,3,a,9,test\n"
    )
    columns = {"task_column": "q", "trial_column": "try", "system_column": "WHO"}
    checked = check(table, **columns, score_columns=["points"], where=[("part", "Dev")])
    assert figures(checked) == {"mean (x)": (2.0,)}
    assert checked.fields["columns"] == {
        "task": "Q",
        "trial": "Try",
        "system": "Who",
        "score": "Points",
    }
    with pytest.raises(InputError, match="no row has part=train"):
        check(table, **columns, score_columns=["points"], where=[("part", "train")])


def test_rows_of_counts_give_the_pass_rates_that_are_claimed(check):
    claims = [("pass@2", "0.75"), ("pass^2", "25,0 %"), ("pass^5", "0.1")]
    checked = check("task,successes,trials\na,1,4\nb,3,4\n", claims=claims)
    assert figures(checked, "recomputed", "status") == {
        "pass@1": (0.5, "not_stated"),
        "mean": (0.5, "not_stated"),
        "pass@2": (0.75, "match"),
        "pass^2": (0.25, "match"),
        "pass^5": (None, "not_recomputable"),
    }


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("0.44", "match"),
        ("0.438", "match"),
        ("0.437", "match"),
        ("0.4370", "mismatch"),
        ("44", "match"),
        ("43%", "mismatch"),
        ("0e999", "mismatch"),
    ],
)
def test_a_claim_is_compared_at_the_precision_printed(check, text, status):
    assert check(CLEAN, claims=[("mean", text)]).metrics[0]["status"] == status


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"claims": [("mean", "0.5")]}, "fits several figures; name one of 'mean,a', 'mean,b'"),
        ({"claims": [("bleu", "0.5")]}, "is no figure"),
        ({"claims": [("mean,a", "high")]}, "not a number"),
        ({"tasks": 1}, "holds 2 tasks, more than --tasks 1"),
        ({"tasks": ["x"]}, "none of its tasks"),
    ],
)
def test_options_that_do_not_fit_are_refused(check, options, words):
    with pytest.raises(InputError, match=words):
        check("task,a,b\nt1,1,0\nt2,0,0\n", **options)


def test_a_task_list_restricts_and_completes_the_plan(check):
    checked = check(CLEAN, tasks=["t1", "t2", "t9"])
    assert figures(checked, "recomputed", "planned", "missing") == {"mean": (0.75, 3, 1)}
    assert {each.rule.id for each in checked.findings} == {"results.outside", "results.missing"}
