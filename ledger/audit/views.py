"""One value for each stream under a prefix, kept in the stored view from one report to the next.

The values are stored in groups. A group is computed again when one of its streams has a new event.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from ..rules.aggregate import Event
from .audit_pass import pages
from .audited import Audited
from .stored_view import StoredView

T = TypeVar("T")

_STREAMS_PER_GROUP = 64
# An archive is read from its start each time, so many groups are computed together.
_GROUPS_AT_ONCE = 128


@dataclass(frozen=True)
class StreamValues(Generic[T]):
    """A value for each stream under ``prefix``, computed from its events and cached."""

    name: str
    prefix: str
    fold: Callable[[Iterator[Event[Any]]], Iterable[tuple[str, object]]]
    """Given all the events of some streams, in order, return plain data for each of those streams.

    It must follow from the stream's events and from what those cite.
    """
    read: Callable[[str, Any], T]
    """Make a stream's value from that data."""

    def values(self, audited: Audited) -> list[T]:
        """Return the values in the order in which their streams began."""
        names = audited.replay.streams_under(self.prefix)
        if audited.view is None or not audited.intact:
            found = dict(self.fold(audited.events(self.prefix)))
            return [self.read(name, found[name]) for name in names if name in found]
        values: list[T] = []
        for groups in pages(enumerate(pages(names, _STREAMS_PER_GROUP)), _GROUPS_AT_ONCE):
            for group in self._stored(groups, audited, audited.view):
                values += [self.read(name, data) for name, data in group.items()]
        return values

    def _stored(
        self, groups: Sequence[tuple[int, list[str]]], audited: Audited, view: StoredView
    ) -> list[dict[str, object]]:
        """Return the data of these numbered groups, and compute and store what is out of date."""
        streams = {f"{self.name} {self.prefix} {number}": names for number, names in groups}
        # An event's id covers the stream before it, and all of the ledger that its signer saw.
        bases = {key: [audited.newest(n) for n in names] for key, names in streams.items()}
        found = {key: view.get(key, basis) for key, basis in bases.items()}
        if stale := [key for key, data in found.items() if data is None]:
            folded = dict(self.fold(audited.events(*(n for key in stale for n in streams[key]))))
            for key in stale:
                found[key] = {name: folded[name] for name in streams[key] if name in folded}
            view.put((key, bases[key], found[key]) for key in stale)
        return list(found.values())
