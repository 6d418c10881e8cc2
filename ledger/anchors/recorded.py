"""``anchor.recorded``, on the ``notices`` stream: a seal, and what outside parties said of it.

The attachment ``seal`` is the seal with any cosignatures, and every other attachment is an
RFC 3161 reply. The event's id depends on those bytes, so whatever cites it was signed after they
existed. Whose they are is for each reader to judge; see ``check``.
"""

from collections.abc import Iterator
from typing import Annotated

from pydantic import Field

from ..findings import Finding, Scope
from ..format.attachments import is_erasable
from ..format.model import Sha256
from ..format.note import NoteError
from ..format.seal import Seal
from ..rules.aggregate import Aggregate, Context, Event, Fact
from ..rules.erasures import NOTICES
from ..rules.keys import KEYS, STREAM
from .check import HISTORY, RULES

SEAL = "seal"

SEALED = RULES.add(
    "anchor.seal",
    "A recorded anchor attaches the seal that it states, signed by a valid log key.",
    scope=Scope.LEDGER,
)
EVIDENCE = RULES.add(
    "anchor.evidence",
    "A recorded anchor carries a cosignature or a timestamp, in attachments that are not erasable.",
    scope=Scope.LEDGER,
)


class AnchorRecorded(Fact):
    """An operator recorded outside evidence for the first ``size`` events.

    It carries the ``seal`` with any cosignatures. Each other attachment is a timestamp's reply.
    """

    TYPE = "anchor.recorded"
    ROLE = "operator"

    size: Annotated[int, Field(ge=1)]
    root: Sha256
    """The root of those events."""

    def summary(self) -> str:
        return f"recorded an anchor for the first {self.size:,} events"


Anchors = tuple[Event[AnchorRecorded], ...]


def admit(event: Event[AnchorRecorded], _: Anchors, context: Context) -> Iterator[Finding]:
    """Check that the anchor is of this ledger's history, and attaches its seal and evidence."""
    size, root = event.fact.size, bytes.fromhex(event.fact.root)
    if size > event.seen or context.root(size) != root:
        yield HISTORY.broken(f"the first {size} events that its signer saw had another root")
    if SEAL not in event.attachments:
        yield SEALED.broken("no seal is attached")
    elif any(map(is_erasable, event.attachments.values())):
        yield EVIDENCE.broken("an attachment is erasable")
    else:
        yield from _admit_seal(event, context)


def _admit_seal(event: Event[AnchorRecorded], context: Context) -> Iterator[Finding]:
    try:
        seal = context.read(event.attachments[SEAL], Seal.parse)
        log_keys = context.state(KEYS, STREAM).valid("log", seal.size)
        seal.verify(context.origin or "", (grant.key for grant in log_keys))
    except NoteError as error:
        yield SEALED.broken(f"the attached seal is not good: {error}")
        return
    if (seal.size, seal.root.hex()) != (event.fact.size, event.fact.root):
        yield SEALED.broken("the attached seal has another size or root than the event states")
    if len(event.attachments) == 1 and all(line.name == seal.origin for line in seal.note.lines):
        yield EVIDENCE.broken("the seal has no cosignature, and no timestamp is attached")


def evolve(anchors: Anchors, event: Event[AnchorRecorded]) -> Anchors:
    """Add the anchor to those recorded so far."""
    return (*anchors, event)


ANCHORS = Aggregate[Anchors]("anchors", NOTICES, (AnchorRecorded,), (), admit, evolve, RULES)


def anchors_over(context: Context, index: int) -> list[Event[AnchorRecorded]]:
    """Return the recorded anchors that cover the event at ``index``, oldest first."""
    return [event for event in context.state(ANCHORS, NOTICES) if event.fact.size > index]
