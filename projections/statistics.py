"""Intervals and tests as reports give them. ``docs/statistics.md`` explains the choices.

The interval itself is in ``domain/common/interval.py``, because rules recompute it too.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from math import frexp, fsum, isfinite, ldexp

from ..domain.common.interval import MIN_GROUPS_WITHOUT_RANGE, interval_of

BOUNDED = "Gaffke's bound over task groups"
PASS_FAIL = "Gaffke's bound, taking the scores as passes and fails"
ASSUMED_RANGE = "Gaffke's bound; approximate, as a range of 0 to 1 is assumed from the scores"
CLUSTER_T = "approximate t interval over task groups"
HOLM = "Holm correction"
LEVEL = 0.05
"""The largest corrected p at which a difference counts as shown."""
PLOT_MARKS = f"○ could be chance, and ◆ is unlikely to be (p is at most {LEVEL} after {HOLM})."
MCNEMAR = "exact McNemar test"

# Release 0.1.0 had two methods for values with a range. Both names now mean the one that there is.
BOOTSTRAP = BOUNDED
NO_SPREAD = BOUNDED

MIN_GROUPS = MIN_GROUPS_WITHOUT_RANGE
"""With fewer task groups, values without a range have no interval."""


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
    It counts as unknown if a value lies outside it, and the interval is then approximate.
    Empty groups are left out.

    Returns None if there is no value. With an unknown range, it also returns None for fewer than
    ``MIN_GROUPS`` groups, and for groups that all have the same mean.

    Raises:
        ValueError: A value is NaN or infinite.
    """
    filled = [group for group in groups if len(group)]
    values = [value for group in filled for value in group]
    if not all(map(isfinite, values)):
        raise ValueError("cannot estimate a mean from NaN or infinity; leave missing values out")
    if not values:
        return None
    least, most = min(values), max(values)
    if bounds and not (all(map(isfinite, bounds)) and bounds[0] <= least <= most <= bounds[1]):
        bounds = None

    found = interval_of([(fsum(group), len(group)) for group in filled], bounds)
    if found.low is None or found.high is None or found.p is None:
        return None
    if bounds:
        return Estimate(found.mean, found.low, found.high, found.p, len(filled), BOUNDED)
    # Anything narrower is rounding error, and says nothing of how far the values can spread.
    if found.high - found.low <= 1e-12 * max(abs(least), abs(most)):
        return None
    return Estimate(found.mean, found.low, found.high, found.p, len(filled), CLUSTER_T)


def estimate_without_stated_range(
    groups: Iterable[Collection[float]], scores: Collection[float], *, paired: bool
) -> Estimate | None:
    """Estimate a mean of a run's scores or, if ``paired``, of the differences between two runs.

    A run states no range. If all its ``scores`` lie from 0 to 1, that is taken as their range,
    and the method's name says so. Just two other values, such as 0 and 100, are taken as a fail
    and a pass. Any other scores get the approximate t interval.
    """
    values = set(scores)
    if all(0 <= score <= 1 for score in values):
        low, high = 0.0, 1.0
    elif len(values) == 2:
        low, high = sorted(values)
    else:
        return estimate_mean(groups, None)
    estimate = estimate_mean(groups, (low - high, high - low) if paired else (low, high))
    if estimate is None:
        return None
    if values <= {low, high}:
        return replace(estimate, method=PASS_FAIL)
    return replace(estimate, method=ASSUMED_RANGE)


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


def is_significant(corrected_p: float | None) -> bool:
    """Say whether a difference counts as shown, given its p from ``holm``, if it has one."""
    return corrected_p is not None and corrected_p <= LEVEL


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


def _rounded(value: float) -> float:
    """Drop the last digits, where rounding error shows and C libraries disagree on a power."""
    return float(f"{value:.10g}")
