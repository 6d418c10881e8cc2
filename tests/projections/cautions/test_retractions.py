"""Retracting what went badly draws a caution. Retracting what went well draws none."""

import pytest

from support.cautions import cautions, live, write_coins
from support.systems import write_comparison


def said_after_retracting(space, subject, task):
    space.ok("retract", subject, "--task", task, "--reason", "flawed")
    found = cautions(space, "report", subject)
    assert found.keys() <= {"retraction.favourable"} and cautions(space, "audit") == found
    return "".join(each["message"] for each in found.values())


@pytest.mark.parametrize(("task", "flatters"), [("t1", True), ("t0", False)])
def test_a_campaign_that_looks_better_without_a_task(space, task, flatters):
    campaign = write_coins(space, run="return float((arm == 'clarify') == (n == 0))").ok("run")[
        "id"
    ]
    said = said_after_retracting(space, campaign, task)
    assert "the lead of clarify goes from 0.000 to 1.000" in said if flatters else not said


def test_a_retraction_that_turns_no_conclusion_is_a_note(space):
    write_coins(space, tasks=12, run="return float(arm == 'clarify' and n < 3)")
    campaign = space.ok("run")["id"]
    assert not said_after_retracting(space, campaign, "t11")
    assert space.run("audit", "--json").rules == {"retraction.made", "retraction.raises"}


@pytest.mark.parametrize(("task", "flatters"), [("1", True), ("0", False)])
def test_a_run_that_looks_better_without_a_task(space, task, flatters):
    said = said_after_retracting(space, live(space, [1, 0]), task)
    assert "from 0.500 to 1.000" in said if flatters else not said


def test_a_run_of_times_looks_better_without_its_slowest_task(space):
    assert "from 4.000 to 2.000" in said_after_retracting(space, live(space, [2, 6]), "1")


def test_a_criterion_that_is_met_only_with_what_was_retracted(space):
    campaign = write_comparison(space).ok("run")["id"]
    assert "is not met" in said_after_retracting(space, campaign, "t00")


def test_a_ranking_says_what_retractions_took_from_it(space):
    scores = {"rival": [1, 1, 1, 0], "ours": [0, 0, 0, 1], "dummy": [0, 0, 0, 0]}
    runs = [live(space, own, name=name) for name, own in scores.items()]
    assert "leaves out" not in space.ok("compare", *runs)["finding"]
    space.ok("retract", runs[2], "--reason", "flawed", "--task=0", "--task=1", "--task=2")
    said = space.ok("compare", *runs)["finding"]
    assert "3 retracted tasks. As recorded, ours has 0.250 and rival has 0.750." in said
    space.ok("retract", runs[0], "--reason", "flawed")
    assert "leaves out rival (retracted)" in space.ok("compare", *runs)["finding"]


@pytest.mark.parametrize("kind", ["campaign", "run"])
@pytest.mark.parametrize("last", [(), ("--task", "1")], ids=["whole", "task by task"])
def test_a_report_of_which_nothing_is_left_fails_with_strict(space, kind, last):
    if kind == "run":
        subject = live(space, [1, 1])
    else:
        subject = write_coins(space, id="str(n)").ok("run")["id"]
    assert not said_after_retracting(space, subject, "0")
    space.ok("retract", subject, *last, "--reason", "flawed")
    assert list(cautions(space, "report", subject)) == ["retraction.nothing_left"]
    assert "none is left to rely on" in space.ok("report", subject)["cautions"][0]["message"]
    assert cautions(space, "audit") == {}


def test_a_ranking_that_lost_a_rival_fails_with_strict(space):
    by_name = {"ours": [1, 0], "rival": [1, 1], "dummy": [0, 0]}
    runs = [live(space, scores, name=name) for name, scores in by_name.items()]
    space.ok("compare", *runs, "--strict")
    space.ok("retract", runs[1], "--reason", "flawed")
    [found] = space.ok("compare", *runs, "--strict", code=1)["findings"]
    assert (found["rule"], found["stream"]) == ("retraction.nothing_left", f"run/{runs[1]}")
    assert cautions(space, "report", runs[0]) == {}
