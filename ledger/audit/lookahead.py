"""Checking a page before the pages in front of it are finished.

Every process knows the rows of those unfinished pages, and the stream that each row seems to name.
A state follows from its stream's own events alone. So when a check needs a stream, it replays that
stream's rows from the unfinished pages, without their rules, and leaves all other rows unparsed.

That takes two things on trust: the signatures of those rows, and the names. ``workers.py`` uses a
result only once the earlier pages' own checks have borne out both.
"""

from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from ..errors import EvalledgerError
from ..format.leaf import Leaf
from ..format.merkle import TreeEdge
from ..rules.aggregate import Catalog
from ..rules.history import EMPTY
from ..rules.judge import follow
from ..store.source import StoredLeaf
from .page_checker import CheckedPage, PageChecker
from .replay import AuditHistory, Outline, ReplayHistory
from .stream_states import STREAMS_IN_MEMORY, PackedStreams, StreamRecord, pack

# The state of a longer stream may be large, so each process replays it in place of receiving it.
LONGEST_SENT = 64


class NeedsWholeHistory(EvalledgerError):
    """A rule reads more than a few states, so its page must wait for all the earlier ones."""


@dataclass
class OpenPage:
    """A page that has been read, and whose result is not in the history yet."""

    start: int
    rows: Sequence[StoredLeaf]
    names: Sequence[str]
    """The stream that each row seems to name."""
    after: dict[str, StreamRecord] = field(default_factory=dict[str, StreamRecord])
    """The records at this page's end, as far as this process has needed them."""

    @cached_property
    def streams(self) -> dict[str, None]:
        """Its streams, each once, in order."""
        return dict.fromkeys(self.names)


class PageResult(NamedTuple):
    """A checked page, and the states that its shorter streams have at its end."""

    checked: CheckedPage
    states: list[PackedStreams]


class Lookahead(ReplayHistory):
    """The history before an open page: a finished history, and the open pages in between."""

    def __init__(self, finished: AuditHistory, catalog: Catalog) -> None:
        super().__init__(finished.source, finished.tree)
        self.origin = finished.origin
        self.open_pages: deque[OpenPage] = deque()
        self._finished, self._catalog = finished, catalog
        self._checker = PageChecker(self, catalog)
        self._earlier: list[OpenPage] = []
        self._records: dict[str, StreamRecord | None] = {}
        self._changed: dict[str, StreamRecord] = {}

    def check(self, page: OpenPage) -> PageResult | None:
        """Check an open page. Return None if that must be done in order, with the whole history."""
        self._begin(page)
        try:
            checked = self._checker.check(page.rows)
        except (EvalledgerError, OSError):
            # A fault of the machine is met again then, and reported.
            return None
        page.after = self._changed
        short = {n: each for n, each in page.after.items() if each.stream.version <= LONGEST_SENT}
        return PageResult(checked, pack(short, self._catalog))

    def finish_oldest(self, states: Sequence[PackedStreams]) -> None:
        """Put the oldest open page's states in the finished history, and replay those not given."""
        page, streams = self.open_pages[0], self._finished.streams
        self._begin(page)
        given = {name for packed in states for name in packed.names}
        others = [name for name in page.streams if name not in given]
        replayed = {name: self._after(page, name, streams.record(name)) for name in others}
        for name in page.streams:
            streams.directory.add(name)
        for name, record in replayed.items():
            streams.put(name, record)
        for packed in states:
            streams.put_packed(packed)
        self.open_pages.popleft()

    def _begin(self, page: OpenPage) -> None:
        self._earlier = [each for each in self.open_pages if each.start < page.start]
        self._records, self._changed = {}, {}
        self.edge = TreeEdge.of(self.tree.node, page.start)

    def record(self, name: str) -> StreamRecord | None:
        if name in self._records:
            return self._records[name]
        record = self._finished.record(name)
        for page in self._earlier:
            if name in page.streams:
                record = self._after(page, name, record)
        # The check appends to the indexes, and the earlier pages must keep their own.
        self._records[name] = record and StreamRecord(record.stream, list(record.indexes))
        return self._records[name]

    def _after(self, page: OpenPage, name: str, before: StreamRecord | None) -> StreamRecord:
        """Return a stream's record at the end of a page, given its record at the start."""
        if name not in page.after:
            record = StreamRecord(EMPTY, [])
            if before is not None:
                record = StreamRecord(before.stream, list(before.indexes))
            for offset, named in enumerate(page.names):
                if named == name:
                    record = self._follow(page.rows[offset], page.start + offset, name, record)
            page.after[name] = record
        return page.after[name]

    def _follow(self, row: StoredLeaf, index: int, name: str, before: StreamRecord) -> StreamRecord:
        leaf = Leaf.parse(row.leaf)
        if leaf.body.stream != name:
            raise NeedsWholeHistory(f"event {index} is not in the stream that it seemed to name")
        self._records[name] = before
        outcome = follow(leaf, index, self, self._catalog)
        if outcome.event is not None:
            before.indexes.append(index)
        return StreamRecord(outcome.stream, before.indexes)

    def put_record(self, name: str, record: StreamRecord) -> None:
        self._records[name] = self._changed[name] = record

    def add_outline(self, index: int, outline: Outline | None) -> None:
        """Do nothing: the outlines reach the finished history with the page's result."""

    def streams_under(self, prefix: str) -> Iterable[str]:
        finished = self._finished.streams_under(prefix)
        if len(finished) > STREAMS_IN_MEMORY:
            raise NeedsWholeHistory(f"the states under {prefix} are too many to hold at once")
        names = dict.fromkeys(finished)
        for later in (*(page.streams for page in self._earlier), self._changed):
            names.update(dict.fromkeys(name for name in later if name.startswith(prefix)))
        return names
