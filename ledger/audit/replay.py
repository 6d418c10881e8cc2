"""The histories that an audit replays events into."""

from abc import abstractmethod
from array import array
from collections import Counter, defaultdict
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from heapq import merge
from typing import Any, NamedTuple, TypeVar

from ..format.attachments import content_of
from ..format.leaf import Leaf
from ..format.merkle import SparseTree, TreeEdge
from ..format.names import EventId
from ..rules.aggregate import Aggregate, Catalog
from ..rules.history import EMPTY, History, Stream
from ..store.source import BulkReader, LedgerSource
from . import stream_states
from .paged_tree import PagedTree
from .paging import PagedList, PageStore
from .states_under import StatesUnder
from .stream_states import StreamDirectory, StreamRecord, StreamStates

S = TypeVar("S")

_IDS_KEPT = 1024

Outline = tuple[str, str, str, Mapping[str, Sequence[str]] | None]
"""An ``EventOutline`` as a plain tuple, which is several times as quick to store."""


class EventOutline(NamedTuple):
    """What an audit remembers of each event that took effect."""

    stream: str
    key: str
    type: str
    refs: Mapping[str, Sequence[str]] | None


class ReplayHistory(History):
    """A ``History`` that advances one event at a time. Its tree may hold later leaves already."""

    def __init__(self, source: LedgerSource, tree: PagedTree | SparseTree) -> None:
        super().__init__()
        self.source = source
        self.tree = tree
        self.edge = TreeEdge()
        """The right edge of the events that have been replayed."""
        self._last_root = (-1, b"")
        self._known_ids: dict[str, int] = {}
        self._last_content: tuple[str, bytes | None] = ("", None)
        self._fetched: dict[str, bytes | None] = {}

    @property
    def size(self) -> int:
        """The number of events replayed so far."""
        return self.edge.size

    def add_leaves(self, hashed_leaves: Sequence[bytes]) -> None:
        """Add leaves to the tree, ahead of their replay."""
        assert isinstance(self.tree, PagedTree)
        self.tree.extend(hashed_leaves)

    @abstractmethod
    def add_outline(self, index: int, outline: Outline | None) -> None:
        """Remember the next event. None stands for one that took no effect."""

    @abstractmethod
    def record(self, name: str) -> StreamRecord | None:
        """Return a stream's record, or None if it has no event."""

    @abstractmethod
    def put_record(self, name: str, record: StreamRecord) -> None:
        """Replace a stream's record."""

    def put(self, name: str, stream: Stream, *, effective: bool) -> None:
        """Store a stream's state after the next event, which may not have taken effect."""
        record = self.record(name)
        indexes = record.indexes if record else []
        if effective:
            indexes.append(self.edge.size)
        self.put_record(name, StreamRecord(stream, indexes))

    def stream(self, name: str) -> Stream:
        """Return a stream's current state, which is empty if it has no event."""
        record = self.record(name)
        return record.stream if record else EMPTY

    def root(self, size: int) -> bytes | None:
        """Return the Merkle root of the first ``size`` events, or None if there are fewer."""
        if size > self.edge.size:
            return None
        if size != self._last_root[0]:
            root = self.edge.root() if size == self.edge.size else self.tree.root(size)
            self._last_root = (size, root)
        return self._last_root[1]

    def indexes_of(self, start: str) -> Iterator[int]:
        """Yield the indexes of the events whose ids begin with these 8 or more hex digits."""
        assert isinstance(self.tree, PagedTree)
        return (index for index in self.tree.indexes_of(start) if index < self.edge.size)

    def index_of(self, event_id: str) -> int | None:
        """Return the index of the event with this id, or None if there is none."""
        index = self._known_ids.get(event_id)
        if index is None and len(event_id) == 64:
            index = next(self.indexes_of(event_id), None)
            if index is not None:
                if len(self._known_ids) == _IDS_KEPT:
                    self._known_ids.clear()
                self._known_ids[event_id] = index
        return index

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

    def require_known_unreadable(self, name: str) -> None:
        """Raise CacheUnusable if an attachment that cannot be read now was taken to be whole.

        An audit that hashed every attachment has taken nothing for granted, and raises nothing.
        """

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


def outline_of(leaf: Leaf) -> Outline:
    """Return what an audit remembers of an event."""
    body = leaf.body
    return body.stream, body.key, body.type, body.refs or None


class HistoryParts(NamedTuple):
    """All that an ``AuditHistory`` holds besides its pages."""

    origin: str | None
    tree: PagedTree
    directory: StreamDirectory
    outlines: PagedList[Outline | None]
    citations: dict[str, defaultdict[str, "array[int]"]]
    """The indexes of the events that cite something, by their type and then by what they cite."""

    @classmethod
    def empty(cls, store: PageStore) -> "HistoryParts":
        """Return the parts of a history that has no event."""
        return cls(None, PagedTree(store), StreamDirectory(store), PagedList(store), {})


