"""Arithmetic that gives the same bits on every machine and in any order."""

from collections.abc import Collection
from math import fsum


def mean(values: Collection[float]) -> float:
    """Return the correctly rounded sum of one or more values, divided by their count."""
    return fsum(values) / len(values)
