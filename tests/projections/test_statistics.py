import doctest
import random
from pathlib import Path

import numpy as np
import pytest
import scipy

from evalledger.domain.common.tails import chance_above_zero
from evalledger.projections.statistics import (
    ASSUMED_RANGE,
    BOOTSTRAP,
    BOUNDED,
    CLUSTER_T,
    MIN_GROUPS,
    NO_SPREAD,
    PASS_FAIL,
    estimate_mean,
    estimate_without_stated_range,
    holm,
    mcnemar,
)

PAGE = Path(__file__).parents[2] / "docs" / "statistics.md"


def paired_effects(rng, groups, sizes, base, gain, agreement):
    """Pass-or-fail effects. A group's tasks share a difficulty, and so do a task's two arms."""
    counts = np.array(sizes) if len(sizes) == groups else rng.choice(sizes, groups)
    group_of = np.repeat(np.arange(groups), counts)

    def difficulty():
        shared, own = rng.normal(size=groups)[group_of], rng.normal(size=len(group_of))
        return 0.6**0.5 * shared + 0.4**0.5 * own

    baseline = difficulty()
    treated = agreement * baseline + (1 - agreement**2) ** 0.5 * difficulty()
    quantile = scipy.special.ndtri
    effects = 1.0 * (treated < quantile(base + gain)) - (baseline < quantile(base))
    flat, ends = effects.tolist(), np.cumsum(counts).tolist()
    return [flat[end - count : end] for end, count in zip(ends, counts.tolist(), strict=True)]


def rare_harms(rng, tasks):
    """Small gains, and a 5% chance of a large harm. The true effect is 0.05."""
    effects = np.where(rng.random(tasks) < 0.05, -0.9, rng.uniform(0.05, 0.15, tasks))
    return [[each] for each in effects.tolist()]


def covers(groups, truth):
    """Whether the interval holds the truth. Two tails tell that sooner than finding both ends."""
    gaps = [sum(group) - truth * len(group) for group in groups]
    for side in (1, -1):
        unseen = max(map(len, groups)) * (side - truth)
        weights, repeats = np.unique(side * np.array([*gaps, unseen]), return_counts=True)
        if chance_above_zero(weights, repeats.astype(float)) < 0.025:
            return False
    return True


STUDIES = {
    "30 tasks": (paired_effects, (30, [1], 0.5, 0.1, 0.6), 0.1),
    "100 tasks": (paired_effects, (100, [1], 0.5, 0.1, 0.6), 0.1),
    "500 tasks": (paired_effects, (500, [1], 0.5, 0.1, 0.6), 0.1),
    "30 groups of 4": (paired_effects, (30, [4], 0.5, 0.0, 0.9), 0.0),
    "100 groups of 3": (paired_effects, (100, [3], 0.85, 0.1, 0.9), 0.1),
    "10 tasks with rare large harms": (rare_harms, (10,), 0.05),
    "30 tasks with rare large harms": (rare_harms, (30,), 0.05),
    "One group of 60 and eleven of 3": (paired_effects, (12, [60] + [3] * 11, 0.5, 0.1, 0.6), 0.1),
    "30 groups of 1, 2 or 12": (paired_effects, (30, [1, 2, 12], 0.5, 0.15, 0.5), 0.15),
}


def sample(groups=40):
    draw = random.Random(groups).random
    return [[draw() - 0.45 for _ in range(1 + index % 4)] for index in range(groups)]


@pytest.mark.parametrize("name", STUDIES)
def test_the_interval_covers_the_truth_at_least_94_times_in_100(name):
    (draw, design, truth), rng = STUDIES[name], np.random.default_rng(1)
    studies = [draw(rng, *design) for _ in range(400)]
    covered = [covers(study, truth) for study in studies]
    for index in {0, covered.index(min(covered))}:
        estimate = estimate_mean(studies[index])
        assert (estimate.low <= truth <= estimate.high) == covered[index]
    assert np.mean(covered) >= 0.94
    assert f"| {name} | {np.mean(covered):.0%} |" in PAGE.read_text("utf-8")


def test_three_wins_and_seven_ties_show_nothing():
    estimate = estimate_mean([[1.0]] * 3 + [[0.0]] * 7)
    assert estimate.low < 0 and estimate.p == mcnemar(0, 3) == 0.25


def test_a_tiny_change_of_one_value_hardly_moves_p():
    equal, nearly = estimate_mean([[0.1]] * 10), estimate_mean([[0.1]] * 9 + [[0.1001]])
    assert nearly.p == pytest.approx(equal.p, abs=1e-3)


@pytest.mark.parametrize(
    ("score", "method"), [(1.0, PASS_FAIL), (0.5, ASSUMED_RANGE), (1.5, CLUSTER_T)]
)
def test_a_range_that_no_plan_states_is_named_in_the_method(score, method):
    scores = [score] * 4 + [1.0] + [0.0] * 5
    estimate = estimate_without_stated_range([[each] for each in scores], scores, paired=False)
    assert estimate.method == method
    assert ("approximate" in method) == (score != 1)


