"""Recomputing figures from records. ``check``, the writer and the audit all call ``measure``."""

import math
from array import array
from collections.abc import Iterable, Iterator, Sequence

from .methods import apply_method, narrowed
from .part import Part
from .reducers import reducer, statistic, total
from .values import Figure, FigureOutcome, Formula, Measure, Status, stored


def measure(figure: Figure, parts: Sequence[Part]) -> FigureOutcome:
    """Recompute a figure, count its records, and set it against what was stated."""
    formula = figure.formula
    chosen = [narrowed(formula, parts[index]) for index in formula.parts]
    value, n = compute(formula, parts)
    if figure.unknown is not None:
        value = None
    present = sum(map(len, chosen))
    plans = [part.planned for part in chosen]
    planned = None if None in plans else sum(plan or 0 for plan in plans)
    return FigureOutcome(
        recomputed=stored(value),
        status=_status(figure, value, sum(len(parts[index]) for index in formula.parts)),
        n=n,
        planned=planned,
        present=present,
        scored=sum(score is not None for part in chosen for score in part.column(formula.score)),
        errored=sum(len(part.errors) for part in chosen),
        missing=None if planned is None else max(0, planned - present),
    )


def measure_all(figures: Iterable[Figure], parts: Sequence[Part]) -> list[Measure]:
    """Pair each figure with what the records give for it."""
    return [Measure(figure=figure, outcome=measure(figure, parts)) for figure in figures]


def means(parts: Sequence[Part]) -> list[Figure]:
    """Return the figures of a run that names none: the mean of each score, over tasks."""
    return [
        Figure(
            name="mean",
            labels={"score": score} | ({"part": part.plan.name} if part.plan.name else {}),
            formula=Formula(score=score, pools=[[index]]),
        )
        for index, part in enumerate(parts)
        for score in part.score_names
    ]


def compute(formula: Formula, parts: Sequence[Part]) -> tuple[float | None, int]:
    """Return a formula's value, if it has one, and the number of values behind it."""
    if formula.method is not None:
        part = narrowed(formula, parts[formula.parts[0]])
        values = list(task_values(formula, part))
        value = apply_method(formula.method, formula.statistic, part, values)
        return (None if math.isnan(value) else value), len(values)
    results = [_pooled(formula, [parts[index] for index in pool]) for pool in formula.pools]
    value = statistic("mean", [value for value, _ in results])
    count = sum(n for _, n in results)
    if math.isnan(value):
        return None, count
    return value, count


def task_values(formula: Formula, part: Part) -> Iterator[tuple[str, float]]:
    """Yield each recorded task that has a value, with that value; with ``each``, every score."""
    # The mean of one trial is that trial, and large tables are mostly of this kind.
    single = (formula.reducer, formula.zeros) == ("mean", "none") and len(part.tried) == len(part)
    if single or formula.reducer == "each":
        rows = zip(part.tasks, part.column(formula.score), strict=True)
        yield from ((task, score) for task, score in rows if score is not None)
        return
    reduce = reducer(formula.reducer)
    for task, scores, abstentions in part.by_task(formula.score):
        if formula.zeros != "none":
            value = reduce(scores, max(0, part.plan.trials - len(scores)))
        elif scores:
            value = reduce(scores, abstentions if formula.reducer == "majority" else 0)
        else:
            continue
        if value is not None:
            yield task, value


def _pooled(formula: Formula, pool: Sequence[Part]) -> tuple[float, int]:
    values = array("d", (value for part in pool for _, value in task_values(formula, part)))
    if formula.zeros == "planned":
        if any(part.plan.tasks is None for part in pool):
            return math.nan, len(values)
        n = sum(part.plan.tasks or 0 for part in pool)
        if n == 0:
            return math.nan, 0
        return total(values) / n, n
    if not values:
        return math.nan, 0
    return statistic(formula.statistic, values), len(values)


def _status(figure: Figure, value: float | None, present: int) -> Status:
    stated = figure.stated
    if figure.unknown is None and stated is not None and present < (stated.records or 0):
        return "incomplete"
    if value is None:
        return "not_recomputable"
    if stated is None:
        return "not_stated"
    return "match" if stated.printed.agrees(value) else "mismatch"
