"""Each rule of a run, broken by a forger who holds every key."""

import json

import pytest

from evalledger.domain.run.contents import Facts
from evalledger.domain.run.events import RunListed, RunPlanned, RunRetried
from evalledger.domain.run.values import PartPlan
from support.forger import Forger
from support.workspace import Workspace


@pytest.fixture(scope="module")
def imported(tmp_path_factory):
    """A ledger with two versions of one run: three of four tasks, with two trials each."""
    space = Workspace(tmp_path_factory.mktemp("runs")).init()
    (space.folder / "tasks.json").write_text("[0, 1, 2, 3]")
    for passes in (1, 2):
        trials = [
            {"task_id": task, "trial": trial, "reward": float(task < passes), "traj": ["hello"]}
            for task in range(3)
            for trial in range(2)
        ]
        (space.folder / "tau.json").write_text(json.dumps(trials))
        space.ok("import", "tau.json", "--tasks", "tasks.json", "--keep-text")
    return space


@pytest.fixture
def forger(imported):
    return Forger(imported)


def test_an_honest_import_is_only_noted_as_one(forger):
    assert forger.rules() == {"run.plan_first"}


def set_in(type, *path, nth=0):
    def edit(forger):
        target = forger.find(type, nth=nth).data
        for key in path[:-2]:
            target = target[key]
        target[path[-2]] = path[-1]

    return edit


def retry_after_the_result(forger):
    results = forger.find("results.recorded")
    forger.add(results.stream, RunRetried(part=0, task="0", trial="0"), after=results)


def plan_after_the_results(forger):
    results = forger.find("results.recorded")
    forger.add(results.stream, RunPlanned(parts=[PartPlan(tasks=1)]), after=results)


def plain_transcript(forger):
    event = forger.find("run.transcribed")
    del event.attachments["0"]
    forger.attach(event, "0", b"for ever")


@pytest.mark.parametrize(
    ("rule", "forge"),
    [
        ("run.figure", set_in("results.recorded", "scores", "reward", 5, 1.0)),
        ("run.figure", set_in("run.measured", "measures", 0, "outcome", "recomputed", 0.9)),
        ("run.figure", set_in("run.measured", "measures", 0, "outcome", "missing", 0)),
        ("run.figure", set_in("run.measured", "measures", 0, "outcome", "status", "match")),
        ("run.figure", set_in("run.measured", "measures", 0, "figure", "formula", "pools", [[7]])),
        ("run.count", lambda f: f.drop(f.find("run.measured"))),
        ("run.count", lambda f: f.drop(f.find("results.recorded"))),
        ("run.once", lambda f: f.repeat(f.find("results.recorded"))),
        ("run.once", set_in("results.recorded", "trials", 1, "0")),
        ("run.once", retry_after_the_result),
        ("run.within_plan", set_in("results.recorded", "tasks", 5, "easy")),
        ("run.within_plan", set_in("results.recorded", "part", 1)),
        ("run.within_plan", set_in("run.planned", "parts", 0, "trials", 1)),
        (
            "run.within_plan",
            lambda f: (
                f.drop(f.find("run.listed")),
                set_in("run.planned", "parts", 0, "tasks", 2)(f),
            ),
        ),
        ("run.plan", set_in("run.listed", "tasks", ["0", "1", "2"])),
        ("run.plan", lambda f: f.repeat(f.find("run.listed"))),
        ("run.order", plan_after_the_results),
        ("run.order", lambda f: f.repeat(f.find("run.opened"))),
        ("run.order", lambda f: f.drop(f.find("run.opened", nth=1))),
        ("run.order", lambda f: f.insert(f.find("run.measured"), after=f.find("run.closed"))),
        ("run.transcript", set_in("run.transcribed", "tasks", 0, "3")),
        ("run.transcript", plain_transcript),
        ("run.supersedes", set_in("run.opened", "lineage", "0" * 64, nth=1)),
        ("run.supersedes", lambda f: f.find("run.opened", nth=1).refs.clear()),
    ],
)
def test_a_forgery_is_named(forger, rule, forge):
    forge(forger)
    assert rule in forger.errors()


def test_a_run_without_its_close_is_unfinished_and_supersedes_nothing(forger, imported):
    forger.drop(forger.find("run.closed", nth=1))
    assert "run.finished" in forger.rules()
    listed = imported.ok("list", "--ledger", forger.write(imported.folder / "cut"))
    assert [each["status"] for each in listed] == ["imported", "open"]


def test_a_longer_list_of_facts_leaves_the_shorter_as_it_was():
    planned = Facts().then(RunPlanned(parts=[PartPlan(tasks=2)]))
    assert planned.contents.parts[0].listed == {}
    one, other = (planned.then(RunListed(part=0, tasks=[task])) for task in "ab")
    listed = [list(facts.contents.parts[0].listed) for facts in (planned, one, other)]
    assert listed == [[], ["a"], ["b"]]


def test_a_gap_leaves_the_audit_inconclusive_until_the_run_is_superseded(forger):
    set_in("run.closed", "unrecorded", 2)(forger)
    assert forger.audit().verdict() == "passed"
    set_in("run.closed", "unrecorded", 2, nth=1)(forger)
    assert "run.gap" in forger.rules() and forger.audit().verdict() == "inconclusive"
