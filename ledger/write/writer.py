"""Appending: decide, sign, judge as the audit will, then store if nothing read has changed."""

import threading
import time
from collections.abc import Callable, Collection, Generator, Iterable, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import NoReturn, Protocol

from ..errors import EvidenceError, InputError, RefusedError, StorageError
from ..findings import Finding, Weight
from ..format.attachments import Attachment, content_of
from ..format.free_text import screened
from ..format.leaf import Leaf, sign_leaf
from ..format.merkle import EMPTY_ROOT
from ..format.seal import Seal
from ..format.signing import Signer
from ..rules import checks
from ..rules.aggregate import Catalog, Context, Event, Fact, Undecidable
from ..rules.history import History
from ..rules.judge import judge
from ..rules.keys import Grant, LedgerOpened
from ..rules.seals import check_extends, open_seal
from ..store.source import Conflict, Store, closed_copy
from .sealing import verify_tail
from .writer_history import WriterHistory, damaged

_SEAL_EVERY_SECONDS = 30.0
_MOST_CONFLICTS = 1000


class KeyAndSealStore(Protocol):
    """What a writer keeps outside the ledger."""

    def signer(self, grants: Sequence[Grant]) -> Signer | None:
        """Return the private key of one of ``grants``, if any is at hand."""
        ...

    def remembered(self, fingerprint: str) -> Seal | None: ...

    def remember(self, fingerprint: str, seal: Seal) -> None: ...


@dataclass(frozen=True)
class EventDraft:
    """An event before it is placed and signed."""

    stream: str
    fact: Fact
    refs: Mapping[str, Sequence[str]] = field(default_factory=dict[str, Sequence[str]])
    attachments: Mapping[str, Attachment] = field(default_factory=dict[str, Attachment])
    signer: Signer | None = None
    """By default, a valid key of the fact's role from the writer's custody."""


@dataclass(frozen=True)
class SignedEvent:
    """An event that was signed elsewhere."""

    leaf: Leaf
    attachments: Sequence[Attachment] = ()


def body_for(draft: EventDraft, history: History, seen: int) -> dict[str, object]:
    """Return the fields that ``sign_leaf`` needs to put a draft next on its stream.

    Credentials in the fact's free text are blanked here, so that no signer can forget to.
    """
    stream = history.stream(draft.stream)
    return {
        "origin": history.origin,
        "stream": draft.stream,
        "version": stream.version + 1,
        "prev": stream.head,
        "seen": {"size": seen, "root": (history.root(seen) or EMPTY_ROOT).hex()},
        "type": draft.fact.TYPE,
        "schema": draft.fact.SCHEMA,
        "refs": {name: list(cited) for name, cited in draft.refs.items()},
        "attachments": {name: each.name for name, each in draft.attachments.items()},
        "data": screened(draft.fact).plain(),
    }


