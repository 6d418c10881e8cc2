"""The state of every stream in an audit. Only those that were used lately stay in memory."""

import pickle
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from hashlib import sha256
from itertools import islice
from typing import Any, NamedTuple

from ..format.names import StreamName
from ..rules.aggregate import Catalog
from ..rules.history import Stream
from .paging import DigestIndex, PagedList, PageStore

STREAMS_IN_MEMORY = 1024
_STREAMS_PER_PAGE = 64
_LARGE_PAGE = 64 << 10
_NO_PAGE = 2**32 - 1


class StreamRecord(NamedTuple):
    """A stream's state, and the indexes of its events that took effect."""

    stream: Stream
    indexes: list[int]


class PackedStreams(NamedTuple):
    """The records of some streams as one page, with what must be known without loading it."""

    names: list[str]
    content: bytes
    to_review: list[str]
    opaque: list[str]


def pack(records: Mapping[str, StreamRecord], catalog: Catalog) -> list[PackedStreams]:
    """Turn records into pages. A state that cannot be pickled is left out."""
    packed: list[PackedStreams] = []
    remaining = iter(records.items())
    while some := dict(islice(remaining, _STREAMS_PER_PAGE)):
        page = _pack_page(some, catalog)
        if len(some) > 1 and (page is None or len(page.content) > _LARGE_PAGE):
            # Reading one large state should not load many others.
            pages = [_pack_page({name: record}, catalog) for name, record in some.items()]
        else:
            pages = [page]
        packed += filter(None, pages)
    return packed


def _pack_page(records: Mapping[str, StreamRecord], catalog: Catalog) -> PackedStreams | None:
    # An aggregate holds functions, so its place in the catalog stands for it.
    place = {aggregate: number for number, aggregate in enumerate(catalog.aggregates)}
    plain = {
        name: (s.version, s.head, [(place[a], each) for a, each in s.states], s.opaque, s.first, at)
        for name, (s, at) in records.items()
    }
    try:
        content = pickle.dumps(plain, 5)
    except (pickle.PickleError, RecursionError, TypeError):
        return None
    to_review = [name for name, record in records.items() if _needs_review(record.stream)]
    opaque = [name for name, record in records.items() if record.stream.opaque]
    return PackedStreams(list(records), content, to_review, opaque)


def _needs_review(stream: Stream) -> bool:
    return any(aggregate.review is not None for aggregate, _ in stream.states)


class StreamDirectory:
    """Numbers the streams in the order in which they began, and knows the page of each."""

    _last_unknown: str | None = None
    """A stream is asked for several times while its first event is judged."""

    def __init__(self, store: PageStore) -> None:
        self.names: PagedList[str] = PagedList(store)
        self.page_of = array("I")
        self.under: defaultdict[str, array[int]] = defaultdict(partial(array, "I"))
        self.pages: set[int] = set()
        """Every page of states, including those whose streams have all moved on."""
        self.to_review: set[str] = set()
        self.opaque: set[str] = set()
        self._numbers = DigestIndex()

    def number_of(self, name: str) -> int | None:
        """Return a stream's number, or None if it has no event."""
        if name == self._last_unknown:
            return None
        for number in self._numbers.candidates(_digest(name)):
            if self.names[number] == name:
                return number
        self._last_unknown = name
        return None

    def add(self, name: str) -> None:
        """Give a stream the next number, unless it has one."""
        if self.number_of(name) is None:
            number, self._last_unknown = len(self.page_of), None
            self._numbers.add([_digest(name)], number)
            self.names.append(name)
            self.page_of.append(_NO_PAGE)
            for prefix in StreamName(name).prefixes():
                self.under[prefix].append(number)


def _digest(name: str) -> bytes:
    return sha256(name.encode(errors="surrogatepass")).digest()


