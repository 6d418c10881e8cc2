"""The 95% interval of a mean over independent groups. ``docs/statistics.md`` explains the method.

Group i has the total T_i of its n_i values, each from lo to hi. One unseen group of the largest
size is added, with every value at lo, and each group gets an independent exponential weight G_i:

    tail(theta) = P(sum of G_i * (T_i - theta * n_i) <= 0)

The lower end is the theta at which the tail is 0.025, and the upper end is its mirror image.
No random numbers are drawn, so a rule can recompute an interval. Another machine may differ in
the last digits: compare within ``TOLERANCE`` times the width of the range.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .tails import Floats

MIN_GROUPS_WITHOUT_RANGE = 10
"""Values without a range have no interval below this number of groups."""

SMALLEST_P = 1e-300
"""A smaller p value is given as this one."""

TOLERANCE = 1e-6
"""Two machines agree on an interval's ends within this share of the range."""

_TAIL = 0.025
# A total may pass its range by this share, which is rounding error.
_ROUNDING = 1e-9

_Groups = Sequence[tuple[float, int]]


@dataclass(frozen=True)
class Interval:
    """A mean, its 95% interval, and the two-sided ``p`` of the hypothesis that it is 0."""

    mean: float
    low: float | None
    high: float | None
    p: float | None


def interval_of(
    groups: _Groups, value_range: tuple[float, float] | None, *, among: int = 1
) -> Interval:
    """Estimate the mean of all values from the ``(total, count)`` of each independent group.

    ``value_range`` is the least and the most that one value can be. Without it the interval is an
    approximate cluster t interval. Empty groups are left out, and order does not matter.
    ``among`` widens it so that this many intervals hold together with 95% (Bonferroni).

    ``low``, ``high`` and ``p`` are None if there is no range and fewer than 10 groups, if a
    group's mean lies outside the range, or if an end is too large for a float.

    Raises:
        ValueError: There is no value, a number is not finite, or the range is reversed.
    """
    filled = [(float(total), count) for total, count in groups if count > 0]
    if not filled:
        raise ValueError("cannot estimate the mean of no values")
    numbers = [total for total, _ in filled] + list(value_range or ())
    if not all(map(math.isfinite, numbers)):
        raise ValueError("cannot estimate a mean from NaN or infinity; leave missing values out")
    if value_range is not None and value_range[0] > value_range[1]:
        raise ValueError("a range is written with its lower end first")

    # Dividing by a power of two is exact, and keeps sums and squares from overflowing.
    unit = math.ldexp(0.5, math.frexp(max(map(abs, numbers)))[1])
    scaled = [(total / unit, count) for total, count in filled]
    mean = math.fsum(total for total, _ in scaled) / sum(count for _, count in scaled)
    if value_range is None:
        found = _cluster_t(scaled, mean, _TAIL / among)
    else:
        found = _bounded(scaled, mean, value_range[0] / unit, value_range[1] / unit, _TAIL / among)
    if found is None:
        return Interval(mean * unit, None, None, None)

    low, high, p = found[0] * unit, found[1] * unit, found[2]
    if math.isinf(low) or math.isinf(high):
        return Interval(mean * unit, None, None, None)
    # Dropping digits that the integral cannot vouch for makes an exact p, such as 0.25, exact.
    return Interval(mean * unit, low, high, min(1.0, max(SMALLEST_P, float(f"{p:.8g}"))))


def _bounded(
    groups: _Groups, mean: float, lo: float, hi: float, level: float
) -> tuple[float, float, float] | None:
    """Return the lower end, the upper end and p for values from ``lo`` to ``hi``."""
    slack = _ROUNDING * max(abs(lo), abs(hi))
    if not all(lo - slack <= total / count <= hi + slack for total, count in groups):
        return None
    import numpy as np

    # Equal groups are pooled. As complex numbers, the pairs are sorted quickly.
    pairs, repeats = np.unique([complex(*group) for group in groups], return_counts=True)
    totals, counts = pairs.astype(np.complex128).view(np.float64).reshape(-1, 2).T
    repeats = repeats.astype(np.float64)
    low, below = _lower_side(totals, counts, repeats, mean, lo, level)
    high, above = _lower_side(-totals, counts, repeats, -mean, -hi, level)
    return low, 0.0 - high, 2 * min(below, above)


def _lower_side(
    totals: "Floats", counts: "Floats", repeats: "Floats", mean: float, lo: float, level: float
) -> tuple[float, float]:
    """Return the lower end, and the tail at 0. ``repeats`` says how often each group occurs."""
    import numpy as np

    from .tails import chance_above_zero

    unseen = counts.max()
    totals = np.append(totals, lo * unseen)
    counts = np.append(counts, unseen)
    repeats = np.append(repeats, 1.0)
    tail_at_zero = chance_above_zero(-totals, repeats)
    if mean <= lo:
        return lo, tail_at_zero

    # The search runs over the share of the way from lo to the mean, so it suits any range.
    excess = np.maximum(totals - lo * counts, 0.0) / (mean - lo)
    error = math.sqrt((repeats * (excess - counts) ** 2).sum()) / float((repeats * counts).sum())
    share = _solve(lambda at: chance_above_zero(at * counts - excess, repeats), error, level)
    return lo + float(f"{share:.9g}") * (mean - lo), tail_at_zero


def _solve(tail: Callable[[float], float], error: float, level: float) -> float:
    """Find where a tail that rises from 0 to 1 is ``level``, by secants kept inside a bracket.

    On the scale of normal quantiles the tail is nearly a line, whose slope is about 1 / ``error``.
    """
    quantile = NormalDist().inv_cdf
    low, high = 0.0, 1.0
    last, last_miss = 1.0, -quantile(level)
    point = math.exp(quantile(level) * max(error, 1e-12))
    for _ in range(100):
        miss = quantile(min(max(tail(point), SMALLEST_P), 1 - 1e-12)) - quantile(level)
        if miss > 0:
            high = point
        else:
            low = point
        if abs(miss) < 1e-8 or high - low < 1e-11:
            break
        following = low
        if miss != last_miss:
            following = point - miss * (point - last) / (miss - last_miss)
        if not low < following < high:
            following = (low + high) / 2
        last, last_miss, point = point, miss, following
    return point


def _cluster_t(groups: _Groups, mean: float, level: float) -> tuple[float, float, float] | None:
    """Return the ends and p of a t interval whose standard error takes groups as independent."""
    if len(groups) < MIN_GROUPS_WITHOUT_RANGE:
        return None
    from .tails import student_p

    freedom = len(groups) - 1
    squares = math.fsum((total - mean * count) ** 2 for total, count in groups)
    error = math.sqrt(squares * len(groups) / freedom) / sum(count for _, count in groups)
    if error == 0:
        return mean, mean, float(mean == 0)

    # From 9 degrees of freedom on, the quantile for 0.025 lies between these two.
    low, high = 1.9, 2.3
    while student_p(high, freedom) > 2 * level:
        high *= 2
    for _ in range(36):
        middle = (low + high) / 2
        if student_p(middle, freedom) > 2 * level:
            low = middle
        else:
            high = middle
    return mean - high * error, mean + high * error, student_p(mean / error, freedom)
