"""Map leaves to ``eventsourcing``'s stored events and back. Import this before that library.

The stock mapper would import whatever a stored topic names, and would move stream and version out
of the signed bytes. No ``Application`` is made, because it takes settings from the environment.
"""

from typing import Any, NamedTuple, cast

from ..format.leaf import Leaf
from . import load_eventsourcing

load_eventsourcing()

from eventsourcing.domain import DomainEventProtocol  # noqa: E402
from eventsourcing.persistence import JSONTranscoder, Mapper, StoredEvent  # noqa: E402


class LeafEvent(NamedTuple):
    """A leaf as the library's domain event."""

    originator_id: str
    originator_version: int
    leaf: Leaf

    @staticmethod
    def of(leaf: Leaf) -> DomainEventProtocol[str]:
        """Wrap a leaf, taking the stream and version from its signed body."""
        return cast("Any", LeafEvent(leaf.body.stream, leaf.body.version, leaf))


class LeafMapper(Mapper[str]):
    """Stores a leaf's bytes unchanged, and parses them when they are read."""

    def __init__(self) -> None:
        super().__init__(JSONTranscoder())

    def to_stored_event(self, domain_event: DomainEventProtocol[str]) -> StoredEvent:
        """Return the stored event whose state is the leaf's bytes."""
        leaf = cast("LeafEvent", domain_event).leaf
        return StoredEvent(leaf.body.stream, leaf.body.version, leaf.topic, leaf.raw)

    def to_domain_event(self, stored_event: StoredEvent) -> DomainEventProtocol[str]:
        """Parse the leaf in a stored event."""
        return LeafEvent.of(Leaf.parse(stored_event.state))
