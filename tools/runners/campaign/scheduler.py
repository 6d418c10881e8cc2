"""Working through the cells of a run, on one runtime or on several at once."""

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from ....domain.campaign.aggregates import cells_of
from ....domain.campaign.cell_events import AnyCell, CellAborted, cell_stream
from ....domain.campaign.cell_state import Cell
from ....domain.campaign.plan import AnyCells
from ....domain.campaign.trial_cells import PlannedTrial
from ....ledger.errors import InputError
from .attempt import RunContext
from .designs import attempt_at
from .outages import FIRST_WAIT, OutagePolicy, WaitingCell
from .parallel.workers import close_all
from .probes import ProviderProbes
from .runtime import CellRuntime
from .systems.call_limit import CallLimit
from .systems.evaluation_runtime import EvaluationRuntime

_LONGEST_FIRST_WAIT = 60
_CALLS_PER_SPARE_LANE = 4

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
    asked_wait: float | None = None
    """The seconds that a provider asked for, if the run stopped because that is too long."""
    probe_error: str | None = None
    """What a probe raised, if last attempts were kept because of that."""


class WaitClock:
    """The time, and waiting for it. Tests put a clock in its place that never sleeps."""

    def now(self) -> float:
        """Return the seconds since some fixed moment."""
        return time.monotonic()

    def wait(self, changed: threading.Condition, seconds: float | None) -> None:
        """Wait for so long, or until another thread reports a change."""
        changed.wait(seconds)