class AuditHistory(ReplayHistory):
    """The state of every stream and an outline of every event, mostly kept in pages."""

    def __init__(
        self,
        source: LedgerSource,
        catalog: Catalog,
        store: PageStore | None = None,
        parts: HistoryParts | None = None,
    ) -> None:
        self.store = PageStore() if store is None else store
        self._parts = parts or HistoryParts.empty(self.store)
        super().__init__(source, self._parts.tree)
        self.origin = self._parts.origin
        self.edge = self._parts.tree.edge
        self.streams = StreamStates(self.store, catalog, self._parts.directory)

    def parts(self) -> HistoryParts | None:
        """Return what a copy of this history needs, or None if a state cannot be stored."""
        if not self.streams.write_all():
            return None
        return self._parts._replace(origin=self.origin)

    def add_outline(self, index: int, outline: Outline | None) -> None:
        if outline is not None and outline[3] is not None:
            event_type = outline[2]
            citations = self._parts.citations
            if event_type not in citations:
                citations[event_type] = defaultdict(partial(array, "Q"))
            for reference in {each for cited in outline[3].values() for each in cited}:
                citations[event_type][reference].append(index)
        self._keep_outline(index, outline)

    def _keep_outline(self, index: int, outline: Outline | None) -> None:
        self._parts.outlines.append(outline)

    def outline(self, index: int) -> EventOutline | None:
        """Return the outline of the event at ``index``, or None if it took no effect."""
        outline = self._parts.outlines[index]
        return outline and EventOutline(*outline)

    def _outlines(self) -> Iterator[tuple[int, Outline]]:
        return ((index, each) for index, each in enumerate(self._parts.outlines) if each)

    @property
    def stream_at(self) -> Sequence[str | None]:
        """By index, the stream of each event that took effect. Loop over :meth:`placed` instead."""
        return _StreamsByIndex(self)

    def indexes(self) -> Sequence[int]:
        """Return the indexes of the leaves that were read. An excerpt has gaps between them."""
        return range(self.size)

    def placed(self) -> Iterator[tuple[int, str]]:
        """Yield the index and the stream of each event that took effect, in order."""
        return ((index, outline[0]) for index, outline in self._outlines())

    def signed_by(self, key_id: str, start: int = 0) -> Iterator[int]:
        """Yield the indexes, from ``start``, of the events in effect that a key signed."""
        return (i for i, outline in self._outlines() if outline[1] == key_id and i >= start)

    def signers_of(self, indexes: Iterable[int]) -> Counter[str]:
        """Count, by key id, the events in effect at these indexes."""
        return Counter(each.key for each in map(self.outline, indexes) if each)

    def citing(self, reference: str, event_type: str | None = None) -> Iterator[int]:
        """Yield, in order, the indexes of the events in effect that cite an event's id or a prefix.

        With ``event_type``, only events of that type are looked at.
        """
        return merge(
            *(
                by_reference.get(reference, ())
                for citing_type, by_reference in self._parts.citations.items()
                if event_type in (None, citing_type)
            )
        )

    def id_at(self, index: int) -> EventId:
        """Return the id of the event at ``index``."""
        return EventId(self.tree.node(0, index + 1).hex())

    def record(self, name: str) -> StreamRecord | None:
        return self.streams.record(name)

    def stream(self, name: str) -> Stream:
        # This saves a call through `record`, which the rules would make six times for each event.
        record = self.streams.record(name)
        return record.stream if record else EMPTY

    def put_record(self, name: str, record: StreamRecord) -> None:
        self.streams.put(name, record)

    def streams_under(self, prefix: str) -> Sequence[str]:
        """Return the streams under ``prefix``, in the order in which they began."""
        return self.streams.names_under(prefix)

    def under(self, aggregate: Aggregate[S], prefix: str) -> Mapping[str, S]:
        """Return the state of each of an aggregate's streams. Many are loaded as they are read."""
        few = len(self.streams_under(prefix)) <= stream_states.STREAMS_IN_MEMORY
        if few or any(s.startswith(prefix) for s in self.streams.opaque()):
            return super().under(aggregate, prefix)
        return StatesUnder(self.streams, aggregate, prefix)


class _StreamsByIndex(Sequence[str | None]):
    def __init__(self, history: AuditHistory) -> None:
        self._history = history

    def __len__(self) -> int:
        return self._history.size

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[each] for each in range(self._history.size)[index]]
        outline = self._history.outline(range(self._history.size)[int(index)])
        return outline and outline.stream
