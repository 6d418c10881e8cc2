"""Sharing an audit among processes.

The main process reads each row once, adds it to the tree, and sends it to every worker. One process
then checks the page, ahead of the earlier ones (``lookahead.py``). The main process takes the
results in order, and passes their states on. So each event is parsed, verified and judged once.

If a page has a bad signature or a wrongly named stream, or if a worker dies, the results of later
pages are dropped. The main process then goes on alone, from the last page that it finished.
"""

import re
from binascii import a2b_base64
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from ..errors import InputError
from ..format.leaf import Leaf
from ..format.merkle import TreeEdge, leaf_hash
from ..rules import checks
from ..rules.aggregate import Catalog
from ..rules.keys import STREAM
from ..store.source import LedgerSource, StoredLeaf
from .audit_pass import AuditPass, row_bytes
from .lookahead import Lookahead, OpenPage, PageResult
from .page_checker import CheckedPage
from .stream_states import pack
from .worker_processes import FinishPage, NewPage, Worker, WorkerLost, WorkerPool, started_workers

_START_OF_BODY = slice(len(b'{"payload":"'), len(b'{"payload":"') + 320)
_STREAM_FIELD = re.compile(rb'"stream":"([^"\\]+)"')
_PAGES_PER_WORKER = 3
"""How many pages a worker is given at once, so that it never waits for the main process."""


@dataclass(frozen=True)
class AuditWorkers:
    """How to start the processes that help with an audit."""

    count: int
    """How many to start, besides the main process."""
    reopen: Callable[[], tuple[LedgerSource, Catalog]]
    """Opens the ledger in each worker, for its attachments. It must be picklable."""
    patience: float = 0
    """How many seconds to wait for them at a time. Meanwhile the main process checks no page."""


class _Mistaken(Exception):
    """What the checks of later pages took on trust is not so."""


def share_pages(
    audit_pass: AuditPass, rest: Iterator[list[StoredLeaf]], workers: AuditWorkers
) -> Generator[None]:
    """Check pages together with workers, and yield after each. Some of ``rest`` may be left."""
    with started_workers(workers.count, workers.reopen) as pool:
        while not pool.all_have_started(workers.patience):
            if (page := next(rest, None)) is None:
                return
            audit_pass.check(page)
            yield
        shared = _SharedPass(audit_pass, pool, workers.patience)
        with suppress(WorkerLost, _Mistaken):
            pool.send_history(audit_pass.replay)
            for page in rest:
                shared.add(page)
                yield
            shared.finish_pages(leave=0)
    for rows in shared.unfinished():
        audit_pass.check(rows)
        yield


class _SharedPass:
    """The main process's part: it hands out pages, checks some itself, and finishes all."""

    def __init__(self, audit_pass: AuditPass, pool: WorkerPool, patience: float) -> None:
        self._pass, self._pool, self._patience = audit_pass, pool, patience
        self._ahead = Lookahead(audit_pass.replay, audit_pass.catalog)
        self._results: dict[int, PageResult | None] = {}
        self._row_bytes: dict[int, bytes] = {}

    def add(self, rows: list[StoredLeaf]) -> None:
        """Open the next page, and have some process check it."""
        replay, pool = self._pass.replay, self._pool
        page = OpenPage(replay.tree.size, rows, [_stream_of(row) for row in rows])
        hashes = [leaf_hash(row.leaf) for row in rows]
        replay.add_leaves(hashes)
        self._ahead.open_pages.append(page)
        self._row_bytes[page.start] = content = row_bytes(rows)
        # Replaying rows ahead needs the keys of their time, so nothing overtakes a change of keys.
        in_order = STREAM in page.streams
        worker = None if in_order else self._worker_for_next_page()
        pool.send(NewPage(page.start, content, page.names, hashes), checker=worker)
        if in_order:
            self._results[page.start] = None
        elif worker is None:
            self._results[page.start] = self._ahead.check(page)
        self.finish_pages(leave=0 if in_order else 2 * _PAGES_PER_WORKER * (len(pool) + 1))

    def _worker_for_next_page(self) -> Worker | None:
        self._results |= self._pool.receive(0)
        if self._patience and self._pool.least_busy(_PAGES_PER_WORKER) is None:
            self._results |= self._pool.receive(self._patience)
        return self._pool.least_busy(_PAGES_PER_WORKER)

    def finish_pages(self, leave: int) -> None:
        """Finish the oldest pages that have results. Wait while more than ``leave`` are open."""
        open_pages = self._ahead.open_pages
        while open_pages:
            if open_pages[0].start in self._results:
                self._finish(open_pages[0])
            elif len(open_pages) > leave:
                self._results |= self._pool.receive(None)
            else:
                return

    def _finish(self, page: OpenPage) -> None:
        replay, result = self._pass.replay, self._results.pop(page.start)
        content = self._row_bytes.pop(page.start)
        if result is None or not _is_as_assumed(result.checked, page):
            self._check_in_order(page)
            return
        self._ahead.finish_oldest(result.states)
        for index, outline in enumerate(result.checked.outlines, page.start):
            replay.add_outline(index, outline)
        replay.edge = TreeEdge.of(replay.tree.node, page.start + len(page.rows))
        self._pass.add(result.checked, content)
        self._pool.send(FinishPage(result.states))

    def _check_in_order(self, page: OpenPage) -> None:
        self._ahead.open_pages.popleft()
        if not _is_as_assumed(self._pass.check(page.rows), page):
            raise _Mistaken
        replay = self._pass.replay
        records = {name: record for name in page.streams if (record := replay.record(name))}
        states = pack(records, self._pass.catalog)
        if sum(len(packed.names) for packed in states) < len(records):
            raise WorkerLost
        self._pool.send(FinishPage(states))

    def unfinished(self) -> list[Sequence[StoredLeaf]]:
        """Return the rows of the pages that are still open. Their leaves are in the tree."""
        return [page.rows for page in self._ahead.open_pages]


def _is_as_assumed(checked: CheckedPage, page: OpenPage) -> bool:
    return checks.SIGNATURE not in checked.found.counts and checked.streams == page.names


def _stream_of(row: StoredLeaf) -> str:
    """Guess a row's stream cheaply. The page's check shows whether the guess was right."""
    if row.columns is not None:
        return str(row.columns.stream)
    with suppress(ValueError):
        if found := _STREAM_FIELD.search(a2b_base64(row.leaf[_START_OF_BODY])):
            return found[1].decode()
    try:
        return Leaf.parse(row.leaf).body.stream
    except InputError:
        return ""
