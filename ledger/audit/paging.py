"""Lists that keep only their newest items in memory, so that a large audit stays small."""

import pickle
import weakref
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from hashlib import sha256
from io import BytesIO
from tempfile import SpooledTemporaryFile, gettempdir
from typing import Any, TypeVar, overload

from ..errors import StorageError

T = TypeVar("T")

ITEMS_PER_PAGE = 256
_PAGES_IN_MEMORY = 64
_BYTES_BEFORE_A_FILE = 2 << 20
_DIGEST_SIZE = 32
_FORGOTTEN = bytes(_DIGEST_SIZE)


class PageStore:
    """Numbered pages that never change.

    The first ones may come from a stored view, which ``read_stored`` asks for a page by its
    SHA-256. The others are kept in a temporary file that has no name.
    """

    def __init__(
        self, stored: bytes = b"", read_stored: Callable[[bytes], bytes] | None = None
    ) -> None:
        self.digests = bytearray(stored)
        """The SHA-256 of each page, joined. That of a forgotten page is all zeros."""
        self.stored_count = len(stored) // _DIGEST_SIZE
        self._read_stored = read_stored
        self._file = SpooledTemporaryFile(_BYTES_BEFORE_A_FILE)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._offsets = array("Q", [0])
        self._loaded: dict[int, Any] = {}

    def __len__(self) -> int:
        return len(self.digests) // _DIGEST_SIZE

    def add(self, content: bytes) -> int:
        """Keep a page, and return its number."""
        try:
            self._file.seek(self._offsets[-1])
            self._file.write(content)
            self._file.flush()
        except OSError as error:
            raise StorageError(
                f"the audit cannot write its temporary file in {gettempdir()}: {error.strerror}. "
                "Free some space there, or name another folder in TMPDIR"
            ) from None
        self._offsets.append(self._offsets[-1] + len(content))
        self.digests += sha256(content).digest()
        return len(self) - 1

    def forget(self, number: int) -> None:
        """Mark a page as no longer needed, so that the stored view can drop it."""
        self.digests[number * _DIGEST_SIZE : (number + 1) * _DIGEST_SIZE] = _FORGOTTEN

    def digest(self, number: int) -> bytes | None:
        """Return a page's SHA-256, or None if it is forgotten."""
        digest = bytes(self.digests[number * _DIGEST_SIZE : (number + 1) * _DIGEST_SIZE])
        return None if digest == _FORGOTTEN else digest

    def content(self, number: int) -> bytes:
        """Return a page's bytes, which are empty if it is forgotten."""
        if (digest := self.digest(number)) is None:
            return b""
        if self._read_stored is not None and number < self.stored_count:
            return self._read_stored(digest)
        start, end = self._offsets[number - self.stored_count : number - self.stored_count + 2]
        self._file.seek(start)
        return self._file.read(end - start)

    def load(self, number: int) -> Any:
        """Return the object that a page is the pickle of. Do not change it."""
        loaded = self._loaded.pop(number, None)
        if loaded is None:
            loaded = pickle.loads(self.content(number))
        self._remember(number, loaded)
        return loaded

    def dump(self, items: list[Any]) -> int:
        """Keep a list as a page, and return the page's number."""
        number = self.add(pickle.dumps(items, 5))
        self._remember(number, items)
        return number

    def _remember(self, number: int, loaded: object) -> None:
        self._loaded[number] = loaded
        if len(self._loaded) > _PAGES_IN_MEMORY:
            del self._loaded[next(iter(self._loaded))]


class PagedList(Sequence[T]):
    """A list that only grows, and whose full pages are kept in a ``PageStore``."""

    def __init__(self, store: PageStore, per_page: int | None = None) -> None:
        self._store = store
        self._per_page = per_page or ITEMS_PER_PAGE
        self._pages = array("I")
        self._newest: list[T] = []

    def append(self, item: T) -> None:
        """Add an item."""
        self._newest.append(item)
        if len(self._newest) == self._per_page:
            self._write_full_pages()

    def extend(self, items: Iterable[T]) -> None:
        """Add several items."""
        self._newest.extend(items)
        self._write_full_pages()

    def _write_full_pages(self) -> None:
        while len(self._newest) >= self._per_page:
            self._pages.append(self._store.dump(self._newest[: self._per_page]))
            del self._newest[: self._per_page]

    def __len__(self) -> int:
        return len(self._pages) * self._per_page + len(self._newest)

    @overload
    def __getitem__(self, index: int) -> T: ...

    @overload
    def __getitem__(self, index: slice) -> list[T]: ...

    def __getitem__(self, index: int | slice) -> T | list[T]:
        if isinstance(index, slice):
            return [self[each] for each in range(len(self))[index]]
        if index < 0:
            index = range(len(self))[index]
        page, offset = divmod(index, self._per_page)
        if page < len(self._pages):
            return self._store.load(self._pages[page])[offset]
        return self._newest[index - len(self._pages) * self._per_page]

    def __iter__(self) -> Iterator[T]:
        for page in self._pages:
            yield from self._store.load(page)
        yield from self._newest


class DigestIndex:
    """Finds numbers by the first four bytes of a digest, in eight bytes for each entry."""

    def __init__(self) -> None:
        self._buckets = [bytearray() for _ in range(256)]

    def add(self, digests: Iterable[bytes], first: int) -> None:
        """List these digests under consecutive numbers, from ``first`` on."""
        buckets = self._buckets
        for number, digest in enumerate(digests, first):
            buckets[digest[0]] += digest[:4] + number.to_bytes(4)

    def candidates(self, digest: bytes) -> Iterator[int]:
        """Yield, lowest first, the numbers of the digests that begin with the same four bytes."""
        bucket, start = self._buckets[digest[0]], digest[:4]
        position = bucket.find(start)
        while position >= 0:
            if position % 8 == 0:
                yield int.from_bytes(bucket[position + 4 : position + 8])
            position = bucket.find(start, position + 1)


def dump_in_pages(value: object, store: PageStore) -> list[int]:
    """Pickle a value that may refer to ``store`` into new pages of it, and return their numbers."""
    file = _PageWriter(store)
    pickler = pickle.Pickler(file, 5)
    pickler.dispatch_table = {PageStore: lambda _store: (_the_store, ())}
    pickler.dump(value)
    return file.numbers


def load_from_pages(numbers: Iterable[int], store: PageStore) -> Any:
    """Return the value that :func:`dump_in_pages` wrote to these pages."""
    return _Unpickler(BytesIO(b"".join(map(store.content, numbers))), store).load()


class _PageWriter:
    def __init__(self, store: PageStore) -> None:
        self._store = store
        self.numbers: list[int] = []

    def write(self, content: Any, /) -> None:
        self.numbers.append(self._store.add(bytes(content)))


def _the_store() -> PageStore:
    """Stands in a pickle for the store that it is loaded from; see ``_Unpickler``."""
    raise pickle.UnpicklingError("this pickle must be read with load_from_pages")


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: BytesIO, store: PageStore) -> None:
        super().__init__(file)
        self._store = store

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == (__name__, _the_store.__name__):
            return lambda: self._store
        return super().find_class(module, name)
