"""Views: one value for each stream under a prefix, kept from one report to the next.

A stored page holds the values of the streams that a range of events touched, as they stood at its
end. Its tag covers the ledger's root there, so it is of no use with a ledger that was swapped or
rewritten, and the view is then built again. Values are stored as JSON.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from hashlib import sha256
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from ..errors import EvalledgerError
from ..rules.aggregate import Event
from ..store.cache import Cache
from .audit_pass import pages
from .audited import Audited

if TYPE_CHECKING:
    from ..store.views import ViewFile

T = TypeVar("T")

_PAGE = 4096


@dataclass(frozen=True)
class StoredView(Generic[T]):
    """A value for each stream under ``prefix``, computed from its events and cached."""

    name: str
    prefix: str
    fold: Callable[[Iterator[Event[Any]]], Iterable[tuple[str, object]]]
    """Given all the events of some streams, in order, return JSON data for each of those streams.

    It must follow from the stream's events and from what those cite.
    """
    read: Callable[[str, Any], T]
    """Make a stream's value from that data, in which a tuple may have become a list."""

    def values(self, audited: Audited) -> list[T]:
        """Return the values in the order in which their streams began."""
        if audited.cache is None or not audited.intact:
            found = self.read_all(self.fold(audited.events(self.prefix)))
        else:
            from ..store.views import ViewFile

            path = audited.cache.folder / f"{audited.fingerprint}.views"
            with closing(ViewFile(path)) as file:
                found = _CachedView(self, audited, audited.cache, file).values()
        names = audited.replay.streams_under(self.prefix)
        return [found[name] for name in names if name in found]

    def read_all(self, data: Iterable[tuple[str, Any]]) -> dict[str, T]:
        """Turn each stream's JSON data into its value."""
        return {stream: self.read(stream, each) for stream, each in data}


class _CachedView(Generic[T]):
    """Reads a view's cached pages, and adds pages for the events that are new."""

    def __init__(
        self, view: StoredView[T], audited: Audited, cache: Cache, file: "ViewFile"
    ) -> None:
        self._view, self._audited, self._cache, self._file = view, audited, cache, file
        self._usable = False
        self._name = f"{view.name} {view.prefix}"

    def values(self) -> dict[str, T]:
        """Return each stream's value, by the stream's name."""
        start, found = self._load()
        audited, stream_at = self._audited, self._audited.replay.stream_at
        view_streams = set(audited.replay.streams_under(self._view.prefix))
        new = [index for index in range(start, audited.count) if stream_at[index] in view_streams]
        touched = {stream_at[index] for index in new}
        indexes: defaultdict[str | None, list[int]] = defaultdict(list)
        for index in range(audited.count if new else 0):
            if stream_at[index] in touched:
                indexes[stream_at[index]].append(index)
        for page in pages(new, _PAGE):
            end, streams = page[-1] + 1, {stream_at[index] for index in page}
            events = audited.events_at(i for name in streams for i in indexes[name] if i < end)
            changed = dict(self._view.fold(events))
            self._add(start, end, changed)
            found.update(self._view.read_all(changed.items()))
            start = end
        return found

    def _load(self) -> tuple[int, dict[str, T]]:
        """Return how far the good pages reach, and their values."""
        reached, found = 0, dict[str, T]()
        with suppress(EvalledgerError):
            position, kept = self._file.pages(self._name)
            ends = [0, *(page.end for page in kept)]
            if position != ends[-1] or not all(
                page.start == start and page.tag == self._tag(start, page.end, page.content)
                for start, page in zip(ends, kept, strict=False)
            ):
                self._file.drop(self._name)
                kept = []
            for page in (each for each in kept if each.end <= self._audited.count):
                found.update(self._view.read_all(json.loads(page.content).items()))
                reached = page.end
            self._usable = True
        return reached, found

    def _add(self, start: int, end: int, changed: dict[str, object]) -> None:
        from ..store.views import Page

        if self._usable:
            content = json.dumps(changed, separators=(",", ":")).encode()
            try:
                self._file.add(
                    self._name, Page(start, end, self._tag(start, end, content), content)
                )
            except EvalledgerError:
                self._usable = False

    def _tag(self, start: int, end: int, content: bytes) -> bytes:
        """Return the HMAC that ties a page to this user and to this ledger's history.

        The arguments may come from a damaged file, and be of any type.
        """
        place = None
        if type(end) is int and end > 0 and type(content) is bytes:
            place = (self._audited.replay.root(end), sha256(content).digest())
        return self._cache.tag(ascii((self._name, start, end, place)).encode())
