"""One attempt at a task, system and trial: solve, record the output, and only then grade it."""

from typing import Any, cast

from .....domain.campaign.cell_state import PendingOutput
from .....domain.campaign.trial_cells import PlannedTrial
from .....domain.campaign.trial_events import (
    OutputGraded,
    OutputRecorded,
    TrialStarted,
    parse_transcript,
)
from ..attempt import CellAttempt
from ..runtime import ArenaFailure, CellRuntime, SystemsRuntime
from ..steps import parse_answer


class TrialAttempt(CellAttempt[PlannedTrial]):
    """An attempt in a campaign that compares systems. No recorded cell is solved again."""

    def _started(self, worker: str) -> TrialStarted:
        return self._run_context.plan.fact_class(TrialStarted).of(self._cell, self.number, worker)

    def _work(self, runtime: CellRuntime) -> OutputGraded:
        evaluation = cast("SystemsRuntime", runtime)
        if self._earlier.output is None:
            output = self._solve(evaluation)
        else:
            output = self._recorded_output(self._earlier.output)
        fields = {"attempt": self.number, "scores": evaluation.grade(self._cell, output)}
        graded = parse_answer(self._run_context.plan.fact_class(OutputGraded), fields, "grade()")
        self._record(graded)
        return graded

    def _solve(self, evaluation: SystemsRuntime) -> Any:
        solved = evaluation.solve(self._cell)
        transcript = solved.pop("transcript")
        fact_class = self._run_context.plan.fact_class(OutputRecorded)
        recorded = parse_answer(fact_class, {"attempt": self.number, **solved}, "solve()")
        self._run_context.spend.add(recorded.usage)
        self._record(recorded, transcript=transcript)
        return transcript["output"]

    def _recorded_output(self, pending: PendingOutput) -> Any:
        with self._run_context.writer.view() as context:
            transcript = context.read_if_kept(pending.transcript, parse_transcript)
        if transcript is None:
            message = "its output was erased before it was graded, and a cell has only one output"
            raise ArenaFailure(message, "erased")
        return transcript.output
