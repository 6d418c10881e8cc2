"""What a run's report adds to its metrics: intervals, a grid of its tasks, and the worst case."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from ...domain.run.contents import Contents
from ...domain.run.events import ResultsRecorded
from ...domain.run.metrics import compute, task_values
from ...domain.run.part import Part
from ...domain.run.reducers import COUNTING
from ...domain.run.values import Measure
from ...ledger.audit.audited import Audited
from ..common.document import Block, Heading, Note, Table, Text, number, span
from ..common.links import RunRecords, SourceEvents, all_linked
from ..common.pictures import Forest, Grid, Square, State, Whisker
from ..common.retracted import Retracted
from ..common.subjects import Figures
from ..statistics import estimate_without_stated_range

_MOST_MEANS = 24
_MOST_GRIDS = 12
# A plan can claim a billion tasks without naming one.
_MOST_ABSENT = 10**6


class RunEvents:
    """Which events hold which tasks' records."""

    def __init__(self, stream: str, audited: Audited) -> None:
        self.of_part: defaultdict[int, list[int]] = defaultdict(list)
        self.of_task: defaultdict[int, dict[str, tuple[int, ...]]] = defaultdict(dict)
        for event in audited.events(stream):
            if isinstance(fact := event.fact, ResultsRecorded):
                self.of_part[fact.part].append(event.index)
                tasks, own = self.of_task[fact.part], (event.index,)
                for task in set(fact.tasks):
                    tasks[task] = tasks.get(task, ()) + own

    def behind(self, measure: Measure) -> SourceEvents:
        """Return the events that hold the records of a figure."""
        formula = measure.figure.formula
        parts = formula.parts
        indexes = sorted(index for part in parts for index in self.of_part[part])
        about = f"The tasks behind {measure.figure.title}, lowest score first"
        return SourceEvents(about, indexes, records=RunRecords(parts, formula.score))


def task_figures(
    contents: Contents, events: RunEvents, retracted: Retracted, *, has_plan: bool
) -> Figures:
    """Return a run's means over tasks with their intervals, and the grids of its tasks."""
    found = ((m, row) for m in contents.measures if (row := _task_mean(m, contents.parts)))
    means = [(row, events.behind(measure)) for measure, row in islice(found, _MOST_MEANS)]
    grids: list[Block] = [
        Grid(f"Planned tasks of {part.plan.name or 'the run'}", "task", squares, place)
        for place, part in enumerate(contents.parts[:_MOST_GRIDS])
        if (squares := list(_squares(part, events.of_task[place], contents, retracted)))
    ]
    if len(contents.parts) > _MOST_GRIDS:
        grids.append(Note(f"The first {_MOST_GRIDS} of {len(contents.parts):,} parts are drawn."))
    return Figures(
        {"task_means": [row for row, _ in means]},
        list(_intervals(means)),
        [Text(_tally(contents.parts, has_plan)), *grids, *_worst_cases(means)],
    )


def records(
    parts: Sequence[Part], events: RunEvents, retracted: Retracted
) -> Iterator[dict[str, object]]:
    """Yield a row for each record of a run, with all its scores and its task's tags."""
    for place, part in enumerate(parts):
        for row, (task, trial) in enumerate(zip(part.tasks, part.trials, strict=True)):
            yield {
                "part": part.plan.name,
                "task": task,
                "trial": trial,
                "error": row in part.errors,
                "score": {name: part.score(name, row) for name in part.score_names},
                "events": events.of_task[place][task],
                "retracted": bool(retracted.whole) or retracted.has_task(part.plan.name, task),
                "tags": {name: of_task.get(task) for name, of_task in part.tags.items()},
            }


def _task_mean(measure: Measure, parts: Sequence[Part]) -> dict[str, Any] | None:
    """Estimate a figure, if it is a mean over the tasks of one part with values from 0 to 1."""
    formula, value = measure.figure.formula, measure.outcome.recomputed
    if (
        formula.method
        or formula.statistic != "mean"
        or formula.reducer == "each"
        or len(formula.parts) > 1
    ):
        return None
    part = parts[formula.parts[0]]
    values = [value for _, value in task_values(formula, part)]
    if value is None or not values or not all(0 <= each <= 1 for each in values):
        return None
    planned, scored = part.plan.tasks, len(values)
    if formula.zeros == "planned":
        if (planned or 0) - scored > _MOST_ABSENT:
            return None
        values += [0.0] * ((planned or 0) - scored)
    estimate = estimate_without_stated_range(([each] for each in values), values, paired=False)
    zeroed = formula.model_copy(update={"zeros": "planned"})
    # A median, mode or majority of trials has no rule for adding zeros.
    bounded = planned and COUNTING.match(formula.reducer)
    return {
        "title": measure.figure.title,
        "tasks": len(values),
        "mean": float(value),
        "interval": estimate.interval if estimate else None,
        "method": estimate.method if estimate else None,
        "worst_case": compute(zeroed, parts)[0] if bounded else None,
    }


def _intervals(means: Sequence[tuple[dict[str, Any], SourceEvents]]) -> Iterator[Block]:
    if not means:
        return
    whiskers = [Whisker(r["title"], r["mean"], r["interval"], behind) for r, behind in means]
    yield Forest("Means over tasks", "mean score", whiskers, "", signed=False)
    rows = [
        [
            r["title"],
            *all_linked(
                [f"{r['tasks']:,}", number(r["mean"]), span(r["interval"], signed=False)], behind
            ),
        ]
        for r, behind in means
    ]
    yield Table(("Mean over tasks", "Tasks", "Mean", "95% interval"), rows)
    methods = sorted({row["method"] for row, _ in means if row["method"]})
    yield Note(f"Intervals take each task as a group of its own: {'; '.join(methods)}.")


def _tally(parts: Sequence[Part], has_plan: bool) -> str:
    plans = [part.planned for part in parts]
    present, errors = sum(map(len, parts)), sum(len(part.errors) for part in parts)
    planned = "an unstated number"
    if has_plan and None not in plans:
        planned = f"{sum(p or 0 for p in plans):,}"
    return f"Records: {present:,} of {planned} planned, of which {errors:,} ended in an error."


def _squares(
    part: Part, events: dict[str, tuple[int, ...]], contents: Contents, retracted: Retracted
) -> Iterator[Square]:
    if (part.plan.tasks or 0) - len(part.tried) > _MOST_ABSENT:
        return
    errored = {part.tasks[row] for row in part.errors}
    retried = {each.task for each in contents.retried}
    tasks = {**part.listed, **part.tried}
    for task in tasks:
        state: State = "retried" if task in retried else "completed"
        if task in errored:
            state = "errored"
        elif part.tries(task) < part.plan.trials:
            state = "missing"
        elif retracted.whole or retracted.has_task(part.plan.name, task):
            state = "retracted"
        yield Square(task, state, events.get(task, ()))
    unnamed = (part.plan.tasks or 0) - len(tasks)
    yield from [Square("a task that is not named", "missing", ())] * unnamed


def _worst_cases(means: Sequence[tuple[dict[str, Any], SourceEvents]]) -> Iterator[Block]:
    rows = [
        [r["title"], *all_linked([number(r["mean"]), number(r["worst_case"])], behind)]
        for r, behind in means
        if r["worst_case"] is not None and r["worst_case"] < r["mean"] - 1e-12
    ]
    if rows:
        yield Heading("If every planned record without a score had scored 0")
        yield Table(("Metric", "Recomputed", "At worst"), rows)
