"""What a report needs of each cell of a comparison. It is a stored view, so it is plain data."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ...domain.campaign.cell_events import CellAborted, cells_prefix
from ...domain.campaign.cell_state import Cell, evolve
from ...domain.campaign.trial_events import OutputRecorded
from ...ledger.audit.audited import Audited
from ...ledger.audit.views import StreamValues
from ...ledger.rules.aggregate import Event


class TrialSummary(NamedTuple):
    """One started cell: a task, a system and a trial."""

    stream: str
    task: str
    system: str
    trial: int
    attempts: int
    running: bool
    events: list[int]
    aborts: list[tuple[int, int, str, str]]
    """The event, attempt, category and message of each aborted attempt."""
    values: dict[str, float] | None
    """By metric. None without a result."""
    usage: dict[str, float] | None
    """None without an output."""

    @property
    def completed(self) -> bool:
        """Whether the cell has a result."""
        return self.values is not None


@dataclass
class _TrialFold:
    cell: Cell = field(default_factory=Cell)
    events: list[int] = field(default_factory=list[int])
    aborts: list[object] = field(default_factory=list[object])
    usage: dict[str, float] | None = None


def trial_summaries(audited: Audited, campaign_id: str) -> list[TrialSummary]:
    """Summarise the started cells of a comparison that passed the audit."""
    return StreamValues("trials", cells_prefix(campaign_id), _fold, _read).values(audited)


def _fold(events: Iterator[Event[Any]]) -> Iterator[tuple[str, object]]:
    folds: dict[str, _TrialFold] = {}
    for event in events:
        fold, fact = folds.setdefault(event.stream, _TrialFold()), event.fact
        fold.cell = evolve(fold.cell, event)
        fold.events.append(event.index)
        if isinstance(fact, OutputRecorded):
            fold.usage = dict(fact.usage)
        elif isinstance(fact, CellAborted):
            fold.aborts.append((event.index, fact.attempt, fact.category, fact.message))
    for stream, fold in folds.items():
        cell = fold.cell
        if start := cell.started:
            place = (start.unit, start.model_slot, start.seed, cell.attempts, cell.running)
            values = None if cell.scores is None else dict(cell.scores)
            yield stream, [*place, fold.events, fold.aborts, values, fold.usage]


def _read(stream: str, value: Any) -> TrialSummary:
    return TrialSummary(stream, *value)
