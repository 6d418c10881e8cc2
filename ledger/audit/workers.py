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
    count: int
    """How many to start, besides the main process."""
    reopen: Callable[[], tuple[LedgerSource, Catalog]]
    """Called in each of them, so it must be fit to pickle."""


class Diverged(Exception):
    """The walk has followed pages that it cannot count as checked."""


def share(
    walk: AuditPass, rest: Iterable[list[StoredLeaf]], workers: AuditWorkers, size: int
) -> Generator[None]:
    """Take pages of ``size`` rows into ``walk``, and yield after each.

    Raises:
        Diverged: ``walk`` is of no further use.
    """
    own: dict[int, Findings] = {}
    followed: dict[int, bytes] = {}
    with _team(walk, workers, size) as team:
        for page in rest:
            start = walk.replay.size
            if team.claimed.value > start and len(page) == size:
                walk.follow(page)
                followed[start] = walk.digest.value()
            else:
                team.claimed.value = start + size
                own[start] = _sound(walk.check(page))
            team.listen(0)
            yield
        while not followed.keys() <= team.reports.keys():
            team.listen(None)
    for start, digest in followed.items():
        their_digest, own[start] = team.reports[start]
        if their_digest != digest:
            raise Diverged
    for start in sorted(own):
        walk.found.extend(own[start])


def _sound(found: Findings) -> Findings:
    if checks.SIGNATURE in found.counts:
        raise Diverged
    return found


class _Team:
    def __init__(self, claimed: Any) -> None:
        self.claimed = claimed
        """The end of the last page that anyone took. A race for it only checks a page twice."""
        self.pipes: list[Connection] = []
        self.reports: dict[int, tuple[bytes, Findings]] = {}

    def listen(self, timeout: float | None) -> None:
        from multiprocessing.connection import wait

        if timeout is None and not self.pipes:
            raise Diverged
        ready = wait(self.pipes, timeout)
        for pipe in [each for each in self.pipes if each in ready]:
            try:
                while pipe.poll():
                    start, digest, found = pipe.recv()
                    self.reports[start] = digest, _sound(found)
            except (EOFError, OSError):
                self.pipes.remove(pipe)
                pipe.close()


@contextmanager
def _team(walk: AuditPass, workers: AuditWorkers, size: int) -> Generator[_Team]:
    from multiprocessing import get_context

    context, start = get_context("spawn"), walk.replay.size
    try:
        team = _Team(context.RawValue("q", start))
    except OSError:
        raise Diverged from None
    started: list[Any] = []
    try:
        with suppress(OSError):  # Those that do start take all the more pages.
            for _ in range(workers.count):
                ours, theirs = context.Pipe(duplex=False)
                team.pipes.append(ours)
                with closing(theirs):
                    task = (workers.reopen, walk.until, start, size, team.claimed, theirs)
                    process = context.Process(target=_work, args=task, daemon=True)
                    process.start()
                started.append(process)
        yield team
    finally:
        for process in started:
            process.kill()
            process.join()
        for pipe in team.pipes:
            pipe.close()


def _work(
    reopen: Callable[[], tuple[LedgerSource, Catalog]],
    until: int | None,
    first: int,
    size: int,
    claimed: Any,
    pipe: "Connection",
) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # The main process meets the same error, and reports it.
    with suppress(EvalledgerError, OSError):
        walk = AuditPass(*reopen(), until)
        rows = walk.source.rows()
        for page in pages(islice(rows, first), size):
            walk.follow(page)
        for page in pages(rows, size):
            start = walk.replay.size
            if claimed.value > start or len(page) < size:
                walk.follow(page)
            else:
                claimed.value = start + size
                found = walk.check(page)
                pipe.send((start, walk.digest.value(), found))
