"""An outage costs no cell, and a task that always fails does not keep a campaign open."""

import heapq
import random
import shutil
import signal
from collections import deque
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from types import SimpleNamespace

import pytest

from evalledger.tools.runners.campaign import scheduler
from evalledger.tools.runners.campaign.outages import OutagePolicy, WaitingCell
from evalledger.tools.usercode.retry_after import asked_wait
from support.campaigns import write_campaign
from support.shared import data
from support.systems import solved, write_comparison


@pytest.fixture
def waits(monkeypatch):
    """The seconds that the scheduler waits, on a clock that moves only then."""
    waited = []

    class Clock:
        def now(self):
            return sum(waited)

        def wait(self, changed, seconds):
            if seconds is None:
                changed.wait()
            else:
                waited.append(seconds + 1e-9)

    monkeypatch.setattr(scheduler, "WaitClock", Clock)
    monkeypatch.delenv("EVALLEDGER_RETRY_WAIT")
    return waited


def test_a_provider_that_goes_down_as_the_retries_begin_costs_no_cell(space):
    shutil.copytree(data("outage"), space.folder, dirs_exist_ok=True, copy_function=shutil.copyfile)
    space.folder.chmod(0o700)
    for _ in range(11):
        assert space.ok("run", code=3)["status"] == "open"
    space.env["HEALTHY"] = "1"
    ran = space.ok("run")
    assert (ran["status"], ran["cells"]["completed"]) == ("closed", 60)


@pytest.mark.parametrize(("tasks", "jobs"), [(6, 1), (12, 1), (14, 2)])
def test_ten_runs_during_a_total_outage_cost_no_cell(space, tasks, jobs):
    write_campaign(space, tasks, "import os\nif os.path.exists('down'): raise RuntimeError('no')")
    (space.folder / "down").touch()
    for number in range(10):
        assert space.ok("run", "--jobs", jobs if number < 2 else 1, code=3)["status"] == "open"
    (space.folder / "down").unlink()
    assert space.ok("run")["cells"]["completed"] == tasks


def test_ten_runs_during_an_outage_cost_no_cell_of_a_single_task(space):
    hook = "import os\nif os.path.exists('down'): raise ConnectionError"
    write_campaign(space, 1, hook, "seeds = [1, 2]\nmax_attempts = 8")
    (space.folder / "down").touch()
    assert {space.ok("run", code=3)["status"] for _ in range(10)} == {"open"}
    (space.folder / "down").unlink()
    assert space.ok("run")["cells"]["completed"] == 2


@pytest.mark.parametrize(
    ("failing", "error", "keys", "runs"),
    [
        (["t07"], "ConnectionError", "seeds = [1, 2, 3, 4]", 1),
        (["t00", "t07"], "ConnectionError", "", 1),
        (["t00", "t02", "t03", "t04", "t06"], "KeyError", "", 1),
        (["t04", "t05", "t06", "t07"], "KeyError", "", 2),
        (["t01", "t04", "t07"], "KeyError", "", 1),
        (["t05", "t06", "t07"], "KeyError", "", 2),
        (["t06", "t07"], "TimeoutError", "max_attempts = 8", 1),
    ],
)
def test_tasks_that_always_fail_let_the_campaign_close(space, failing, error, keys, runs):
    write_campaign(space, 8, f"if task.id in {failing}: raise {error}", keys)
    assert "closed" in [space.ok("run", code=3)["status"] for _ in range(runs)]


DOWN = "if os.path.exists('down') and {}: raise ConnectionError('503')"


@pytest.mark.parametrize(("tasks", "jobs"), [(1, 1), (2, 2), (3, 1), (5, 1)])
def test_no_campaign_is_too_small_to_outlast_an_outage(space, tasks, jobs):
    write_campaign(space, tasks, "import os\n" + DOWN.format(True))
    (space.folder / "down").touch()
    assert {space.ok("run", code=3)["status"] for _ in range(10)} == {"open"}
    assert "since a probe failed too" in space.run("run", "--jobs", jobs).out
    (space.folder / "down").unlink()
    assert space.ok("run")["cells"]["completed"] == tasks


@pytest.mark.parametrize("error", ["ConnectionError", "RuntimeError"])
def test_an_outage_that_begins_at_the_last_cells_costs_none(space, error):
    first = "t05" if error == "ConnectionError" else "t03"
    hook = f"""import os
if task.id == "{first}" and "BACK" not in os.environ: open("down", "w").close()
if os.path.exists("down"): raise {error}"""
    write_campaign(space, 6, hook)
    assert {space.ok("run", code=3)["status"] for _ in range(6)} == {"open"}
    (space.folder / "down").unlink()
    space.env["BACK"] = "1"
    assert space.ok("run")["cells"]["completed"] == 6


@pytest.mark.parametrize("step", ["solve", "grade"])
def test_one_provider_that_is_down_costs_no_cell_and_buys_no_second_answer(space, step):
    down = DOWN.format("system.name == 'old'" if step == "solve" else True)
    write_comparison(space, 1, keys="max_attempts = 2", criteria="", **{step: down})
    (space.folder / "down").touch()
    assert {space.ok("run", code=3)["status"] for _ in range(4)} == {"open"}
    (space.folder / "down").unlink()
    assert space.ok("run")["cells"]["completed"] == 2
    assert step == "solve" or len(solved(space)) == 2


def test_many_tasks_that_always_time_out_close_in_the_second_run(space):
    solve = "if n >= 9 and system.name == 'old': raise TimeoutError"
    write_comparison(space, 12, solve=solve, criteria="")
    assert [space.ok("run", code=3)["status"] for _ in range(2)] == ["open", "closed"]


