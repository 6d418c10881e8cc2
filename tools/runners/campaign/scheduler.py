"""Working through the cells of a run, on one runtime or on several at once."""

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from ....domain.campaign.aggregates import cells_of
from ....domain.campaign.cell_events import AnyCell, CellAborted, cell_stream
from ....domain.campaign.cell_state import Cell
from ....domain.campaign.plan import AnyCells
from .attempt import RunContext
from .designs import attempt_at
from .parallel.workers import close_all
from .runtime import CellRuntime

# An arena that fails this many new cells in a row is down, and going on would only use up attempts.
_STOP_AFTER = 10
# Fewer are enough to put off the retries, which would meet the same outage at once.
_NO_RETRIES_AFTER = 3

Progress = Callable[[int, int], None]


@dataclass
class RunTally:
    """What this run did."""

    completed: int = 0
    aborts: list[tuple[AnyCell, CellAborted]] = field(
        default_factory=list[tuple[AnyCell, CellAborted]]
    )
    gave_up: bool = False
    """The arena seemed to be down, so attempts were left unused."""


class CellScheduler:
    """Hands unsettled cells to the runtimes, until all are settled or the arena seems down."""

    def __init__(self, run_context: RunContext, cells: AnyCells, progress: Progress) -> None:
        self.tally = RunTally()
        self._run_context, self._cells, self._progress = run_context, cells, progress
        self._lock = threading.Lock()
        self._stop = threading.Event()
        self._failures_in_a_row = self._done = 0

    def work(self, runtimes: Sequence[CellRuntime]) -> RunTally:
        """Go over the cells in passes, so that a retry comes as late as it can."""
        while not self._stop.is_set():
            waiting, before = self._waiting(), (self.tally.completed, len(self.tally.aborts))
            self._done = len(self._cells) - len(waiting)
            self._progress(self._done, len(self._cells))
            queue = map(self._cells.cell_at, waiting)
            if len(runtimes) == 1:
                self._work_through(runtimes[0], queue)
            else:
                self._in_parallel(runtimes, queue)
            if before == (self.tally.completed, len(self.tally.aborts)):
                break
            failed = {cell.cell_id for cell, _ in self.tally.aborts}
            if self._failures_in_a_row >= _NO_RETRIES_AFTER or (
                len(failed) > 1 and not self.tally.completed
            ):
                self.tally.gave_up = bool(self._waiting())
                break
        return self.tally

    def _waiting(self) -> list[int]:
        """Return the positions of the unsettled cells, those with the fewest attempts first."""
        plan, fresh = self._run_context.plan, Cell()
        with self._run_context.writer.view() as context:
            states = cells_of(context, plan.campaign_id)
        waiting: list[tuple[int, int]] = []
        for position, cell in zip(self._cells.positions, self._cells, strict=True):
            state = states.get(cell_stream(plan.campaign_id, cell), fresh) if states else fresh
            if not state.settled(plan.conditions.max_attempts):
                waiting.append((state.attempts, position))
        return [position for _, position in sorted(waiting)]

    def _work_through(self, runtime: CellRuntime, queue: Iterator[AnyCell]) -> None:
        while not self._stop.is_set():
            with self._lock:
                cell = next(queue, None)
            if cell is None:
                return
            self._run_context.watch.require_unchanged()
            attempt = attempt_at(self._run_context, cell)
            ending = attempt.run(runtime)
            with self._lock:
                if isinstance(ending, CellAborted):
                    self.tally.aborts.append((cell, ending))
                    self._failures_in_a_row += attempt.number == 1
                elif ending is not None:
                    self.tally.completed += 1
                    self._failures_in_a_row, self._done = 0, self._done + 1
                    self._progress(self._done, len(self._cells))
                if self._failures_in_a_row >= _STOP_AFTER:
                    self.tally.gave_up = True
                    self._stop.set()

    def _in_parallel(self, runtimes: Sequence[CellRuntime], queue: Iterator[AnyCell]) -> None:
        from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait

        with ThreadPoolExecutor(len(runtimes)) as pool:
            try:
                jobs = [pool.submit(self._work_through, runtime, queue) for runtime in runtimes]
                if wait(jobs, return_when=FIRST_EXCEPTION).not_done:
                    self._stop.set()
                    wait(jobs)
            except KeyboardInterrupt:
                # Each job's call then fails, and the job records that attempt's abort.
                self._stop.set()
                close_all(runtimes)
                raise
        for job in jobs:
            job.result()
