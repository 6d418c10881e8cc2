"""``history.lost``, on the ``notices`` stream: the signed admission that sealed events are gone.

It lets a ledger go on from a backup. It excuses nothing: every later audit warns of it, and an
audit against the lost seal still fails.
"""

from collections.abc import Iterator
from typing import Annotated

from pydantic import Field

from ..findings import Finding, Rulebook, Scope, Weight
from ..format.attachments import is_erasable
from ..format.free_text import Message
from ..format.model import Sha256
from ..format.note import NoteError
from ..format.seal import Seal
from .aggregate import Aggregate, Context, Event, Fact
from .erasures import NOTICES

LOST_SEAL = "seal"

RULES = Rulebook("Lost history")
ATTACHED = RULES.add(
    "loss.seal",
    "A record of lost history attaches, for good, the seal of this ledger that it names.",
)
REAL = RULES.add("loss.real", "A seal that is recorded as lost is not one that the ledger extends.")
DECLARED = RULES.add(
    "loss.declared",
    "No sealed history of the ledger is recorded as lost.",
    Weight.WARNS,
    scope=Scope.AUDIT | Scope.VERIFY,
)


class HistoryLost(Fact):
    """An admin says that the ledger goes on without the events of an earlier seal, and why.

    It carries that ``seal``.
    """

    TYPE = "history.lost"
    ROLE = "admin"

    size: Annotated[int, Field(ge=1)]
    """How many events the lost seal covers."""
    root: Sha256
    """The lost seal's root."""
    reason: Message

    def names(self, seal: Seal) -> bool:
        """Say whether ``seal`` is the one that was lost."""
        return (self.size, self.root) == (seal.size, seal.root.hex())

    def summary(self) -> str:
        return f"recorded that the seal of {self.size:,} events is lost: {self.reason}"


Losses = tuple[Event[HistoryLost], ...]


def admit(event: Event[HistoryLost], _: Losses, context: Context) -> Iterator[Finding]:
    """Check that the seal is attached, and that this ledger really does not extend it."""
    fact = event.fact
    if fact.size <= event.seen and context.root(fact.size) == bytes.fromhex(fact.root):
        yield REAL.broken(f"the {fact.size} events of that seal are all here")
    name = event.attachments.get(LOST_SEAL)
    if name is None or is_erasable(name):
        yield ATTACHED.broken("no seal is attached, or it is erasable")
        return
    # Its signature is not checked, since the log key may have been granted in the lost events.
    try:
        seal = context.read(name, Seal.parse)
    except NoteError as error:
        yield ATTACHED.broken(f"the attachment is not a seal: {error}")
        return
    if seal.origin != context.origin or not fact.names(seal):
        yield ATTACHED.broken("the attached seal has another origin, size or root")


def evolve(losses: Losses, event: Event[HistoryLost]) -> Losses:
    """Add the loss to those recorded so far."""
    return (*losses, event)


def review(_: str, losses: Losses, __: Context) -> Iterator[Finding]:
    """Warn of each loss."""
    yield from map(loss_warning, losses)


def loss_warning(event: Event[HistoryLost]) -> Finding:
    """Return the warning that every reader of this event gives."""
    return DECLARED.broken(
        f"this ledger went on from its first {event.seen:,} events, without the history that "
        f"an earlier seal of {event.fact.size:,} events covered (root {event.fact.root[:16]}). "
        f"Results, retractions or revocations may be missing. The reason given: "
        f"{event.fact.reason}"
    ).at(event.index, NOTICES)


LOSSES = Aggregate[Losses]("losses", NOTICES, (HistoryLost,), (), admit, evolve, RULES, review)
