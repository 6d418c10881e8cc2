"""The one function that decides a criterion, on cases that can be worked out by hand."""

import pytest

from evalledger.domain.campaign.criteria import (
    Criterion,
    CriterionEvidence,
    Observation,
    decide_criterion,
)
from evalledger.tools.cli.exit_codes import exit_code


def decide(observations, value_range=(0.0, 1.0), **fields):
    criterion = Criterion(metric="m", system="b", **fields)
    evidence = CriterionEvidence([Observation(*each) for each in observations], value_range)
    result = decide_criterion(criterion, evidence)
    return result.value, result.outcome


def test_passes_and_fails_meet_clopper_and_pearsons_bound():
    bound = 0.025 ** (1 / 20)
    passes, fails = ([(n, value) for n in range(20)] for value in (1.0, 0.0))
    assert decide(passes, at_least=0.83) == (pytest.approx(bound), "met")
    assert decide(passes, at_least=0.84) == (pytest.approx(bound), "not_met")
    assert decide(fails, at_most=0.17) == (pytest.approx(1 - bound), "met")


def test_more_trials_of_the_same_tasks_do_not_narrow_the_interval():
    once = [(n, 1.0) for n in range(5)]
    assert decide(once * 9, at_least=0.0)[0] == pytest.approx(decide(once, at_least=0.0)[0])


@pytest.mark.parametrize(
    ("observation", "mark", "value"),
    [
        ((0, None, 4.0), "at_least", -3.0),
        ((0, 4.0, None), "at_least", -1.0),
        ((0, None, None), "at_least", -4.0),
        ((0, None, 4.0), "at_most", 1.0),
        ((0, 4.0, None), "at_most", 3.0),
    ],
)
def test_a_missing_value_counts_at_the_worse_end(observation, mark, value):
    fields = {mark: 0.0, "against": "a", "on": "estimate"}
    assert decide([observation], (1.0, 5.0), **fields) == (value, "not_met")
    assert decide([observation], None, **fields) == (None, "unknown")


def test_a_mean_on_the_mark_meets_it_whatever_the_rounding():
    assert decide([(0, 0.3, 0.1)], against="a", at_least=0.2, on="estimate")[1] == "met"
    assert decide([(0, 0.3, 0.1)], against="a", at_least=0.2001, on="estimate")[1] == "not_met"


def test_values_too_large_to_add_are_unknown():
    assert decide([(0, 1e308), (0, 1e308)], None, at_least=0.0, on="estimate")[1] == "unknown"


@pytest.mark.parametrize(
    ("verdict", "outcomes", "code"),
    [
        ("failed", ["not_met"], 1),
        ("inconclusive", ["not_met"], 3),
        ("passed", ["unknown", "not_met", "met"], 4),
        ("passed", ["unknown", "met"], 3),
        ("passed", ["met"], 0),
    ],
)
def test_the_evidence_goes_before_the_outcomes(verdict, outcomes, code):
    assert exit_code(verdict, outcomes) == code
