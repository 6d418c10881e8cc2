"""Handlers and roles in processes of their own, and hosts that die."""

import json
import os
import signal
import subprocess
import sys
import threading
from dataclasses import replace
from pathlib import Path

import pytest

from evalledger.ledger.errors import InputError
from evalledger.ledger.format.signing import Signer
from evalledger.ledger.rules.keys import KeyGranted
from evalledger.ledger.write.writer import EventDraft
from evalledger.tools.operations.keyfiles import save_key
from evalledger.tools.runners.exploration.api import Clock, Exploration, RoleProcess, hosting
from evalledger.tools.runners.exploration.role import RoleService
from support.explorations import BUDGET, OPAQUE, PATIENCE, findings, wait_until
from support.workspace import COMMAND

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX signals")

AGENT = """
import os, pathlib, time

def run(request, runtime):
    print("this must not disturb anyone's standard output")
    runtime.record_tokens(70)
    echo = runtime.invoke_tool("echo", request["roundId"])
    if pathlib.Path("stall").exists():
        pathlib.Path("pid.tmp").write_text(f"{os.getpid()} {os.getppid()}")
        os.replace("pid.tmp", "pid")
        time.sleep(600)
    memory = runtime.load(request["inputMemoryDigest"]) + echo + ";"
    return {"outputMemoryDigest": runtime.keep(memory), "traceDigest": runtime.keep(None)}

prepared = []

def prepare(request, runtime):
    prepared.append(request["roundId"])

def grade(request, runtime):
    assert request["roundId"] in prepared
    return {"decision": "accept", "scoreBasisPoints": 1, "resultDigest": runtime.keep(0)}

def merge(request, runtime):
    memory = request["branchCheckpoints"][0]["memoryDigest"]
    return {"outputMemoryDigest": memory, "conflictResolutionDigest": runtime.keep(0)}

async def evaluate(request, runtime):
    return {"decision": "accept", "scoreBasisPoints": 1, "evaluationDigest": runtime.keep(0)}
"""
HEAD = """
[exploration]
id = "apart"
tasks = ["t"]
branches = ["a"]
[budget]
rounds = 5
tokens = 1000
tool_calls = 9
wall_clock_ms = 600000
[tools]
echo = "builtins:str"
"""
TABLES = {
    "runner": ("execution", "run"),
    "grader": ("grader", "grade"),
    "merger": ("merge", "merge"),
    "evaluator": ("evaluator", "evaluate"),
}


def write_files(space, apart=()):
    """The roles named in ``apart`` get keys that are not in the host's home."""
    text = HEAD
    for table, (role, function) in TABLES.items():
        if role in apart:
            key = Signer.generate()
            save_key(space.folder / f"{role}.pem", key)
            grant = KeyGranted(public_key=str(key.public), role=role, holder=f"the {table}")
            with space.writing() as writer:
                writer.append(EventDraft("keys", grant))
            command = [*COMMAND, "exploration", "serve", role, "--key", f"{role}.pem"]
            command += ["--handler", f"agent:{function}"]
            command += ["--prepare", "agent:prepare"] if role == "grader" else []
            text += f"[{table}]\ncommand = {json.dumps(command)}\n"
        else:
            text += f'[{table}]\nhandler = "agent:{function}"\n'
            text += 'prepare = "agent:prepare"\n' if role == "grader" else ""
    (space.folder / "agent.py").write_text(AGENT)
    (space.folder / "it.toml").write_text(text)


def ended(pid):
    """An orphan may stay a zombie where nothing collects it."""
    try:
        os.kill(pid, 0)
        return Path("/proc").is_dir() and ") Z" in Path(f"/proc/{pid}/stat").read_text()
    except (ProcessLookupError, FileNotFoundError):
        return True


def run_to_the_end(space):
    out, err = (host := space.start("explore", "it.toml", "--json")).communicate(timeout=PATIENCE)
    assert host.returncode == 0, out + err
    return json.loads(out)


def test_four_roles_keep_their_keys_from_the_host(space):
    held = set((space.folder / "home" / "keys").iterdir())
    write_files(space, apart=[role for role, _ in TABLES.values()])
    result = run_to_the_end(space)
    assert (result["status"], result["memory"]) == ("frozen", "round-1;round-2;")
    assert set((space.folder / "home" / "keys").iterdir()) == held
    assert "the four keys have 4 holders" in space.run("report", "apart").out
    assert findings(space) == []


