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


class SharedCommits:
    """While one thread commits, the others queue. The next then commits several together."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._queue: list[_QueuedDecision] = []
        self._committing = False

    def decide(self, writer: Writer, decision: Decision) -> int:
        """Record a decision as ``Writer.decide`` does, and return its number of events."""
        own = _QueuedDecision(decision)
        with self._changed:
            self._queue.append(own)
        while not own.recorded.done():
            self._wait_or_commit(writer, own)
        return own.recorded.result()

    def _wait_or_commit(self, writer: Writer, own: _QueuedDecision) -> None:
        """Wait until ``own`` is recorded, or else commit the front of the queue."""
        batch: list[_QueuedDecision] = []
        try:
            with self._changed:
                self._changed.wait_for(lambda: own.recorded.done() or not self._committing)
                if own.recorded.done():
                    return
                batch = self._queue[:_MOST_IN_A_COMMIT]
                del self._queue[:_MOST_IN_A_COMMIT]
                self._committing = True
            _commit(writer, batch)
        except BaseException as error:
            for each in batch:
                if not each.recorded.done():
                    each.recorded.set_exception(error)
            raise
        finally:
            if batch:
                with self._changed:
                    self._committing = False
                    self._changed.notify_all()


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