class CellScheduler:
    """Hands unsettled cells to the runtimes, until all are settled or the arena seems down.

    A lane is a thread that works on one cell after another. While it records, it makes no call. So
    where all lanes share one evaluation, a few spare lanes have starts on record that take its
    place. They rest while attempts fail, and they leave a cell's last attempt to the others.
    """

    def __init__(
        self,
        run_context: RunContext,
        cells: AnyCells,
        progress: Progress,
        use_all_attempts: bool = False,
    ) -> None:
        self.tally = RunTally()
        self._run_context, self._cells, self._progress = run_context, cells, progress
        self._clock = WaitClock()
        # This guards the queue, the policy and the tally.
        self._changed = threading.Condition()
        self._stopped = False
        self._done = self._results_in_a_row = 0
        waiting, has_results = self._waiting()
        self._queue = deque(waiting)
        self._policy = OutagePolicy(
            waiting,
            run_context.plan.conditions.max_attempts,
            has_results=has_results,
            first_wait=_first_wait(),
        )
        self._policy.blames_tasks = self._use_all_attempts = use_all_attempts
        self._probes = ProviderProbes(run_context)

    def work(self, runtimes: Sequence[CellRuntime]) -> RunTally:
        """Work until every cell is settled, or the rest must be left to a later run."""
        may_be_the_tasks = self._policy.resumed_only_failures
        self._work_in_passes(runtimes)
        if may_be_the_tasks and self.tally.gave_up and self._tasks_are_at_fault(runtimes[0]):
            self._policy.blames_tasks, self._stopped, self.tally.gave_up = True, False, False
            self._queue = deque(self._waiting()[0])
            self._work_in_passes(runtimes)
        self.tally.gave_up |= self.tally.probe_error is not None
        self.tally.asked_wait = self._policy.asked_too_much
        return self.tally

    def _tasks_are_at_fault(self, runtime: CellRuntime) -> bool:
        if self._policy.asked_too_much is not None or self.tally.probe_error is not None:
            return False
        cells = [self._cells.cell_at(each.position) for each in self._waiting()[0]]
        return self._probes.tasks_are_at_fault(cells, runtime)

    def _work_in_passes(self, runtimes: Sequence[CellRuntime]) -> None:
        """Go over the cells in passes, so that a retry comes as late as it can."""
        while True:
            self.tally.probe_error = None
            before = (self.tally.completed, len(self.tally.aborts))
            self._done = len(self._cells) - len(self._queue)
            self._progress(self._done, len(self._cells))
            if len(runtimes) == 1:
                self._work_through(runtimes[0])
            else:
                self._in_parallel(runtimes)
            if self._stopped or before == (self.tally.completed, len(self.tally.aborts)):
                break
            self._queue = deque(self._waiting()[0])
            if self._queue and self._policy.should_put_off_retries(self._queue[0]):
                self.tally.gave_up = True
                break

    def _waiting(self) -> tuple[list[WaitingCell], bool]:
        """Return the unsettled cells, fewest attempts first, and whether any cell has a result."""
        plan, fresh = self._run_context.plan, Cell()
        with self._run_context.writer.view() as context:
            states = cells_of(context, plan.campaign_id)
        waiting: list[WaitingCell] = []
        for position, cell in zip(self._cells.positions, self._cells, strict=True):
            state = states.get(cell_stream(plan.campaign_id, cell), fresh) if states else fresh
            if not state.settled(plan.conditions.max_attempts):
                # An attempt that is running, here or elsewhere, has not failed.
                attempts = state.attempts - state.running
                task = cell.task if isinstance(cell, PlannedTrial) else cell.unit_id
                waiting.append(WaitingCell(position, task, attempts))
        waiting.sort(key=lambda each: (each.attempts, each.position))
        return waiting, any(state.scores is not None for state in states.values())

    def _work_through(self, runtime: CellRuntime, results_needed: int = 0) -> None:
        """Be one lane. A spare one starts cells only after ``results_needed`` results in a row."""
        free_at = 0.0
        while (waiting := self._take(free_at, results_needed)) is not None:
            cell = self._cells.cell_at(waiting.position)
            try:
                self._run_context.watch.require_unchanged()
                error = self._reason_to_keep(waiting, cell, runtime)
                ending = None if error else attempt_at(self._run_context, cell).run(runtime)
            except BaseException:
                self._stop()
                raise
            with self._changed:
                self._policy.ended(waiting)
                if ending is not None:
                    self._probes.note(cell, succeeded=not isinstance(ending, CellAborted))
                if error:
                    self.tally.probe_error = error
                elif isinstance(ending, CellAborted):
                    self.tally.aborts.append((cell, ending))
                    self._results_in_a_row = 0
                    now = self._clock.now()
                    free_at = now + self._policy.failed(waiting, ending.message, now)
                elif ending is not None:
                    self._policy.succeeded()
                    self.tally.completed += 1
                    self._results_in_a_row += 1
                    self._done += 1
                    self._progress(self._done, len(self._cells))
                self._changed.notify_all()

    def _reason_to_keep(
        self, waiting: WaitingCell, cell: AnyCell, runtime: CellRuntime
    ) -> str | None:
        """Return a probe's error if this is the cell's last attempt, and its provider is down."""
        if self._use_all_attempts or not self._policy.is_last_retry(waiting):
            return None
        with self._changed:
            suspected = self._policy.many_tasks_fail
        return self._probes.reason_to_keep(cell, runtime, suspected=suspected)

    def _take(self, free_at: float, results_needed: int) -> WaitingCell | None:
        """Wait until the next cell may start, and no earlier than ``free_at``. None ends a pass."""
        with self._changed:
            while self._queue and not self._stopped:
                cell, now = self._queue[0], self._clock.now()
                seconds = self._policy.seconds_to_wait(cell, now)
                if self._policy.should_stop(cell):
                    # Failures come back sooner than results, so hear the running attempts first.
                    if self._policy.running:
                        self._clock.wait(self._changed, None)
                    else:
                        self.tally.gave_up = True
                        self._stop()
                elif seconds is None or self._must_rest(cell, results_needed):
                    self._clock.wait(self._changed, None)
                elif seconds > 0 or free_at > now:
                    self._clock.wait(self._changed, max(seconds, free_at - now))
                else:
                    self._policy.started(cell)
                    if len(self._queue) == 1:
                        self._changed.notify_all()  # The other lanes have nothing to wait for now.
                    return self._queue.popleft()
        return None

    def _must_rest(self, cell: WaitingCell, results_needed: int) -> bool:
        """Say whether a lane is a spare one that may not start this cell now."""
        if not results_needed:
            return False
        is_last_attempt = cell.attempts + 1 >= self._run_context.plan.conditions.max_attempts
        return is_last_attempt or self._results_in_a_row < results_needed

    def _stop(self) -> None:
        with self._changed:
            self._stopped = True
            self._changed.notify_all()

    def _in_parallel(self, runtimes: Sequence[CellRuntime]) -> None:
        from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait

        lanes = _lanes_for(runtimes)
        with ThreadPoolExecutor(len(lanes)) as pool:
            try:
                jobs = [pool.submit(self._work_through, *lane) for lane in lanes]
                if wait(jobs, return_when=FIRST_EXCEPTION).not_done:
                    self._stop()
                    wait(jobs)
            except KeyboardInterrupt:
                # Each job's call then fails, and the job records that attempt's abort.
                self._stop()
                close_all(runtimes)
                raise
        for job in jobs:
            job.result()


def _lanes_for(runtimes: Sequence[CellRuntime]) -> Sequence[tuple[CellRuntime, int]]:
    """Return each lane's runtime, and the results in a row that it needs to start a cell."""
    first, calls = runtimes[0], len(runtimes)
    # An evaluation in this process is listed once for each call that it may have in flight.
    if not isinstance(first, EvaluationRuntime) or runtimes.count(first) < calls:
        return [(runtime, 0) for runtime in runtimes]
    limited = CallLimit(first, calls)
    return [(limited, 0)] * calls + [(limited, calls)] * (calls // _CALLS_PER_SPARE_LANE)


def _first_wait() -> float:
    typed = os.environ.get("EVALLEDGER_RETRY_WAIT") or str(FIRST_WAIT)
    if not typed.replace(".", "", 1).isdecimal() or float(typed) > _LONGEST_FIRST_WAIT:
        raise InputError(
            f"EVALLEDGER_RETRY_WAIT is {typed!r}; give the seconds to wait after a first "
            f"failure, from 0 to {_LONGEST_FIRST_WAIT}"
        )
    return float(typed)
