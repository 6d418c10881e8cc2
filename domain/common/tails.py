"""Tail probabilities that intervals rest on, computed without random numbers.

``chance_above_zero`` inverts the moment generating function M of a weighted sum of independent
exponential variables. The chance is the integral of M(s) / (2 pi i s) along a line that crosses
the real axis between 0 and the first pole of M. On the imaginary axis that is Imhof's formula,
whose integrand oscillates. We move the line onto the path of steepest descent through the saddle
point, where the integrand is a bell curve. A few dozen points then give about eight significant
digits, however small the chance is.
"""

import cmath
import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_PATH_STEP = 0.35
_PATH_POINTS = 30
_MAX_DISTINCT_TERMS = 1000
_MAX_REMEMBERED_TERMS = 32
# With so few terms, a plain loop is done before numpy has begun.
_FEW_TERMS = 24
_MERGED_WITHIN = 0.01
_NEGLIGIBLE_WEIGHT = 1e-100


def chance_above_zero(weights: Floats, repeats: Floats) -> float:
    """Return the chance that a weighted sum of independent exponential variables is 0 or more.

    The sum has ``repeats[i]`` terms of the weight ``weights[i]``.
    """
    if len(weights) > _MAX_REMEMBERED_TERMS:
        return _chance(weights, repeats)
    return _remembered_chance(tuple(weights.tolist()), tuple(repeats.tolist()))


@lru_cache(maxsize=8192)
def _remembered_chance(weights: tuple[float, ...], repeats: tuple[float, ...]) -> float:
    """Rules, cautions and reports ask for the same intervals, and many arms have equal scores."""
    return _chance(np.array(weights, dtype=np.float64), np.array(repeats, dtype=np.float64))


def _chance(weights: Floats, repeats: Floats) -> float:
    largest = float(np.abs(weights).max())
    counted = np.abs(weights) > largest * _NEGLIGIBLE_WEIGHT
    weights, repeats = weights[counted], repeats[counted]
    if not (weights < 0).any():
        return 1.0
    if not (weights > 0).any():
        return 0.0

    # With this scale, the first pole of M is at 1.
    weights = weights / weights.max()
    saddle = _saddle_point(weights, repeats)
    log_height = -float((repeats * np.log1p(-saddle * weights)).sum())

    # Seen from the saddle point, 1/s is one more factor of the same form as those of M.
    slopes = np.append(weights / (1 - saddle * weights), -1 / saddle)
    repeats = np.append(repeats, 1.0)
    spread = math.sqrt(float((repeats * slopes * slopes).sum()))
    area = _path_integral(*_merge_similar(slopes / spread, repeats))
    return min(1.0, math.exp(log_height) * area / (math.pi * saddle * spread))


def student_p(t: float, freedom: int) -> float:
    """Return the chance that Student's t with these degrees of freedom is further from 0 than t."""
    square = t * t
    if square == 0:
        return 1.0
    if math.isinf(square):
        return 0.0
    # The continued fraction converges quickly on one side of the distribution's middle only.
    if square > 3 * freedom / (freedom + 2):
        return _incomplete_beta(freedom / (freedom + square), freedom / 2, 0.5)
    return 1 - _incomplete_beta(square / (freedom + square), 0.5, freedom / 2)


def _saddle_point(weights: Floats, repeats: Floats) -> float:
    """Find the s between 0 and 1 at which M(s) / s is least, by Newton's method in a bracket."""
    low, high, point = 0.0, 1.0, 0.5
    for _ in range(500):
        tilted = point * weights / (1 - point * weights)
        slope = float((repeats * tilted).sum()) - 1
        curvature = float((repeats * tilted * tilted).sum()) + 1
        if slope * slope < 1e-22 * curvature:
            break
        if slope > 0:
            high = point
        else:
            low = point
        following = point * (1 - slope / curvature)
        if following == point:
            break
        if not low < following < high:
            following = (low + high) / 2
        point = following
    return point


def _merge_similar(slopes: Floats, repeats: Floats) -> tuple[Floats, Floats]:
    """If the terms are many, replace those within 1% by one of the same mean and variance."""
    if len(slopes) <= _MAX_DISTINCT_TERMS:
        return slopes, repeats
    steps = np.minimum(np.abs(np.log(np.abs(slopes))), 30) / _MERGED_WITHIN
    bins = 2 * steps.astype(np.int64) + (slopes > 0)
    means = np.bincount(bins, repeats * slopes).astype(np.float64)
    variances = np.bincount(bins, repeats * slopes * slopes).astype(np.float64)
    filled = variances > 0
    merged = variances[filled] / means[filled]
    return merged, means[filled] / merged


def _path_integral(slopes: Floats, repeats: Floats) -> float:
    """Integrate f(w), the product of (1 - slope w) ** -repeat, upwards from its saddle point at 0.

    The path is the curve w(t) on which f is exp(-t * t / 2). The trapezoidal rule in t converges
    very quickly there. Each point is found from the one before by Newton's method in log w.
    """
    sums_at = _sums_of(slopes, repeats)
    total = 0.5
    point = 1j * _PATH_STEP
    for index in range(1, _PATH_POINTS):
        t = index * _PATH_STEP
        derivative = 1j
        for _ in range(60):
            minus_log, derivative = sums_at(point)
            miss = t * t / 2 - minus_log
            if abs(miss) < 1e-9:
                break
            point = _move(point, -miss / (derivative * point))
        velocity = -t / derivative
        term = math.exp(-t * t / 2) * velocity.imag
        total += term
        if abs(term) < 1e-10:
            break
        point = _move(point, cmath.log(1 + _PATH_STEP / t) * t * velocity / point)
    return total * _PATH_STEP


def _sums_of(slopes: Floats, repeats: Floats) -> Callable[[complex], tuple[complex, complex]]:
    """Return the function that gives -log f, and the derivative of log f, at a point."""
    products = repeats * slopes

    def of_many(point: complex) -> tuple[complex, complex]:
        factors = 1 - slopes * point
        return complex((repeats * np.log(factors)).sum()), complex((products / factors).sum())

    if len(slopes) > _FEW_TERMS:
        return of_many
    terms = list(zip(slopes.tolist(), repeats.tolist(), products.tolist(), strict=True))

    def of_few(point: complex) -> tuple[complex, complex]:
        minus_log = derivative = 0j
        for slope, repeat, product in terms:
            factor = 1 - slope * point
            minus_log += repeat * cmath.log(factor)
            derivative += product / factor
        return minus_log, derivative

    return of_few


def _move(point: complex, change: complex) -> complex:
    """Add ``change`` to the logarithm of ``point``, or as much as keeps it above the real axis."""
    change /= max(1.0, abs(change))
    while not 0 < cmath.phase(point) + change.imag < math.pi and abs(change) > 1e-300:
        change /= 2
    return point * cmath.exp(change)


def _incomplete_beta(x: float, a: float, b: float) -> float:
    """Return the regularised incomplete beta function by its continued fraction (DLMF 8.17.22)."""
    if x <= 0:
        return 0.0
    fraction = 1.0
    for m in range(200, -1, -1):
        even = (m + 1) * (b - m - 1) * x / ((a + 2 * m + 1) * (a + 2 * m + 2))
        odd = -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1))
        fraction = 1 + odd / (1 + even / fraction)
    log_beta = math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
    return math.exp(a * math.log(x) + b * math.log1p(-x) - log_beta) / (a * fraction)