@pytest.mark.parametrize("groups", [40, 200, 201, 5000])
def test_one_normal_value_a_group_agrees_with_scipys_t_test(groups):
    values = scipy.stats.norm.ppf((np.arange(groups) + 0.5) / groups) + 1.8 / groups**0.5
    ours = estimate_mean([[value] for value in values.tolist()], bounds=None)
    theirs = scipy.stats.ttest_1samp(values, 0)
    low, high = theirs.confidence_interval()
    assert ours.interval == pytest.approx([low, high], abs=1e-8)
    assert ours.p == pytest.approx(theirs.pvalue, abs=1e-7)


def test_unequal_groups_agree_with_scipys_bootstrap_of_whole_groups():
    groups = sample(150)
    low, high = scipy.stats.bootstrap(
        ([sum(group) for group in groups], [len(group) for group in groups]),
        lambda totals, sizes, axis: totals.sum(axis) / sizes.sum(axis),
        paired=True,
        random_state=1,
    ).confidence_interval
    assert estimate_mean(groups, None).interval == pytest.approx(
        [low, high], abs=0.04 * (high - low)
    )


def test_the_mean_weighs_values_and_not_groups():
    estimate = estimate_mean([[1.0] * 11] + [[0.0]] * 9)
    assert (estimate.mean, estimate.groups, estimate.method) == (0.55, 10, BOOTSTRAP)
    assert estimate.high <= 1


def test_repeating_each_task_does_not_narrow_the_interval():
    repeated = estimate_mean([group * 50 for group in sample()])
    assert repeated.interval == pytest.approx(estimate_mean(sample()).interval, abs=1e-5)


@pytest.mark.parametrize("groups", [40, 1000])
def test_order_changes_no_bit(groups):
    assert estimate_mean(group[::-1] for group in sample(groups)[::-1]) == estimate_mean(
        sample(groups)
    )


def test_p_is_below_five_percent_when_the_interval_leaves_out_zero():
    rng = np.random.default_rng(2)
    estimates = [estimate_mean(paired_effects(rng, 30, [2], 0.5, 0.2, 0.6)) for _ in range(40)]
    assert {(e.p <= 0.05, e.low <= 0 <= e.high) for e in estimates} == {
        (True, False),
        (False, True),
    }


def test_only_values_without_a_range_need_ten_groups():
    assert estimate_mean([]) is None
    assert estimate_mean([*sample(MIN_GROUPS - 1), []], None) is None
    assert estimate_mean(sample(MIN_GROUPS), None).method == CLUSTER_T
    assert estimate_mean([[1.0]]).interval == pytest.approx([-0.95, 1])


def test_groups_that_all_agree_get_the_exact_binomial_bound():
    unseen = scipy.stats.binomtest(0, 30).proportion_ci().high
    ties, wins = estimate_mean([[0.0, 0.0]] * 30), estimate_mean([[1.0]] * 30)
    assert (ties.method, ties.p) == (NO_SPREAD, 1.0)
    assert ties.interval == pytest.approx([-unseen, unseen])
    assert wins.interval == pytest.approx([1 - 2 * unseen, 1])
    assert wins.p == estimate_mean([[-1.0]] * 30).p == pytest.approx(mcnemar(0, 30), 1e-7, 0)
    assert estimate_mean([[1.0]] * 30, bounds=(0, 1)).interval == pytest.approx([1 - unseen, 1])


def test_rounding_error_is_not_taken_for_spread():
    groups = [[0.1 + 0.2], [0.3], [0.2, 0.4]] * 10
    assert estimate_mean(groups, None) is None
    assert estimate_mean(groups).method == BOUNDED


def test_agreeing_groups_of_unknown_range_give_no_interval():
    assert estimate_mean([[0.0]] * 30, bounds=None) is None
    assert estimate_mean([[7.0]] * 30) is None


@pytest.mark.parametrize("differing", [[[1.0]], [[1.0], [-1.0]]])
def test_a_few_groups_among_ties_give_a_finite_interval_around_zero(differing):
    for ties in (29, 400, 100_000):
        estimate = estimate_mean(differing + [[0.0]] * ties)
        assert -8 / ties < estimate.low < 0 < estimate.high < 8 / ties


@pytest.mark.parametrize("bad", [float("nan"), float("inf")])
def test_a_value_that_is_no_number_is_refused(bad):
    with pytest.raises(ValueError, match="NaN or infinity"):
        estimate_mean([*sample(), [bad]])


def test_holm_steps_down_and_keeps_the_order():
    assert holm([0.01, 0.04, 0.03, 0.005]) == [0.03, 0.06, 0.06, 0.02]
    assert holm([0.6, 0.7]) == [1.0, 1.0]
    assert holm([]) == []
    with pytest.raises(ValueError, match="between 0 and 1"):
        holm([float("nan")])


def test_mcnemar_agrees_with_scipy():
    small = [(a, b) for a in range(16) for b in range(16) if a + b]
    for only_a, only_b in [*small, (3, 900), (480, 560), (499_000, 501_000)]:
        expected = scipy.stats.binomtest(only_a, only_a + only_b).pvalue
        assert mcnemar(only_a, only_b) == pytest.approx(expected, rel=1e-8, abs=0)
    assert mcnemar(0, 0) == 1.0
    with pytest.raises(ValueError, match="negative"):
        mcnemar(-1, 4)


def test_the_page_s_examples_run():
    failed, tried = doctest.testfile(str(PAGE), module_relative=False)
    assert tried and not failed
