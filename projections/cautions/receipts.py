"""The cautions that a receipt's events are enough for."""

from collections.abc import Iterator, Sequence

from ...domain.campaign.campaign_events import CampaignClosed
from ...domain.campaign.campaign_rules import LOST_CELLS
from ...ledger.findings import Finding
from ...ledger.rules.aggregate import Event, Fact
from .gates import withdrawals_in
from .runs import run_cautions_in


def receipt_cautions(events: Sequence[Event[Fact]]) -> Iterator[Finding]:
    """Yield the cautions about the campaigns, gates and runs among some verified events."""
    for event in events:
        if isinstance(event.fact, CampaignClosed):
            cells = event.fact.cells
            if cells.completed < cells.planned:
                yield LOST_CELLS.broken(
                    f"only {cells.completed:,} of {cells.planned:,} cells have a result; "
                    "its means leave out the rest",
                    cells.planned - cells.completed,
                ).at(event.index, event.stream)
    yield from withdrawals_in(events)
    yield from run_cautions_in(events)
