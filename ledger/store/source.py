"""What the audit needs of a place that holds a ledger, and what the writer needs besides.

Nothing that comes from here is trusted.
"""

from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import NamedTuple, Protocol, runtime_checkable

from ..errors import EvidenceError
from ..format.attachments import Attachment
from ..format.leaf import Leaf
from ..format.seal import Seal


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
        body = leaf.body
        return cls(index, body.stream, body.version, leaf.topic, leaf.hash, b"".join(completed[1:]))


class StoredLeaf(NamedTuple):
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

    def attachment(self, name: str) -> bytes | None: ...

    def close(self) -> None: ...


SMALL_ATTACHMENT = 16_384


@runtime_checkable
class BulkReader(Protocol):
    """A source for which one request costs much less than many."""

    def small_attachments(self, names: Sequence[str]) -> list[tuple[str, bytes]]:
        """Return some of these attachments, none of more than ``SMALL_ATTACHMENT`` bytes."""
        ...


@dataclass(frozen=True)
class ReadSet:
    """What a decision read, and when. It stands while no later event touches any of that."""

    size: int
    streams: Collection[str]
    prefixes: tuple[str, ...]

    def touched_by(self, stream: str) -> bool:
        return stream in self.streams or stream.startswith(self.prefixes)


class Conflict(Exception):
    """Another writer changed what the decision read. Nothing was stored; decide again."""


class Database(LedgerSource, Protocol):
    """A source with an index."""

    def size(self) -> int: ...

    def node(self, height: int, end: int) -> bytes:
        """Return a stored node of the tree; see ``merkle.Nodes``."""
        ...

    def index_of(self, event_id: str) -> int | None: ...

    def id_at(self, stream: str, version: int) -> str | None: ...

    def stream_rows(self, stream: str, after_version: int, size: int) -> list[tuple[int, bytes]]:
        """Return the indexes and leaves of a stream, among the first ``size`` events."""
        ...

    def streams_under(self, prefix: str, size: int) -> list[str]:
        """Return the streams of the first ``size`` events, in the order in which they began."""
        ...

    def streams_between(self, start: int, stop: int) -> set[str]: ...

    def takes_events(self) -> bool:
        """Say whether this is the live ledger, and neither a copy nor one that has moved."""
        ...

    def newest_seal(self) -> bytes | None: ...


@runtime_checkable
class Served(Protocol):
    """A store that several machines share, where a lock on a local file would not do."""

    def claim(self, name: str) -> AbstractContextManager[bool]:
        """Hold ``name`` until the block or the process ends. Yield False if another holds it."""
        ...


class Store(Database, Protocol):
    """A database that can be appended to."""

    def append(
        self, leaves: Sequence[Leaf], attachments: Sequence[Attachment], basis: ReadSet
    ) -> int:
        """Store all or nothing, durably, and return the first new index.

        Raises:
            Conflict: ``basis`` no longer stands, as checked under the write lock.
        """
        ...

    def close_to_events(self, size: int) -> None:
        """Refuse every later append, also of writers that are open now.

        Raises:
            Conflict: It does not hold exactly ``size`` events, or is closed already.
        """
        ...

    def add_seal(self, seal: Seal) -> None: ...

    def erase(self, names: Sequence[str]) -> None:
        """Remove erasable attachments, and every trace of them that the store can reach.

        Raises:
            StorageError: Traces may be left; call it again.
        """
        ...


def closed_copy(place: object) -> EvidenceError:
    return EvidenceError(
        f"{place} is a copy, or its ledger has moved, so appending would fork the ledger. Name "
        "the live one with --ledger. If that is lost, see: evalledger copy --help"
    )
