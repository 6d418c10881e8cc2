"""The little that a report needs of each cell. It is a stored view, so it is plain data."""

from collections.abc import Iterator
from dataclasses import astuple
from typing import Any, NamedTuple

from ...domain.campaign.aggregates import plan_of
from ...domain.campaign.cell_events import cells_prefix
from ...domain.campaign.plan import CampaignPlan
from ...ledger.audit.audited import Audited
from ...ledger.audit.views import StreamValues
from ...ledger.rules.aggregate import Event
from ..common.cells import CellRecord, records_from
from ..selector.confirmation import trials_of
from ..selector.figures import Trial
from .effects import ArmObservation, observations
from .parity import Repeats, repeats_of


class CellSummary(NamedTuple):
    """What a report needs of one started cell."""

    stream: str
    target: str
    unit: str
    model_slot: str
    seed: int
    attempts: int
    running: bool
    events: list[int]
    lost: list[dict[str, Any]]
    """The attempts that came to nothing."""
    repeats: Repeats | None
    """None without a result."""
    observed: list[ArmObservation]
    trials: list[tuple[str, Trial]]

    @property
    def completed(self) -> bool:
        """Whether the cell has a result."""
        return self.repeats is not None


def cell_summaries(audited: Audited, campaign_id: str) -> list[CellSummary]:
    """Summarise the started cells of a campaign that passed the audit, completed first."""
    plan = plan_of(audited.context, campaign_id)

    def fold(events: Iterator[Event[Any]]) -> Iterator[tuple[str, object]]:
        return ((each.stream, _written(each, plan)) for each in records_from(plan, events))

    cells = StreamValues("cells", cells_prefix(campaign_id), fold, _read).values(audited)
    return sorted(cells, key=lambda c: (0, c.events[-1]) if c.completed else (1, c.events[0]))


def _written(record: CellRecord, plan: CampaignPlan) -> object:
    cell = record.terms.cell
    return [
        (cell.target_key, cell.unit_id, cell.model_slot, cell.seed, record.attempts),
        record.running,
        [each.index for each in record.events],
        list(_lost_attempts(record)),
        repeats_of(record, plan.conditions.parity),
        record.result and record.result.checkpoint.group_sha256,
        [
            (o.arm, o.event, (o.score, o.effect, o.cost, o.tokens, o.unpriced_calls), o.extras)
            for o in observations(record)
        ],
        [(arm, astuple(trial)) for arm, trial in trials_of(record, plan)],
    ]


def _read(stream: str, value: Any) -> CellSummary:
    (target, unit, slot, seed, attempts), running, events, lost, repeats, group, arms, tried = value
    where = (unit, group, slot, attempts > 1)
    observed = [
        ArmObservation._make((target, arm, *where, *got, seed, at, extras))
        for arm, at, got, extras in arms
    ]
    trials = [(arm, Trial(*trial)) for arm, trial in tried]
    repeats = Repeats(*repeats) if repeats else None
    return CellSummary(
        stream, target, unit, slot, seed, attempts, running, events, lost, repeats, observed, trials
    )


def _lost_attempts(record: CellRecord) -> Iterator[dict[str, Any]]:
    cell = record.terms.cell
    ended = [(index, fact.attempt, fact.category, fact.message) for index, fact in record.aborts]
    if record.running:
        ended.append((record.events[-1].index, record.attempts, "unfinished", "it has not ended"))
    for index, attempt, category, message in ended:
        yield {
            "index": index,
            "cell": cell.cell_id,
            "target": cell.target_key,
            "unit": cell.unit_id,
            "model": cell.model_slot,
            "seed": cell.seed,
            "attempt": attempt,
            "category": category,
            "message": message,
            "completed_later": record.result is not None,
        }
