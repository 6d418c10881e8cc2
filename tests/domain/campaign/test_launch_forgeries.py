"""A forger with every key, against a campaign whose work is done by a command."""

import pytest

from support.forger import Forger
from support.harnesses import small_harness


@pytest.fixture(scope="module")
def relaunched(tmp_path_factory):
    """A gated campaign. The first launch for ``old`` failed after two of its four tasks."""
    space = small_harness(
        tmp_path_factory.mktemp("relaunched"),
        body="if launch == 1 and system == 'old': write(rows[:2]); sys.exit(1)\nwrite(rows)",
        evaluation_keys="gated = true",
    )
    space.ok("key", "grant", "approver", "--holder", "compliance")
    space.ok("gate", "request")
    space.ok("gate", "approve")
    space.ok("run")
    return space


@pytest.fixture
def forger(relaunched):
    return Forger(relaunched)


def test_the_honest_history_passes(forger):
    assert forger.errors() == set()


def test_the_first_release_finds_it_inconclusive(relaunched, first_release):
    assert first_release.audit(relaunched, code=3)["verdict"] == "inconclusive"


def test_results_need_a_launch(forger):
    forger.drop(*forger.all(stream="launch/"))
    assert forger.errors() == {"launch.cell"}


def test_a_result_waits_for_the_end_of_its_launch(forger):
    forger.drop(forger.find("launch.ended", nth=-1))
    assert forger.errors() == {"launch.cell"}


def test_a_cell_has_the_scores_that_its_launch_gave(forger):
    forger.find("output.graded").data["scores"]["latency"] = 0.5
    assert forger.errors() == {"launch.first_result"}


def test_a_first_result_cannot_be_dropped_for_a_later_one(forger):
    aborted = forger.find("cell.aborted")
    ended = next(each for each in forger.events if each.id in aborted.refs["launch"])
    results = forger.read(ended, "results")
    results["scores"][aborted.stream.rpartition("/")[2]] = {"accuracy": 0, "latency": 1}
    forger.attach(ended, "results", results)
    ended.data["results"] += 1
    assert forger.errors() == {"launch.first_result"}


def test_a_relaunch_gives_no_result_for_a_cell_that_has_one(forger):
    ended = forger.find("launch.ended", nth=-1)
    results = forger.read(ended, "results")
    results["scores"] |= forger.read(forger.find("launch.ended", ended.stream), "results")["scores"]
    forger.attach(ended, "results", results)
    ended.data["results"] = 4
    assert forger.errors() == {"launch.results"}


def test_a_third_launch_is_one_too_many(forger):
    start = forger.find("launch.started", nth=-1)
    forger.repeat(start, before=forger.find("campaign.closed")).data["launch"] = 3
    assert forger.errors() == {"launch.limit"}


def test_a_launch_ends_once(forger):
    forger.repeat(forger.find("launch.ended"))
    assert forger.errors() == {"launch.order"}


def test_a_launch_is_for_a_planned_system(forger):
    forger.find("launch.started").data["system"] = "other"
    assert "launch.planned" in forger.errors()


def test_a_launch_needs_its_approval(forger):
    del forger.find("launch.started").refs["approval"]
    assert forger.errors() == {"cell.approval"}
