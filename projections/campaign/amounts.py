"""Averaging and writing the values of a metric, which may be of any size."""

from collections.abc import Sequence
from math import isfinite

from ...domain.common.arithmetic import mean
from ..common.document import number


def mean_or_none(values: Sequence[float]) -> float | None:
    """Return the mean, or None if there is no value or one is too large for a float."""
    if values and all(map(isfinite, values)):
        return mean(values)
    return None


def figure(value: float | None, *, signed: bool = False) -> str:
    """Write a value of any size: three decimals would show a price as 0."""
    if value is None or round(value, 12) == 0 or 0.001 <= abs(value) < 1e12:
        return number(value, signed=signed)
    return f"{value:+.3g}" if signed else f"{value:.3g}"


def figure_span(interval: Sequence[float] | None, *, signed: bool = True) -> str:
    """Write an interval of such values as "low to high", or "n/a"."""
    return " to ".join(figure(end, signed=signed) for end in interval or ()) or "n/a"
