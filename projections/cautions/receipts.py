"""The cautions that a receipt's events are enough for."""

from collections.abc import Iterator, Sequence

from ...domain.campaign.campaign_events import CampaignAbandoned, CampaignClosed, CampaignRegistered
from ...domain.campaign.campaign_rules import LOST_CELLS, UNFINISHED
from ...ledger.findings import Finding
from ...ledger.rules.aggregate import Event, Fact
from .withdrawals import withdrawals_in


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
    yield from _without_a_close(events)
    yield from withdrawals_in(events)
    if any(each.stream.kind == "run" for each in events):
        from .runs import run_cautions_in  # Other receipts need not wait for that protocol.

        yield from run_cautions_in(events)


def _without_a_close(events: Sequence[Event[Fact]]) -> Iterator[Finding]:
    """Warn of each campaign that is shown as still open, or as abandoned.

    A registration that is here only because another event cites it says nothing of its close.
    """
    cited = {each for event in events for ids in event.refs.values() for each in ids}
    latest = {each.stream: each for each in events if each.stream.kind == "campaign"}
    for event in latest.values():
        if isinstance(event.fact, CampaignRegistered | CampaignAbandoned) and event.id not in cited:
            state = "was abandoned" if isinstance(event.fact, CampaignAbandoned) else "is open"
            message = f"it {state}, so this receipt shows no result of it"
            yield UNFINISHED.broken(message).at(event.index, event.stream)
