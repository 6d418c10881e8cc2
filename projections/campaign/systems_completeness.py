"""What became of every planned cell of a comparison."""

from collections.abc import Collection, Iterator, Mapping, Sequence, Set
from itertools import product

from ...domain.campaign.cell_state import Cell
from ...domain.campaign.criteria import Criterion, decide_criterion
from ...domain.campaign.criteria_evidence import evidence_for
from ...domain.campaign.systems_plan import SystemsPlan
from ...ledger.format.names import StreamName
from ..common.document import Block, Fields, Heading, Note, Table, Text
from ..common.links import SourceEvents, linked
from ..common.pictures import Grid, Square, State
from .amounts import figure
from .completeness import attempt_blocks, state_of
from .systems_models import BoundsRow
from .trials import TrialSummary


class TrialOutcomes:
    """The state of each planned cell, and the attempts that came to nothing."""

    def __init__(
        self, plan: SystemsPlan, cells: Sequence[TrialSummary], retracted: Set[str]
    ) -> None:
        self._plan, self._retracted = plan, retracted
        self._started = {(cell.task, cell.system, cell.trial): cell for cell in cells}
        lost = [attempt for cell in cells for attempt in _lost_attempts(cell)]
        self.attempts = [row for _, row in sorted(lost, key=lambda each: each[0])]
        """The attempts that gave no result, in the ledger's order."""

    def blocks(self, counts: Mapping[str, int], bounds: Sequence[BoundsRow]) -> list[Block]:
        """Return the report's section on completeness."""
        ends = [cell.events[-1] for cell in self._started.values()]
        tally = ", ".join(f"{count:,} {name}" for name, count in counts.items())
        blocks: list[Block] = [
            Fields([("Cells", linked(tally, SourceEvents("The last event of each cell", ends)))]),
            *map(self._grid, self._plan.cells.systems),
        ]
        if counts["completed"] == counts["planned"]:
            blocks.append(Text("Every planned cell has a result."))
        elif bounds:
            blocks += _bounds_blocks(self._plan, bounds)
        else:
            name = self._plan.metrics[0].name
            blocks.append(Text(f"{name} has no range, so the missing results could be anything."))
        return [*blocks, *attempt_blocks(self.attempts, _ATTEMPT_COLUMNS)]

    def rows(self) -> Iterator[dict[str, object]]:
        """Yield a row for each planned cell, whether or not it has a result."""
        plan = self._plan
        for task, system, trial in product(plan.tasks, plan.cells.systems, range(plan.trials)):
            cell = self._started.get((task.id, system, trial))
            values = (cell and cell.values) or {}
            # Users' names go under a prefix, so that a metric called "task" replaces nothing.
            yield {
                "task": task.id,
                "system": system,
                "trial": trial,
                "state": self._state(cell),
                "group": task.group,
                "metrics": {name: values.get(name) for name in plan.metrics_by_name},
                "usage": (cell and cell.usage) or {},
                "tags": task.tags,
                "event": cell and cell.events[-1],
            }

    def _grid(self, system: str) -> Grid:
        squares: list[Square] = []
        for task, trial in product(self._plan.tasks, range(self._plan.trials)):
            cell = self._started.get((task.id, system, trial))
            label = f"{task.id} ({system}, trial {trial})"
            squares.append(Square(label, self._state(cell), cell.events if cell else ()))
        return Grid(f"Planned cells of {system}", "cell", squares)

    def _state(self, cell: TrialSummary | None) -> State:
        if cell is None:
            return "missing"
        return state_of(cell, retracted=cell.stream in self._retracted)


_ATTEMPT_COLUMNS = {"task": "Task", "system": "System", "trial": "Trial"}


def _lost_attempts(cell: TrialSummary) -> Iterator[tuple[int, dict[str, object]]]:
    ended = list(cell.aborts)
    if cell.running:
        ended.append((cell.events[-1], cell.attempts, "unfinished", "it has not ended"))
    for index, attempt, category, message in ended:
        row: dict[str, object] = {
            "index": index,
            "cell": StreamName(cell.stream).last,
            "task": cell.task,
            "system": cell.system,
            "trial": cell.trial,
            "attempt": attempt,
            "category": category,
            "message": message,
            "completed_later": cell.completed,
        }
        yield index, row


def bounds_of(plan: SystemsPlan, cells: Collection[Cell]) -> list[BoundsRow]:
    """Return how far the cells without a result could move the primary metric."""
    primary, baseline = plan.metrics[0], plan.systems[0].name
    if primary.range is None or sum(c.scores is not None for c in cells) == len(plan.cells):
        return []
    # They are gone through twice for each system, and loading them takes most of that time.
    cells = list(cells)

    def ends(system: str, against: str | None) -> list[float | None]:
        # A criterion counts such cells at their worst, so two opposite ones give both ends.
        least = Criterion(
            metric=primary.name, system=system, against=against, at_least=0, on="estimate"
        )
        most = least.model_copy(update={"at_least": None, "at_most": 0})
        evidence = evidence_for(least, plan, cells)
        return [decide_criterion(each, evidence).value for each in (least, most)]

    rows = [BoundsRow(system=baseline, mean=ends(baseline, None), effect=None)]
    for system in plan.cells.systems[1:]:
        rows.append(
            BoundsRow(system=system, mean=ends(system, None), effect=ends(system, baseline))
        )
    return rows


def _bounds_blocks(plan: SystemsPlan, bounds: Sequence[BoundsRow]) -> Iterator[Block]:
    lines: list[list[str]] = []
    for row in bounds:
        effect = " to ".join(figure(end, signed=True) for end in row.effect or ())
        lines.append([row.system, " to ".join(map(figure, row.mean)), effect or "baseline"])
    yield Heading(f"What {plan.metrics[0].name} could be, with the cells that have no result")
    yield Table(("System", "Mean", "Effect"), lines)
    yield Note("Each such cell is counted at either end of the range. A criterion takes the worse.")
