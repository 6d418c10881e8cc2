"""Erasures, on the ``notices`` stream: the signed reason why an attachment is gone."""

from collections.abc import Iterator, Mapping

from ..findings import Finding, Rulebook, Weight
from ..format.attachments import is_erasable
from ..format.free_text import Message
from ..format.leaf import AttachmentName
from .aggregate import Aggregate, Context, Event, Fact

NOTICES = "notices"

RULES = Rulebook("Erasures")
ERASABLE = RULES.add(
    "erasure.erasable", "Only an erasable attachment is erased; rules need the plain ones."
)
DONE = RULES.add(
    "erasure.done", "An attachment that an event erased is no longer there.", Weight.WARNS
)


class Erasures(Mapping[str, int]):
    """By attachment name, the index of the event that erased it.

    A campaign can have 100,000 attachments, too many to copy for each event. So they lie in layers,
    and the newest two are merged whenever they reach the same size.
    """

    def __init__(self, *layers: Mapping[str, int]) -> None:
        self._layers = layers

    def adding(self, name: str, index: int) -> "Erasures":
        """Return these erasures and one more, leaving this object as it was."""
        older, newest = list(self._layers), {name: index}
        while older and len(older[-1]) <= len(newest):
            newest = {**older.pop(), **newest}
        return Erasures(*older, newest)

    def __getitem__(self, name: str) -> int:
        for layer in self._layers:
            if name in layer:
                return layer[name]
        raise KeyError(name)

    def __iter__(self) -> Iterator[str]:
        return (name for layer in self._layers for name in layer)

    def __len__(self) -> int:
        return sum(map(len, self._layers))


class AttachmentErased(Fact):
    """An admin removed an erasable attachment, and says why."""

    TYPE = "attachment.erased"
    ROLE = "admin"

    attachment: AttachmentName
    """Its name, as in an event's ``attachments``."""
    reason: Message

    def summary(self) -> str:
        return f"erased the attachment {self.attachment[:20]}: {self.reason}"


def admit(event: Event[AttachmentErased], _: Erasures, __: Context) -> Iterator[Finding]:
    """Refuse the erasure of a plain attachment."""
    if not is_erasable(event.fact.attachment):
        yield ERASABLE.broken(f"{event.fact.attachment} is a plain attachment")


def evolve(erased: Erasures, event: Event[AttachmentErased]) -> Erasures:
    """Note the first erasure of each attachment."""
    name = event.fact.attachment
    if name in erased:
        return erased
    return erased.adding(name, event.index)


def review(_: str, erased: Erasures, context: Context) -> Iterator[Finding]:
    """Warn of each attachment that was erased on record and is still there."""
    for name, index in erased.items():
        if is_erasable(name) and context.read_if_kept(name, len) is not None:
            yield DONE.broken(
                f"attachment {name} is still present; run: evalledger erase --finish"
            ).at(index, NOTICES)


ERASURES = Aggregate[Erasures](
    "erasures", NOTICES, (AttachmentErased,), Erasures(), admit, evolve, RULES, review
)
