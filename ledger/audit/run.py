"""The audit: bytes, signatures, chains, attachments, every rule, then seals and trust.

It reads each event once, holds one page, and keeps going after a finding.
"""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing, suppress
from itertools import islice

from ..errors import InputError
from ..format.note import NoteError
from ..format.seal import Seal
from ..rules.aggregate import Catalog
from ..store import cache as caching
from ..store.cache import Cache, CacheUnusable
from ..store.source import LedgerSource
from .audit_pass import PAGE, AuditPass, pages
from .audited import Audited
from .final_checks import FinalChecks
from .resume import SavedAudit, require_erasures_seen
from .trust import Trust as Trust
from .trust import check_trust as check_trust
from .workers import AuditWorkers, share_pages

# Starting a process costs about as much as checking this many events.
_WORTH_WORKERS = 2048


def audit(
    source: LedgerSource,
    catalog: Catalog,
    trust: Trust,
    *,
    until: int | None = None,
    workers: AuditWorkers | None = None,
    cache: Cache | None = None,
    rehash: bool = True,
    progress: Callable[[int], None] | None = None,
) -> Audited:
    """Audit a ledger. With ``until``, later events are authenticated but not replayed.

    Neither ``workers`` nor ``cache`` changes the outcome. Without ``rehash``, the events that an
    earlier audit of this database checked are not read again, and the result says when that was.

    Raises:
        InputError: The source cannot be read, or has fewer events than ``until``.
    """
    # Seals come first: the events that a writer adds meanwhile are then merely unsealed.
    seals = source.seals()
    expected = _claimed_size(seals)

    def run(*, rehash: bool) -> Audited:
        saved = SavedAudit(source, catalog, cache) if cache else None
        audit_pass = saved.load(until, rehash=rehash) if saved else None
        audit_pass = audit_pass or AuditPass(source, catalog, until)
        known, is_quick = audit_pass.replay.size, bool(saved and saved.last_check)
        # Workers could not tell that an old attachment has changed, so they need all hashed first.
        if is_quick and workers and expected - known > 2 * _WORTH_WORKERS + known // 4:
            raise CacheUnusable("too much is new to check it in one process")
        with closing(_check_pages(audit_pass, None if is_quick else workers, expected)) as steps:
            for _ in steps:
                if progress:
                    progress(audit_pass.replay.size)
        size = audit_pass.replay.size
        if until is not None and until > size:
            raise InputError(f"the ledger has {size} events, so it never had {until}")
        if saved is None or size < caching.SMALLEST:
            return FinalChecks(audit_pass).finish(seals, trust)
        if is_quick:
            require_erasures_seen(audit_pass)
        # A few new events are checked again sooner than the states are written.
        saved.save(audit_pass, with_states=size >= known + min(PAGE, known // 50 + 1))
        return FinalChecks(audit_pass, saved.view, saved.last_check).finish(seals, trust)

    if not rehash:
        with suppress(CacheUnusable):
            return run(rehash=False)
    return run(rehash=True)


def _claimed_size(seals: Sequence[bytes]) -> int:
    """Return the last seal's size, unverified. It only decides when workers start."""
    with suppress(NoteError, IndexError):
        return Seal.parse(seals[-1]).size
    return 0


def _check_pages(
    audit_pass: AuditPass, workers: AuditWorkers | None, expected: int
) -> Generator[None]:
    """Check the remaining pages, with workers if there are many, and yield after each."""
    replay, until = audit_pass.replay, audit_pass.until
    rows = audit_pass.source.rows(replay.size)
    replayed = pages(islice(rows, None if until is None else until - replay.size), PAGE)
    # Each worker is sent the history so far, which does not pay for a short tail.
    worth = _WORTH_WORKERS + replay.size // 50
    alone_until = replay.size + (0 if expected >= replay.size + 2 * worth else worth)
    for page in replayed:
        audit_pass.check(page)
        yield
        if workers and replay.size >= alone_until and len(page) == PAGE:
            yield from share_pages(audit_pass, replayed, workers)
            workers = None
    for page in pages(rows, PAGE):
        audit_pass.check(page)
        yield
