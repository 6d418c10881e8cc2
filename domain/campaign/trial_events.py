"""The steps of a cell in a campaign that compares systems: a start, an output and a grade.

An attempt that fails ends with ``cell.aborted``, as in a paired campaign. If the output was
recorded by then, the next attempt only grades it.
"""

from typing import Annotated

from pydantic import Field

from ...ledger.format.free_text import Verbatim
from ...ledger.format.model import Count, Frozen
from ..formats.agentinputlab.types import Json, JsonObject, Num
from .cell_events import AttemptStarted, AttemptStep
from .trial_cells import PlannedTrial

TRANSCRIPT = "transcript"
"""The name under which ``output.recorded`` carries a :class:`Transcript`."""
LATENCY = "latency"
"""The metric that the runner measures itself, if it is declared in seconds and not given."""


class Transcript(Frozen):
    """The text of one cell: enough to read what happened, and to grade it again."""

    input: JsonObject
    """What the system was shown of the task: its query, and any instruction, context and tools."""
    target: Json = None
    output: Json
    trace: Json = None


def parse_transcript(data: bytes) -> Transcript:
    """Read the ``transcript`` attachment of an output, or raise InputError."""
    return Transcript.from_json(data, "the transcript")


class TrialStarted(AttemptStarted):
    """A runner begins an attempt at one task, system and trial, before it does any of the work.

    It cites ``registration``, ``preflight``, and any ``approval`` and ``anchor``.
    """

    TYPE = "trial.started"

    task: Annotated[str, Verbatim]
    system: Annotated[str, Verbatim]
    trial: Count
    """Which of the task's trials this is, counted from 0."""
    worker: Annotated[str | None, Verbatim]
    """A random name for the process, by which others tell whether it still lives."""

    @classmethod
    def of(cls, cell: PlannedTrial, attempt: int, worker: str | None) -> "TrialStarted":
        """Return the start of an attempt at a planned cell."""
        return cls(
            attempt=attempt, task=cell.task, system=cell.system, trial=cell.trial, worker=worker
        )

    def summary(self) -> str:
        return f"began attempt {self.attempt} at {self.task} ({self.system}, trial {self.trial})"


class OutputRecorded(AttemptStep):
    """The system gave its output, which is fixed before anything grades it.

    It carries the erasable ``transcript``, a :class:`Transcript`, which only the harness of a
    command may leave out.
    """

    TYPE = "output.recorded"

    metrics: dict[str, Num]
    """The values that were measured while solving, such as latency."""
    usage: dict[str, Annotated[Num, Field(ge=0)]]
    """Counts and costs, such as ``input_tokens``, ``output_tokens`` and ``cost_usd``."""
    timed: bool = Field(default=False, exclude_if=lambda timed: not timed)
    """Whether ``latency`` is the runner's own timing of ``solve``, which the grade may replace."""

    def summary(self) -> str:
        if not self.metrics:
            return "recorded the output"
        return f"recorded the output, with {_listed(self.metrics)}"


class OutputGraded(AttemptStep):
    """The recorded output was graded, and the cell has its result."""

    TYPE = "output.graded"

    scores: dict[str, Num]
    """Every declared metric that was not measured with the output."""

    def summary(self) -> str:
        return f"graded the output: {_listed(self.scores)}"


def _listed(values: dict[str, float]) -> str:
    return ", ".join(f"{name} {value:g}" for name, value in values.items())


TrialFact = TrialStarted | OutputRecorded | OutputGraded
