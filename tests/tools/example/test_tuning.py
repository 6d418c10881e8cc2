import pytest

from evalledger.tools.example.agent import Settings
from evalledger.tools.example.tasks import make_tasks
from evalledger.tools.example.tuning import learn, score

TRAIN = list(make_tasks(90, 1, "discovery_train"))
TEST = list(make_tasks(300, 1))


def traces(tasks):
    return [outcome.trace for outcome in score(tasks).outcomes.values()]


def test_lessons_from_failures_help_on_other_tasks():
    memory = learn("", traces(TRAIN))
    assert {"cncl means cancel", "policy for a faulty sofa: credit"} < set(memory.splitlines())
    assert score(TEST, memory).success > score(TEST).success + 0.1


def test_learning_keeps_old_notes_and_repeats_none():
    memory = learn("Be polite.", traces(TRAIN))
    assert memory.startswith("Be polite.\n")
    assert learn(memory, traces(TRAIN)[::-1]) == memory


def test_successes_teach_nothing():
    assert learn("", [trace for trace in traces(TRAIN) if not trace["complaints"]]) == ""


@pytest.mark.parametrize("note", ["please means hold", "Policy for a faulty lamp: repair"])
def test_a_wrong_note_harms(note):
    assert score(TEST, note).success < score(TEST).success


@pytest.mark.parametrize(
    ("less", "more"),
    [
        (Settings(), Settings(retrieval_depth=1)),
        (Settings(retrieval_depth=1), Settings(retrieval_depth=2)),
        (Settings(), Settings(ask="unsure")),
        (Settings(), Settings(reading=9)),
        (Settings(ask="unsure", step_limit=1), Settings(ask="unsure", step_limit=4)),
    ],
)
def test_each_setting_buys_success_at_a_cost(less, more):
    cheap, dear = score(TEST, settings=less), score(TEST, settings=more)
    assert cheap.success < dear.success
    assert cheap.cost_usd < dear.cost_usd


@pytest.mark.parametrize("bad", [{"ask": "often"}, {"step_limit": 3}, {"reading": True}])
def test_a_setting_outside_its_choices_is_refused(bad):
    with pytest.raises(ValueError, match="choose one of"):
        Settings(**bad)


def test_no_tasks_give_no_score():
    with pytest.raises(ValueError, match="at least one task"):
        score([])
