"""A mean recomputed with other denominators, which explains most disputed figures."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from .metrics import task_values
from .part import Part
from .reducers import COUNTING, total
from .values import Formula, Measure


@dataclass(frozen=True)
class Convention:
    """Another way to take a mean: a total, and the count by which it is divided."""

    name: str
    total: float
    count: int
    of: str
    """What is counted, in words that follow the count."""

    @property
    def value(self) -> float:
        """The mean under this convention."""
        return self.total / self.count


def conventions(measure: Measure, parts: Sequence[Part]) -> list[Convention]:
    """Return the other ways to take a mean; none for other statistics."""
    figure, formula = measure.figure, measure.figure.formula
    if figure.unknown is not None or formula.statistic != "mean" or formula.method:
        return []
    found = _conventions(measure, [parts[index] for index in formula.parts])
    return [each for each in found if each.count and math.isfinite(each.total)]


def _conventions(measure: Measure, chosen: Sequence[Part]) -> Iterator[Convention]:
    formula, outcome = measure.figure.formula, measure.outcome
    flat = formula.reducer in ("mean", "each")
    repeated = any(part.plan.trials > 1 for part in chosen)

    def summed(**changes: str) -> tuple[float, int]:
        variant: Formula = formula.model_copy(update={"zeros": "none", **changes})
        values = [value for part in chosen for _, value in task_values(variant, part)]
        return total(values), len(values)

    if formula.zeros == "planned":
        passed, listed = summed()
        yield Convention("over_listed", passed, listed, "listed")
        if len(chosen) != 1:
            return
        for name, count in chosen[0].plan.counts.items():
            if count not in (listed, outcome.n) and count >= passed:
                yield Convention(f"over_{name}", passed, count, f"under {name}")
        return
    if outcome.scored == outcome.planned:
        return
    scores, _ = summed(reducer="each")
    if outcome.planned is not None:
        if flat:
            yield Convention("missing_as_zero", scores, outcome.planned, "planned")
        else:
            passed, _ = summed(zeros="trials" if COUNTING.match(formula.reducer) else "none")
            tasks = sum(part.plan.tasks or 0 for part in chosen)
            yield Convention("missing_as_zero", passed, tasks, "planned tasks")
    if outcome.scored < outcome.present != outcome.planned and (flat or not repeated):
        passed = scores if flat else summed()[0]
        yield Convention("errors_as_zero", passed, outcome.present, "recorded")
    if formula.zeros == "trials":
        yield Convention("over_listed", *summed(), "tasks, by their recorded trials only")
    if formula.reducer == "mean" and repeated:
        yield Convention("over_records", scores, outcome.scored, "scored trials")
