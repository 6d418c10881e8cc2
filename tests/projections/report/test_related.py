"""Related runs are found by their tasks, and few of them are read to find that out."""

import pytest

import evalledger
from evalledger.ledger.store import cache
from evalledger.projections.run import known
from evalledger.projections.run.outline import contents_of
from evalledger.projections.run.report import RUNS
from support.workspace import Workspace

TASKS = ["first", "second", "third"]


def record(space, name, tasks):
    with space.entered(), evalledger.record(name, tasks, system=name) as run:
        run.result(tasks[0], 1)
    return run.id


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    space = Workspace(tmp_path_factory.mktemp("runs")).init()
    space.same = [record(space, name, TASKS) for name in ("ash", "beech", "cedar")]
    space.partly = record(space, "elm", ["FIRST", "fourth"])
    space.apart = record(space, "fir", ["fifth"])
    return space


def test_runs_with_the_same_tasks_are_read_once_and_then_come_from_the_view(runs, monkeypatch):
    read, original = [], known._read
    monkeypatch.setattr(cache, "SMALLEST", 0)
    monkeypatch.setattr(known, "_read", lambda s, audited: read.extend(s) or original(s, audited))
    without = runs.ok("report", runs.same[0], "--no-cache")
    shared = {each["id"]: each["shared_tasks"] for each in without["related"]}
    assert shared == {runs.same[1]: 3, runs.same[2]: 3, runs.partly: 1}
    assert f"run/{runs.same[2]}" not in read
    assert runs.ok("report", runs.same[0]) == without
    read.clear()
    assert runs.ok("report", runs.same[0]) == without
    assert read == []


def test_the_tasks_that_are_read_are_those_of_the_runs_records(reported, runs):
    for space in (reported, runs):
        with space.auditing() as audited:
            subjects = list(RUNS.subjects(audited))
            found = {i: e.tasks for e in known.tasks_of_runs(subjects, audited) for i in e.ids}
            for subject in subjects:
                parts = contents_of(subject.id, audited).parts
                assert found[subject.id].ids == {t for p in parts for t in (*p.listed, *p.tried)}


def test_an_open_run_is_related_too(runs, tmp_path):
    space = runs.copy(tmp_path / "space")
    with space.entered(), evalledger.record("going", ["fifth"]) as run:
        related = space.run("report", runs.apart, "--json").json["related"]
    assert [(each["id"], each["shared_tasks"]) for each in related] == [(run.id, 1)]
