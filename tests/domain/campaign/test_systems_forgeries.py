"""A forger with every key, against a campaign that compares systems and against criteria."""

import pytest

from evalledger.domain.campaign.cell_events import CellCompleted
from evalledger.domain.campaign.trial_events import OutputGraded
from support.campaigns import small_campaign
from support.forger import Forger
from support.systems import CRITERION, small_comparison

PAIRED_CRITERION = """\
[[criteria]]
metric = "valid_success"
system = "clarify"
against = "no_op"
at_least = 0.5
on = "estimate"
"""


@pytest.fixture(scope="module")
def compared(tmp_path_factory):
    """A gated campaign that misses its mark. The grader of one cell failed once."""
    space = small_comparison(
        tmp_path_factory.mktemp("compared"),
        evaluation_keys="gated = true",
        grade="if task.id == 't03' and first_time('grade'): raise OSError('the judge is down')",
        criteria=CRITERION.replace('on = "estimate"', ""),
    )
    space.ok("key", "grant", "approver", "--holder", "compliance")
    space.ok("gate", "request")
    space.ok("gate", "approve")
    space.ok("run", code=4)
    return space


@pytest.fixture(scope="module")
def paired(tmp_path_factory):
    space = small_campaign(tmp_path_factory.mktemp("paired"), keys=PAIRED_CRITERION)
    assert space.ok("run")["criteria"]["items"][0]["value"] == 0.5
    return space


@pytest.fixture
def forger(compared):
    return Forger(compared)


def test_the_honest_histories_pass(forger, paired):
    assert forger.errors() == Forger(paired).errors() == set()


def test_the_first_release_finds_them_inconclusive(compared, paired, first_release):
    for space in (compared, paired):
        assert first_release.audit(space, code=3)["verdict"] == "inconclusive"


def test_a_loosened_criterion_is_another_plan(forger):
    registration = forger.find("campaign.registered")
    plan = forger.read(registration, "plan")
    plan["criteria"][0]["at_least"] = -1.0
    forger.attach(registration, "plan", plan)
    forger.find("campaign.closed").data["criteria"][0]["outcome"] = "met"
    assert {"campaign.plan", "campaign.preflight", "cell.approval"} <= forger.errors()


@pytest.mark.parametrize(
    "stated",
    [
        {"outcome": "met"},
        {"outcome": "met", "value": 0.5},
        {"value": 0.4},
        {"outcome": "unknown", "value": None},
    ],
)
def test_a_false_outcome_is_caught(forger, stated):
    forger.find("campaign.closed").data["criteria"][0].update(stated)
    assert forger.errors() == {"campaign.criteria"}


def test_another_machines_last_digits_are_no_forgery(forger):
    forger.find("campaign.closed").data["criteria"][0]["value"] += 1e-9
    assert forger.errors() == set()


def test_the_close_cannot_leave_its_criteria_out(forger):
    close = forger.find("campaign.closed")
    close.data["criteria"] = []
    assert forger.errors() == {"campaign.criteria"}
    del close.data["criteria"]
    close.schema = 1
    assert forger.errors() == {"campaign.schema"}


def test_a_bad_trial_cannot_be_dropped(forger):
    bad = next(each for each in forger.all("output.graded") if not each.data["scores"]["accuracy"])
    forger.drop(*forger.all(stream=bad.stream))
    close = forger.find("campaign.closed").data
    close["cells"].update(completed=7, missing=1)
    close["arms"][0].update(n=3, mean=2 / 3)
    assert forger.errors() == {"campaign.complete", "campaign.criteria"}


def test_an_output_is_graded_once(forger):
    forger.repeat(forger.find("output.graded")).data["scores"]["accuracy"] = 1.0
    assert forger.errors() == {"trial.grade_once"}


def test_a_grade_needs_an_output(forger):
    forger.drop(forger.find("output.recorded"))
    assert forger.errors() == {"trial.grade_once"}


@pytest.mark.parametrize("place", ["output.recorded", "trial.started", "output.graded"])
def test_a_cell_has_one_output(forger, place):
    stream = forger.find("cell.aborted").stream
    after = forger.all(place, stream)[-1]
    twin = forger.repeat(forger.find("output.recorded", stream), after=after)
    twin.data["attempt"] = after.data["attempt"]
    assert forger.errors() == {"trial.output_once"}


@pytest.mark.parametrize(
    "scores", [{"latency": 0.0}, {"style": 1.0}, {"accuracy": 1.5}, {"accuracy": -0.1}]
)
def test_a_grade_keeps_to_the_declared_metrics(forger, scores):
    forger.drop(forger.find("campaign.closed"))
    forger.find("output.graded").data["scores"].update(scores)
    assert forger.errors() == {"trial.metrics"}


def test_a_grade_may_replace_only_the_latency_that_the_runner_timed(forger):
    forger.drop(forger.find("campaign.closed"))
    output = forger.find("output.recorded")
    grade = forger.find("output.graded", output.stream)
    output.data["timed"] = True
    grade.data["scores"]["latency"] = 0.0
    assert forger.errors() == set()
    output.data["metrics"]["accuracy"] = 0.0
    assert forger.errors() == {"trial.metrics"}


def test_every_metric_has_a_value(forger):
    forger.find("output.recorded").data["metrics"] = {}
    assert forger.errors() == {"trial.metrics"}


def test_an_output_carries_its_transcript(forger):
    forger.find("output.recorded").attachments.clear()
    assert forger.errors() == {"trial.text"}


@pytest.mark.parametrize("field", [{"task": "t99"}, {"system": "third"}, {"trial": 1}])
def test_a_start_names_a_planned_cell(forger, field):
    forger.drop(forger.find("campaign.closed"))
    forger.find("trial.started").data.update(field)
    assert forger.errors() == {"cell.planned"}


def test_a_start_needs_its_approval(forger):
    del forger.find("trial.started").refs["approval"]
    assert forger.errors() == {"cell.approval"}


def test_a_cell_cannot_take_the_steps_of_the_other_design(forger, paired):
    graded = forger.find("output.graded")
    forger.add(graded.stream, CellCompleted(attempt=1, scores={"accuracy": 1.0}), before=graded)
    assert "cell.design" in forger.errors()

    other = Forger(paired)
    completed = other.find("cell.completed")
    other.add(completed.stream, OutputGraded(attempt=1, scores={"no_op": 0.0}), before=completed)
    assert "cell.design" in other.errors()


def test_a_paired_cell_cannot_misstate_what_criteria_rest_on(paired):
    forger = Forger(paired)
    forger.find("cell.completed").data["values"]["valid_success"]["baselines"]["clarify"] = 1.0
    assert forger.errors() == {"cell.scores", "campaign.criteria"}


def test_a_paired_close_cannot_misstate_an_outcome(paired):
    forger = Forger(paired)
    forger.find("campaign.closed").data["criteria"][0]["outcome"] = "not_met"
    assert forger.errors() == {"campaign.criteria"}


def test_readers_know_the_design(compared):
    [row] = compared.ok("list")
    for command in (["audit", "--deep"], ["log"], ["why", row["id"]], ["report"], ["gate", "show"]):
        assert compared.run(*command).code in (0, 4), command
    report = compared.run("report", row["id"], "--json").json
    assert report["cells"]["retried"] == 1
    assert report["criteria"]["outcome"] == "not_met"
