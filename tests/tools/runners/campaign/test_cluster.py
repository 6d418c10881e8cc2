import pickle
import signal
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from evalledger.tools.runners.campaign.files.from_toml import load_toml
from evalledger.tools.runners.campaign.parallel import cluster as coordinator
from evalledger.tools.runners.campaign.parallel import cluster_worker
from evalledger.tools.runners.campaign.preflight import prepare
from evalledger.tools.usercode.file_guard import FileChangeGuard
from support.builders import MANIFEST, with_our_builder
from support.campaigns import means, types, write_campaign
from support.cluster import Cluster
from support.postgres import PASSWORD
from support.selectors import STORE
from support.stores import eventually

# Notes each run of the first arm, and holds task t01 while the file `hold` exists.
HOOK = """\
import os, pathlib, time
here = pathlib.Path(__file__).parent
if step == "run" and arm == "clarify":
    with (here / "executed").open("a") as file:
        file.write(f"{task.id} {os.getpid()} {os.getppid()}\\n")
    while task.id == "t01" and (here / "hold").exists():
        time.sleep(0.02)"""
FOUR = {"no_op": (4, 0.5, None), "clarify": (4, 1.0, 0.5), "curate": (4, 0.25, -0.25)}


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


@pytest.fixture
def cluster(running):
    running.grow_to(2)
    return running


def executed(space):
    """Return (task, the arena's process, its Dask worker) for each execution."""
    path = space.folder / "executed"
    lines = map(str.split, path.read_text().splitlines() if path.exists() else [])
    return [(task, int(arena), int(worker)) for task, arena, worker in lines]


def held(space, cluster):
    """Start a coordinator, and return it with the processes that are inside task t01."""
    write_campaign(space, hook=HOOK)
    (space.folder / "hold").touch()
    process = space.start("run", "--scheduler", cluster.address, "--json")
    return process, *inside_t01(space)


def inside_t01(space):
    return eventually(lambda: [each[1:] for each in executed(space) if each[0] == "t01"])[0]


def aborts(space):
    with space.auditing() as audited:
        return [e.fact.category for e in audited.events() if e.fact.TYPE == "cell.aborted"]


def ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].startswith("Z")
    except OSError:
        return True


def assert_every_execution_is_an_attempt(space):
    with space.auditing() as audited:
        assert audited.verdict() == "passed"
        events = list(audited.events("cell/"))
    started = Counter(e.stream for e in events if e.fact.TYPE == "cell.started")
    ran = Counter(task for task, _, _ in executed(space))
    assert ran["t01"] == 2 and all(
        a <= b for a, b in zip(*map(sorted, (ran.values(), started.values())), strict=True)
    )
    assert means(space.ok("report", "sums")) == FOUR


def test_policy_arms_choose_on_a_cluster_as_they_do_here(space, cluster, tmp_path):
    space.ok("selector", "import", STORE, STORE.parent / "policy_manifest.json")
    with_our_builder(space)
    here = space.copy(tmp_path / "here")
    here.env = space.env | here.env
    ran = space.ok("run", *MANIFEST, "--scheduler", cluster.address)
    here.ok("run", *MANIFEST)
    there, local = (each.ok("report", ran["id"])["policy"] for each in (space, here))
    assert there == local
    assert there[0]["coverage"] > 0


def test_cells_run_on_workers_that_are_sent_no_key_and_no_password(team, cluster, monkeypatch):
    sent, submit = [], coordinator._Cluster.submit
    monkeypatch.setattr(
        coordinator._Cluster, "submit", lambda *given: sent.append(given[3:]) or submit(*given)
    )
    write_campaign(team, hook=HOOK)
    assert team.ok("run", "--scheduler", cluster.address)["status"] == "closed"
    assert means(team.ok("report", "sums")) == FOUR
    assert {worker for *_, worker in executed(team)} == {each.pid for each in cluster.workers}
    with team.writing() as writer:
        secret = writer.signer("runner").private.private_bytes_raw()
    wire = pickle.dumps(sent)
    assert b"arena.py" in wire
    assert not any(each in wire for each in (secret, b"PRIVATE", PASSWORD.encode(), b"postgresql:"))
    eventually(lambda: all(ended(arena) for _, arena, _ in executed(team)))


def kill_the_worker_of_t01(space, cluster):
    try:
        arena, worker = inside_t01(space)
        [victim] = [each for each in cluster.workers if each.pid == worker]
        victim.kill()
        victim.wait()
        eventually(lambda: ended(arena))
    finally:
        (space.folder / "hold").unlink()


def test_a_killed_worker_costs_one_recorded_attempt(space, cluster):
    write_campaign(space, hook=HOOK)
    (space.folder / "hold").touch()
    with ThreadPoolExecutor(1) as pool:
        killed = pool.submit(kill_the_worker_of_t01, space, cluster)
        assert space.ok("run", "--scheduler", cluster.address)["status"] == "closed"
    killed.result()
    assert aborts(space) == ["crashed"]
    assert_every_execution_is_an_attempt(space)


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_a_coordinator_that_ends_takes_its_arenas_along_and_another_resumes(team, cluster, how):
    process, arena, _ = held(team, cluster)
    process.send_signal(how)
    assert "Traceback" not in process.communicate()[1]
    eventually(lambda: ended(arena))
    (team.folder / "hold").unlink()
    assert team.ok("run", "--scheduler", cluster.address)["status"] == "closed"
    assert set(aborts(team)) == {"interrupted"}
    assert_every_execution_is_an_attempt(team)


