"""Letting the cells that run at once share a commit, since each commit waits for the disk."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field

from ....ledger.errors import InputError, RefusedError
from ....ledger.rules.aggregate import Context
from ....ledger.write.writer import EventDraft, Writer

Decision = Callable[[Context], Sequence[EventDraft]]

# Each cell waits for its whole commit, so large ones would make all cells idle at the same time.
_MOST_IN_A_COMMIT = 8


@dataclass
class _QueuedDecision:
    decision: Decision
    drafted: int = 0
    recorded: Future[int] = field(default_factory=Future[int])
    woken: threading.Event = field(default_factory=threading.Event)
    """Set once it is recorded, or is at the front of the queue."""


class SharedCommits:
    """The thread at the front of a queue commits its own decision, and those behind it.

    It then wakes only their threads and the new front, since waking costs as much as signing.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._queue: list[_QueuedDecision] = []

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
            own.woken.wait()
        if not own.recorded.done():
            self._commit_the_front(writer)
        return own.recorded.result()

    def _commit_the_front(self, writer: Writer) -> None:
        with self._lock:
            batch = self._queue[:_MOST_IN_A_COMMIT]
        try:
            _commit(writer, batch)
        except BaseException as error:
            for each in batch:
                if not each.recorded.done():
                    each.recorded.set_exception(error)
        with self._lock:
            del self._queue[: len(batch)]
            to_wake = batch[1:] + self._queue[:1]
        for each in to_wake:
            each.woken.set()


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
            batch[0].recorded.set_exception(refusal)
            return
        # Nothing was stored. One cell's fault must not fail the others.
        for each in batch:
            _commit(writer, [each])
    else:
        for each in batch:
            each.recorded.set_result(each.drafted)
