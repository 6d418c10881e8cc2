"""Cells side by side, in worker processes."""

import io
import signal
import sys

import pytest

from evalledger.tools.cli.output import TimeLeftEstimate, progress
from support.campaigns import means, write_campaign
from support.processes import aborts, all_gone, noted, until

NOTE = "import os, sys, time\nopen(f'pid-{os.getpid()}', 'w').close()\n"
HANG = NOTE + "time.sleep(0 if os.path.exists('go') else 600)"


def test_workers_give_the_same_results_as_one_process(space, tmp_path):
    hook = NOTE + (
        "print('noise')\n"
        "if 'pytest' not in sys.modules:\n"
        "    assert not sys.stdin.read() and 'EVALLEDGER_HOME' not in os.environ\n"
        "    assert 'evalledger.tools.operations.home' not in sys.modules\n"
        "    while len([n for n in os.listdir() if n.startswith('pid-')]) < 2: time.sleep(0.05)"
    )
    alone = write_campaign(space, tasks=6, hook=hook).copy(tmp_path / "alone")
    together, single = space.ok("run", "--jobs", 2), alone.ok("run")
    assert (together["id"], together["aborted_now"]) == (single["id"], 0)
    assert means(space.ok("report", "sums")) == means(alone.ok("report", "sums"))
    assert len(noted(space)) == 2
    all_gone(space)


def test_a_dead_worker_is_one_aborted_attempt(space):
    hook = NOTE + (
        "if (step, task.id, arm) == ('run', 't01', 'curate'):\n"
        "    open('runs', 'a').write('x')\n"
        "    if os.path.getsize('runs') == 1: os.kill(os.getpid(), 9)\n"
        "if task.id == 't00': raise KeyError('nope')"
    )
    write_campaign(space, tasks=3, hook=hook, keys="max_attempts = 2")
    assert space.ok("run", "--jobs", 2, code=3)["cells"]["completed"] == 2
    found = sorted((each.category, each.attempt) for each in aborts(space))
    assert found == [("arena_error", 1), ("arena_error", 2), ("crashed", 1)]
    assert (space.folder / "runs").read_text() == "xx"


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_workers_end_with_their_runner_and_the_attempts_stay_on_record(space, how):
    write_campaign(space, hook=HANG)

    def interruptible():  # A test run in the background inherits an ignored SIGINT.
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with space.start("run", "--jobs", 2, preexec_fn=interruptible) as runner:
        until(lambda: len(noted(space)) == 2)
        runner.send_signal(how)
        assert "Traceback" not in runner.communicate(timeout=120)[1]
    all_gone(space)
    if how == signal.SIGINT:
        assert [each.message for each in aborts(space)] == ["the run was interrupted"] * 2
    (space.folder / "go").touch()
    assert space.ok("run")["cells"]["completed"] == 4
    assert [each.category for each in aborts(space)] == ["interrupted"] * 2


def test_the_time_left_follows_this_runs_pace_alone():
    pace = TimeLeftEstimate()
    assert pace.left(500, 600, now=10) == ""
    assert pace.left(502, 600, now=130) == "about 1:38:00 left"
    assert pace.left(600, 600, now=9999) == ""


def test_a_terminal_is_shown_the_time_left(monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    monkeypatch.setenv("TERM", "xterm")
    with progress("Cells") as update:
        update(0, 3)
        update(1, 3)
        until(lambda: " left" in terminal.getvalue())
    assert "1/3" in terminal.getvalue()
