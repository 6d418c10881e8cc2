"""Keeping a site up to date with a ledger that others write to.

While a database grows, only its new events are checked. After any other change, such as an edit
from outside or the end of a writer's work, every byte is checked again.
"""

import gc
import logging
import secrets
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, closing, suppress
from dataclasses import dataclass
from pathlib import Path
from time import monotonic
from typing import NamedTuple, Protocol, TypeVar, cast

from ....ledger.audit.audited import Audited
from ....ledger.errors import EvalledgerError
from ....ledger.store.archive import Archive
from ....ledger.store.postgres_url import is_url
from ....ledger.store.source import Database
from ....projections.site.contents import SiteOptions
from ....projections.site.site import Site
from ...operations.locations import file_at, open_source

T = TypeVar("T")

WORTH_WAITING_SECONDS = 2.0
"""A reader waits this long for a new audit, if the last one took less. Else the old pages serve."""
_WAIT_AFTER_DAMAGE_SECONDS = 60.0
_log = logging.getLogger(__name__)


class Auditor(Protocol):
    """Audits the followed ledger."""

    def __call__(self, *, rehash: bool) -> AbstractContextManager[Audited]:
        """Audit it and keep it open. Without ``rehash``, only new events need be checked."""
        ...


class _Stamp(NamedTuple):
    """What a ledger looks like from outside. It is quick to read, and differs after a change."""

    files: list[tuple[str, int, int, int]]
    events: int = 0
    seal: bytes | None = None


@dataclass(frozen=True)
class _AuditedSite:
    site: Site
    version: str
    stamp: _Stamp
    """As it was just before the audit."""
    seconds: float
    resources: ExitStack


class LedgerFollower:
    """Holds the site of the newest audit, and audits again in the background after a change.

    ``first`` is the audit to start from, not yet entered.

    Raises:
        EvalledgerError: The ledger cannot be read at all.
    """

    def __init__(
        self, location: str, first: AbstractContextManager[Audited], auditor: Auditor
    ) -> None:
        self._location, self._auditor = location, auditor
        self._reading, self._starting = threading.Lock(), threading.Lock()
        self._thread: threading.Thread | None = None
        self._failure: str | None = None
        self._is_suspect = False
        """Whether reading met something that the current audit did not expect."""
        with closing(open_source(location)) as source:
            self._is_archive = isinstance(source, Archive)
        self._current = self._site_of(first, self._stamp())
        # After so many new objects a full collection is due, and no reader should wait for it.
        gc.collect()

    def read(self, use: Callable[[Site], T]) -> T:
        """Call ``use`` with the newest site, which no other thread touches meanwhile.

        Raises:
            EvalledgerError: The ledger has changed, and can no longer be read.
        """
        is_quick = self._current.seconds < WORTH_WAITING_SECONDS
        self._catch_up(WORTH_WAITING_SECONDS if is_quick else 0)
        try:
            return self._read_current(use)
        except EvalledgerError:
            # An old event or the cache may be damaged, which only a whole audit can tell.
            self._is_suspect = True
        self._catch_up(_WAIT_AFTER_DAMAGE_SECONDS)
        return self._read_current(use)

    def state(self) -> dict[str, object]:
        """Return which audit the pages are of, and whether a newer one is under way."""
        checking = self._audit_if_changed()
        if self._failure is not None:
            return {"version": None, "checking": checking}
        return {"version": self._current.version, "checking": checking}

    def close(self) -> None:
        """Close the ledger."""
        with self._reading:
            self._current.resources.close()

    def _read_current(self, use: Callable[[Site], T]) -> T:
        with self._reading:
            if self._failure is not None:
                raise EvalledgerError(self._failure)
            return use(self._current.site)

    def _catch_up(self, seconds: float) -> None:
        """Wait at most so long for an audit of the ledger as it is now."""
        deadline = monotonic() + seconds
        # An audit that is under way may have begun before the change that this reader expects.
        if (earlier := self._thread) is not None:
            earlier.join(seconds)
        if self._audit_if_changed() and (thread := self._thread) is not None:
            thread.join(max(0, deadline - monotonic()))

    def _audit_if_changed(self) -> bool:
        """Start an audit if one is due, and say whether one is under way."""
        with self._starting:
            if self._thread is not None and self._thread.is_alive():
                return True
            is_sound = self._failure is None and not self._is_suspect
            with suppress(EvalledgerError):  # The audit will say what is wrong.
                if is_sound and self._stamp() == self._current.stamp:
                    return False
            self._is_suspect = False
            thread = threading.Thread(target=self._replace, args=[is_sound], daemon=True)
            thread.start()
            self._thread = thread
            return True

    def _replace(self, is_sound: bool) -> None:
        try:
            newer = self._newer_site(is_sound)
        except EvalledgerError as error:
            self._failure = str(error)
            return
        except Exception as error:
            # Whatever went wrong, the old pages must not go on passing for the newest.
            _log.exception("the ledger could not be audited again")
            self._failure = f"the ledger could not be audited again: {error!r}"
            return
        with self._reading:
            older, self._current, self._failure = self._current, newer, None
            older.resources.close()

    def _newer_site(self, is_sound: bool) -> _AuditedSite:
        stamp = self._stamp()
        if is_sound and stamp.events > self._current.stamp.events:
            with suppress(EvalledgerError):
                return self._site_of(self._auditor(rehash=False), stamp)
        return self._site_of(self._auditor(rehash=True), stamp)

    def _site_of(self, audit: AbstractContextManager[Audited], stamp: _Stamp) -> _AuditedSite:
        began, version = monotonic(), secrets.token_hex(8)
        with ExitStack() as resources:
            options = SiteOptions(with_text=True, version=version)
            site = Site(resources.enter_context(audit), options)
            site.prepare()
            return _AuditedSite(site, version, stamp, monotonic() - began, resources.pop_all())

    def _stamp(self) -> _Stamp:
        files = [] if is_url(self._location) else _file_stamps(file_at(self._location))
        if self._is_archive:
            return _Stamp(files)
        with closing(open_source(self._location)) as source:
            if isinstance(source, Archive):
                return _Stamp(files)
            database = cast("Database", source)
            return _Stamp(files, database.size(), database.newest_seal())


def _file_stamps(path: Path) -> list[tuple[str, int, int, int]]:
    """Return the size and time of a file and its write-ahead log, or of a folder's entries."""
    stamps: list[tuple[str, int, int, int]] = []
    paths = [path, Path(f"{path.resolve()}-wal")]
    with suppress(OSError):
        paths += sorted(path.iterdir())
    for each in paths:
        with suppress(OSError):
            status = each.stat()
            # Merely reading a database makes an empty log beside it.
            if status.st_size:
                stamps.append((each.name, status.st_ino, status.st_size, status.st_mtime_ns))
    return stamps
