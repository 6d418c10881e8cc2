"""Many cells at once, time limits, and runs that are stopped."""

import gc
import random
import signal
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate, count
from threading import Event

import pytest

from evalledger.ledger.errors import RefusedError
from evalledger.tools.runners.campaign.commits import SharedCommits
from support.campaigns import small_campaign
from support.cluster import Cluster
from support.forger import Forger
from support.mock_models import MockModel, write_echo_campaign
from support.stores import eventually
from support.systems import solved, write_comparison


def test_no_cell_is_lost_to_rate_limits(space):
    write_echo_campaign(space.folder, tasks=200, trials=1)
    with MockModel(latency=0.02, refused=0.2) as model:
        space.env["MOCK_PORT"] = str(model.port)
        result = space.ok("run", "--concurrency", 32)
    assert (result["status"], result["cells"]["completed"]) == ("closed", 600)
    assert result["aborted_now"] == model.asked.total() - 600 > 100
    assert set(model.answered.values()) == {1}
    assert 1 < model.most_at_once <= 32
    assert space.ok("audit")["verdict"] == "passed"


def test_all_cells_share_one_loop_and_each_start_is_durable_first(space):
    meet = """\
import sqlite3
self.barrier = getattr(self, "barrier", None) or asyncio.Barrier(8)
await self.barrier.wait()
ledger = sqlite3.connect("evalledger.db")
assert ledger.execute("SELECT count(DISTINCT originator_id) FROM events "
                      "WHERE originator_id LIKE 'cell/%'").fetchone() == (8,)
ledger.close()"""
    write_comparison(space, solve=meet, is_async=True, evaluation_keys="timeout = 60")
    assert space.ok("run", "--concurrency", 8)["aborted_now"] == 0


_COUNT_CALLS = """\
self.calls = getattr(self, "calls", 0) + 1
assert self.calls <= 4
await asyncio.sleep(0.03)
self.calls -= 1"""
_REQUIRE_A_START = """\
import base64, json, sqlite3
ledger = sqlite3.connect("evalledger.db")
leaves = ledger.execute("SELECT state FROM events WHERE topic LIKE 'trial.started%'").fetchall()
ledger.close()
starts = [json.loads(base64.b64decode(json.loads(leaf)["payload"]))["data"] for (leaf,) in leaves]
assert (task.id, system.name) in {(each["task"], each["system"]) for each in starts}
"""


def most_attempts_at_once(space):
    change = {"trial.started": 1, "output.graded": -1, "cell.aborted": -1}
    return max(accumulate(change.get(each.type, 0) for each in Forger(space).events))


@pytest.mark.parametrize(("keys", "attempts"), [("", 5), ("max_attempts = 1", 4)])
def test_a_start_is_kept_ready_unless_it_is_the_last_and_calls_stay_within_the_limit(
    space, keys, attempts
):
    solve = _REQUIRE_A_START + _COUNT_CALLS
    write_comparison(space, tasks=15, solve=solve, grade=_COUNT_CALLS, keys=keys, is_async=True)
    result = space.ok("run", "--concurrency", 4)
    assert (result["cells"]["completed"], result["aborted_now"]) == (30, 0)
    assert most_attempts_at_once(space) == attempts


def test_no_start_is_kept_ready_while_attempts_fail(space):
    # Only three cells ever succeed, which is fewer than a spare lane waits for.
    solve = "await asyncio.sleep(0.02)\nassert n < 3 and system.name == 'old'"
    write_comparison(space, tasks=15, solve=solve, is_async=True)
    assert space.ok("run", "--concurrency", 4, code=3)["aborted_now"] > 4
    assert most_attempts_at_once(space) <= 4


@pytest.mark.parametrize("options", [["--concurrency", 3], ["--jobs", 2]])
def test_plain_code_runs_side_by_side_on_postgresql(team, options):
    write_comparison(team, grade="if first_time('grade'): raise OSError('down')")
    assert team.ok("run", *options)["criteria"]["outcome"] == "met"
    assert len(solved(team)) == 8


def test_async_code_runs_on_a_cluster(space, tmp_path_factory):
    write_comparison(space, is_async=True)
    with Cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        cluster.grow_to(1)
        assert space.ok("run", "--scheduler", cluster.address)["criteria"]["outcome"] == "met"


def test_concurrency_is_refused_where_it_cannot_work(space, tmp_path_factory):
    write_comparison(space)
    assert "one process" in space.ok("run", "--concurrency", 2, "--jobs", 2, code=2)["error"]
    paired = small_campaign(tmp_path_factory.mktemp("paired"))
    assert "use --jobs" in paired.ok("run", "--concurrency", 2, code=2)["error"]


