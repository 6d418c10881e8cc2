"""Copying a ledger, byte for byte, so that at most one copy takes new events.

Two databases that both took events under the same keys would be a fork. The remembered seal stops
that only for one user, and only after a seal, so the databases themselves say which one is live.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from typing import Literal

from ...ledger.audit.anchors import loose_anchors
from ...ledger.audit.audited import Audited
from ...ledger.errors import EvidenceError, InputError, StorageError
from ...ledger.format.attachments import Attachment, content_of, is_erasable
from ...ledger.format.leaf import Leaf
from ...ledger.format.merkle import TreeEdge, leaf_hash
from ...ledger.format.seal import Seal
from ...ledger.rules.checks import BYTES
from ...ledger.rules.erasures import ERASURES, NOTICES
from ...ledger.rules.seals import check_extends, open_seal
from ...ledger.store.postgres_url import is_url
from ...ledger.store.source import Conflict, ReadSet, Store
from .export import export_archive
from .home import Home
from .locations import creating, file_at, open_store, place_of, shown, takes_events
from .places import Places

Mode = Literal["copy", "move", "restore", "recover"]
"""``recover`` is a restore whose caller records what the backup lacks."""

_EVENTS_AT_ONCE = 1000
_BYTES_AT_ONCE = 32 << 20


@dataclass(frozen=True)
class Copied:
    """What a copy wrote: how many events, and whether into an archive."""

    events: int
    archive: bool
    anchors_left: int = 0
    """Files of an archive's ``anchors/`` that no event records, and a database cannot hold."""


def copy_ledger(
    audited: Audited,
    source: str,
    destination: str,
    mode: Mode,
    home: Home,
    progress: Callable[[int, int], None],
) -> Copied:
    """Copy what was audited at ``source``. The destination appears whole, or not at all.

    Raises:
        EvidenceError: The source is damaged, or going on from it would fork the ledger.
    """
    if not audited.intact:
        raise EvidenceError("the ledger is damaged, so nothing was copied", audited.findings)
    audited.require_whole()
    if _names_an_archive(destination):
        if mode != "copy":
            raise InputError(
                f"{destination} would be an archive, which takes no events; "
                "a live ledger needs a file such as evalledger.db, or a postgresql:// URL"
            )
        export_archive(audited, file_at(destination))
        return Copied(audited.size, archive=True)
    if mode in ("move", "restore"):
        _refuse_a_fork(audited, source, mode, home)
    with ExitStack() as stack:
        live = None
        if mode == "move":
            live = stack.enter_context(closing(open_store(source)))
        closed = False
        try:
            with creating(destination) as store:
                _fill(store, audited, progress)
                if mode == "copy":
                    store.close_to_events(audited.count)
                elif live is not None:
                    # Before the new one appears: a crash in between leaves none live, never two.
                    live.close_to_events(audited.count)
                    closed = True
        except Conflict:
            raise StorageError(
                f"someone wrote to {shown(source)} meanwhile, so it was not moved, and is still "
                "the live ledger. Stop its writers, then run the same command again"
            ) from None
        except (InputError, StorageError) as error:
            if not closed:
                raise
            raise StorageError(
                f"{error}. The source is whole, but takes no more events: unless the "
                "destination has appeared after all, use --restore in place of --move"
            ) from None
    if mode != "copy":
        Places(home.folder).record(audited.fingerprint or "", place_of(destination))
    return Copied(audited.count, archive=False, anchors_left=len(loose_anchors(audited)))


def _names_an_archive(destination: str) -> bool:
    if is_url(destination):
        return False
    path = file_at(destination)
    return path.suffix.lower() in ("", ".zip") or destination.endswith("/") or path.is_dir()


def _refuse_a_fork(audited: Audited, source: str, mode: Mode, home: Home) -> None:
    live = takes_events(audited.source)
    if mode == "restore" and live:
        raise InputError(f"{shown(source)} is the live ledger, so there would be two; use --move")
    if mode == "move" and not live:
        raise InputError(
            f"{shown(source)} is a copy, and only the live ledger moves. If that is lost, and "
            "nothing was written to it after this copy, use --restore"
        )
    # The audit lets an archive be older than the remembered seal. A live ledger may not be.
    kept = home.remembered(audited.fingerprint or "")
    if kept and (finding := check_extends(kept, audited.replay.origin, audited.replay.root)):
        raise EvidenceError(
            f"{finding.message}. Going on from it would fork the ledger; "
            "restore a newer copy. If there is none, see: evalledger recover --help",
            [finding],
        )
    if mode == "move":
        Places(home.folder).refuse_a_stray_copy(audited.fingerprint or "", place_of(source), kept)


def _fill(store: Store, audited: Audited, progress: Callable[[int, int], None]) -> None:
    for leaves, attachments in _batches(audited):
        first = store.append(leaves, attachments, ReadSet(store.size(), (), ()))
        progress(first + len(leaves), audited.count)
    # A seal that was made since the audit covers events that it has not seen, and is passed over.
    for note in audited.source.seals():
        if isinstance(seal := open_seal(note, audited.replay, audited.count), Seal):
            store.add_seal(seal)
    edge = TreeEdge()
    for row in store.rows():
        edge.append(leaf_hash(row.leaf))
    if edge.root() != audited.replay.root(audited.count):
        raise StorageError("the copy read back differently, and was dropped; check its disk")


def _batches(audited: Audited) -> Iterator[tuple[list[Leaf], list[Attachment]]]:
    # Text whose erasure is recorded is not copied, even if that erasure was interrupted.
    done = set(audited.replay.state(ERASURES, NOTICES))
    leaves: list[Leaf] = []
    attachments: list[Attachment] = []
    size = 0
    for index, raw in audited.leaves(range(audited.count)):
        leaves.append(leaf := Leaf.parse(raw))
        for name in leaf.body.attachments.values():
            if name in done or (stored := audited.source.attachment(name)) is None:
                continue
            if content_of(name, stored) is None:
                finding = BYTES.broken(f"attachment {name} has other bytes")
                message = "the ledger is damaged, so nothing was copied"
                raise EvidenceError(message, [finding.at(index, leaf.body.stream)])
            if not is_erasable(name):
                done.add(name)
            attachments.append(Attachment(name, stored))
            size += len(stored)
        if len(leaves) == _EVENTS_AT_ONCE or size > _BYTES_AT_ONCE or index == audited.count - 1:
            yield leaves, attachments
            leaves, attachments, size = [], [], 0
