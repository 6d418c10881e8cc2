"""Retries, added and skipped samples, votes, images and graders, with Inspect as the oracle."""

import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from support.forger import Forger
from support.workspace import Workspace

pytestmark = pytest.mark.skipif(
    not find_spec("inspect_ai") and not os.environ.get("CI"), reason="needs the inspect extra"
)


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    space = Workspace(tmp_path_factory.mktemp("features")).init()
    folders = {
        name: str(tmp_path_factory.mktemp("xdg")) for name in ("XDG_DATA_HOME", "XDG_CACHE_HOME")
    }
    ran = subprocess.run(
        [sys.executable, Path(__file__).with_name("inspect_features.py")],
        cwd=space.folder,
        env={**os.environ, **space.env, **folders, "EVALLEDGER_LEDGER": str(space.ledger)},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert ran.returncode == 0, ran.stderr
    return space


@pytest.fixture
def space(recorded, tmp_path):
    return recorded.copy(tmp_path / "copy")


def log_of(space, name):
    return max((space.folder / "logs" / name).glob("*.eval"), key=os.path.getmtime)


def rules(findings):
    return {each["rule"] for each in findings}


def test_the_audit_passes_and_names_what_came_from_outside_a_plan(recorded):
    assert {"run.carried", "run.grew"} <= rules(recorded.ok("audit")["findings"])


@pytest.mark.parametrize(
    ("name", "value", "carried"),
    [
        ("retried", 3 / 4, 3),
        ("grown", 3 / 4, 0),
        ("stopped", 2 / 3, 0),
        ("voted", 2 / 3, 0),
        ("values", 3 / 4, 0),
        ("pictured", 1, 0),
    ],
)
def test_a_live_run_agrees_with_inspect_and_with_its_log(space, name, value, carried):
    checked = space.ok("import", log_of(space, name))
    live = space.ok("report", checked["id"])
    assert (checked["new"], live["status"], live["results_verdict"]) == (
        False,
        "finished",
        "passed",
    )
    assert live["metrics"] == checked["metrics"]
    assert {each["status"] for each in live["metrics"]} == {"match"}
    assert (live["metrics"][0]["recomputed"], live["carried_over"]) == (
        pytest.approx(value),
        carried,
    )
    assert "results.header" not in rules(checked["findings"])
    assert ("results.skipped" in rules(checked["findings"])) == (name == "stopped")


@pytest.mark.parametrize("name", ["pictured", "imageless"])
def test_a_live_run_with_images_asks_what_its_log_does(recorded, name):
    assert recorded.ok("compare", name, log_of(recorded, name))["n"] == 1


@pytest.mark.parametrize(
    ("first", "second", "words"),
    [
        ("self-a", "self-b", ["grading model: mockllm/a in A, and mockllm/b in B"]),
        ("custom-a", "custom-b", ["mockllm/a in A, and mockllm/b in B"]),
        ("judged-a", "rejudged", ["judge is mockllm/j in A, and judge is mockllm/k in B"]),
        ("grown", "limited", ["task_version: 0 in A, and 2 in B", "message_limit 9 in B"]),
    ],
)
def test_compare_refuses_another_grader_version_or_limit(recorded, first, second, words):
    for pair in ((first, second), (log_of(recorded, first), log_of(recorded, second))):
        refused = recorded.run("compare", *pair, "--json")
        assert refused.code == 1 and all(each in refused.out for each in words), refused


def test_two_models_under_one_judge_are_compared(recorded):
    assert recorded.ok("compare", "judged-a", "judged-b")["n"] == 4


def test_text_is_added_to_the_live_run_once(space, first_release):
    log = log_of(space, "grown")
    added = space.ok("import", log, "--keep-text")
    report = space.ok("report", added["id"])
    assert (added["new"], report["mode"], report["status"]) == (True, "live", "finished")
    assert space.ok("import", log, "--keep-text")["new"] is False
    space.ok("audit")
    assert first_release.audit(space, code=3)["verdict"] == "inconclusive"


@pytest.mark.parametrize("name", ["voted", "stopped"])
def test_an_import_holds_what_is_left_out(recorded, tmp_path, first_release, name):
    (tmp_path / "new").mkdir()
    space = Workspace(tmp_path / "new").init()
    report = space.ok("report", space.ok("import", log_of(recorded, name))["id"])
    assert (report["results_verdict"], report["metrics"][0]["status"]) == ("passed", "match")
    assert first_release.audit(space, code=3)["verdict"] == "inconclusive"


def change(kind, **data):
    return lambda forger: forger.find(kind).data.update(data)


@pytest.mark.parametrize(
    ("rule", "forge"),
    [
        ("run.once", lambda f: f.repeat(f.find("results.carried"))),
        ("run.plan", lambda f: f.repeat(f.find("run.extended"))),
        ("run.within_plan", lambda f: f.drop(f.find("run.extended"))),
        ("run.once", change("run.skipped", trials=[["1", "1"]])),
        ("run.left_out", lambda f: f.repeat(f.find("run.skipped"))),
        ("run.left_out", change("run.excluded", trials=[["4", "1"]])),
        ("run.figure", lambda f: f.drop(f.find("run.excluded"))),
        ("run.added_text", change("run.text_added", content="0" * 64)),
    ],
)
def test_a_forged_event_breaks_a_rule(space, rule, forge):
    space.ok("import", log_of(space, "grown"), "--keep-text")
    forger = Forger(space)
    forge(forger)
    assert rule in forger.rules()
