"""Continue an audit from the ledger's stored view.

The view holds the ``AuditPass``. Seals, trust and anchors are checked anew each time.
"""

import os
import pickle
from collections.abc import Container
from contextlib import suppress
from datetime import UTC, datetime
from hashlib import sha256
from itertools import islice
from typing import NoReturn

from ..errors import EvalledgerError
from ..format.attachments import is_erasable
from ..format.merkle import leaf_hash
from ..rules import checks
from ..rules.aggregate import Catalog
from ..rules.erasures import ERASURES, NOTICES
from ..store.cache import Cache, CacheUnusable
from ..store.source import LedgerSource
from .audit_pass import AuditPass, row_bytes
from .paging import PageStore, dump_in_pages, load_from_pages
from .replay import AuditHistory, HistoryParts
from .stored_view import StoredView

_LAST_CHECK = "last check"


class SavedAudit:
    """A ledger's stored view, as a place from which to load an audit and in which to save one."""

    def __init__(self, source: LedgerSource, catalog: Catalog, cache: Cache) -> None:
        self._source, self._catalog, self._cache = source, catalog, cache
        self.view: StoredView | None = None
        self.last_check: str | None = None
        """When every byte was last hashed. It is set only if that was not done this time."""
        self._head_pages: list[int] = []
        self._old_digests = b""
        self._name, self._is_database = "", False
        for leaf, columns in islice(source.rows(), 1):
            self._is_database = columns is not None
            kind = "database" if self._is_database else "archive"
            self._name = f"{leaf_hash(leaf).hex()}.{kind}.view"

    def load(self, until: int | None, *, rehash: bool) -> AuditPass | None:
        """Return the saved pass, if the source still has the rows and attachments that it read.

        Without ``rehash``, only the last of those rows is compared, provided that this database
        was hashed whole at some time. The pass then raises CacheUnusable if it reads an attachment
        that has changed.
        """
        try:
            if not (self._name and (self._cache.folder / self._name).exists()):
                return None
            self.view = view = StoredView(self._cache, self._name)
            last_check = None if rehash else self._vouches_since(view)
            audit_pass = self._restore(view, until, is_rehashed=last_check is None)
            if last_check:
                self._require_last_row(audit_pass.replay)
                self.last_check = last_check
            else:
                self._require_every_byte(audit_pass)
            # Only now, so that a view of events that have changed is discarded in this case too.
            if until is not None and until < view.file.position:
                self.last_check, self._head_pages, self._old_digests = None, [], b""
                return None
        except (EvalledgerError, OSError, pickle.PickleError):
            if self.view is not None:
                self.view.file.discard()
            self.view, self._head_pages, self._old_digests = None, [], b""
            return None
        return audit_pass

    def save(self, audit_pass: AuditPass, *, with_states: bool) -> None:
        """Save a pass that reached the end and found no damage. A failure to write is ignored."""
        if audit_pass.checker.keys_at_until is not None:
            return
        if not {*checks.INTEGRITY, checks.BYTES}.isdisjoint(audit_pass.found.counts):
            if self.view is not None:
                self.view.file.discard()
            self.view = None
            return
        with suppress(EvalledgerError, OSError):
            view = self.view or StoredView(self._cache, self._name)
            if with_states:
                self._save_states(audit_pass, view)
            self.view = view
            if self.last_check is None:
                now = datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC")
                view.put([(_LAST_CHECK, self._cache.location, now)])

    def withdraw_last_check(self) -> None:
        """Have the next reader hash every byte, as an audit without the view has found a fault."""
        with suppress(EvalledgerError, OSError):
            if self._is_database and (self._cache.folder / self._name).exists():
                StoredView(self._cache, self._name).file.put([(_LAST_CHECK, b"")])

    def _vouches_since(self, view: StoredView) -> str | None:
        """Return when this database was last hashed whole, if the view may stand for that."""
        # A view that cannot be deleted would outlast an audit that found damage.
        if self._is_database and os.access(self._cache.folder, os.W_OK):
            return view.get(_LAST_CHECK, self._cache.location)
        return None

    def _restore(self, view: StoredView, until: int | None, *, is_rehashed: bool) -> AuditPass:
        if (head := view.get(_head_name(view.file.position), None)) is None:
            raise CacheUnusable("the view is damaged, or is another user's or version's")
        self._old_digests, self._head_pages = head
        store = PageStore(self._old_digests, view.page)
        parts, found, read = load_from_pages(self._head_pages, store)
        if is_rehashed:
            replay = AuditHistory(self._source, self._catalog, store, parts)
        else:
            replay = _UnhashedHistory(self._source, self._catalog, store, parts, view, found.absent)
        audit_pass = AuditPass(self._source, self._catalog, until, replay)
        audit_pass.found, audit_pass.read = found, read
        return audit_pass

    def _require_last_row(self, replay: AuditHistory) -> None:
        last = next(self._source.rows(replay.size - 1), None)
        if last is None or leaf_hash(last.leaf).hex() != replay.id_at(replay.size - 1):
            raise CacheUnusable("the ledger has another history")

    def _require_every_byte(self, audit_pass: AuditPass) -> None:
        """Hash each row, attachment and stored page again. Absent attachments must stay absent."""
        replay, absent, rows = audit_pass.replay, audit_pass.found.absent, self._source.rows()
        hashed: set[str] = set()
        for page in audit_pass.read:
            if sha256(row_bytes(list(islice(rows, page.rows)))).digest() != page.digest:
                raise CacheUnusable("an event has changed")
            names = [name for name in page.attachments if name not in hashed]
            with replay.fetching(names):
                for name in names:
                    if name in absent:
                        is_unchanged = replay.stored(name) is None
                    else:
                        is_unchanged = replay.content(name) is not None
                    if not is_unchanged:
                        raise CacheUnusable("an attachment has changed")
            hashed.update(name for name in names if not is_erasable(name))
        for number in range(len(replay.store)):
            replay.store.content(number)

    def _save_states(self, audit_pass: AuditPass, view: StoredView) -> None:
        replay, store = audit_pass.replay, audit_pass.replay.store
        if (parts := replay.parts()) is None:
            raise CacheUnusable("a state cannot be stored")
        for number in self._head_pages:
            store.forget(number)
        head_pages = dump_in_pages((parts, audit_pass.found, audit_pass.read), store)
        digests = [store.digest(number) for number in range(len(store))]
        new = enumerate(digests[store.stored_count :], store.stored_count)
        view.file.put((digest.hex(), store.content(number)) for number, digest in new if digest)
        head = (bytes(store.digests), head_pages)
        view.file.put(view.records([(_head_name(replay.size), None, head)]))
        old = self._old_digests
        outdated = {old[at : at + 32] for at in range(0, len(old), 32)}.difference(digests)
        names = [_head_name(view.file.position), *(digest.hex() for digest in outdated)]
        view.file.advance(replay.size, names)