@pytest.mark.parametrize(
    ("is_async", "hang"), [(True, "await asyncio.sleep(600)"), (False, "time.sleep(600)")]
)
def test_a_call_that_hangs_is_timed_out(space, is_async, hang):
    hook = f"if first_time('hang'): {hang}"
    write_comparison(space, solve=hook, is_async=is_async, evaluation_keys="timeout = 0.3")
    assert space.ok("run")["cells"]["completed"] == 8
    assert Forger(space).find("cell.aborted").data["category"] == "timeout"


def test_a_cancelled_call_logs_no_traceback(space, caplog):
    hook = "if first_time('hang'): await asyncio.sleep(600)"
    write_comparison(space, tasks=1, solve=hook, is_async=True, evaluation_keys="timeout = 0.3")
    space.ok("run")
    gc.collect()
    assert caplog.text == ""


def test_ctrl_c_records_every_attempt_in_flight(space):
    write_comparison(space, solve="await asyncio.sleep(600)", is_async=True)
    process = space.start("run", "--concurrency", 3)
    try:
        eventually(lambda: len(solved(space)) == 3)
        process.send_signal(signal.SIGINT)
        _, errors = process.communicate(timeout=60)
    finally:
        process.kill()
    assert (process.returncode, "Traceback" in errors) == (130, False)
    aborted = Forger(space).all("cell.aborted")
    assert [each.data["category"] for each in aborted] == ["interrupted"] * 3


def test_ctrl_c_aborts_the_start_that_was_kept_ready_and_never_solves_it(space):
    hang = "if len(Path(log.name).read_text().splitlines()) > 8: await asyncio.sleep(600)"
    write_comparison(space, tasks=10, solve=hang, is_async=True)
    process = space.start("run", "--concurrency", 4)
    try:
        eventually(lambda: len(solved(space)) == 12 and most_attempts_at_once(space) == 5)
        process.send_signal(signal.SIGINT)
        _, errors = process.communicate(timeout=60)
    finally:
        process.kill()
    assert (process.returncode, "Traceback" in errors, len(solved(space))) == (130, False, 12)
    forger = Forger(space)
    ended = forger.all("output.graded") + forger.all("cell.aborted")
    assert len(ended) == len(forger.all("trial.started"))


def cells_with_an_output(space):
    forger = Forger(space)
    recorded = {each.stream for each in forger.all("output.recorded")}
    starts = (each.data for each in forger.all("trial.started") if each.stream in recorded)
    return {f"{each['task']} {each['system']} {each['trial']}" for each in starts}


def test_a_campaign_that_is_killed_at_random_solves_no_recorded_cell_twice(space):
    pause = "await asyncio.sleep(0.02)"
    write_comparison(space, tasks=40, solve=pause, grade=pause, is_async=True)
    chance, calls, recorded = random.Random(), 0, set()
    for _ in range(3):
        goal = calls + chance.randint(5, 15)
        process = space.start("run", "--concurrency", 4)
        try:
            eventually(lambda goal=goal: len(solved(space)) >= goal)
        finally:
            process.kill()
            process.communicate()
        assert not recorded & set(solved(space)[calls:])
        calls, recorded = len(solved(space)), cells_with_an_output(space)
    assert recorded
    assert space.ok("run", "--concurrency", 4)["cells"]["completed"] == 80
    assert not recorded & set(solved(space)[calls:])
    assert space.ok("audit")["verdict"] == "passed"


class SlowWriter:
    """Holds its first commit until it is released, and refuses any with the draft "bad"."""

    def __init__(self):
        self.entered, self.released, self.commits = Event(), Event(), []

    def decide(self, decision):
        self.entered.set()
        self.released.wait()
        drafts = list(decision(None))
        if "bad" in drafts:
            raise RefusedError("refused")
        self.commits.append(sorted(drafts))


@pytest.mark.parametrize(
    ("seconds", "queued", "commits"),
    [
        (0.001, ["b", "c"], [["b", "c"]]),
        (0.001, ["b", "bad", "c"], [["b"], ["c"]]),
        (0.001, ["b"] * 5, [["b"], ["b"] * 4]),
        (0.0085, ["b"] * 9, [["b"], ["b"] * 8]),
    ],
)
def test_waiting_cells_share_a_commit_and_one_refusal_fails_no_other(
    monkeypatch, seconds, queued, commits
):
    clock = count(step=seconds)
    monkeypatch.setattr(f"{SharedCommits.__module__}.perf_counter", lambda: next(clock))
    shared, writer = SharedCommits(), SlowWriter()
    with ThreadPoolExecutor(10) as pool:
        pool.submit(shared.decide, writer, lambda _: ["a"])
        writer.entered.wait()
        jobs = [pool.submit(shared.decide, writer, lambda _, x=each: [x]) for each in queued]
        eventually(lambda: len(shared._queue) == 1 + len(queued))
        writer.released.set()
    assert sorted(writer.commits) == [["a"], *commits]
    assert [job.exception() is not None for job in jobs] == [each == "bad" for each in queued]
