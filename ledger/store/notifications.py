"""An ``eventsourcing`` notification log over events that an audit has verified.

The library's stock readers can page through the ``events`` table, but they verify nothing. This
log is given its events by whoever audited them. Its one topic is fixed by that caller, and never
read from the ledger, since a follower imports what a topic names.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice, takewhile
from typing import NamedTuple

from . import load_eventsourcing

load_eventsourcing()

from eventsourcing.application import LocalNotificationLog  # noqa: E402
from eventsourcing.persistence import Notification  # noqa: E402

_LARGEST_SECTION = 10_000


class VerifiedRecord(NamedTuple):
    """What a notification says of one event."""

    position: int
    """The event's index plus 1, as notification ids begin at 1."""
    stream: str
    version: int
    state: bytes


class VerifiedNotificationLog(LocalNotificationLog):
    """Serves verified events by position. An event that was not verified leaves a gap."""

    def __init__(self, topic: str, read_from: Callable[[int], Iterator[VerifiedRecord]]) -> None:
        """``read_from`` yields, in order, the records at a position and after it."""
        # The base class needs a recorder only in ``select``, which is replaced.
        self.section_size = _LARGEST_SECTION
        self._topic, self._read_from = topic, read_from
        self._next: tuple[int, Iterator[VerifiedRecord]] | None = None

    def select(
        self,
        start: int | None,
        limit: int,
        stop: int | None = None,
        topics: Sequence[str] = (),
        *,
        inclusive_of_start: bool = True,
    ) -> Sequence[Notification]:
        """Return at most ``limit`` notifications, from ``start`` up to and including ``stop``."""
        if topics and self._topic not in topics:
            return []
        first = 1 if start is None else max(1, start + (not inclusive_of_start))
        # An archive is read from its start, so a follower's next page goes on from its last.
        (expected, records), self._next = self._next or (None, iter(())), None
        if first != expected:
            records = self._read_from(first)
        wanted = takewhile(lambda each: stop is None or each.position <= stop, records)
        page = list(islice(wanted, limit))
        if page and len(page) == limit:
            self._next = (page[-1].position + 1, records)
        return [
            Notification(each.stream, each.version, self._topic, each.state, each.position)
            for each in page
        ]
