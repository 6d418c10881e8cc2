"""Continue an audit from the ledger's stored view.

The view holds the ``AuditPass``. Seals, trust and anchors are checked anew each time.
"""

import pickle
from contextlib import suppress
from datetime import UTC, datetime
from hashlib import sha256
from itertools import islice

from ..errors import EvalledgerError
from ..format.attachments import is_erasable
from ..format.merkle import leaf_hash
from ..rules import checks
from ..rules.aggregate import Catalog
from ..store.cache import Cache, CacheUnusable
from ..store.source import LedgerSource
from .audit_pass import AuditPass, row_bytes
from .paging import PageStore, dump_in_pages, load_from_pages
from .replay import AuditHistory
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
        was hashed whole at some time.
        """
        try:
            if not (self._name and (self._cache.folder / self._name).exists()):
                return None
            self.view = view = StoredView(self._cache, self._name)
            if until is not None and until < view.file.position:
                return None
            audit_pass = self._restore(view, until)
            last_check = view.get(_LAST_CHECK, self._cache.location)
            if last_check and self._is_database and not rehash:
                self._require_last_row(audit_pass.replay)
                self.last_check = last_check
            else:
                self._require_every_byte(audit_pass)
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

    def _restore(self, view: StoredView, until: int | None) -> AuditPass:
        if (head := view.get(_head_name(view.file.position), None)) is None:
            raise CacheUnusable("the view is damaged, or is another user's or version's")
        self._old_digests, self._head_pages = head
        store = PageStore(self._old_digests, view.page)
        parts, found, read = load_from_pages(self._head_pages, store)
        replay = AuditHistory(self._source, self._catalog, store, parts)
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


def _head_name(position: int) -> str:
    return f"audit of {position} events"
