"""The caution about an approval that was taken back, which a gate's own events are enough for."""

from collections.abc import Iterable, Iterator, Sequence

from ...domain.campaign.gate_events import GateRejected, GateRevoked
from ...ledger.findings import Finding
from ...ledger.rules.aggregate import Event, Fact
from .rules import WITHDRAWN


def withdrawals_in(events: Iterable[Event[Fact]]) -> Iterator[Finding]:
    """Warn of the refusals among a receipt's events that their approvers did not take back."""
    latest = {each.stream: each for each in events if each.stream.kind == "gate"}
    refusals = [e for e in latest.values() if isinstance(e.fact, GateRejected | GateRevoked)]
    if refusals:
        yield withdrawal_caution(refusals).at(refusals[0].index, refusals[0].stream)


def withdrawal_caution(events: Sequence[Event[Fact]]) -> Finding:
    """Return the warning that these refusals stand against an approval."""
    return WITHDRAWN.broken(f"approval does not stand: {describe_refusals(events)}", len(events))


def describe_refusals(events: Sequence[Event[Fact]]) -> str:
    """Say who made the first of these refusals, and count the others."""
    first = events[0]
    more = f" (and {len(events) - 1:,} more)" if len(events) > 1 else ""
    return f"at event {first.index}, key {first.key[:8]} {first.fact.summary()}{more}"
