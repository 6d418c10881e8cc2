"""The formulas of schema 2, which need more than the scores: a tag, a weight or an exponent."""

import math
from collections.abc import Sequence
from decimal import Context, Decimal

from .part import Part
from .reducers import statistic, total
from .values import Formula, Method

TaskValues = Sequence[tuple[str, float]]
_LN_2 = 0.6931471805599453


def narrowed(formula: Formula, part: Part) -> Part:
    """Return the records that a formula is about: those of its group, or else all."""
    method = formula.method
    if method is None or method.kind != "group":
        return part
    tags = part.tags.get(method.key, {})
    return part.without(lambda task: tags.get(task) != method.group)


def apply_method(method: Method, statistic_name: str, part: Part, values: TaskValues) -> float:
    """Return the figure that a method makes of the values of a part's tasks. NaN is no answer."""
    numbers = [value for _, value in values]
    if not numbers:
        return math.nan
    if method.kind == "group":
        return statistic(statistic_name, numbers)
    if method.kind == "perplexity":
        return _exp(-total(numbers) / len(numbers))
    if method.kind in ("weighted_perplexity", "bits_per_byte"):
        length = total([each for each in part.column(method.key) if each is not None])
        if not length > 0:
            return math.nan
        loss = -total(numbers) / length
        return loss / _LN_2 if method.kind == "bits_per_byte" else _exp(loss)

    tags = part.tags.get(method.key, {})
    groups: dict[str, list[float]] = {}
    for task, value in values:
        if task not in tags:
            return math.nan
        groups.setdefault(tags[task], []).append(value)
    if method.kind == "macro":
        return statistic("mean", [statistic(statistic_name, each) for each in groups.values()])
    return _clustered_error(list(groups.values()), numbers)


def _clustered_error(clusters: Sequence[Sequence[float]], numbers: Sequence[float]) -> float:
    """Return the standard error of a mean of clustered values, corrected for few clusters."""
    count = len(clusters)
    if count < 2:
        return 0.0
    centre = total(numbers) / len(numbers)
    deviations = [total(cluster) - centre * len(cluster) for cluster in clusters]
    squares = total([each * each for each in deviations])
    return math.sqrt(squares * count / (count - 1)) / len(numbers)


def _exp(power: float) -> float:
    """Return e to this power. Unlike ``math.exp``, it has the same last digit on every machine."""
    if power > 709:
        return math.inf
    return float(Decimal(power).exp(Context(prec=34)))