class StreamStates(Mapping[str, Stream]):
    """Each stream by its name, in the order in which they began."""

    def __init__(
        self, store: PageStore, catalog: Catalog, directory: StreamDirectory | None = None
    ) -> None:
        self.directory = directory or StreamDirectory(store)
        self._store, self._catalog = store, catalog
        self._changed: dict[str, StreamRecord] = {}
        """The records that are in no page yet, with the least recently changed first."""
        self._read: dict[str, StreamRecord] = {}

    def record(self, name: str) -> StreamRecord | None:
        """Return a stream's record, or None if it has no event."""
        record = self._changed.get(name) or self._read.get(name)
        if record is None and (number := self.directory.number_of(name)) is not None:
            if len(self._read) >= STREAMS_IN_MEMORY:
                self._read.clear()
            record = self._read[name] = self._load(name, number)
        return record

    def put(self, name: str, record: StreamRecord) -> None:
        """Replace a stream's record."""
        if self._changed.pop(name, None) is None:
            self._read.pop(name, None)
            self.directory.add(name)
        self._changed[name] = record

    def put_packed(self, packed: PackedStreams) -> None:
        """Replace the records of some streams that the directory has, without loading them."""
        directory, page = self.directory, self._store.add(packed.content)
        for name in packed.names:
            self._changed.pop(name, None)
            self._read.pop(name, None)
            number = directory.number_of(name)
            assert number is not None
            directory.page_of[number] = page
        directory.pages.add(page)
        directory.to_review.update(packed.to_review)
        directory.opaque.update(packed.opaque)

    def free_memory(self) -> None:
        """If many states are in memory, move those that changed longest ago to pages."""
        if len(self._changed) > STREAMS_IN_MEMORY:
            self._write(len(self._changed) - STREAMS_IN_MEMORY // 2)

    def write_all(self) -> bool:
        """Move every state to a page, forget unused pages, and say whether all could be moved."""
        self._write(len(self._changed))
        used = set(self.directory.page_of)
        for page in self.directory.pages - used:
            self._store.forget(page)
        self.directory.pages &= used
        return not self._changed

    def names_under(self, prefix: str) -> Sequence[str]:
        """Return the names of the streams under a prefix, each read only when it is asked for."""
        return _Names(self.directory.names, self.directory.under.get(prefix, ()))

    def records_under(self, prefix: str) -> Iterator[tuple[str, StreamRecord]]:
        """Yield the name and the record of each stream under a prefix."""
        names = self.directory.names
        for number in self.directory.under.get(prefix, ()):
            name = names[number]
            yield name, self._changed.get(name) or self._load(name, number)

    def opaque(self) -> set[str]:
        """Return the streams that hold an event of an unknown type."""
        changed = {name for name, record in self._changed.items() if record.stream.opaque}
        return self.directory.opaque | changed

    def to_review(self) -> list[str]:
        """Return the streams of the aggregates that have a ``review``, oldest first."""
        changed = {name for name, record in self._changed.items() if _needs_review(record.stream)}
        names = self.directory.to_review | changed
        return sorted(names, key=lambda name: self.directory.number_of(name) or 0)

    def __getitem__(self, name: str) -> Stream:
        if (record := self.record(name)) is None:
            raise KeyError(name)
        return record.stream

    def __iter__(self) -> Iterator[str]:
        return iter(self.directory.names)

    def __len__(self) -> int:
        return len(self.directory.names)

    def _write(self, count: int) -> None:
        for packed in pack(dict(islice(self._changed.items(), count)), self._catalog):
            self.put_packed(packed)

    def _load(self, name: str, number: int) -> StreamRecord:
        page = self._store.load(self.directory.page_of[number])
        version, head, plain, opaque, first, indexes = page[name]
        stored: list[tuple[int, Any]] = plain
        states = tuple([(self._catalog.aggregates[place], state) for place, state in stored])
        return StreamRecord(Stream(version, head, states, opaque, first), list(indexes))


class _Names(Sequence[str]):
    def __init__(self, names: Sequence[str], numbers: Sequence[int]) -> None:
        self._names, self._numbers = names, numbers

    def __len__(self) -> int:
        return len(self._numbers)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return _Names(self._names, self._numbers[index])
        return self._names[self._numbers[index]]

    def __iter__(self) -> Iterator[str]:
        numbers: Iterable[int] = self._numbers
        return map(self._names.__getitem__, numbers)
