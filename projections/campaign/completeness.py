"""What became of every planned cell, and what the figures could be if the rest were known."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ...domain.campaign.plan import CampaignPlan
from ...domain.formats.agentinputlab.plan import PlannedCell
from ..common.document import Block, Fields, Heading, Note, Table, Text, counted, number
from ..common.links import SourceEvents, all_linked, event_number, linked
from ..common.pictures import Grid, Square, State
from .effects import ArmObservation
from .models import ArmRow, BoundedArmRow, ExtremeCase
from .results import PairEvents, by_target
from .summaries import CellSummary
from .trials import TrialSummary

_ATTEMPTS_SHOWN = 50


class CellOutcomes:
    """What became of each planned cell. It keeps little, as there may be a million."""

    def __init__(self, plan: CampaignPlan) -> None:
        self._plan = plan
        self._squares: dict[int | None, Square] = {}
        self._attempts: list[dict[str, Any]] = []

    def add(self, cell: CellSummary, *, retracted: bool) -> None:
        """Take in a cell that was started."""
        place = self._plan.cells.position(cell.target, cell.unit, cell.model_slot, cell.seed)
        label = _label(cell.unit, cell.model_slot, cell.seed)
        self._squares[place] = Square(label, state_of(cell, retracted=retracted), cell.events)
        self._attempts += cell.lost

    @property
    def attempts(self) -> list[dict[str, Any]]:
        """The attempts that gave no result, in the ledger's order."""
        return sorted(self._attempts, key=lambda each: each["index"])

    def _cells(self) -> Iterator[tuple[PlannedCell, Square]]:
        for place, cell in enumerate(self._plan.cells):
            if (square := self._squares.get(place)) is None:
                square = Square(_label(cell.unit_id, cell.model_slot, cell.seed), "missing", ())
            yield cell, square

    def blocks(
        self, arms: Sequence[BoundedArmRow], pairs: PairEvents, counts: Mapping[str, int]
    ) -> list[Block]:
        """Return the report's section on completeness."""
        squares: defaultdict[str, list[Square]] = defaultdict(list)
        for cell, square in self._cells():
            squares[cell.target_key].append(square)
        ends = [each.events[-1] for each in self._squares.values()]
        tally = ", ".join(f"{count:,} {name}" for name, count in counts.items())
        return [
            Fields([("Cells", linked(tally, SourceEvents("The last event of each cell", ends)))]),
            *(Grid(f"Planned cells of {target}", "cell", own) for target, own in squares.items()),
            *_bounds_blocks(arms, pairs),
            *attempt_blocks(self.attempts, {"unit": "Task", "model": "Model", "seed": "Seed"}),
        ]

    def rows(self, observed: Sequence[ArmObservation]) -> Iterator[dict[str, object]]:
        """Yield a row for each arm of each planned cell, whether or not it has a result."""
        found = {(o.target, o.unit, o.model_slot, o.seed, o.arm): o for o in observed}
        for cell, square in self._cells():
            place = (cell.target_key, cell.unit_id, cell.model_slot, cell.seed)
            for arm in cell.arm_ids:
                seen = found.get((*place, arm))
                yield {
                    **dict(zip(("target", "task", "model", "seed"), place, strict=True)),
                    "arm": arm,
                    "state": square.state,
                    "group": seen and seen.group,
                    "score": seen and seen.score,
                    "effect": seen and seen.effect,
                    "cost_usd": seen and seen.cost,
                    "event": seen.event if seen else max(square.events, default=None),
                    "tokens": seen and seen.tokens,
                    "metrics": {name: value for name, value, _ in seen.extras} if seen else {},
                }


def state_of(cell: CellSummary | TrialSummary, *, retracted: bool) -> State:
    """Say what became of a cell that was started."""
    if not cell.completed:
        return "running" if cell.running else "aborted"
    if retracted:
        return "retracted"
    if cell.attempts > 1:
        return "retried"
    return "completed"


def with_bounds(plan: CampaignPlan, arms: Sequence[ArmRow]) -> list[BoundedArmRow]:
    """Add what each figure would be if every cell without a result had gone worst, or best.

    Scores lie between 0 and 1, so at worst the arm scores 0 and its baseline 1.
    """
    each_task = len(plan.manifest.model_slots) * len(plan.manifest.seeds)
    planned = {key: len(units) * each_task for key, units in plan.cells.inventories.items()}

    return [
        BoundedArmRow(
            **dict(row),
            planned=planned[row.target],
            worst_case=_extreme_case(row, planned[row.target], score=0, effect=-1),
            best_case=_extreme_case(row, planned[row.target], score=1, effect=1),
        )
        for row in arms
    ]


def _extreme_case(row: ArmRow, planned: int, score: int, effect: int) -> ExtremeCase:
    """Count each cell without a result as having had this ``score`` and ``effect``."""
    lost = planned - row.n
    mean = ((row.mean or 0) * row.n + score * lost) / planned
    if row.baseline:
        return ExtremeCase(mean=mean, baseline_mean=None, effect=None)
    return ExtremeCase(
        mean=mean,
        baseline_mean=((row.baseline_mean or 0) * row.n + (score - effect) * lost) / planned,
        effect=((row.effect or 0) * row.n + effect * lost) / planned,
    )


def _bounds_blocks(arms: Sequence[BoundedArmRow], pairs: PairEvents) -> Iterator[Block]:
    short = {t: rows for t, rows in by_target(arms).items() if rows[0].n < rows[0].planned}
    if not short:
        yield Text("Every planned cell has a result, so the worst case is the result itself.")
    for target, rows in short.items():
        lost = counted(rows[0].planned - rows[0].n, "cell")
        yield Heading(f"If the {lost} of {target} without a result had gone the worst way")
        yield Table(
            ("Arm", "Case", "Mean", "Paired baseline", "Effect"),
            [line for row in rows for line in _bounds_lines(row, pairs)],
        )
        yield Note(
            "At worst the arm scores 0 in each such cell and its baseline 1. At best it is the "
            "other way round."
        )


def _bounds_lines(row: BoundedArmRow, pairs: PairEvents) -> Iterator[list[str]]:
    for name, case in (("recorded", row), ("worst", row.worst_case), ("best", row.best_case)):
        cells = [number(case.mean), "", ""]
        if not row.baseline:
            cells[1:] = number(case.baseline_mean), number(case.effect, signed=True)
        yield [row.arm, name, *all_linked(cells, pairs.behind(row))]


def _label(unit: str, model_slot: str, seed: int) -> str:
    return f"{unit} ({model_slot}, seed {seed})"


def attempt_blocks(attempts: Sequence[dict[str, Any]], place: Mapping[str, str]) -> Iterator[Block]:
    """List the attempts without a result. ``place`` has headings for the fields of a cell."""
    if not attempts:
        return
    yield Heading(f"Attempts without a result ({len(attempts):,})")
    names = (*place, "attempt", "category", "message")
    rows = [
        [event_number(each["index"]), *(str(each[name])[:200] for name in names)]
        for each in attempts[:_ATTEMPTS_SHOWN]
    ]
    yield Table(("Event", *place.values(), "Attempt", "Cause", "Message"), rows)
    if len(attempts) > _ATTEMPTS_SHOWN:
        yield Text(f"The first {_ATTEMPTS_SHOWN} are shown; the report's JSON lists them all.")
