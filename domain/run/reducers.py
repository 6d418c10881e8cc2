"""How the trials of one task become one value, and how values become one figure."""

import math
import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import lru_cache

from ..common.arithmetic import mean

REDUCER = (
    r"^(each|mean|max|min|median|mode|majority|(at_least|pass_at|pass_k|pass_hat)_[1-9][0-9]{0,3})$"
)
COUNTING = re.compile(r"mean|at_least|pass_")
"""The reducers to which zeros can be added by their number alone."""

Reducer = Callable[[Sequence[float], int], float | None]
"""Takes at least one trial: the scores in order of trial, and how many further ones to count.

The further ones are zeros to a counting reducer, and abstentions to ``majority``. None means
that the task has no value.
"""


def reducer(name: str) -> Reducer:
    """Return the reducer of a name that matches ``REDUCER``, other than ``each``."""
    if name in _PLAIN:
        return _PLAIN[name]
    kind, _, digits = name.rpartition("_")
    k = int(digits)

    def reduce(scores: Sequence[float], zeros: int) -> float | None:
        if kind == "pass_hat":
            passes = sum(abs(score - 1) <= 1e-6 for score in scores)
        else:
            passes = sum(score >= 1 for score in scores)
        trials = len(scores) + zeros
        if kind == "at_least":
            return float(passes >= k)
        if trials < k:
            return None
        if kind == "pass_at":
            return 1 - _all_drawn_from(trials - passes, trials, k)
        return _all_drawn_from(passes, trials, k)

    return reduce


def statistic(name: str, values: Sequence[float]) -> float:
    """Apply a statistic to one or more values. NaN stands for no answer."""
    if name == "median":
        return _median(values)
    if name == "sum":
        return total(values)
    try:
        centre = mean(values)
        if name == "mean":
            return centre
        squares = math.fsum((value - centre) * (value - centre) for value in values)
    except (OverflowError, ValueError):
        return math.nan
    variance = squares / (len(values) - 1) if len(values) > 1 else 0.0
    if name == "var":
        return variance
    if name == "stderr":
        return math.sqrt(variance) / math.sqrt(len(values))
    return math.sqrt(variance)


def total(values: Sequence[float]) -> float:
    """Return the exact sum of the values, or NaN if they have none."""
    try:
        return math.fsum(values)
    except (OverflowError, ValueError):
        return math.nan


@lru_cache(maxsize=4096)
def _all_drawn_from(some: int, trials: int, k: int) -> float:
    return math.comb(some, k) / math.comb(trials, k)


def _median(values: Sequence[float]) -> float:
    ordered = sorted(values)
    middle = len(ordered) // 2
    if len(ordered) % 2:
        return ordered[middle]
    return (ordered[middle - 1] + ordered[middle]) / 2


def _majority(scores: Sequence[float], abstentions: int) -> float | None:
    score, votes = Counter(scores).most_common(1)[0]
    return score if 2 * votes > len(scores) + abstentions else None


_PLAIN: dict[str, Reducer] = {
    "mean": lambda scores, zeros: total(scores) / (len(scores) + zeros),
    "max": lambda scores, _: max(scores),
    "min": lambda scores, _: min(scores),
    "median": lambda scores, _: _median(scores),
    # Of scores that are as common, Counter puts the earliest first.
    "mode": lambda scores, _: Counter(scores).most_common(1)[0][0],
    "majority": _majority,
}
