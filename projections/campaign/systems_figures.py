"""Means, effects, slices and usage of the systems in a comparison."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from math import isfinite

from ...domain.campaign.systems_plan import PlannedMetric, SystemsPlan
from ..common.links import SourceEvents
from .amounts import mean_or_none
from .measures import SystemMeasurement, metric_rows
from .metric_models import SystemRow
from .systems_models import SliceRow, UsageRow
from .trials import TrialSummary

MOST_TAG_VALUES = 100
"""A tag with more values than this is an id rather than a kind of task, and gets no slices."""

_NOTES = 200


class SystemResults:
    """The results of some cells of a comparison, and the figures that follow from them."""

    def __init__(self, plan: SystemsPlan, cells: Iterable[TrialSummary]) -> None:
        self.plan = plan
        self.baseline = plan.systems[0].name
        self._cells = list(cells)
        self._completed = [cell for cell in self._cells if cell.values is not None]
        self._group_of = {task.id: task.group for task in plan.tasks}
        self._baseline_values = {
            (cell.task, cell.trial): cell.values or {}
            for cell in self._completed
            if cell.system == self.baseline
        }
        self.completed = len(self._completed)
        self.rows = [row for each in plan.metrics for row in self._rows(each, self._completed)]
        self.behind = self._events_by_system(self._completed, "")
        """The events behind each system's figures."""

    def rows_of(self, metric: PlannedMetric) -> list[SystemRow]:
        """Return each system's row for one metric, the baseline first."""
        return [row for row in self.rows if row.metric == metric.name]

    def slices(self) -> Iterator[tuple[SliceRow, SourceEvents]]:
        """Yield the primary metric by each value of each tag, with the events behind it."""
        for tag, values in self.tag_values().items():
            if len(values) > MOST_TAG_VALUES:
                continue
            value_of = {task.id: task.tags.get(tag) for task in self.plan.tasks}
            cells: dict[str | None, list[TrialSummary]] = {value: [] for value in values}
            for cell in self._completed:
                cells[value_of[cell.task]].append(cell)
            for value, own in cells.items():
                behind = self._events_by_system(own, f" where {tag} is {value or 'not set'}")
                for row in self._rows(self.plan.metrics[0], own):
                    yield SliceRow(**dict(row), tag=tag, value=value), behind[row.system]

    def tag_values(self) -> dict[str, list[str | None]]:
        """Return each tag's values in the order of the tasks. None stands for a task without it."""
        tasks = self.plan.tasks
        tags = dict.fromkeys(tag for task in tasks for tag in task.tags)
        return {tag: list(dict.fromkeys(task.tags.get(tag) for task in tasks)) for tag in tags}

    def usage(self) -> list[UsageRow]:
        """Return what each system used for its recorded outputs."""
        used: dict[str, list[dict[str, float]]] = {name: [] for name in self.plan.cells.systems}
        for cell in self._cells:
            if cell.usage is not None:
                used[cell.system].append(cell.usage)
        return [_usage_row(system, own) for system, own in used.items()]

    def _rows(self, metric: PlannedMetric, cells: Sequence[TrialSummary]) -> list[SystemRow]:
        measured: dict[str, list[SystemMeasurement]] = {
            name: [] for name in self.plan.cells.systems
        }
        for cell in cells:
            if cell.values and metric.name in cell.values:
                group, value = self._group_of[cell.task], cell.values[metric.name]
                measured[cell.system].append(
                    SystemMeasurement(group, value, self._paired(cell, metric))
                )
        return metric_rows(metric.name, measured, metric.value_range)

    def _paired(self, cell: TrialSummary, metric: PlannedMetric) -> float | None:
        """Return the baseline's value for the same task and trial."""
        if cell.system == self.baseline:
            return None
        return self._baseline_values.get((cell.task, cell.trial), {}).get(metric.name)

    def _events_by_system(
        self, cells: Sequence[TrialSummary], where: str
    ) -> dict[str, SourceEvents]:
        primary = self.plan.metrics[0]
        sign = 1 if primary.better == "higher" else -1
        scored: dict[str, list[tuple[float, str, int, int]]] = {
            name: [] for name in self.plan.cells.systems
        }
        for cell in cells:
            value = (cell.values or {}).get(primary.name, 0.0)
            scored[cell.system].append((sign * value, cell.task, cell.trial, cell.events[-1]))
        behind: dict[str, SourceEvents] = {}
        for system, own in scored.items():
            own.sort()
            behind[system] = SourceEvents(
                f"The results of {system}{where}, worst {primary.name} first",
                [event for *_, event in own],
                [
                    f"{task}, trial {trial}: {sign * key:.3g}"
                    for key, task, trial, _ in own[:_NOTES]
                ],
            )
        return behind


def _usage_row(system: str, used: Sequence[dict[str, float]]) -> UsageRow:
    amounts: defaultdict[str, list[float]] = defaultdict(list)
    tokens: list[float] = []
    for usage in used:
        for name, amount in usage.items():
            amounts[name].append(amount)
        if "input_tokens" in usage or "output_tokens" in usage:
            tokens.append(usage.get("input_tokens", 0) + usage.get("output_tokens", 0))
        elif "total_tokens" in usage:
            tokens.append(usage["total_tokens"])
    costs = amounts.get("cost_usd", [])
    return UsageRow(
        system=system,
        n=len(used),
        cost_usd=mean_or_none(costs),
        tokens=mean_or_none(tokens),
        unpriced=len(used) - len(costs),
        totals={name: _total(amounts[name]) for name in sorted(amounts)},
    )


def _total(amounts: Sequence[float]) -> float | None:
    total = sum(sorted(amounts))  # Sorted, so that the order of recording cannot show.
    if isfinite(total):
        return float(f"{total:.12g}")
    return None
