"""Letting the cells that run at once share a commit, since each commit waits for the disk."""

import threading
from collections.abc import Callable, Iterator, Sequence
from time import perf_counter

from ....ledger.errors import InputError, RefusedError
from ....ledger.rules.aggregate import Context
from ....ledger.write.writer import EventDraft, Writer

Decision = Callable[[Context], Sequence[EventDraft]]

# Each cell waits for its whole commit, so large ones would make all cells idle at the same time.
# They pay only on a slow disk, where a commit may take about as long to sign as to store.
_MOST_ON_A_FAST_DISK = 4
_SECONDS_FOR_A_DECISION = 0.001


class _QueuedDecision:
    """A decision, and what came of it. A future and an event would cost as much as signing it."""

    def __init__(self, decision: Decision) -> None:
        self.decision = decision
        self.drafted = 0
        self.is_done = False
        self.error: BaseException | None = None
        self.asleep = threading.Lock()
        """Released once it is done, or is at the front of the queue."""
        self.asleep.acquire()

    def end(self, error: BaseException | None = None) -> None:
        if not self.is_done:
            self.is_done, self.error = True, error


class SharedCommits:
    """The thread at the front of a queue commits its own decision, and those behind it.

    It then wakes only their threads and the new front, since waking a thread is slow.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._queue: list[_QueuedDecision] = []
        self._quickest_commit: float | None = None

    def decide(self, writer: Writer, decision: Decision) -> int:
        """Record a decision as ``Writer.decide`` does, and return its number of events."""
        # The main thread runs cells only by itself, and Ctrl-C could strand it in the queue.
        if threading.current_thread() is threading.main_thread():
            return len(writer.decide(decision))
        own = _QueuedDecision(decision)
        with self._lock:
            self._queue.append(own)
            must_wait = len(self._queue) > 1
        if must_wait:
            own.asleep.acquire()
        if not own.is_done:
            self._commit_the_front(writer)
        if own.error is not None:
            raise own.error
        return own.drafted

    def _commit_the_front(self, writer: Writer) -> None:
        worth_waiting_for = int((self._quickest_commit or 0) / _SECONDS_FOR_A_DECISION)
        with self._lock:
            batch = self._queue[: max(_MOST_ON_A_FAST_DISK, worth_waiting_for)]
        began = perf_counter()
        try:
            _commit(writer, batch)
        except BaseException as error:
            for each in batch:
                each.end(error)
        seconds = perf_counter() - began
        if any(each.drafted and each.error is None for each in batch):
            self._quickest_commit = min(seconds, self._quickest_commit or seconds)
        with self._lock:
            del self._queue[: len(batch)]
            to_wake = batch[1:] + self._queue[:1]
        for each in to_wake:
            each.asleep.release()


def _commit(writer: Writer, batch: Sequence[_QueuedDecision]) -> None:
    def all_drafts(context: Context) -> Iterator[EventDraft]:
        for each in batch:
            drafts = each.decision(context)
            each.drafted = len(drafts)
            yield from drafts

    try:
        writer.decide(all_drafts)
    except (RefusedError, InputError) as refusal:
        if len(batch) == 1:
            batch[0].end(refusal)
            return
        # Nothing was stored. One cell's fault must not fail the others.
        for each in batch:
            _commit(writer, [each])
    else:
        for each in batch:
            each.end()
