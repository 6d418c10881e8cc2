"""Appending: decide, sign, judge as the audit will, then store if nothing read has changed."""

import threading
import time
from collections.abc import Callable, Collection, Generator, Iterable, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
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
from ..store.source import Conflict, Place, Store, closed_copy
from .sealing import verify_tail
from .writer_history import WriterHistory, damaged

_SEAL_EVERY_SECONDS = 30.0
_MOST_CONFLICTS = 1000


class KeyAndSealStore(Protocol):
    """What a writer keeps outside the ledger: private keys, and the newest seal it has seen."""

    def signer(self, grants: Sequence[Grant]) -> Signer | None:
        """Return the private key of one of ``grants``, if any is at hand."""
        ...

    def remembered(self, fingerprint: str) -> Seal | None:
        """Return the newest seal that was kept of a ledger, if any."""
        ...

    def remember(self, fingerprint: str, seal: Seal) -> None:
        """Keep a seal, so that a later rollback of that ledger is noticed."""
        ...

    def claim_place(self, fingerprint: str, place: Place) -> None:
        """Note that a ledger is in this place, or raise EvidenceError if that is a stray copy."""
        ...


@dataclass(frozen=True)
class EventDraft:
    """An event before it is placed and signed."""

    stream: str
    fact: Fact
    refs: Mapping[str, Sequence[str]] = field(default_factory=dict[str, Sequence[str]])
    attachments: Mapping[str, Attachment] = field(default_factory=dict[str, Attachment])
    signer: Signer | None = None
    """By default, a valid key of the fact's role among those that the writer holds."""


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

    def __init__(self, store: Store, catalog: Catalog, keys_and_seals: KeyAndSealStore) -> None:
        self.store = store
        self._catalog = catalog
        self._keys_and_seals = keys_and_seals
        self._history = WriterHistory(store, catalog)
        self._lock = threading.RLock()
        self._unsealed_hashes: set[bytes] = set()
        self._sealed_at = time.monotonic()
        self._fork_checked = False
        self._place_claimed = False
        self._viewing = False

    def open_ledger(self, origin: str, admin: Signer, log: Signer) -> str:
        """Write event 0 to an empty store, and return the fingerprint."""
        self._history.origin = origin
        opened = LedgerOpened(admin=str(admin.public), log=str(log.public))
        return self.append(EventDraft("keys", opened, signer=admin)).id

    @property
    def fingerprint(self) -> str:
        """The id of event 0, by which readers know this ledger."""
        with self._lock:
            return self.store.node(0, 1).hex()

    @contextmanager
    def view(self) -> Generator[WriterHistory]:
        """Look at the ledger as it is now. Do not call the writer from inside."""
        with self._lock:
            if self._viewing:
                raise RuntimeError("the writer was called from inside a view or a decision")
            if not self._fork_checked:
                self._require_no_fork()
            self._history.refresh()
            self._viewing = True
            try:
                yield self._history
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
                with self.view() as history:
                    events = self._record(decision(history), history)
            except Conflict:
                continue
            if time.monotonic() - self._sealed_at > _SEAL_EVERY_SECONDS:
                self.seal_if_possible()
            return events
        raise StorageError("other writers keep changing what this step has read; try again")

    def seal(self) -> Seal:
        """Verify what is new, then seal all that is stored, and remember the seal.

        Raises:
            InputError: There is no valid log key at hand.
        """
        return self.seal_if_possible() or self._no_key("log")

    def seal_if_written(self) -> None:
        """Seal, if this writer has recorded anything since it last did and has a log key."""
        if self._unsealed_hashes:
            self.seal_if_possible()

    def seal_if_possible(self) -> Seal | None:
        """Like :meth:`seal`, but without a log key leave that to someone who has one."""
        with self._lock:
            self._sealed_at = time.monotonic()
            newest = self._require_no_fork()
            history = self._history
            log_key = self._keys_and_seals.signer(history.keys.valid("log", history.size))
            if newest is None or newest.size < history.size:
                if log_key is None:
                    return None
                self._claim_place()
                sealed = _size_of(newest)
                verify_tail(self.store, history, self._catalog, sealed, self._unsealed_hashes)
                root = history.edge.root()
                newest = Seal.sign(history.origin or "", history.size, root, log_key)
                self.store.add_seal(newest)
            self._unsealed_hashes.clear()
            if self._keys_and_seals.remembered(self.fingerprint) != newest:
                self._claim_place()
                self._keys_and_seals.remember(self.fingerprint, newest)
            return newest

    def sealed_size(self) -> int:
        """Seal if possible, and return how many events are under a seal."""
        with self._lock:
            newest = self.seal_if_possible() or self._require_no_fork()
        return _size_of(newest)

    def holds(self, role: str) -> bool:
        """Say whether a valid key of this role is at hand."""
        with self.view() as history:
            return self._keys_and_seals.signer(history.keys.valid(role, history.size)) is not None

    def signer(self, role: str, among: Collection[str] = ()) -> Signer:
        """Return a key of this role that is valid now, or raise InputError.

        ``among``, unless empty, holds the only key ids that will do.
        """
        with self.view() as history:
            return self._signer(role, history, among)

    def _signer(self, role: str, history: WriterHistory, among: Collection[str] = ()) -> Signer:
        grants = history.keys.valid(role, history.next_index)
        usable = [grant for grant in grants if grant.key.id in among] if among else grants
        signer = self._keys_and_seals.signer(usable)
        if signer is None and among and self._keys_and_seals.signer(grants):
            raise RefusedError(f"the plan names the {role} keys that count, and yours is not one")
        return signer or self._no_key(role)

    def _no_key(self, role: str) -> NoReturn:
        raise InputError(
            f"no private key is at hand for a valid {role} key of this ledger. Set "
            "EVALLEDGER_HOME to the folder that holds its keys, or ask its admin to grant you one"
        )

    def _record(
        self, items: Iterable[EventDraft | SignedEvent], history: WriterHistory
    ) -> list[Event[Fact]]:
        leaves: list[Leaf] = []
        files: list[Attachment] = []
        events: list[Event[Fact]] = []
        for item in items:
            if signed_here := isinstance(item, EventDraft):
                leaf, carried = self._sign(item, history), list(item.attachments.values())
            else:
                leaf, carried = item.leaf, _attachments_of(item)
            history.hold(carried)
            index = history.next_index
            judgement = judge(leaf, index, history, self._catalog, signature_checked=signed_here)
            broken = [
                finding.at(None, leaf.body.stream)
                for finding in judgement.findings
                if finding.rule.weight in (Weight.FAILS, Weight.INCONCLUSIVE)
            ]
            if broken or judgement.event is None:
                causes = "; ".join(f"{each.message} [{each.rule.id}]" for each in broken[:5])
                raise RefusedError(f"{leaf.body.type} was refused: {causes}", broken)
            history.add(leaf, judgement.stream)
            leaves.append(leaf)
            files += carried
            events.append(judgement.event)
        if not leaves:
            return []
        self._claim_place()
        shift = self.store.append(leaves, files, history.read_set) - history.size
        history.stored_at(history.size + shift, leaves)
        self._unsealed_hashes.update(leaf.hash for leaf in leaves)
        if not shift:
            return events
        # Other writers appended meanwhile, so the events stand later than they were judged to.
        return [each._replace(index=each.index + shift) for each in events]

    def _sign(self, draft: EventDraft, history: WriterHistory) -> Leaf:
        signer = draft.signer or self._signer(draft.fact.ROLE, history)
        return sign_leaf(body_for(draft, history, history.size), signer)

    def _claim_place(self) -> None:
        """Refuse to be the first to change a stray copy. A ledger with no event has no copy."""
        if self._place_claimed or not self._history.size:
            return
        if self.store.takes_events():  # Otherwise the store refuses, and gives its own reason.
            self._keys_and_seals.claim_place(self.fingerprint, self.store.place)
            self._place_claimed = True

    def _require_no_fork(self) -> Seal | None:
        """Refuse to fork: the events must extend the remembered seal and the stored one."""
        # Seals are read before the size, so that one made meanwhile cannot look too large.
        kept = None
        if self.store.size():
            kept = self._keys_and_seals.remembered(self.fingerprint)
        stored = self.store.newest_seal()
        history = self._history
        history.refresh()
        if history.size and not history.keys.grants:
            damaged(checks.INDEX.broken("the keys stream is missing"), None, None)
        if kept and (finding := check_extends(kept, history.origin, history.root)):
            if not self.store.takes_events():
                raise closed_copy("this database")
            raise EvidenceError(
                f"{finding.message}. Appending would fork the ledger; "
                "go back to its newest copy. If that is lost, see: evalledger recover --help",
                [finding],
            )
        newest = None
        if stored is not None:
            newest = open_seal(stored, history, history.size)
        if isinstance(newest, Finding):
            damaged(newest, None, None)
        self._fork_checked = True
        return newest


def _size_of(seal: Seal | None) -> int:
    if seal is None:
        return 0
    return seal.size


def _attachments_of(signed: SignedEvent) -> list[Attachment]:
    """Return the attachments that the leaf names, each of which must come with it."""
    given = {each.name: each for each in signed.attachments}
    names = signed.leaf.body.attachments.values()
    for name in names:
        if name not in given or content_of(name, given[name].stored) is None:
            finding = checks.BYTES.broken(f"attachment {name} did not come with it, whole")
            raise RefusedError(f"{signed.leaf.body.type} was refused: {finding.message}", [finding])
    return [given[name] for name in names]
