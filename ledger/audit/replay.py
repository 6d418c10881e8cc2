"""The audit's history: the state of every stream, and a few bytes for each event."""

from array import array
from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain, islice
from typing import Any

from ..format.attachments import content_of
from ..format.leaf import Leaf
from ..format.merkle import MerkleTree
from ..format.names import EventId, StreamName
from ..rules.history import EMPTY, History, Stream
from ..store.source import BulkReader, LedgerSource

_CACHED_ATTRIBUTES = ("origin", "tree", "_stream_at", "_signer_at", "_names", "_under", "_buckets")


class AuditHistory(History):
    """The ``History`` that an audit builds in memory as it replays the events."""

    def __init__(self, source: LedgerSource) -> None:
        super().__init__()
        self.tree = MerkleTree()
        self.streams: dict[str, Stream] = {}
        self.source = source
        self._stream_at: list[str | None] = []
        self._signer_at: list[str | None] = []
        self._names: dict[str, str] = {}
        self._under: defaultdict[str, list[str]] = defaultdict(list)
        # Indexes by the first two bytes of their ids. The ids themselves are in the tree.
        self._buckets: defaultdict[bytes, array[int]] = defaultdict(partial(array, "I"))
        self._last_root = (-1, b"")
        self._last_content: tuple[str, bytes | None] = ("", None)
        self._fetched: dict[str, bytes | None] = {}

    @property
    def size(self) -> int:
        """The number of events read so far."""
        return self.tree.size

    @property
    def stream_at(self) -> Sequence[str | None]:
        """By index, the stream of each event that took effect. Loop over :meth:`placed` instead."""
        return self._stream_at

    def indexes(self) -> Sequence[int]:
        """Return the indexes of the leaves that were read. An excerpt has gaps between them."""
        return range(self.size)

    def placed(self) -> Iterator[tuple[int, str]]:
        """Yield the index and the stream of each event that took effect, in order."""
        return ((index, name) for index, name in enumerate(self._stream_at) if name is not None)

    def add_hash(self, hashed_leaf: bytes, effective: Leaf | None) -> list[bytes]:
        """Add the next leaf to the tree, and return what ``TreeEdge.append`` returns.

        ``effective`` is the parsed leaf if its event took effect, and None otherwise.
        """
        self._buckets[hashed_leaf[:2]].append(self.size)
        stream = signer = None
        if effective is not None:
            # One string object for each name, however many events have it.
            body = effective.body
            stream = self._names.setdefault(body.stream, body.stream)
            signer = self._names.setdefault(body.key, body.key)
        self._stream_at.append(stream)
        self._signer_at.append(signer)
        return self.tree.append(hashed_leaf)

    def put(self, name: str, stream: Stream) -> None:
        """Store a stream's new state."""
        if name not in self.streams:
            name = self._names.setdefault(name, name)
            for prefix in StreamName(name).prefixes():
                self._under[prefix].append(name)
        self.streams[name] = stream

    def id_at(self, index: int) -> EventId:
        """Return the id of the event at ``index``."""
        return EventId(self.tree.node(0, index + 1).hex())

    def signed_by(self, key_id: str, start: int = 0) -> Iterator[int]:
        """Yield the indexes, from ``start``, of the events in effect that a key signed."""
        signers = self._signer_at
        return (index for index in range(start, len(signers)) if signers[index] == key_id)

    def stream(self, name: str) -> Stream:
        """Return a stream's current state, which is empty if it has no event."""
        return self.streams.get(name, EMPTY)

    def streams_under(self, prefix: str) -> Iterable[str]:
        """Return the streams under ``prefix``, in the order in which they began."""
        return self._under.get(prefix, ())

    def root(self, size: int) -> bytes | None:
        """Return the Merkle root of the first ``size`` events, or None if there are fewer."""
        if size > self.size:
            return None
        if size != self._last_root[0]:
            self._last_root = (size, self.tree.root(size))
        return self._last_root[1]

    def index_of(self, event_id: str) -> int | None:
        """Return the index of the event with this id, or None if there is none."""
        hashed = bytes.fromhex(event_id)
        bucket = self._buckets.get(hashed[:2], ())
        return next((index for index in bucket if self.tree.node(0, index + 1) == hashed), None)

    def stored(self, name: str) -> bytes | None:
        """Return an attachment's stored bytes unchecked, or None if it is absent."""
        return self.source.attachment(name)

    def content(self, name: str) -> bytes | None:
        """Return an attachment's content, or None if it is absent or has other bytes."""
        if name in self._fetched:
            return self._fetched[name]
        # An event's attachment is read to check its bytes, and at once again by its rules.
        if name != self._last_content[0]:
            self._last_content = (name, super().content(name))
        return self._last_content[1]

    @contextmanager
    def fetching(self, names: Iterable[str]) -> Generator[None]:
        """Prefetch the small ones of these attachments, if the source can read many at once."""
        if isinstance(self.source, BulkReader):
            found = self.source.small_attachments(list(names))
            self._fetched = {name: content_of(name, stored) for name, stored in found}
        try:
            yield
        finally:
            self._fetched = {}

    def pieces(self) -> Iterator[object]:
        """Yield all that :meth:`restore` needs, in parts that are small or flat."""
        yield {name: getattr(self, name) for name in _CACHED_ATTRIBUTES}, list(self.streams)
        streams = iter(self.streams.values())
        while piece := list(islice(streams, 1000)):
            yield piece

    def restore(self, pieces: Iterator[Any]) -> None:
        """Load the state that :meth:`pieces` yielded."""
        flat, names = next(pieces)
        for name in _CACHED_ATTRIBUTES:
            setattr(self, name, flat[name])
        self.streams = dict(zip(names, chain.from_iterable(pieces), strict=False))
