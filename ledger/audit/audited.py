"""The result of an audit. Reports read events and states only through it."""

from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import dataclass, field

from ..anchors.check import AnchorReport
from ..errors import EvidenceError, InputError
from ..findings import Finding, Verdict, verdict_of
from ..format.excerpt import WithheldSubtree
from ..format.leaf import Leaf
from ..format.merkle import leaf_hash
from ..format.names import EventId
from ..format.seal import Seal
from ..rules.aggregate import Catalog, Context, Event, Fact
from ..rules.judge import event_of
from ..rules.keys import Keys
from ..store.archive import Archive
from ..store.cache import CacheUnusable
from ..store.source import LedgerSource, StoredLeaf
from .excerpt import Excerpt
from .replay import AuditHistory, EventOutline
from .selection import selects as selects
from .stored_view import StoredView

_MIN_ROWS_TO_SKIP = 2000


@dataclass(frozen=True)
class Audited:
    """A ledger that has been replayed. It reads from its source, which must still be open."""

    source: LedgerSource
    catalog: Catalog
    replay: AuditHistory
    findings: Sequence[Finding]
    fingerprint: str | None
    trusted: bool
    """The fingerprint is one that the reader expected."""
    seal: Seal | None
    """The newest valid seal."""
    since: Seal | None
    """The kept seal that the ledger was found to extend."""
    count: int
    """How many events were replayed."""
    keys: Keys
    intact: bool
    """No finding suggests that the events differ from those that were recorded."""
    failed_streams: Set[str]
    view: StoredView | None = None
    """Where values that are derived from this ledger may be kept."""
    last_check: str | None = None
    """When every byte was last hashed, if this audit checked only the events that were new."""
    anchors: AnchorReport = field(default_factory=AnchorReport)
    """What the witnesses and timestamp authorities that the reader trusts vouch for."""
    excerpt: Excerpt | None = None
    """Set if the source is an excerpt. Its ``count`` and ``size`` include the withheld events."""

    @classmethod
    def so_far(cls, replay: AuditHistory, catalog: Catalog) -> "Audited":
        """Return a view of an audit that is under way, for a rule that projects its events.

        It has no findings yet, and no seal.
        """
        return cls(
            source=replay.source,
            catalog=catalog,
            replay=replay,
            findings=(),
            fingerprint=replay.id_at(0),
            trusted=False,
            seal=None,
            since=None,
            count=replay.size,
            keys=replay.keys,
            intact=True,
            failed_streams=frozenset(),
        )

    @property
    def context(self) -> Context:
        """Every stream's state after the events that were replayed."""
        return self.replay

    @property
    def size(self) -> int:
        """How many of the replayed events are sealed."""
        return min(self.seal.size, self.count) if self.seal else 0

    @property
    def root(self) -> str | None:
        """The hex Merkle root of the sealed events, or None if none is sealed."""
        return self.replay.tree.root(self.size).hex() if self.size else None

    def sound(self) -> AuditHistory:
        """Return every stream's state, or raise EvidenceError if the events are damaged."""
        if not self.intact:
            message = "the ledger is damaged, or is not the one expected, so nothing was done"
            raise EvidenceError(message, [each for each in self.findings if each.fails])
        return self.replay

    def require_whole(self) -> None:
        """Raise InputError if this is an excerpt, for work that needs all of a ledger."""
        if self.excerpt is not None:
            raise InputError(
                "this is an excerpt, and that command needs the whole ledger. Pass the file on as "
                "it is, or read it with audit, report, why or verify"
            )

    def indexes(self) -> Sequence[int]:
        """Return the indexes of the replayed events, without those that an excerpt withholds."""
        return self.replay.indexes()[: self.count]

    def placed(self) -> Iterator[tuple[int, str]]:
        """Yield the index and the stream of each event that took effect, in order."""
        return self.replay.placed()

    def verdict(self, *, strict: bool = False) -> Verdict:
        """Return the verdict that the findings lead to. With ``strict``, warnings count too."""
        return verdict_of(self.findings, strict=strict)

    def events(self, *streams: str) -> Iterator[Event[Fact]]:
        """Stream the events that took effect: all, or those of these streams and prefixes."""
        if not streams:
            return self.events_at(index for index, _ in self.placed())
        return self.events_at(self.indexes_in(*streams))

    def indexes_in(self, *streams: str) -> list[int]:
        """Return, in order, the indexes of the events in effect in these streams and prefixes."""
        states, found = self.replay.streams, set[int]()
        for name in streams:
            if name.endswith("/"):
                for _, record in states.records_under(name):
                    found.update(record.indexes)
            elif record := states.record(name):
                found.update(record.indexes)
        return sorted(found)

    def newest(self, stream: str) -> tuple[str | None, list[int]]:
        """Return the id of a stream's newest event, and the indexes of its events.

        A value that follows from the stream alone stays valid while this is the same.
        """
        record = self.replay.record(stream)
        return (record.stream.head, record.indexes) if record else (None, [])

    def index_of(self, event_id: str) -> int | None:
        """Return the index of the event with this id, or None if there is none."""
        return self.replay.index_of(event_id)

    def id_at(self, index: int) -> EventId:
        """Return the id of the event at ``index``."""
        return self.replay.id_at(index)

    def outline(self, index: int) -> EventOutline | None:
        """Return an event's stream, key, type and citations, or None if it took no effect."""
        return self.replay.outline(index)

    def stream_at(self, index: int) -> str | None:
        """Return the stream of the event at ``index``, or None if it took no effect."""
        outline = self.replay.outline(index)
        return outline and outline.stream

    def events_at(self, indexes: Iterable[int]) -> Iterator[Event[Fact]]:
        """Stream the events at these indexes in order, skipping any that took no effect."""
        for index, raw in self.leaves(indexes):
            if self.replay.outline(index) is not None:
                leaf = Leaf.parse(raw)
                if found := self.catalog.find(leaf.body.type, leaf.body.schema_version):
                    yield event_of(leaf, index, found[1])

    def leaves(self, indexes: Iterable[int]) -> Iterator[tuple[int, bytes]]:
        """Read leaves again, in order, and check that they are the bytes that were audited."""
        wanted = sorted(set(indexes))
        if not wanted:
            return
        rows = self._rows_from(wanted[0])
        last, can_skip = wanted[0], False
        for index in wanted:
            # An archive can only be read from its start, but a database can skip.
            if can_skip and index - last > _MIN_ROWS_TO_SKIP:
                rows = self._rows_from(index)
            raw, columns = next(
                (row for position, row in rows if position == index), StoredLeaf(b"")
            )
            last, can_skip = index, columns is not None
            if leaf_hash(raw).hex() != self.replay.id_at(index):
                if self.view and self.last_check:
                    self.view.file.discard()
                    raise CacheUnusable(f"event {index} has changed; see: evalledger audit")
                raise EvidenceError(f"event {index} is not where it was audited; audit again")
            yield index, raw

    def _rows_from(self, start: int) -> Iterator[tuple[int, StoredLeaf]]:
        if self.excerpt is None or not isinstance(self.source, Archive):
            yield from enumerate(self.source.rows(start), start)
            return
        index = 0
        for line in self.source.lines():
            if subtree := WithheldSubtree.parse(line, index):
                index += subtree.count
            else:
                yield index, StoredLeaf(line)
                index += 1
