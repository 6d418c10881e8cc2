"""The writer's history: the streams that a decision reads, loaded and authenticated on demand."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NoReturn

from ..errors import EvidenceError, InputError
from ..findings import Finding
from ..format import merkle
from ..format.attachments import Attachment
from ..format.leaf import Leaf
from ..rules import checks
from ..rules.aggregate import Catalog, Event, Fact
from ..rules.history import EMPTY, History, Stream
from ..rules.judge import authenticate, check_place
from ..rules.keys import KEYS, STREAM
from ..store.source import Database, ReadSet

_CITED_KEPT = 1024


def damaged(finding: Finding, index: int | None, stream: str | None) -> NoReturn:
    """Raise the EvidenceError by which a writer refuses to go on with a damaged ledger."""
    place = ""
    if index is not None:
        place = f"event {index}: "
    raise EvidenceError(
        f"the ledger is damaged, so nothing more is signed: {place}{finding.message}. "
        "See all that is wrong with: evalledger audit",
        [finding.at(index, stream)],
    )


def parse_stored(raw: bytes, index: int) -> Leaf:
    """Parse a stored leaf, or raise EvidenceError."""
    try:
        return Leaf.parse(raw)
    except InputError as error:
        damaged(checks.FORM.broken(str(error)), index, None)


class WriterHistory(History):
    """A database as of ``size``, plus the events of a batch that is not yet stored."""

    def __init__(self, database: Database, catalog: Catalog) -> None:
        super().__init__()
        self._database = database
        self._catalog = catalog
        self.edge = merkle.TreeEdge()
        self._root = merkle.EMPTY_ROOT
        self._loaded: dict[str, Stream] = {}
        self._stale: set[str] = set()
        self._cited: dict[str, int] = {}
        self._read: set[str] = set()
        self._prefixes: set[str] = set()
        self._pending: dict[str, Stream] = {}
        self._pending_ids: dict[str, int] = {}
        self._pending_files: dict[str, bytes] = {}

    @property
    def size(self) -> int:
        """How many stored events it covers."""
        return self.edge.size

    @property
    def next_index(self) -> int:
        """The index that the next event of the batch would have."""
        return self.edge.size + len(self._pending_ids)

    @property
    def read_set(self) -> ReadSet:
        """What the decision has read, which must be unchanged when its batch is stored."""
        return ReadSet(self.size, self._read, tuple(self._prefixes))

    def refresh(self) -> None:
        """Drop any pending batch, and move on to all that is stored now."""
        self._forget_decision()
        size = self._database.size()
        if size < self.size:
            message = f"it shrank from {self.size} events to {size}"
            damaged(checks.SINCE.broken(message), None, None)
        if size > self.size:
            if self._loaded:
                self._stale |= self._database.streams_between(self.size, size) & self._loaded.keys()
            self._move_to(merkle.TreeEdge.of(self._database.node, size))

    def hold(self, attachments: Iterable[Attachment]) -> None:
        """Let rules read attachments that are not stored yet."""
        self._pending_files.update((each.name, each.stored) for each in attachments)

    def add(self, leaf: Leaf, stream: Stream) -> None:
        """Put a judged event in the batch, with its stream as it is afterwards."""
        self._pending_ids[leaf.id] = self.next_index
        self._pending[leaf.body.stream] = stream

    def stored_at(self, first_index: int, leaves: Sequence[Leaf]) -> None:
        """End a batch that was stored from ``first_index`` on.

        Its states are kept, unless others' events moved it to other indexes.
        """
        if first_index == self.size:
            self._loaded.update(self._pending)
            # A copy, so that Ctrl-C cannot leave the edge half moved.
            edge = self.edge.copy()
            for leaf in leaves:
                edge.append(leaf.hash)
            self._move_to(edge)
        self._forget_decision()

    def stream(self, name: str) -> Stream:
        self._read.add(name)
        if name in self._pending:
            return self._pending[name]
        if name not in self._loaded or name in self._stale:
            self._loaded[name] = self._catch_up(name, self._loaded.get(name, EMPTY))
            self._stale.discard(name)
        return self._loaded[name]

    def streams_under(self, prefix: str) -> Iterator[str]:
        self._prefixes.add(prefix)
        pending = (name for name in self._pending if name.startswith(prefix))
        return iter(dict.fromkeys([*self._database.streams_under(prefix, self.size), *pending]))

    def root(self, size: int) -> bytes | None:
        if size > self.size:
            return None
        if size == self.size:
            return self._root
        return merkle.root(self._database.node, size)

    def index_of(self, event_id: str) -> int | None:
        if event_id in self._pending_ids:
            return self._pending_ids[event_id]
        # A stored event never moves, and every start of a campaign cites the same few.
        if event_id not in self._cited:
            if (index := self._database.index_of(event_id)) is None:
                return None
            if len(self._cited) == _CITED_KEPT:
                self._cited.clear()
            self._cited[event_id] = index
        return self._cited[event_id]

    def stored(self, name: str) -> bytes | None:
        if name in self._pending_files:
            return self._pending_files[name]
        return self._database.attachment(name)

    def events(self, name: str) -> Iterator[Event[Fact]]:
        """Yield the stored events of one stream that take effect, each authenticated."""
        self._read.add(name)
        return (event for _, event in self._follow(name, EMPTY) if event)

    def _move_to(self, edge: merkle.TreeEdge) -> None:
        self.edge, self._root = edge, edge.root()

    def _forget_decision(self) -> None:
        self._read, self._prefixes = set(), set()
        self._pending, self._pending_ids, self._pending_files = {}, {}, {}

    def _catch_up(self, name: str, stream: Stream) -> Stream:
        for later, _ in self._follow(name, stream):
            stream = later
        return stream

    def _follow(self, name: str, stream: Stream) -> Iterator[tuple[Stream, Event[Fact] | None]]:
        for index, raw in self._database.stream_rows(name, stream.version, self.size):
            leaf = parse_stored(raw, index)
            body = leaf.body
            if body.stream != name:
                damaged(checks.INDEX.broken(f"it is filed under {name}"), index, body.stream)
            # `seen` is left to the seal and the audit, which hash the tree anyway.
            for finding in check_place(body, index, stream.version, stream.head, lambda _: None):
                if finding.rule is checks.CHAIN:
                    damaged(finding, index, name)
            keys = stream.state(KEYS) if name == STREAM else self.keys
            outcome = authenticate(leaf, index, self.origin, keys, self._catalog)
            if not isinstance(outcome, Finding):
                self.origin = body.origin
                stream = stream.evolved(outcome.aggregate, outcome.event)
                yield stream, outcome.event
            elif outcome.fails:
                damaged(outcome, index, name)
            else:
                stream = stream.past(leaf, unknown=True)
                yield stream, None
