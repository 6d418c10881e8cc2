"""A ledger's stored view: what an earlier audit reached, and values that were derived from it.

It holds two kinds of record. A page is named by its SHA-256. A value begins with an HMAC of its
name, its content and its *basis*, which stands for all that it was computed from. So no record is
parsed unless this user's own code wrote it, from the same events.
"""

import hmac
import pickle
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from hashlib import sha256
from typing import Any, TypeVar

from ..errors import EvalledgerError
from ..store.cache import TAG_SIZE, Cache, CacheUnusable

T = TypeVar("T")


class StoredView:
    """Reads and writes the checked records of one view. Opening it may raise CacheUnusable."""

    def __init__(self, cache: Cache, name: str) -> None:
        from ..store.views import ViewFile

        self.cache = cache
        self.file = ViewFile(cache.folder / name)
        self._written: dict[str, bytes] = {}

    def page(self, digest: bytes) -> bytes:
        """Return the page with this SHA-256, or discard the view and raise CacheUnusable."""
        content = self.file.get(digest.hex())
        if content is None or sha256(content).digest() != digest:
            self.file.discard()
            raise CacheUnusable("the cache was damaged, and is cleared; run the same command again")
        return content

    def get(self, name: str, basis: object) -> Any:
        """Return the value that was stored with this basis, or None."""
        with suppress(EvalledgerError):
            record = self._written.get(name) or self.file.get(name) or b""
            content = record[TAG_SIZE:]
            if hmac.compare_digest(record[:TAG_SIZE], self._tag(name, basis, content)):
                return pickle.loads(content)
        return None

    def put(self, values: Iterable[tuple[str, object, object]]) -> None:
        """Store values, each given as its name, basis and data. A failure only costs time later."""
        with suppress(EvalledgerError):
            if records := dict(self.records(values)):
                self.file.put(records.items())
                # The file is read as it was when it was opened.
                self._written |= records

    def records(self, values: Iterable[tuple[str, object, object]]) -> Iterator[tuple[str, bytes]]:
        """Yield the name and the bytes under which each of these values is stored."""
        for name, basis, value in values:
            content = pickle.dumps(value, 5)
            yield name, self._tag(name, basis, content) + content

    def _tag(self, name: str, basis: object, content: bytes) -> bytes:
        return self.cache.tag(ascii((name, basis)).encode() + sha256(content).digest())


def stored_values(
    view: StoredView | None, bases: Mapping[str, object], compute: Callable[[str], T]
) -> list[T]:
    """Return a value for each name, and compute and store those whose basis has changed.

    A basis is plain data, such as the ids of the newest events that the value follows from. A value
    must be picklable and not None, and must hold no erasable text.
    """
    if view is None:
        return [compute(name) for name in bases]
    found: dict[str, Any] = {name: view.get(name, basis) for name, basis in bases.items()}
    computed = {name: compute(name) for name, value in found.items() if value is None}
    view.put((name, bases[name], value) for name, value in computed.items())
    return list((found | computed).values())