def test_a_campaign_in_which_nothing_ever_answers_is_closed_on_request(space):
    ran = write_campaign(space, 3, "raise ConnectionError").run("run")
    assert "--use-all-attempts" in ran.out
    assert space.ok("run", "--use-all-attempts", code=3)["status"] == "closed"


def test_a_probe_needs_the_approval_that_a_start_does(space):
    space.ok("key", "grant", "approver")
    keys = {"keys": "max_attempts = 2", "evaluation_keys": "gated = true"}
    write_comparison(space, 1, DOWN.format(True), **keys)
    space.ok("gate", "request")
    space.ok("gate", "approve")
    (space.folder / "down").touch()
    assert any("a probe failed" in space.run("run").out for _ in range(12))
    space.ok("gate", "revoke", "--reason", "stop")
    calls = solved(space)
    space.ok("run", code=1)
    assert solved(space) == calls


def test_each_wait_is_longer_than_the_last(space, waits):
    write_campaign(space, 12, "raise ConnectionError").ok("run", code=3)
    assert waits == pytest.approx([0.05 * 1.6**count for count in range(9)])


LIMITED = """\
import os, urllib.error
if task.id == "t00" and not os.path.exists("limited"):
    open("limited", "w").close()
    raise urllib.error.HTTPError("", 429, "x" * 5000, {{"Retry-After": "{}"}}, None)"""


@pytest.mark.parametrize("jobs", [1, 2])
def test_the_run_waits_as_long_as_the_provider_asks(space, waits, jobs):
    assert write_campaign(space, 2, LIMITED.format(20)).ok("run", "--jobs", jobs)["aborted_now"]
    assert sum(waits) == pytest.approx(20)


def test_a_provider_that_asks_for_an_hour_stops_the_run(space, waits):
    ran = write_campaign(space, 2, LIMITED.format(3600)).run("run")
    assert (ran.code, waits) == (3, []) and "a wait of 3,600 seconds" in ran.out
    assert space.ok("run")["status"] == "closed"


def test_a_wait_that_is_no_number_is_refused(space):
    space.env["EVALLEDGER_RETRY_WAIT"] = "soon"
    assert "EVALLEDGER_RETRY_WAIT" in write_campaign(space).ok("run", code=2)["error"]


IN_A_DAY = format_datetime(datetime.now(UTC) + timedelta(days=1), usegmt=True)


@pytest.mark.parametrize(
    ("attributes", "seconds"),
    [
        ({"retry_after": 2}, 2),
        ({"retry_after": timedelta(seconds=3)}, 3),
        ({"response": SimpleNamespace(headers={"retry-after": "4"})}, 4),
        ({"response": SimpleNamespace(headers={"retry-after-ms": "500", "retry-after": "1"})}, 0.5),
        ({"response": {"ResponseMetadata": {"HTTPHeaders": {"retry-after": "6"}}}}, 6),
        ({"headers": {"Retry-After": IN_A_DAY}}, pytest.approx(86_400, rel=0.1)),
        ({"retry_after": -1}, 0),
        ({"retry_after": "nan", "headers": {"Retry-After": "later"}}, None),
        ({}, None),
    ],
)
def test_retry_after_is_found_where_client_libraries_keep_it(attributes, seconds):
    error, wrapper = RuntimeError(), ValueError()
    vars(error).update(attributes)
    wrapper.__cause__ = error
    assert [asked_wait(error), asked_wait(wrapper)] == [seconds, seconds]


@pytest.mark.parametrize("seed", range(20))
def test_32_lanes_with_a_fifth_of_calls_refused_neither_stop_nor_crawl(seed):
    """A result takes about a second here, and a refusal comes at once."""
    draw, now = random.Random(seed), 0.0
    waiting = [WaitingCell(number, str(number), 0) for number in range(640)]
    policy = OutagePolicy(waiting, 8, has_results=False)
    while waiting:
        assert not policy.should_put_off_retries(waiting[0])
        queue, waiting, running = deque(waiting), [], []
        while queue or running:
            wait = None
            if queue and len(running) < 32 and not policy.should_stop(queue[0]):
                wait = policy.seconds_to_wait(queue[0], now)
            if wait is not None and (not running or now + wait < running[0][0]):
                now += wait
                policy.started(cell := queue.popleft())
                refused = draw.random() < 0.2
                end = now + (0.01 if refused else draw.uniform(0.5, 1.5))
                heapq.heappush(running, (end, cell.position, refused, cell))
                continue
            assert running, "the run stopped"
            now, _, refused, cell = heapq.heappop(running)
            policy.ended(cell)
            if refused:
                policy.failed(cell, "429", now)
                assert cell.attempts + 1 < 8
                waiting.append(WaitingCell(cell.position, cell.task, cell.attempts + 1))
            else:
                policy.succeeded()
    assert now < 1.5 * 640 / 32


@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_signal_ends_a_run_as_ctrl_c_does(space, name):
    write_campaign(space, hook=f"import signal; signal.raise_signal(signal.{name})")
    process = space.start("run", preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL))
    assert "interrupted" in process.communicate()[1] and process.returncode == 130
    assert [each["category"] for each in space.ok("report", "sums")["attempts"]] == ["interrupted"]


def test_a_run_under_nohup_outlives_its_terminal(space):
    write_campaign(space, 1, "import signal; signal.raise_signal(signal.SIGHUP)")
    process = space.start("run", preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN))
    process.communicate()
    assert process.returncode == 0