class _UnhashedHistory(AuditHistory):
    """A history from the stored view, whose attachments have not all been hashed again.

    One that has changed must not pass for erased text: a rule would skip its check, and the view
    would remember that as a check that held.
    """

    def __init__(
        self,
        source: LedgerSource,
        catalog: Catalog,
        store: PageStore,
        parts: HistoryParts,
        view: StoredView,
        absent: Container[str],
    ) -> None:
        super().__init__(source, catalog, store, parts)
        self._view, self._absent = view, absent

    def content(self, name: str) -> bytes | None:
        """Return an attachment's content, or discard the view and raise CacheUnusable."""
        content = super().content(name)
        if (content is None) != (name in self._absent):
            self._give_up(name)
        return content

    def require_known_unreadable(self, name: str) -> None:
        """Discard the view and raise CacheUnusable, unless the attachment was absent before."""
        if name not in self._absent:
            self._give_up(name)

    def _give_up(self, name: str) -> NoReturn:
        self._view.file.discard()
        raise CacheUnusable(f"attachment {name} has changed; see: evalledger audit")


def require_erasures_seen(audit_pass: AuditPass) -> None:
    """Raise CacheUnusable if the pass has read an attachment whose erasure is signed.

    Its findings would lack the erasure's warning, and its states might quote the text.
    """
    if any(
        name not in audit_pass.found.absent for name in audit_pass.replay.state(ERASURES, NOTICES)
    ):
        raise CacheUnusable("an attachment was erased after it was last hashed")


def _head_name(position: int) -> str:
    return f"audit of {position} events"
