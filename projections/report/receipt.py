"""A verified receipt in plain sentences: what happened, who signed, and what it cannot show."""

from collections.abc import Callable, Iterable, Iterator

from ...domain.notices.retractions import SHOWN, ResultRetracted
from ...ledger.audit.selection import selects
from ...ledger.findings import Finding
from ...ledger.format.leaf import Body
from ...ledger.receipts.verify import VerifiedReceipt
from ...ledger.rules.aggregate import Event, Fact
from ..common.document import Block, Fields, Heading, Text, counted
from ..common.events import event_json, short_stream, signer_of
from .assurance import holders, holders_statement, kept_statement

LIMITS = (
    "That nothing was left out: other events, other attempts, or a retraction made later.",
    "A revocation that is not among its events.",
    "That the protocol's rules were obeyed, that a signed figure recomputes, or that a campaign's "
    "result does not rest on retries or repeated tasks.",
)


def covers(events: Iterable[Body | Event[Fact]]) -> Callable[[str], bool]:
    """Return a test for the streams that these events stand in, or cite by prefix."""
    return selects(
        name
        for each in events
        for name in (each.stream, *(r for cited in each.refs.values() for r in cited))
    )


def retractions(checked: VerifiedReceipt) -> Iterator[Finding]:
    """Yield a finding for each retraction that the receipt holds."""
    # A retraction cites what it retracts, so that is always among the events.
    for event in checked.events:
        if isinstance(event.fact, ResultRetracted):
            yield SHOWN.broken(f"the operator {event.fact.summary()}").at(event.index, event.stream)


def receipt_json(checked: VerifiedReceipt) -> dict[str, object]:
    """Return a receipt's contents and limits as ``verify`` gives them in JSON."""
    seal = checked.seal
    return {
        "fingerprint": checked.fingerprint,
        "origin": seal and seal.origin,
        "size": seal and seal.size,
        "root": seal and seal.root.hex(),
        "holders": holders(checked),
        "events": [event_json(each, checked) for each in checked.events],
        "anchors": [each.as_json() for each in checked.anchors.furthest()],
        "limits": list(LIMITS),
    }


def receipt_blocks(checked: VerifiedReceipt, *, trusted: bool) -> list[Block]:
    """Describe a receipt in sentences. Nothing is repeated from one that failed."""
    if (seal := checked.seal) is None:
        return []
    trust = "trusted" if trusted else "not one that you trust, so anyone could have made this"
    identity = [
        ("Ledger", seal.origin),
        ("Fingerprint", f"{checked.fingerprint} ({trust})"),
        ("Seal", f"{counted(seal.size, 'event')}, root {seal.root.hex()}"),
    ]
    unanchored = (
        "No outside party that you named vouches for this history; its owner could rewrite it."
    )
    kept = [kept_statement(checked.since)] if checked.since else []
    return [
        Fields(identity),
        Heading("What happened (each time is its signer's claim)"),
        *(Text(_sentence(each, checked)) for each in checked.events),
        Heading("What stands behind this"),
        Text("Each event was signed by a key that had its role, and stands in the sealed ledger."),
        *map(Text, holders_statement(checked, {each.key for each in checked.events}.__contains__)),
        *map(Text, kept + checked.anchors.sentences() or [unanchored]),
        Heading("What a receipt cannot show"),
        *(Text(f"- {limit}") for limit in LIMITS),
        Text("For those, ask for an excerpt and run: evalledger audit EXCERPT --trust FINGERPRINT"),
    ]


def _sentence(event: Event[Fact], checked: VerifiedReceipt) -> str:
    when = event.time[:19].replace("T", " ")
    return (
        f"Event {event.index}, {when} UTC, in {short_stream(event.stream)}: "
        f"{event.fact.summary().rstrip('.')}. Signed by {signer_of(event, checked)}."
    )
