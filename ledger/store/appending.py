"""The append that both databases share: check for conflicts, then extend the tree."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol

from .mapper import LeafEvent, LeafMapper

# isort: split
from eventsourcing.persistence import AggregateRecorder, EventStore, StoredEvent

from ..format.leaf import Leaf
from ..format.merkle import TreeEdge
from .compression import AttachmentRow
from .source import Conflict, Database, ReadSet


class EventRow(NamedTuple):
    """A row of ``events``. ``number`` is the event's index plus one."""

    number: int
    stream: str
    version: int
    topic: str
    event_id: bytes
    nodes: bytes
    state: bytes


class Tables(Database, Protocol):
    """The operations that each database supplies to the shared append."""

    def transaction(self) -> AbstractContextManager[object]:
        """Hold the write lock. All is committed durably at the end, or nothing is."""
        ...

    def insert(self, rows: Sequence[EventRow], attachments: Sequence[AttachmentRow]) -> None:
        """Insert rows and attachments inside a transaction. Skip attachments that exist."""
        ...


class TreeRecorder:
    """Replaces ``insert_events`` of an ``eventsourcing`` recorder, to maintain the tree."""

    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        self._edge = TreeEdge()

    def insert_events(self, stored_events: Sequence[StoredEvent], **kwargs: Any) -> Sequence[int]:
        """Store the events with their tree nodes, and return their row numbers.

        Raises ``Conflict`` if another writer has changed what the decision read.
        """
        read_set: ReadSet = kwargs["read_set"]
        tables = self._tables
        hashes: Sequence[bytes] = kwargs["hashes"]
        with tables.transaction():
            size = tables.size()
            if size != read_set.size and (
                size < read_set.size
                or any(map(read_set.touched_by, tables.streams_between(read_set.size, size)))
            ):
                raise Conflict
            edge = self._edge.copy() if self._edge.size == size else TreeEdge.of(tables.node, size)
            rows: list[EventRow] = []
            for each, hashed in zip(stored_events, hashes, strict=True):
                nodes = b"".join(edge.append(hashed)[1:])
                place = (edge.size, str(each.originator_id), each.originator_version)
                rows.append(EventRow(*place, each.topic, hashed, nodes, each.state))
            tables.insert(rows, kwargs["attachments"])
        self._edge = edge
        return range(size + 1, edge.size + 1)


class LeafStore(EventStore[str]):
    """An ``eventsourcing`` event store whose events are leaves."""

    def __init__(self, recorder: AggregateRecorder) -> None:
        super().__init__(LeafMapper(), recorder)

    def append(
        self, leaves: Sequence[Leaf], attachments: Sequence[AttachmentRow], read_set: ReadSet
    ) -> int:
        """See ``Store.append``."""
        events, hashes = [LeafEvent.of(leaf) for leaf in leaves], [leaf.hash for leaf in leaves]
        stored = self.put(events, hashes=hashes, attachments=attachments, read_set=read_set)
        return stored[0].notification.id - 1
