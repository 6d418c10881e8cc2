"""Arithmetic that gives the same bits on every machine and in any order."""

from collections.abc import Collection
from fractions import Fraction
from math import fsum


def mean(values: Collection[float]) -> float:
    """Return the correctly rounded sum of one or more values, divided by their count."""
    try:
        return fsum(values) / len(values)
    except OverflowError:
        return float(sum(map(Fraction, values)) / len(values))
