"""A column is the score because its name or the user says so, and a mismatch is the last resort."""

import pytest

from evalledger.ledger.errors import InputError
from support.checked import figures_of, warnings_of

SUBJECTS = "id,subject,score\n1,law,1\n2,law,1\n3,law,1\n4,art,0\n"


@pytest.fixture
def check(check_files):
    return lambda table, **options: check_files({"t.csv": table}, **options)


def column(name, *cells):
    return f"id,{name}\n" + "".join(f"t{at},{cell}\n" for at, cell in enumerate(cells))


@pytest.mark.parametrize(
    "table",
    [
        column("temp", 0.2, 0.7, 0.2),
        column("topP", 0.9, 1, 1),
        column("knob", 0.3, 0.3, 0.3, 0.3),
        column("train_trial_index", 0, 0, 1),
        column("sample_number", 0, 0, 1),
        column("task_difficulty", 0.1, 0.5, 0.9),
        column("truncated", 0, 1, 0),
        column("used_tool", "true", "false", "true"),
        column("multimodal", "yes", "no", "no"),
        column("status", "success", "success", "failed"),
        column("result", "ok", "ok", "error"),
        column("success,rouge", "true,0.2", "true,0.4"),
    ],
)
def test_what_may_be_no_score_is_asked_about(check, table):
    with pytest.raises(InputError, match="--score-column"):
        check(table)


@pytest.mark.parametrize(
    "table",
    [
        column("status", "PASS", "FAIL"),
        column("success", "true", "false"),
        column("judge_score,temp", "1,0.2", "0,0.7"),
        column("verdict", "Correct Answer", "Wrong Answer"),
    ],
)
def test_a_name_that_says_score_is_enough(check, table):
    checked = check(table)
    assert (figures_of(checked)["mean"], warnings_of(checked)) == ((0.5, "not_stated"), "")


def test_a_guessed_column_gives_no_mismatch_until_it_is_confirmed(check):
    table, claims = column("rouge", 0.2, 0.4), [("mean", "0.90")]
    assert "--score-column" in warnings_of(check(table))
    assert figures_of(check(table, claims=[("mean", "0.30")]))["mean"] == (0.3, "match")
    assert figures_of(check(table, claims=claims))["mean"] == (None, "not_recomputable")
    confirmed = check(table, claims=claims, score_columns=["rouge"])
    assert figures_of(confirmed)["mean"] == (0.3, "mismatch")


def test_a_corpus_metric_that_differs_is_not_recomputable(check):
    checked = check(column("bleu", 20, 40), score_columns=["bleu"], claims=[("bleu", "27.1")])
    assert figures_of(checked)["bleu"] == (None, "not_recomputable")


@pytest.mark.parametrize(
    ("table", "words"),
    [
        (column("score", 8, -1, 9, -1), "Without them the rows average 8.5"),
        (column("score,error", "1,", "0,rate limit"), "1 of 2 records ended in an error"),
        (column("correct", "true", "null"), "1 of 2 planned records are absent"),
    ],
)
def test_a_marker_of_failure_is_noticed(check, table, words):
    assert words in warnings_of(check(table))


@pytest.mark.parametrize("table", [column("score", -1, -2, 3), column("score,error", "0,None")])
def test_an_honest_twin_has_no_warning(check, table):
    assert warnings_of(check(table)) == ""


@pytest.mark.parametrize(
    ("table", "claim", "words"),
    [
        (SUBJECTS, "0.50", "macro average over 'subject'"),
        (column("score", 5, 4, 2, 1), "50.0", "--pass-mark 4"),
        (column("score,error", "1,", "0,", "0,timeout"), "0.50", "1 failures dropped"),
        ("id,trial,score\na,1,1\na,2,0\nb,1,0\nb,2,0\n", "0.50", "the best of each task's trials"),
    ],
)
def test_the_formula_that_gives_a_claim_is_named(check, table, claim, words):
    assert words in str(check(table, claims=[("mean", claim)]).findings)
    assert words not in str(check(table, claims=[("mean", "0.123")]).findings)


@pytest.mark.parametrize(
    ("table", "options", "mean"),
    [
        (SUBJECTS, {"group_column": "subject"}, 0.5),
        ("id,task,score\n1,law,1\n2,law,1\n1,art,0\n", {"group_column": "task"}, 0.5),
        (column("score", 5, 4, 2, 1), {"pass_mark": 4}, 0.5),
        (column("pred,gold", "A,A", "1.0,1", "B,C", ",C"), {"match": ("pred", "gold")}, 0.5),
        ("id,score\na,1\nb,0\na,0\n", {"repeats": "first"}, 0.5),
        ("id,score\na,1\nb,0\na,0\n", {"repeats": "last"}, 0),
        ("id,score\na,1\nb,0\na,0\n", {"repeats": "trials"}, 0.25),
    ],
)
def test_an_option_gives_its_formula(check, table, options, mean):
    checked = check(table, claims=[("accuracy", f"{mean:.3f}")], **options)
    assert figures_of(checked)["accuracy"] == (mean, "match")


def test_every_repeat_is_listed(check):
    with pytest.raises(InputError, match=r"line 4: task 'a'.*--repeats.*line 5 \(task 'b'\)"):
        check("id,score\na,1\nb,0\na,0\nb,1\n")


def test_compare_gives_the_warnings_of_check(space):
    (space.folder / "a.csv").write_text(column("rouge", 0.2, 0.4))
    (space.folder / "b.csv").write_text(column("score", 0.3, 0.4))
    imported = space.ok("import", "a.csv")["id"]
    for first in ("a.csv", imported):
        assert "a guess that the scores are in 'rouge'" in str(
            space.ok("compare", first, "b.csv")["findings"]
        )
        space.ok("compare", first, "b.csv", "--strict", code=1)