@pytest.mark.parametrize("victim", ["killed host", "interrupted host", "killed role"])
def test_after_a_death_the_handler_ends_and_a_new_host_forgets_nothing(space, victim):
    write_files(space, apart=["execution"] if victim == "killed role" else [])
    (space.folder / "stall").touch()
    # A test runner in the background ignores SIGINT, and its children would inherit that.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    host = space.start("explore", "it.toml")
    signal.signal(signal.SIGINT, before)
    try:
        wait_until((space.folder / "pid").exists)
        handler, its_parent = map(int, (space.folder / "pid").read_text().split())
        os.kill(its_parent, signal.SIGINT if victim == "interrupted host" else signal.SIGKILL)
        _, err = host.communicate(timeout=PATIENCE)
    finally:
        host.kill()
    wait_until(lambda: ended(handler))
    assert "Traceback" not in err
    assert host.returncode == {"killed host": -9, "interrupted host": 130, "killed role": 2}[victim]
    assert ("exploration.unfinished" in findings(space)) == (victim == "killed host")

    (space.folder / "stall").unlink()
    result = run_to_the_end(space)
    lost = result["attempts"][0]
    assert (lost["outcome"], lost["tokens"], lost["tool_calls"]) == ("abandoned", 70, 1)
    assert (result["status"], result["budgets"]["tokens"]["used"]) == ("frozen", 210)
    assert findings(space) == ["exploration.abandoned"]


def with_runner(runner):
    def reject(request, runtime):
        return {"decision": "reject", "scoreBasisPoints": 0, "resultDigest": OPAQUE}

    roles = {"grader": reject, "merger": reject, "evaluator": reject}
    return Exploration(id="x", tasks=["t"], branches=["a"], budget=BUDGET, runner=runner, **roles)


def test_a_handler_that_overruns_is_ended_with_what_it_started(space):
    pids = space.folder / "pids"

    def spin(request, runtime):
        child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
        pids.with_suffix(".tmp").write_text(f"{os.getpid()} {child.pid}")
        pids.with_suffix(".tmp").replace(pids)
        while True:
            pass

    class Jumping(Clock):
        def monotonic(self):
            return 61 if pids.exists() else 0

    with space.entered(), hosting(with_runner(spin), clock=Jumping()) as host:
        attempt = host.round("t", "a")
        wait_until(lambda: all(ended(int(pid)) for pid in pids.read_text().split()))
    assert attempt.problems == ["execution: max-wall-clock-ms", "grader: max-wall-clock-ms"]
    assert findings(space) == []


def test_a_handler_that_takes_its_process_down_has_failed_and_the_next_round_runs(space):
    def runner(request, runtime):
        if request["roundId"] == "round-1":
            os._exit(3)
        return {"outputMemoryDigest": OPAQUE, "traceDigest": OPAQUE}

    with space.entered(), hosting(with_runner(runner)) as host:
        assert "gave no answer" in host.round("t", "a").problems[0]
        assert host.round("t", "a").problems == []


def test_a_handler_that_cannot_be_pickled_starts_no_round(space):
    lock = threading.Lock()
    with space.entered(), hosting(with_runner(lambda request, runtime: lock)) as host:
        with pytest.raises(InputError, match="isolate=False"):
            host.round("t", "a")
        assert host.repository.live.steps == {}


@pytest.mark.parametrize(
    ("command", "words"),
    [
        (["./absent"], "cannot start a role"),
        ([sys.executable, "-c", "pass"], "its process has ended"),
        ([sys.executable, "-c", "input(); print('Welcome!')"], "something else than a message"),
    ],
)
def test_a_command_that_is_no_role_opens_nothing(space, command, words):
    spec = replace(with_runner(print), grader=RoleProcess(command))
    with space.entered(), pytest.raises(InputError, match=words), hosting(spec):
        pass
    assert space.ok("list") == []


def test_a_role_signs_nothing_that_it_did_not_run():
    role = RoleService("grader", Signer.generate(), {"handler": print}, print, Clock())
    with pytest.raises(InputError, match="no outcome to sign"):
        role.ask("sign", {"step": "round-1", "place": {}}).result()


def test_a_role_runs_nothing_for_a_manifest_that_names_another_key(space):
    with space.entered(), hosting(with_runner(print)) as host, host.repository.reading() as view:
        job = {"manifest": view.manifest.plain(), "request": {}, "prepared": None}
    role = RoleService("grader", Signer.generate(), {"handler": print}, print, Clock())
    with pytest.raises(InputError, match="not bound to a manifest that names this grader"):
        role.ask("perform", job).result()
