"""``evalledger show ID --task TASK``, which prints what a task's page shows."""

import io

import pytest

from evalledger.ledger.store import cache
from support.reports import HOSTILE
from support.sites import BAD_REPLY, ERASED, GOOD_REPLY, MARKUP
from support.systems import NEW, write_comparison
from support.tamper import edit_body


def test_it_prints_each_systems_conversation_behind_a_margin(browsed):
    printed = browsed.run("show", browsed.quiz, "--task", "t01").out
    assert f"{NEW} did worse than the baseline." in printed
    for line in (f"assistant: {GOOD_REPLY} 2.", f"assistant: {BAD_REPLY}.", "calls add: to: 1"):
        assert f"  | {line}\n" in printed
    assert MARKUP[0] in printed


def test_a_terminal_gets_them_side_by_side(browsed, monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setattr(io, "StringIO", Terminal)
    monkeypatch.setenv("COLUMNS", "120")
    lines = browsed.run("show", browsed.quiz, "--task", "t01").out.splitlines()
    assert ["2", "0"] in [line.replace("│", " ").split() for line in lines]


def test_its_json_has_scores_standings_and_failed_attempts(browsed):
    [shown] = browsed.ok("show", browsed.quiz, "--task", "t02")["rounds"]
    columns = [(c["system"], c["state"], c["standing"], c["scores"]) for c in shown["columns"]]
    assert columns == [
        ("old", "retried", "baseline", {"accuracy": 0, "latency": 2}),
        (NEW, "completed", "better", {"accuracy": 1, "latency": 2}),
    ]
    assert HOSTILE[3] in shown["failures"][0]["message"]


def test_erased_text_and_a_runs_text(browsed):
    printed = browsed.run("show", browsed.sums, "--task", "t00").out
    assert "The text was erased at event" in printed and ERASED not in printed
    assert "early answers 4" in browsed.run("show", browsed.runs[0], "--task", HOSTILE[3]).out


def test_the_systems_of_one_table_stand_side_by_side(browsed):
    [shown] = browsed.ok("show", browsed.table, "--task", "y")["rounds"]
    scores = {column["system"]: column["scores"]["score"] for column in shown["columns"]}
    assert scores == {"plain": 1, MARKUP[0]: 0}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--task", "t99"], "t99"),
        (["--task", "t0"], "t03"),
        (["--task", ""], "--task is empty"),
        (["--task", "t01", "--attachment", "x"], "give one"),
        ([], "add --task TASK"),
    ],
)
def test_a_task_that_is_not_clear_is_refused(browsed, options, message):
    assert message in browsed.ok("show", browsed.quiz, *options, code=2)["error"]


def test_it_checks_only_what_it_shows_and_an_edit_of_that_is_caught(browsed, tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "SMALLEST", 10)
    space, command = browsed.copy(tmp_path), ["show", browsed.quiz, "--task", "t01"]
    [shown] = space.ok(*command)["rounds"]
    assert "Every byte was last checked on" in space.run(*command).err
    edit_body(space.ledger, shown["columns"][1]["event"], lambda body: body.update(version=9))
    assert "did not pass the audit" in space.ok(*command, code=1)["error"]


def test_an_input_that_was_erased_is_shown_as_such(space):
    write_comparison(space).ok("run")
    space.ok("erase", "--containing", "3+1", "--name", "transcript", "--reason", "asked")
    assert "Input: The text was erased at" in space.run("show", "quiz", "--task", "t03").out
    assert "Input:\n  | 2+1" in space.run("show", "quiz", "--task", "t02").out


def test_a_system_without_a_result_does_not_pass_for_a_tie(space):
    crash = 'if (n, system.name) == (1, "old"): raise OSError("down")'
    write_comparison(space, solve=crash, keys="max_attempts = 1")
    assert "count the 1 cell without a result at the worst" in space.run("run").out
    space.ok("retract", "quiz", "--task", "t00", "--reason", "leaked")
    retracted, crashed, tied = (space.run("show", "quiz", "--task", f"t0{n}").out for n in "013")
    assert "There is no result for old." in crashed
    assert "Results here were retracted" in retracted
    assert "\nNothing scored differently from the baseline.\n" in tied
