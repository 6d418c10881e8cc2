"""Between leaves and ``eventsourcing``'s stored events. Import this before that library.

The stock mapper would import whatever a stored topic names, and would move stream and version out
of the signed bytes. No ``Application`` is made, because it takes settings from the environment.
"""

from dataclasses import dataclass
from typing import Any, cast

from ..format.leaf import Leaf
from . import load_eventsourcing

load_eventsourcing()

from eventsourcing.domain import DomainEventProtocol  # noqa: E402
from eventsourcing.persistence import JSONTranscoder, Mapper, StoredEvent  # noqa: E402


@dataclass(frozen=True, slots=True)
class LeafEvent:
    """A leaf as the library's domain event."""

    originator_id: str
    originator_version: int
    leaf: Leaf

    @staticmethod
    def of(leaf: Leaf) -> DomainEventProtocol[str]:
        return cast("Any", LeafEvent(leaf.body.stream, leaf.body.version, leaf))


class LeafMapper(Mapper[str]):
    def __init__(self) -> None:
        super().__init__(JSONTranscoder())

    def to_stored_event(self, domain_event: DomainEventProtocol[str]) -> StoredEvent:
        leaf = cast("LeafEvent", domain_event).leaf
        return StoredEvent(leaf.body.stream, leaf.body.version, leaf.topic, leaf.raw)

    def to_domain_event(self, stored_event: StoredEvent) -> DomainEventProtocol[str]:
        return LeafEvent.of(Leaf.parse(stored_event.state))
