"""The interval against right answers, exact special cases and awkward inputs."""

import json
import math
import random

import numpy as np
import pytest

from evalledger.domain.common.interval import SMALLEST_P, Interval, interval_of
from evalledger.domain.common.tails import chance_above_zero, student_p
from support.shared import data


def singles(values):
    return [(value, 1) for value in values]


def race(weights):
    """The exact chance, from letting the positive and the negative terms run out in turn."""
    gains = [weight for weight in weights if weight > 0]
    losses = [-weight for weight in weights if weight < 0]
    chances = [0.0] * len(losses)
    for gain in gains:
        chance = 1.0
        for index, loss in enumerate(losses):
            chance = chances[index] = (gain * chance + loss * chances[index]) / (gain + loss)
    return chances[-1]


def test_the_right_answers_are_reproduced():
    for case in json.loads(data("statistics/intervals.json").read_text()):
        groups = [(math.fsum(group), len(group)) for group in case["groups"]]
        found = interval_of(groups, tuple(case["bounds"]))
        assert (found.low, found.high) == pytest.approx((case["low"], case["high"]), abs=1e-5)
        if case["p"] is not None:
            assert found.p == pytest.approx(case["p"], abs=1e-5), case["name"]


def test_the_tail_is_accurate_whatever_the_scales_of_its_weights():
    draw = random.Random(1)
    for _ in range(150):
        distinct = [
            sign * 10 ** draw.uniform(-5, 0) for sign in [1, -1, *draw.choices([1, -1], k=2)]
        ]
        repeats = draw.choices([1, 1, 2, 60], k=4)
        found = chance_above_zero(np.array(distinct), np.array(repeats, dtype=float))
        assert found == pytest.approx(race(np.repeat(distinct, repeats).tolist()), 1e-6, 1e-300)


def test_merging_similar_weights_keeps_the_tail():
    draw = random.Random(2)
    weights = [draw.uniform(0, 1) for _ in range(30)] + [-draw.random() / 30 for _ in range(1500)]
    found = chance_above_zero(np.array(weights), np.ones(len(weights)))
    assert found == pytest.approx(race(weights), rel=1e-5)


@pytest.mark.parametrize("count", [1, 2, 30, 100_000])
def test_values_at_one_end_give_clopper_and_pearsons_interval(count):
    edge = 0.025 ** (1 / count)
    passed, failed = interval_of([(1, 1)] * count, (0, 1)), interval_of([(0, 1)] * count, (0, 1))
    assert (passed.low, passed.high) == (pytest.approx(edge, abs=1e-7), 1)
    assert (failed.low, failed.high) == (0, pytest.approx(1 - edge, abs=1e-7))


@pytest.mark.parametrize(("wins", "losses"), [(0, 0), (3, 0), (5, 5), (2, 11), (400, 3)])
def test_paired_passes_give_mcnemars_p(wins, losses):
    total = wins + losses
    exact = 2 * sum(math.comb(total, k) for k in range(min(wins, losses) + 1)) / 2**total
    found = interval_of(singles([1] * wins + [-1] * losses + [0] * 7), (-1, 1))
    assert found.p == pytest.approx(min(1, exact), rel=1e-5, abs=0)


def test_a_tiny_p_stops_at_the_floor():
    assert interval_of([(1, 1)] * 5000, (-1, 1)).p == SMALLEST_P


@pytest.mark.parametrize("unit", [1e-300, 1e-9, 1e12, 1.7e308])
def test_the_interval_scales_with_its_range(unit):
    values = [0.9, 0.5, -0.25, 1.0, 0.75]
    plain = interval_of(singles(values), (-1, 1))
    scaled = interval_of(singles(value * unit for value in values), (-unit, unit))
    assert (scaled.low / unit, scaled.high / unit) == pytest.approx((plain.low, plain.high))
    assert scaled.p == pytest.approx(plain.p)


def test_a_far_upper_bound_does_not_move_the_lower_end():
    groups = singles([1, 2, 3, 4])
    assert interval_of(groups, (0, 1e30)).low == pytest.approx(interval_of(groups, (0, 4)).low)


def test_a_value_outside_the_range_gives_no_interval():
    assert interval_of(singles([0, 4]), (0, 1)) == Interval(2, None, None, None)
    assert interval_of([(0.1 + 0.2, 1)], (0, 0.3)).high == 0.3


@pytest.mark.parametrize(
    ("groups", "value_range"),
    [([], None), ([(0, 0)], (0, 1)), ([(math.nan, 1)], None), ([(0, 1)], (1, 0))],
)
def test_what_has_no_mean_is_refused(groups, value_range):
    with pytest.raises(ValueError, match=r"mean|range"):
        interval_of(groups, value_range)


def test_without_a_range_ten_groups_give_students_interval():
    assert interval_of(singles(range(9)), None) == Interval(4, None, None, None)
    found = interval_of(singles(range(10)), None)
    assert (found.low, found.high) == pytest.approx((2.334149, 6.665851), abs=1e-6)
    assert found.p == pytest.approx(0.00112, abs=1e-5)


@pytest.mark.parametrize(("t", "freedom", "p"), [(1, 1, 0.5), (1.959988, 100_000, 0.05), (0, 9, 1)])
def test_students_tail_matches_the_tables(t, freedom, p):
    assert student_p(t, freedom) == pytest.approx(p, abs=1e-6)