class Writer:
    """Appends to one ledger. Threads may share it, and other processes may write meanwhile.

    Every method may raise StorageError, or EvidenceError if what it reads is damaged.
    """

    def __init__(self, store: Store, catalog: Catalog, custody: KeyAndSealStore) -> None:
        self.store = store
        self._catalog = catalog
        self._custody = custody
        self._snapshot = WriterHistory(store, catalog)
        self._lock = threading.RLock()
        self._own: set[bytes] = set()
        self._sealed_at = time.monotonic()
        self._checked = False
        self._viewing = False

    def open_ledger(self, origin: str, admin: Signer, log: Signer) -> str:
        """Write event 0 to an empty store, and return the fingerprint."""
        self._snapshot.origin = origin
        opened = LedgerOpened(admin=str(admin.public), log=str(log.public))
        return self.append(EventDraft("keys", opened, signer=admin)).id

    @property
    def fingerprint(self) -> str:
        with self._lock:
            return self.store.node(0, 1).hex()

    @contextmanager
    def view(self) -> Generator[WriterHistory]:
        """Look at the ledger as it is now. Do not call the writer from inside."""
        with self._lock:
            if self._viewing:
                raise RuntimeError("the writer was called from inside a view or a decision")
            if not self._checked:
                self._check_past()
            self._snapshot.refresh()
            self._viewing = True
            try:
                yield self._snapshot
            except Undecidable as reason:
                raise EvidenceError(f"{reason}; see: evalledger audit") from None
            finally:
                self._viewing = False

    def append(self, draft: EventDraft | SignedEvent) -> Event[Fact]:
        """Record one event, durably.

        Raises:
            RefusedError: It breaks a rule; ``findings`` names each.
            InputError: There is no key for its role, or it does not make a body.
        """
        return self.decide(lambda _: [draft])[0]

    def decide(
        self, decision: Callable[[Context], Iterable[EventDraft | SignedEvent]]
    ) -> list[Event[Fact]]:
        """Record what ``decision`` returns, all or nothing; errors are those of :meth:`append`.

        It is called again if another writer changes anything that it or a rule has read, so it
        must have no side effect. A generator sees the events that it has yielded so far, and can
        cite them through ``context.head``.
        """
        for _ in range(_MOST_CONFLICTS):
            try:
                with self.view() as snapshot:
                    events = self._record(decision(snapshot), snapshot)
            except Conflict:
                continue
            if time.monotonic() - self._sealed_at > _SEAL_EVERY_SECONDS:
                self.seal_if_possible()
            return events
        raise StorageError("other writers keep changing what this step rests on; try again")

    def seal(self) -> Seal:
        """Verify what is new, then seal all that is stored, and remember the seal.

        Raises:
            InputError: There is no valid log key at hand.
        """
        return self.seal_if_possible() or self._no_key("log")

    def seal_if_written(self) -> None:
        """Seal, if this writer has recorded anything since it last did and has a log key."""
        if self._own:
            self.seal_if_possible()

    def seal_if_possible(self) -> Seal | None:
        """Like :meth:`seal`, but without a log key leave that to someone who has one."""
        with self._lock:
            self._sealed_at = time.monotonic()
            newest = self._check_past()
            snapshot = self._snapshot
            log_key = self._custody.signer(snapshot.keys.valid("log", snapshot.size))
            if newest is None or newest.size < snapshot.size:
                if log_key is None:
                    return None
                sealed = newest.size if newest else 0
                verify_tail(self.store, snapshot, self._catalog, sealed, self._own)
                root = snapshot.edge.root()
                newest = Seal.sign(snapshot.origin or "", snapshot.size, root, log_key)
                self.store.add_seal(newest)
            self._own.clear()
            self._custody.remember(self.fingerprint, newest)
            return newest

    def sealed_size(self) -> int:
        """Seal if possible, and return how many events are under a seal."""
        with self._lock:
            newest = self.seal_if_possible() or self._check_past()
        return newest.size if newest else 0

    def holds(self, role: str) -> bool:
        """Say whether a valid key of this role is at hand."""
        with self.view() as snapshot:
            return self._custody.signer(snapshot.keys.valid(role, snapshot.size)) is not None

    def signer(self, role: str, among: Collection[str] = ()) -> Signer:
        """Return a key of this role that is valid now, or raise InputError.

        ``among``, unless empty, holds the only key ids that will do.
        """
        with self.view() as snapshot:
            return self._signer(role, snapshot, among)

    def _signer(self, role: str, snapshot: WriterHistory, among: Collection[str] = ()) -> Signer:
        grants = snapshot.keys.valid(role, snapshot.next_index)
        signer = self._custody.signer([g for g in grants if not among or g.key.id in among])
        if signer is None and among and self._custody.signer(grants):
            raise RefusedError(f"the plan names the {role} keys that count, and yours is not one")
        return signer or self._no_key(role)

    def _no_key(self, role: str) -> NoReturn:
        raise InputError(
            f"no private key is at hand for a valid {role} key of this ledger. Set "
            "EVALLEDGER_HOME to the folder that holds its keys, or ask its admin to grant you one"
        )

    def _record(
        self, items: Iterable[EventDraft | SignedEvent], snapshot: WriterHistory
    ) -> list[Event[Fact]]:
        leaves: list[Leaf] = []
        files: list[Attachment] = []
        events: list[Event[Fact]] = []
        for item in items:
            signed = self._sign(item, snapshot) if isinstance(item, EventDraft) else item
            leaf, index = signed.leaf, snapshot.next_index
            carried = _carried(signed, check=signed is item)
            snapshot.hold(carried)
            judgement = judge(
                leaf, index, snapshot, self._catalog, signature_checked=signed is not item
            )
            broken = [
                finding.at(None, leaf.body.stream)
                for finding in judgement.findings
                if finding.rule.weight in (Weight.FAILS, Weight.INCONCLUSIVE)
            ]
            if broken or judgement.event is None:
                causes = "; ".join(f"{each.message} [{each.rule.id}]" for each in broken[:5])
                raise RefusedError(f"{leaf.body.type} was refused: {causes}", broken)
            snapshot.add(leaf, judgement.stream)
            leaves.append(leaf)
            files += carried
            events.append(judgement.event)
        if not leaves:
            return []
        shift = self.store.append(leaves, files, snapshot.basis) - snapshot.size
        snapshot.stored_at(snapshot.size + shift, leaves)
        self._own.update(leaf.hash for leaf in leaves)
        return [replace(each, index=each.index + shift) for each in events] if shift else events

    def _sign(self, draft: EventDraft, snapshot: WriterHistory) -> SignedEvent:
        signer = draft.signer or self._signer(draft.fact.ROLE, snapshot)
        leaf = sign_leaf(body_for(draft, snapshot, snapshot.size), signer)
        return SignedEvent(leaf, list(draft.attachments.values()))

    def _check_past(self) -> Seal | None:
        """Refuse to fork: the events must extend the remembered seal and the stored one."""
        # Seals are read before the size, so that one made meanwhile cannot look too large.
        kept = self._custody.remembered(self.fingerprint) if self.store.size() else None
        stored = self.store.newest_seal()
        snapshot = self._snapshot
        snapshot.refresh()
        if snapshot.size and not snapshot.keys.grants:
            damaged(checks.INDEX.broken("the keys stream is missing"), None, None)
        if kept and (finding := check_extends(kept, snapshot.origin, snapshot.root)):
            if not self.store.takes_events():
                raise closed_copy("this database")
            raise EvidenceError(
                f"{finding.message}. Appending would fork the ledger; "
                "go back to its newest copy, or start a new one with: evalledger init",
                [finding],
            )
        newest = None if stored is None else open_seal(stored, snapshot, snapshot.size)
        if isinstance(newest, Finding):
            damaged(newest, None, None)
        self._checked = True
        return newest


def _carried(signed: SignedEvent, *, check: bool) -> list[Attachment]:
    """Return the attachments that the leaf names, each of which must come with it."""
    given = {each.name: each for each in signed.attachments}
    names = signed.leaf.body.attachments.values()
    for name in names if check else ():
        if name not in given or content_of(name, given[name].stored) is None:
            finding = checks.BYTES.broken(f"attachment {name} did not come with it, whole")
            raise RefusedError(f"{signed.leaf.body.type} was refused: {finding.message}", [finding])
    return [given[name] for name in names]
