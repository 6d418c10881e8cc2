"""The interfaces of storage: ``LedgerSource`` for the audit, and ``Store`` for the writer.

Nothing that comes from storage is trusted.
"""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol, runtime_checkable

from ..errors import EvidenceError
from ..format.attachments import Attachment
from ..format.leaf import Leaf
from ..format.seal import Seal
from .postgres_url import Address


class IndexColumns(NamedTuple):
    """A database's unsigned index of one leaf."""

    position: int
    stream: str
    version: int
    topic: str
    event_id: bytes
    nodes: bytes
    """The root of each subtree that the leaf completes, lowest first, without its own hash."""

    @classmethod
    def of(cls, leaf: Leaf, index: int, completed: Sequence[bytes]) -> "IndexColumns":
        """Return the columns that a leaf should have at ``index``."""
        body = leaf.body
        return cls(index, body.stream, body.version, leaf.topic, leaf.hash, b"".join(completed[1:]))


class StoredLeaf(NamedTuple):
    """A leaf's bytes, with its index columns if it comes from a database."""

    leaf: bytes
    columns: IndexColumns | None = None


class LedgerSource(Protocol):
    """A database or an archive. Its methods raise InputError or StorageError."""

    def rows(self, start: int = 0) -> Iterator[StoredLeaf]:
        """Stream the leaves in order, from ``start`` up to the last that was there at the call."""
        ...

    def seals(self) -> Sequence[bytes]:
        """Return the seals that are kept, newest last."""
        ...

    def attachment(self, name: str) -> bytes | None:
        """Return an attachment's stored bytes, or None if it is absent."""
        ...

    def close(self) -> None:
        """Release the files or the connection."""
        ...


SMALL_ATTACHMENT = 16_384


@runtime_checkable
class BulkReader(Protocol):
    """A source for which one request costs much less than many."""

    def small_attachments(self, names: Sequence[str]) -> list[tuple[str, bytes]]:
        """Return some of these attachments, none of more than ``SMALL_ATTACHMENT`` bytes."""
        ...


class ReadSet(NamedTuple):
    """The streams and prefixes that a decision read, and the ledger's size at that time.

    The decision may be stored as long as no newer event touches any of them.
    """

    size: int
    streams: Collection[str]
    prefixes: tuple[str, ...]

    def touched_by(self, stream: str) -> bool:
        """Say whether a new event in ``stream`` would change what was read."""
        return stream in self.streams or stream.startswith(self.prefixes)


class Conflict(Exception):
    """Another writer changed what the decision read. Nothing was stored; decide again."""


class Database(LedgerSource, Protocol):
    """A source with an index."""

    def size(self) -> int:
        """Return the number of events."""
        ...

    def node(self, height: int, end: int) -> bytes:
        """Return a stored node of the tree; see ``merkle.Nodes``."""
        ...

    def index_of(self, event_id: str) -> int | None:
        """Return the index of the event with this id, or None."""
        ...

    def id_at(self, stream: str, version: int) -> str | None:
        """Return the id of the event at this version of a stream, or None."""
        ...

    def stream_rows(self, stream: str, after_version: int, size: int) -> list[tuple[int, bytes]]:
        """Return the indexes and leaves of a stream, among the first ``size`` events."""
        ...

    def streams_under(self, prefix: str, size: int) -> list[str]:
        """Return the streams of the first ``size`` events, in the order in which they began."""
        ...

    def streams_between(self, start: int, stop: int) -> set[str]:
        """Return the streams of the events from index ``start`` up to ``stop``."""
        ...

    def takes_events(self) -> bool:
        """Say whether this is the live ledger, and neither a copy nor one that has moved."""
        ...

    def newest_seal(self) -> bytes | None:
        """Return the newest seal, unverified, or None."""
        ...


class SchemaPlace(NamedTuple):
    """Where a ledger is in PostgreSQL."""

    address: Address
    database: str
    """The server's own name for the database, which a pool may offer under another."""

    def __str__(self) -> str:
        return str(self.address)


Place = Path | SchemaPlace
"""Where a database is: its file, or its schema on a server."""


@runtime_checkable
class Served(Protocol):
    """A store that several machines share, where a lock on a local file would not do."""

    @property
    def address(self) -> Address:
        """Where its server is."""
        ...


class Store(Database, Protocol):
    """A database that can be appended to."""

    @property
    def place(self) -> Place:
        """Where it is, or will be once it is made."""
        ...

    def append(
        self, leaves: Sequence[Leaf], attachments: Sequence[Attachment], read_set: ReadSet
    ) -> int:
        """Store all or nothing, durably, and return the first new index.

        Raises:
            Conflict: A newer event touches ``read_set``, as checked under the write lock.
        """
        ...

    def close_to_events(self, size: int) -> None:
        """Refuse every later append, also of writers that are open now.

        Raises:
            Conflict: It does not hold exactly ``size`` events, or is closed already.
        """
        ...

    def add_seal(self, seal: Seal) -> None:
        """Store a seal, unless there is one of its size already."""
        ...

    def erase(self, names: Sequence[str]) -> None:
        """Remove erasable attachments, and every trace of them that the store can reach.

        Raises:
            StorageError: Traces may be left; call it again.
        """
        ...


def closed_copy(place: object) -> EvidenceError:
    """Return the error for an append to a database that takes no more events."""
    return EvidenceError(
        f"{place} is a copy, or its ledger has moved, so appending would fork the ledger. Name "
        "the live one with --ledger. If that is lost, make a new one from this copy, under another "
        "name: evalledger copy COPY DEST --restore"
    )
