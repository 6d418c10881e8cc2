"""Records Inspect's runs whenever ``EVALLEDGER_LEDGER`` is set.

Inspect imports this module for every run, so it loads nothing more until a task starts. Inspect
also turns a hook's exception into a warning and carries on, so the end of a task sets the ledger
against the log.
"""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from inspect_ai.hooks import (
    Hooks,
    SampleAttemptEnd,
    SampleEnd,
    SampleStart,
    TaskEnd,
    TaskStart,
    hooks,
)

from ....ledger.errors import StorageError

if TYPE_CHECKING:
    from .inspect_run import InspectRun

_LEDGER = "EVALLEDGER_LEDGER"
_SAMPLE = {"id", "epoch", "input", "choices", "target", "scores", "error"}
_EVENT = ("event", "type", "id", "parent_id", "span_id", "model")
"""The fields of an event that show which model graded."""


@hooks(name="ledger", description="Records each task's plan and results in a signed ledger.")
class LedgerHook(Hooks):
    """The hooks by which Inspect tells us of each task and sample."""

    def __init__(self) -> None:
        self._runs: dict[str, InspectRun] = {}

    def enabled(self) -> bool:
        """Whether the user has named a ledger."""
        return bool(os.environ.get(_LEDGER))

    async def on_task_start(self, data: TaskStart) -> None:
        """Record the task's plan."""
        from .inspect_run import InspectRun

        self._runs[data.eval_id] = InspectRun(
            os.environ[_LEDGER], data.spec.model_dump(mode="json")
        )

    async def on_sample_start(self, data: SampleStart) -> None:
        """Add the sample to the plan, if it is not there."""
        if run := self._runs.get(data.eval_id):
            run.expect(data.summary.id)

    async def on_sample_attempt_end(self, data: SampleAttemptEnd) -> None:
        """Record a failed attempt that Inspect will make again."""
        if data.will_retry and (run := self._runs.get(data.eval_id)):
            run.stream.retried(data.summary.id, data.summary.epoch)

    async def on_sample_end(self, data: SampleEnd) -> None:
        """Record the sample's scores."""
        if run := self._runs.get(data.eval_id):
            events = [
                {key: getattr(each, key, None) for key in _EVENT} for each in data.sample.events
            ]
            run.add(data.sample.model_dump(include=_SAMPLE) | {"events": events})

    async def on_task_end(self, data: TaskEnd) -> None:
        """Close the run, and raise StorageError if the ledger lacks part of the log."""
        log, run = data.log, self._runs.pop(data.eval_id, None)
        advice = f"add the log with: evalledger import {log.location}"
        if run is None:
            raise StorageError(f"{log.eval.task} was not recorded as it ran; {advice}")
        header = log.model_dump(mode="json", include={"status", "eval"})
        header["results"] = log.results and log.results.model_dump()
        summary = run.close(header, Path(log.location.removeprefix("file://")))
        if summary.unrecorded:
            raise StorageError(f"{run.stream.id} lacks {summary.unrecorded} records; {advice}")
