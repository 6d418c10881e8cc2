"""Sharing an audit among processes.

Each process reads the whole ledger and keeps every state, but checks only the pages that it reaches
first, and follows the others. A worker's findings count if it read the same rows as the main
process, and no one finds a bad signature, which is all that following takes on trust. Otherwise,
or if a worker dies, the audit starts again in one process.
"""

import signal
from collections.abc import Callable, Generator, Iterable
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, Any

from ..errors import EvalledgerError
from ..rules import checks
from ..rules.aggregate import Catalog
from ..store.source import LedgerSource, StoredLeaf
from .audit_pass import AuditPass, Findings, pages

if TYPE_CHECKING:
    from multiprocessing.connection import Connection


@dataclass(frozen=True)
class AuditWorkers:
    """How to start the processes that help with an audit."""

    count: int
    """How many to start, besides the main process."""
    reopen: Callable[[], tuple[LedgerSource, Catalog]]
    """Opens the ledger in each worker. It must be picklable."""


class Diverged(Exception):
    """The workers' results cannot be used, so the audit must start again in one process."""


def share_pages(
    audit_pass: AuditPass, rest: Iterable[list[StoredLeaf]], workers: AuditWorkers, size: int
) -> Generator[None]:
    """Check the remaining pages of ``size`` rows together with workers, and yield after each.

    Raises:
        Diverged: ``audit_pass`` holds unchecked pages, and must be discarded.
    """
    findings_by_page: dict[int, Findings] = {}
    followed: dict[int, bytes] = {}
    with _start_workers(audit_pass, workers, size) as pool:
        for page in rest:
            start = audit_pass.replay.size
            if pool.claimed.value > start and len(page) == size:
                audit_pass.follow(page)
                followed[start] = audit_pass.digest.value()
            else:
                pool.claimed.value = start + size
                findings_by_page[start] = _require_valid_signatures(audit_pass.check(page))
            pool.collect_reports(0)
            yield
        while not followed.keys() <= pool.reports.keys():
            pool.collect_reports(None)
    for start, digest in followed.items():
        their_digest, findings_by_page[start] = pool.reports[start]
        if their_digest != digest:
            raise Diverged
    for start in sorted(findings_by_page):
        audit_pass.found.extend(findings_by_page[start])


def _require_valid_signatures(found: Findings) -> Findings:
    if checks.SIGNATURE in found.counts:
        raise Diverged
    return found


class _WorkerPool:
    def __init__(self, claimed: Any) -> None:
        self.claimed = claimed
        """The end of the last page that anyone took. A race for it only checks a page twice."""
        self.pipes: list[Connection] = []
        self.reports: dict[int, tuple[bytes, Findings]] = {}

    def collect_reports(self, timeout: float | None) -> None:
        """Receive what the workers have sent, waiting up to ``timeout`` seconds."""
        from multiprocessing.connection import wait

        if timeout is None and not self.pipes:
            raise Diverged
        ready = wait(self.pipes, timeout)
        for pipe in [each for each in self.pipes if each in ready]:
            try:
                while pipe.poll():
                    start, digest, found = pipe.recv()
                    self.reports[start] = digest, _require_valid_signatures(found)
            except (EOFError, OSError):
                self.pipes.remove(pipe)
                pipe.close()


@contextmanager
def _start_workers(
    audit_pass: AuditPass, workers: AuditWorkers, size: int
) -> Generator[_WorkerPool]:
    from multiprocessing import get_context

    context, start = get_context("spawn"), audit_pass.replay.size
    try:
        pool = _WorkerPool(context.RawValue("q", start))
    except OSError:
        raise Diverged from None
    started: list[Any] = []
    try:
        with suppress(OSError):  # If some cannot start, the others take their pages.
            for _ in range(workers.count):
                ours, theirs = context.Pipe(duplex=False)
                pool.pipes.append(ours)
                with closing(theirs):
                    task = (workers.reopen, audit_pass.until, start, size, pool.claimed, theirs)
                    process = context.Process(target=_work, args=task, daemon=True)
                    process.start()
                started.append(process)
        yield pool
    finally:
        for process in started:
            process.kill()
            process.join()
        for pipe in pool.pipes:
            pipe.close()


def _work(
    reopen: Callable[[], tuple[LedgerSource, Catalog]],
    until: int | None,
    first: int,
    size: int,
    claimed: Any,
    pipe: "Connection",
) -> None:
    """Run one worker: check the pages that no other process has claimed, and send findings."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # The main process meets the same error, and reports it.
    with suppress(EvalledgerError, OSError):
        audit_pass = AuditPass(*reopen(), until)
        rows = audit_pass.source.rows()
        for page in pages(islice(rows, first), size):
            audit_pass.follow(page)
        for page in pages(rows, size):
            start = audit_pass.replay.size
            if claimed.value > start or len(page) < size:
                audit_pass.follow(page)
            else:
                claimed.value = start + size
                found = audit_pass.check(page)
                pipe.send((start, audit_pass.digest.value(), found))
