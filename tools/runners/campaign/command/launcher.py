"""Working through the launches of a run, one or several at a time."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait

from .....domain.campaign.aggregates import cells_of
from .....domain.campaign.cell_events import cell_stream
from .....domain.campaign.cell_state import Cell
from .....domain.campaign.launch_events import LaunchBatch, batches_of
from .....domain.campaign.systems_plan import SystemsPlan
from .....domain.common.shards import shard_positions
from ..attempt import RunContext
from ..scheduler import Progress, RunTally
from .harness import HarnessCommand
from .launch import BatchLaunch, LaunchOutcome


def batches_in(plan: SystemsPlan, shard: tuple[int, int] | None) -> list[LaunchBatch]:
    """Return the batches of a shard, which has whole launches, or those of the whole plan."""
    batches = batches_of(plan)
    if shard is None:
        return batches
    return [batches[each] for each in shard_positions(range(len(batches)), *shard)]


class Launcher:
    """Launches a command until every cell has a result, or no launch is left."""

    def __init__(
        self,
        run_context: RunContext,
        harness: HarnessCommand,
        batches: Sequence[LaunchBatch],
        progress: Progress,
        warn: Callable[[str], None] | None,
    ) -> None:
        self.cells = [cell for batch in batches for cell in batch.cells(harness.plan)]
        self._launches = [BatchLaunch(run_context, harness, batch) for batch in batches]
        self._progress, self._warn = progress, warn
        self._tally, self._tally_lock = RunTally(), threading.Lock()
        self._interrupted, self._no_more = threading.Event(), threading.Event()
        campaign_id = harness.plan.campaign_id
        with run_context.writer.view() as context:
            states = cells_of(context, campaign_id)
        own = (states.get(cell_stream(campaign_id, cell), Cell()) for cell in self.cells)
        self._done_before = sum(state.scores is not None for state in own)

    def work(self, jobs: int) -> RunTally:
        """Go over the batches in passes, so that a second launch comes as late as it can."""
        self._progress(self._done_before, len(self.cells))
        for launch in self._launches:
            self._count(launch.end_if_left())
        with ThreadPoolExecutor(jobs) as pool:
            try:
                while self._one_pass(pool):
                    self._stop_if_nothing_works()
            except KeyboardInterrupt:
                # Each job then ends its command, and records what that has written.
                self._no_more.set()
                self._interrupted.set()
                raise
        return self._tally

    def _stop_if_nothing_works(self) -> None:
        """Keep the remaining launches if none has given a result, as when an API key is unset."""
        has_results = self._done_before + self._tally.completed > 0
        if not has_results and any(each.is_due() for each in self._launches):
            self._tally.gave_up = True
            self._no_more.set()

    def _one_pass(self, pool: ThreadPoolExecutor) -> bool:
        """Launch each batch that is due, and say whether any was."""
        jobs = [pool.submit(self._launch, each) for each in self._launches]
        wait(jobs)  # An error in one launch leaves those that are running to finish.
        launched = [job.result() for job in jobs]
        return any(launched)

    def _launch(self, launch: BatchLaunch) -> bool:
        """Launch one batch if that is due, and say whether it was."""
        if self._no_more.is_set():
            return False
        try:
            outcome = launch.run(self._interrupted)
        except BaseException:
            self._no_more.set()
            raise
        self._count(outcome)
        return outcome is not None

    def _count(self, outcome: LaunchOutcome | None) -> None:
        if outcome is None:
            return
        with self._tally_lock:
            self._tally.completed += outcome.completed
            self._tally.aborts += outcome.aborts
            if outcome.misfit:
                self._tally.gave_up = True
                self._no_more.set()
            if self._warn is not None:
                for warning in outcome.warnings:
                    self._warn(warning)
            self._progress(self._done_before + self._tally.completed, len(self.cells))
