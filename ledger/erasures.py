"""Erasures, on the ``notices`` stream: the signed reason why an attachment is gone."""

from collections.abc import Iterator, Mapping

from .aggregate import Aggregate, Context, Event, Fact
from .attachments import is_erasable
from .leaf import AttachmentName
from .rules import Finding, Rulebook

NOTICES = "notices"

RULES = Rulebook("Erasures")
ERASABLE = RULES.add(
    "erasure.erasable", "Only an erasable attachment is erased; rules need the plain ones."
)

Erasures = Mapping[str, int]
"""Attachment name → index of the event that erased it."""


class AttachmentErased(Fact):
    TYPE = "attachment.erased"
    ROLE = "admin"

    attachment: AttachmentName
    reason: str

    def summary(self) -> str:
        return f"erased the attachment {self.attachment[:20]}: {self.reason}"


def admit(event: Event[AttachmentErased], _: Erasures, __: Context) -> Iterator[Finding]:
    if not is_erasable(event.fact.attachment):
        yield ERASABLE.broken(f"{event.fact.attachment} is a plain attachment")


def evolve(erased: Erasures, event: Event[AttachmentErased]) -> Erasures:
    return {event.fact.attachment: event.index, **erased}


ERASURES = Aggregate[Erasures]("erasures", NOTICES, (AttachmentErased,), {}, admit, evolve, RULES)
