"""Each cell of a campaign, folded from its events by the same function that the rules use."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from ...domain.campaign.aggregates import plan_of
from ...domain.campaign.cell_events import CellAborted, CellFact, cells_prefix
from ...domain.campaign.cell_rules import planned_cell
from ...domain.campaign.cell_state import Cell, evolve
from ...domain.campaign.plan import CampaignPlan
from ...domain.formats.agentinputlab.cell import CellTerms
from ...domain.formats.agentinputlab.compact import CheckpointIdentity, PairRecord, PayloadIdentity
from ...ledger.audit.audited import Audited
from ...ledger.rules.aggregate import Event


@dataclass(frozen=True)
class CompletedCell:
    """All that a completed cell recorded and that counts."""

    checkpoint: CheckpointIdentity
    payloads: list[PayloadIdentity]
    pairs: Mapping[str, PairRecord]
    scores: Mapping[str, float]


@dataclass(frozen=True)
class CellRecord:
    """A cell that was started, with its events and its result, if it has one."""

    stream: str
    terms: CellTerms
    attempts: int
    running: bool
    result: CompletedCell | None
    events: list[Event[CellFact]]

    @property
    def aborts(self) -> list[tuple[int, CellAborted]]:
        """Each aborted attempt, with its event's index."""
        return [
            (each.index, each.fact) for each in self.events if isinstance(each.fact, CellAborted)
        ]


@dataclass
class _Fold:
    cell: Cell = field(default_factory=Cell)
    events: list[Event[CellFact]] = field(default_factory=list[Event[CellFact]])


def cell_records(audited: Audited, campaign_id: str) -> Iterator[CellRecord]:
    """Stream the cells that were started: the completed as they complete, then the others.

    Call it only for a campaign whose streams passed the audit.
    """
    plan = plan_of(audited.context, campaign_id)
    return records_from(plan, audited.events(cells_prefix(campaign_id)))


def records_from(plan: CampaignPlan, events: Iterator[Event[Any]]) -> Iterator[CellRecord]:
    """Like :func:`cell_records`, from all the events of some cells."""
    unfinished: dict[str, _Fold] = {}
    for event in events:
        fold = unfinished.setdefault(event.stream, _Fold())
        before, fold.cell = fold.cell, evolve(fold.cell, event)
        fold.events.append(event)
        if fold.cell.scores is not None:
            del unfinished[event.stream]
            fold.cell = before._replace(scores=fold.cell.scores, due=None)
            yield from _record(plan, event.stream, fold)
    for stream, fold in unfinished.items():
        yield from _record(plan, stream, fold)


def _record(plan: CampaignPlan, stream: str, fold: _Fold) -> Iterator[CellRecord]:
    cell = fold.cell
    # A pair that came after its cell had completed starts a fold of its own, with no start.
    if cell.started and (planned := planned_cell(plan, cell.started)):
        result = None
        if cell.scores is not None and cell.checkpoint and cell.locked:
            result = CompletedCell(cell.checkpoint, cell.locked.payloads, cell.pairs, cell.scores)
        terms = plan.terms(planned)
        yield CellRecord(stream, terms, cell.attempts, cell.running, result, fold.events)
