"""The cautions that a receipt's events are enough for."""

from collections.abc import Iterator, Sequence
from typing import Any, cast

from ...domain.campaign.campaign_events import CampaignAbandoned, CampaignClosed, CampaignRegistered
from ...domain.campaign.campaign_rules import LOST_CELLS, UNFINISHED
from ...ledger.findings import Finding
from ...ledger.rules.aggregate import Event, Fact
from ...ledger.rules.keys import SUSPECT, Keys
from ...ledger.rules.losses import HistoryLost, loss_warning
from .withdrawals import withdrawals_in


def receipt_cautions(events: Sequence[Event[Fact]], keys: Keys) -> Iterator[Finding]:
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
        elif isinstance(event.fact, HistoryLost):
            yield loss_warning(cast("Event[HistoryLost]", event))
    yield from _without_a_close(events)
    yield from _suspect_runners(events, keys)
    yield from withdrawals_in(events)
    for stream in dict.fromkeys(each.stream for each in events if each.stream.kind == "files"):
        from ...domain.campaign.undeclared_files import warning_about

        own: list[Any] = [each for each in events if each.stream == stream]
        yield from (each.at(None, stream) for each in warning_about(own))
    if any(each.stream.kind == "run" for each in events):
        from .runs import run_cautions_in  # Other receipts need not wait for that protocol.

        yield from run_cautions_in(events)


def _suspect_runners(events: Sequence[Event[Fact]], keys: Keys) -> Iterator[Finding]:
    """Warn of each close that may count cells, left out of the receipt, by a suspect runner."""
    began = {e.stream: e.index for e in events if isinstance(e.fact, CampaignRegistered)}
    for close in (each for each in events if isinstance(each.fact, CampaignClosed)):
        for key_id, start in keys.suspects().items():
            grant = keys.grants[key_id]
            earliest = max(start, grant.granted_at + 1, began.get(close.stream, 0))
            if grant.role == "runner" and earliest < close.index and grant.valid_at(earliest):
                yield SUSPECT.broken(
                    f"the runner's key {key_id[:8]} is suspect from event {start}, and may have "
                    "signed results that this close counts"
                ).at(close.index, close.stream)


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
