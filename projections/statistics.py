"""Intervals and tests for paired effects. ``docs/statistics.md`` explains the choices.

The same values give the same bits on any machine and in any order. Resamples come from the raw
PCG64 stream, which numpy keeps fixed between releases, and numpy sums only whole numbers that a
float holds exactly, so the order in which it adds them cannot matter.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import frexp, fsum, isfinite, ldexp, sqrt

import numpy as np
from numpy.typing import NDArray

from ..domain.common.arithmetic import mean

BOOTSTRAP = "studentised bootstrap over task groups"
NO_SPREAD = "binomial bound for task groups that all agree"
HOLM = "Holm correction"
MCNEMAR = "exact McNemar test"

MIN_GROUPS = 10
"""With fewer task groups there is no interval."""

_ALPHA = 0.05
_RESAMPLES = 9999
_SEED = 2027
_MAX_BUNDLES = 200
# Squares of numbers up to this, summed over every bundle, stay below 2**53.
_GRID = 2.0**20
# A resample of mostly tied groups can have no spread at all. This share of the largest squared
# residual is added to every variance, which keeps its t finite.
_RIDGE = 0.2

_Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Estimate:
    """A mean with its 95% interval, and the two-sided ``p`` of the hypothesis that it is 0."""

    mean: float
    low: float
    high: float
    p: float
    groups: int
    method: str

    @property
    def interval(self) -> list[float]:
        """The interval as reports write it in JSON."""
        return [self.low, self.high]


def estimate_mean(
    groups: Iterable[Collection[float]], bounds: tuple[float, float] | None = (-1.0, 1.0)
) -> Estimate | None:
    """Estimate the mean of all values, taking only whole groups as independent.

    ``bounds`` is the range that a value can take; the default suits a difference of two scores.
    It counts as unknown if a value lies outside it. Empty groups are left out.

    Returns None for fewer than ``MIN_GROUPS`` groups, and for groups that all have the same mean
    when the range is unknown.

    Raises:
        ValueError: A value is NaN or infinite.
    """
    filled = [group for group in groups if len(group)]
    values = [value for group in filled for value in group]
    if not all(map(isfinite, values)):
        raise ValueError("cannot estimate a mean from NaN or infinity; leave missing values out")
    if len(filled) < MIN_GROUPS:
        return None
    least, most = min(values), max(values)
    if bounds and not bounds[0] <= least <= most <= bounds[1]:
        bounds = None

    centre = mean(values)
    residuals = [fsum(group) - centre * len(group) for group in filled]
    sizes = [len(group) for group in filled]
    largest = max(map(abs, residuals))
    # Anything smaller is rounding error, not spread.
    if largest <= 1e-12 * max(sizes) * max(abs(least), abs(most)):
        return _without_spread(centre, len(filled), bounds) if bounds else None

    scaled = [residual / largest for residual in residuals]
    error = largest * sqrt(fsum(r * r for r in scaled) + _RIDGE) / len(values)
    resampled = _resampled_t(np.array(scaled), np.array(sizes, dtype=np.float64))
    reach = error * float(resampled[-round(_ALPHA * (_RESAMPLES + 1))])
    as_extreme = _RESAMPLES - int(np.searchsorted(resampled, abs(centre) / error))
    low, high = centre - reach, centre + reach
    if bounds:
        low, high = max(low, bounds[0]), min(high, bounds[1])
    return Estimate(centre, low, high, (1 + as_extreme) / (1 + _RESAMPLES), len(filled), BOOTSTRAP)


def holm(p_values: Sequence[float]) -> list[float]:
    """Return the p values of one family of tests, adjusted for their number, in the same order."""
    if not all(0 <= p <= 1 for p in p_values):
        raise ValueError("a p value lies between 0 and 1; leave out the tests that have none")
    adjusted = [0.0] * len(p_values)
    highest = 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = max(highest, (len(p_values) - rank) * p_values[index])
        adjusted[index] = min(1.0, _rounded(highest))
    return adjusted


def mcnemar(only_a: int, only_b: int) -> float:
    """Return the exact two-sided p from the counts of tasks that only one system passed."""
    fewer, total = min(only_a, only_b), only_a + only_b
    if fewer < 0:
        raise ValueError("a count of tasks cannot be negative")
    # Binomial coefficients overflow a float, so their power of two is kept apart.
    term, tail, exponent = 1.0, 1.0, 0
    for count in range(fewer):
        term, shift = frexp(term * (total - count) / (count + 1))
        tail = ldexp(tail, -shift) + term
        exponent += shift
    return min(1.0, _rounded(ldexp(tail, exponent + 1 - total)))


def _without_spread(centre: float, groups: int, bounds: tuple[float, float]) -> Estimate:
    """Allow for the share of groups that could differ although none was seen to."""
    least, most = bounds
    unseen = _rounded(1 - (_ALPHA / 2) ** (1 / groups))
    low, high = centre - unseen * (centre - least), centre + unseen * (most - centre)
    # The true mean is 0 only if enough unseen groups lie at the far bound to cancel these.
    far = max(0.0, -least if centre > 0 else most)
    p = min(1.0, _rounded(2 * (far / (far + abs(centre))) ** groups)) if centre else 1.0
    return Estimate(centre, low, high, p, groups, NO_SPREAD)


def _resampled_t(residuals: _Floats, sizes: _Floats) -> _Floats:
    """Return |t| of each resample, sorted: its distance from the mean, in its own errors."""
    r, n = (np.rint(x * (_GRID / np.abs(x).max())) for x in _bundles(residuals, sizes))
    n = np.maximum(n, 1.0)
    sum_r, sum_n, sum_rr, sum_rn, sum_nn = np.stack([r, n, r * r, r * n, n * n]) @ _draws(len(r))
    shift = sum_r / sum_n
    # The sum of (r - shift * n) squared, multiplied out.
    spread = np.maximum(sum_rr - 2 * shift * sum_rn + shift * shift * sum_nn, 0.0)
    return np.sort(np.abs(sum_r) / np.sqrt(spread + _RIDGE * _GRID * _GRID))


def _bundles(residuals: _Floats, sizes: _Floats) -> tuple[_Floats, _Floats]:
    """Put the groups in an order of their own, and deal them into bundles if they are many.

    Bundles of independent groups are independent too, and resampling them costs the same
    however many groups there are.
    """
    order = np.lexsort((sizes, residuals))
    if len(order) <= _MAX_BUNDLES:
        return residuals[order], sizes[order]
    order = order[np.argsort(_random(len(order)), kind="stable")]
    bundle = np.arange(len(order)) % _MAX_BUNDLES
    dealt_r = np.bincount(bundle, np.rint(residuals[order] * _GRID)).astype(np.float64)
    dealt_n = np.bincount(bundle, sizes[order]).astype(np.float64)
    if not dealt_r.any():
        # The few groups that differ met in one bundle and cancelled, so part them again.
        dealt_r[:2] = -1.0, 1.0
    return dealt_r, dealt_n


@lru_cache(maxsize=2)
def _draws(count: int) -> _Floats:
    """Return how often each of ``count`` items (rows) is drawn in each resample (columns)."""
    drawn = (_random(count * _RESAMPLES) % np.uint64(count)).astype(np.int64)
    cells = drawn.reshape(count, _RESAMPLES) * _RESAMPLES + np.arange(_RESAMPLES)
    times = np.bincount(cells.ravel(), minlength=count * _RESAMPLES)
    return times.reshape(count, _RESAMPLES).astype(np.float64)


def _random(count: int) -> NDArray[np.uint64]:
    return np.random.PCG64(_SEED).random_raw(count)


def _rounded(value: float) -> float:
    """Drop the last digits, where rounding error shows and C libraries disagree on a power."""
    return float(f"{value:.10g}")