def test_two_coordinators_share_a_campaign_and_no_cell_runs_twice(team, cluster):
    write_campaign(team, hook=HOOK)
    (team.folder / "hold").touch()
    run = ("run", "--scheduler", cluster.address, "--json")
    first = team.start(*run, "--jobs", "1")
    eventually(lambda: len(executed(team)) == 2)
    second = team.start(*run, "--jobs", "2")
    eventually(lambda: len(executed(team)) >= 3)
    (team.folder / "hold").unlink()
    for process in (first, second):
        out, err = process.communicate()
        assert process.returncode in (0, 3), out + err
    assert sorted(task for task, _, _ in executed(team)) == ["t00", "t01", "t02", "t03"]
    assert types(team).count("cell.started") == 4 and types(team).count("campaign.closed") == 1
    assert means(team.ok("report", "sums")) == FOUR


def test_a_runner_that_ends_first_says_what_others_still_work_on(team):
    write_campaign(team, hook=HOOK)
    (team.folder / "hold").touch()
    first = team.start("run")
    try:
        inside_t01(team)
        second = team.run("run")
    finally:
        (team.folder / "hold").unlink()
    out, _ = first.communicate()
    assert second.code == 3 and "still working on 1 cell." in second.out
    assert "is closed" in out and "still working" not in out


def test_a_task_that_dask_repeats_runs_nothing(space, cluster):
    write_campaign(space, hook='open(__file__ + ".treated", "a").write("x")')
    study = load_toml(space.folder / "campaign.toml")
    cell, treated = prepare(study).plan.cells.cell_at(0), space.folder / "arena.py.treated"
    opening = (pickle.dumps(study.runtime.factory), {}, coordinator.version("evalledger"))
    with cluster.client() as client:
        here, there = client.nthreads()
        lease = client.submit(cluster_worker.open_slot, *opening, workers=[here])

        def call(worker, number, method, *arguments):
            step = (lease.result()["result"], number, method, pickle.dumps(arguments))
            return client.submit(cluster_worker.call, *step, workers=[worker], pure=False).result()

        step = (2, "payload", cell, call(here, 1, "checkpoint", cell)["result"], "clarify", {})
        assert "result" in call(here, *step)
        assert "gone" in call(here, *step) and "gone" in call(there, *step)
    assert treated.read_text() == "x"


def test_a_worker_with_other_files_is_refused_before_any_attempt(space, cluster, monkeypatch):
    write_campaign(space)
    digests = FileChangeGuard.digests
    monkeypatch.setattr(
        FileChangeGuard, "digests", lambda watch: dict.fromkeys(digests(watch), "0" * 64)
    )
    run = ("run", "--scheduler", cluster.address)
    assert "is missing or different there" in space.ok(*run, code=2)["error"]
    assert "cell.started" not in types(space)
    # As if it had joined after that check.
    monkeypatch.setattr(coordinator._Cluster, "check_workers", lambda _: None)
    assert "is missing or different there" in space.ok(*run, "--jobs", "1", code=2)["error"]
    assert aborts(space) == ["stopped"]


def test_an_arenas_error_on_a_worker_is_recorded_as_it_would_be_here(space, cluster):
    write_campaign(space, tasks=1, hook="raise KeyError('lost')", keys="max_attempts = 1")
    space.ok("run", "--scheduler", cluster.address, code=3)
    assert aborts(space) == ["arena_error"]


@pytest.mark.parametrize("address", ["", "nonsense://127.0.0.1:1", "tcp://127.0.0.1"])
def test_a_bad_address_is_refused(space, running, address):
    error = write_campaign(space).ok("run", "--scheduler", address, code=2)["error"]
    assert "cannot reach a Dask scheduler" in error


def test_losing_the_cluster_ends_the_run_and_spares_its_attempts(space, tmp_path, monkeypatch):
    monkeypatch.setattr(coordinator, "WORKER_WAIT_SECONDS", 0)
    with Cluster(tmp_path) as cluster:
        run = ("run", "--scheduler", cluster.address)
        assert "has no worker" in write_campaign(space).ok(*run, code=2)["error"]
        cluster.grow_to(1)
        process, _, _ = held(space, cluster)
        cluster.scheduler.kill()
        _, err = process.communicate()
    assert process.returncode == 2 and "was lost" in err and "Traceback" not in err
    assert aborts(space) == ["stopped"]
    (space.folder / "hold").unlink()
    space.ok("run")
    assert_every_execution_is_an_attempt(space)


def test_a_worker_reports_undeclared_files_and_the_wait_that_a_provider_asks(space, cluster):
    hook = """\
import pathlib
error = RuntimeError(pathlib.Path(__file__).with_name("key.txt").read_text())
error.retry_after = 3600
raise error"""
    (write_campaign(space, 2, hook).folder / "key.txt").write_text("one")
    ran = space.run("run", "--scheduler", cluster.address, "--jobs", 1)
    assert ran.code == 3 and "a wait of 3,600 seconds" in ran.out
    assert "files.undeclared" in space.run("audit", "--json").rules


def test_a_cluster_that_scales_from_zero_grows_and_its_new_worker_gets_work(space, tmp_path):
    write_campaign(space, tasks=6, hook=HOOK.replace('task.id == "t01"', 'task.id < "t02"'))
    (space.folder / "hold").touch()
    with Cluster(tmp_path) as empty, empty.client() as client:

        def wanted():
            """What Dask's own adaptive scaling asks the scheduler."""
            return client.sync(client.scheduler.adaptive_target)

        assert wanted() == 0
        process = space.start("run", "--scheduler", empty.address, "--jobs", "2", "--json")
        eventually(wanted)
        empty.grow_to(1)
        eventually(lambda: executed(space))
        empty.grow_to(2)
        (space.folder / "hold").unlink()
        out, err = process.communicate()
    assert process.returncode == 0, out + err
    assert "no worker yet" in err and "--jobs" not in err
    assert len({worker for *_, worker in executed(space)}) == 2
    assert aborts(space) == []
