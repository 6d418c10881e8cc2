"""Real Inspect runs, recorded by the installed hook."""

import hashlib
import os
import signal
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from support.workspace import Workspace

pytestmark = pytest.mark.skipif(
    not find_spec("inspect_ai") and not os.environ.get("CI"), reason="needs the inspect extra"
)


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """One process runs four tasks, and is killed in the last."""
    space = Workspace(tmp_path_factory.mktemp("inspect")).init()
    script = Path(__file__).with_name("inspect_task.py")
    folders = {
        name: str(tmp_path_factory.mktemp("xdg")) for name in ("XDG_DATA_HOME", "XDG_CACHE_HOME")
    }
    ran = subprocess.run(
        [sys.executable, script, "flaky", "unheard", "interrupted", "killed"],
        cwd=space.folder,
        env={**os.environ, **space.env, **folders, "EVALLEDGER_LEDGER": str(space.ledger)},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert ran.returncode == -signal.SIGKILL, ran.stderr
    return space


@pytest.fixture
def space(recorded, tmp_path):
    return recorded.copy(tmp_path / "copy")


def report(space, name):
    return space.run("report", name, "--json").json


def counts(metric):
    return [metric[key] for key in ("planned", "scored", "errored", "missing")]


def test_a_finished_task_has_its_plan_then_every_attempt_then_the_digest_of_its_log(space):
    [log] = (space.folder / "logs/flaky").iterdir()
    live, checked = report(space, "flaky"), space.ok("check", log)
    assert (live["status"], live["mode"], live["retried"]) == ("finished", "live", 2)
    assert live["file"]["sha256"] == hashlib.sha256(log.read_bytes()).hexdigest()
    assert live["metrics"] == checked["metrics"]
    assert counts(live["metrics"][0]) == [12, 11, 1, 0]
    # Inspect's own figures are the oracle here: nine reducers, and five metrics of each.
    assert [metric["status"] for metric in live["metrics"]] == ["match"] * 45
    with space.auditing() as audited:
        types = [event.fact.TYPE for event in audited.events(f"run/{live['id']}")]
    assert types[:4] == ["run.opened", "run.planned", "run.listed", "results.recorded"]
    assert space.ok("import", log)["new"] is False


def test_an_import_of_the_log_counts_the_same_retries(space, tmp_path):
    [log] = (space.folder / "logs/flaky").iterdir()
    other = Workspace(tmp_path).init()
    assert other.ok("report", other.run("import", log, "--json").json["id"])["retried"] == 2


def test_a_killed_task_stays_open_with_what_it_had_done(space):
    audit = space.run("audit", "--json")
    assert audit.code == 3 and "run.finished" in audit.rules
    killed = report(space, "killed")
    assert (killed["status"], killed["results_verdict"]) == ("open", "inconclusive")
    assert counts(killed["metrics"][0]) == [4, 2, 0, 2]


def test_an_interrupted_task_is_closed_as_cancelled(space):
    cancelled = report(space, "interrupted")
    assert (cancelled["status"], cancelled["unrecorded"]) == ("cancelled", 0)
    assert cancelled["metrics"][0]["scored"] == 2


def test_a_sample_that_the_hook_missed_shows_in_the_audit_until_the_log_is_imported(space):
    space.ok("seal")
    assert "run.gap" in {each["rule"] for each in space.ok("audit", code=3)["findings"]}
    live = report(space, "unheard")
    assert (live["status"], live["unrecorded"]) == ("incomplete", 1)
    assert live["metrics"][0]["status"] == "incomplete"
    imported = space.ok("import", "logs/unheard")
    assert imported["supersedes"] == live["id"]
    assert [(each["task"], each["kind"]) for each in imported["changed"]] == [("2", "added")]
    space.ok("audit")
