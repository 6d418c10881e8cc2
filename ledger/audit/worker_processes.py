"""The processes that help with an audit, and the messages between them and the main one."""

import marshal
import signal
from collections.abc import Callable, Generator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from ..errors import EvalledgerError
from ..rules.aggregate import Catalog
from ..store.source import IndexColumns, LedgerSource, StoredLeaf
from .lookahead import Lookahead, OpenPage, PageResult
from .paging import PageStore, dump_in_pages, load_from_pages
from .replay import AuditHistory
from .stream_states import PackedStreams

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor
    from multiprocessing.connection import Connection

Reopen = Callable[[], tuple[LedgerSource, Catalog]]


class NewPage(NamedTuple):
    """The next rows, as ``row_bytes`` gives them."""

    start: int
    rows: bytes
    names: Sequence[str]
    hashes: Sequence[bytes]


class FinishPage(NamedTuple):
    """The oldest open page is as it was assumed to be, and these are states at its end."""

    states: Sequence[PackedStreams]


class WorkerLost(Exception):
    """No worker could start, one has died, or a state cannot be sent to them."""


@dataclass(eq=False)
class Worker:
    """The main process's end of one worker."""

    pipe: "Connection"
    sender: "ThreadPoolExecutor"
    """Sends in order, so that the main process need not wait while the worker is busy."""
    has_started: bool = False
    pages: int = 0
    """How many pages it has yet to report on."""


class WorkerPool:
    """The workers of one audit."""

    def __init__(self) -> None:
        self.workers: list[Worker] = []

    def __len__(self) -> int:
        return len(self.workers)

    def all_have_started(self, timeout: float) -> bool:
        """Say whether no worker is still starting. Those that could not are left out."""
        for worker in list(self.workers):
            try:
                if not worker.has_started and worker.pipe.poll(timeout):
                    worker.has_started = worker.pipe.recv()
            except (EOFError, OSError):
                self.workers.remove(worker)
        return all(worker.has_started for worker in self.workers)

    def send_history(self, replay: AuditHistory) -> None:
        """Give each worker a copy of the history so far, or raise WorkerLost."""
        parts, store = replay.parts(), replay.store
        if parts is None or not self.workers:
            raise WorkerLost
        numbers = dump_in_pages(parts, store)
        try:
            for worker in self.workers:
                worker.pipe.send((len(store), numbers))
                for number in range(len(store)):
                    worker.pipe.send(store.content(number))
        except OSError:
            raise WorkerLost from None
        finally:
            for number in numbers:
                store.forget(number)

    def least_busy(self, limit: int) -> Worker | None:
        """Return the worker with the fewest pages to check, if it has fewer than ``limit``."""
        worker = min(self.workers, key=lambda each: each.pages)
        return worker if worker.pages < limit else None

    def send(self, message: NewPage | FinishPage, checker: Worker | None = None) -> None:
        """Send a message to every worker, and ask one of them to check the page in it."""
        for worker in self.workers:
            worker.sender.submit(worker.pipe.send, (message, worker is checker))
        if checker is not None:
            checker.pages += 1

    def receive(self, timeout: float | None) -> dict[int, PageResult | None]:
        """Return new results by their page's start, waiting up to ``timeout`` seconds for one.

        Raises:
            WorkerLost: A worker has died.
        """
        from multiprocessing.connection import wait

        results: dict[int, PageResult | None] = {}
        try:
            wait([worker.pipe for worker in self.workers], timeout)
            for worker in self.workers:
                while worker.pipe.poll():
                    start, results[start] = worker.pipe.recv()
                    worker.pages -= 1
        except (EOFError, OSError):
            raise WorkerLost from None
        return results


@contextmanager
def started_workers(count: int, reopen: Reopen) -> Generator[WorkerPool]:
    """Start workers, and end them afterwards. If some cannot start, the others do their share."""
    from concurrent.futures import ThreadPoolExecutor
    from multiprocessing import get_context

    context, pool = get_context("spawn"), WorkerPool()
    started: list[tuple[Any, Worker]] = []
    try:
        with suppress(OSError), _holding_back_ctrl_c():
            for _ in range(count):
                ours, theirs = context.Pipe()
                with closing(theirs):
                    process = context.Process(target=_work, args=(reopen, theirs), daemon=True)
                    process.start()
                pool.workers.append(Worker(ours, ThreadPoolExecutor(1)))
                started.append((process, pool.workers[-1]))
        yield pool
    finally:
        for process, worker in started:
            process.kill()
            process.join()
            worker.sender.shutdown(cancel_futures=True)
            worker.pipe.close()


@contextmanager
def _holding_back_ctrl_c() -> Generator[None]:
    """Delay Ctrl-C until the block ends. A process that it starts never gets one.

    Else a worker that is still importing would print a traceback.
    """
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    from multiprocessing.resource_tracker import ensure_running

    ensure_running()  # The first process would start it, which lets the signal through again.
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _work(reopen: Reopen, pipe: "Connection") -> None:
    """Run one worker: keep up with the main process, and check the pages that it hands over."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # The main process meets the same error, and reports it.
    with suppress(EvalledgerError, OSError, EOFError):
        source, catalog = reopen()
        pipe.send(True)
        finished = _receive_history(pipe, source, catalog)
        ahead = Lookahead(finished, catalog)
        while True:
            message, is_ours = pipe.recv()
            if isinstance(message, FinishPage):
                ahead.finish_oldest(message.states)
                finished.streams.free_memory()
                continue
            ahead.add_leaves(message.hashes)
            page = OpenPage(message.start, _Rows(message.rows), message.names)
            ahead.open_pages.append(page)
            if is_ours:
                pipe.send((page.start, ahead.check(page)))


def _receive_history(pipe: "Connection", source: LedgerSource, catalog: Catalog) -> AuditHistory:
    store, (count, numbers) = PageStore(), pipe.recv()
    for _ in range(count):
        store.add(pipe.recv())
    return AuditHistory(source, catalog, store, load_from_pages(numbers, store))


class _Rows(Sequence[StoredLeaf]):
    """The rows of a page, each made only when it is read. Most are another process's to check."""

    def __init__(self, content: bytes) -> None:
        self._rows: list[tuple[Any, ...]] = marshal.loads(content)

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: Any) -> Any:
        leaf, *columns = self._rows[int(index)]
        return StoredLeaf(leaf, IndexColumns(*columns) if columns else None)
