from fractions import Fraction
from hashlib import sha256
from itertools import combinations_with_replacement
from math import comb

import pytest

from evalledger.domain.campaign.criteria import (
    Criterion,
    CriterionEvidence,
    Observation,
    decide_criterion,
)
from evalledger.domain.common.interval import interval_of
from evalledger.projections.recheck.bound import most_false, size_to_rule_out
from evalledger.projections.recheck.margins import cells_to_overturn
from evalledger.projections.recheck.sample import lowest_ranked


def exact_bound(population, sampled, found):
    def chance(false):
        ways = (comb(false, k) * comb(population - false, sampled - k) for k in range(found + 1))
        return Fraction(sum(ways), comb(population, sampled))

    return max(each for each in range(population + 1) if chance(each) > Fraction(1, 20))


@pytest.mark.parametrize("population", [1, 2, 7, 20, 40])
def test_the_bound_is_that_of_exact_arithmetic(population):
    for sampled in range(1, population + 1):
        for found in range(sampled + 1):
            assert most_false(population, sampled, found) == exact_bound(population, sampled, found)


def test_59_is_the_least_sample_that_rules_out_5_percent_of_very_many():
    assert size_to_rule_out(10**6, 50_000) == 59
    assert most_false(10**6, 59, 0) < 50_000 < most_false(10**6, 58, 0)


@pytest.mark.parametrize("false", [1, 2, 25, 500])
def test_the_settling_size_is_the_least_that_does(false):
    size = size_to_rule_out(500, false)
    assert most_false(500, size, 0) < false <= most_false(500, size - 1, 0)


def test_cells_are_ranked_by_the_documented_bytes():
    streams = [f"cell/a/{n}" for n in range(30)]
    due = sorted(
        streams,
        key=lambda s: sha256(b"evalledger.sample/1\ns\xc3\xa9\nabc\n%s\n" % s.encode()).digest(),
    )
    assert lowest_ranked(streams, "sé", "abc", 5) == due[:5]
    assert lowest_ranked(streams, "sé", "abc", 99) == due


def overturning(values, tolerance=0.0, value_range=(0.0, 1.0), is_paired=False, **fields):
    criterion = Criterion(metric="m", system="b", **{"on": "estimate", **fields})
    observations = [Observation(n, *each) for n, each in enumerate(values)]
    evidence = CriterionEvidence(observations, value_range)
    return cells_to_overturn(criterion, evidence, tolerance, is_paired=is_paired)


def test_how_many_false_cells_overturn_an_estimate():
    eight = [(1.0, 0.0)] * 8 + [(0.0, 0.0)] * 2
    assert overturning(eight, at_least=0.5) == 4
    assert overturning(eight, at_most=0.9) == 2
    assert overturning(eight, at_least=0.9) == 1  # It is not met, and one cell would meet it.
    assert overturning(eight, at_least=0.0) is None
    assert overturning(eight, at_least=0.5, against="a") == 4
    assert overturning(eight, at_least=0.5, against="a", is_paired=True) == 2
    assert overturning(eight, at_least=0.5, value_range=None) == 1
    assert overturning(eight, at_least=0.5, tolerance=0.2) == 2
    assert overturning(eight, at_least=0.7, tolerance=0.2) == 0


def test_no_smaller_set_of_false_cells_overturns_an_interval():
    criterion = Criterion(metric="m", system="b", at_least=0.2)
    recorded = [Observation(n // 2, 1.0) for n in range(10)]

    def holds(false):
        true = [each._replace(value=0.0) if n in false else each for n, each in enumerate(recorded)]
        return decide_criterion(criterion, CriterionEvidence(true, (0, 1))).outcome == "met"

    needed = cells_to_overturn(criterion, CriterionEvidence(recorded, (0, 1)), 0, is_paired=False)

    # Groups are alike, so only the numbers of false cells in them matter.
    def sets_of(size):
        for counts in combinations_with_replacement(range(3), 5):
            if sum(counts) == size:
                yield {2 * group + n for group, count in enumerate(counts) for n in range(count)}

    assert all(map(holds, sets_of(needed - 1)))
    assert not all(map(holds, sets_of(needed)))


@pytest.mark.parametrize("value_range", [(-3.0, 3.0), None])
def test_an_interval_among_five_ends_where_p_is_one_percent(value_range):
    groups = [(float(n % 3), 1) for n in range(12)]
    low = interval_of(groups, value_range, among=5).low
    shifted = value_range and (value_range[0] - low, value_range[1] - low)
    at_the_end = interval_of([(total - low, 1) for total, _ in groups], shifted)
    assert at_the_end.p == pytest.approx(0.01, rel=1e-3)
