import pytest

from evalledger.domain.notices.retractions import ResultRetracted
from support.forger import Forger
from support.receipts import grant


@pytest.fixture
def forger(space):
    return Forger(space)


def retract(forger, stream, tasks=(), **options):
    """The rules ask only that the stream has events, so one of an unknown type will do."""
    if not forger.all(stream=stream):
        forger.add(stream, grant()).type = "thing.happened"
    fact = ResultRetracted(stream=stream, tasks=list(tasks), reason="leaked")
    return forger.add("notices", fact, {"result": [forger.all(stream=stream)[0].id]}, **options)


def test_tasks_then_other_tasks_then_the_whole_may_be_retracted(forger):
    for tasks in (["a"], ["b", "c"], []):
        retract(forger, "run/x", tasks)
    assert forger.rules() == {"event.unknown", "retraction.made"}


@pytest.mark.parametrize(
    ("retractions", "rule"),
    [
        ([("keys", [])], "retraction.target"),
        ([("cell/x/y", ["a"])], "retraction.tasks"),
        ([("run/x", ["a", "a"])], "retraction.tasks"),
        ([("run/x", ["a"]), ("run/x", ["b", "a"])], "retraction.once"),
        ([("run/x", []), ("run/x", [])], "retraction.once"),
        ([("run/x", []), ("run/x", ["a"])], "retraction.once"),
    ],
)
def test_the_forger_is_caught(forger, retractions, rule):
    for stream, tasks in retractions:
        retract(forger, stream, tasks)
    assert forger.errors() == {rule}


def test_a_retraction_cites_what_it_retracts(forger):
    retract(forger, "run/x").refs = {"result": [forger.fingerprint]}
    assert forger.errors() == {"retraction.target"}


def test_a_runner_cannot_retract(forger):
    retract(forger, "run/x", role="runner")
    assert forger.errors() == {"event.role"}
