"""The events of ``launch/<campaign id>/<batch id>``: each launch of a plan's command.

A **batch** is the cells that one launch is to fill: those of one system, and of one trial too if
the command has ``{trial}``. Launch N of a batch is attempt N at each of its cells that has no
result yet. Those cells start with the launch, and get their results from its end.
"""

from collections.abc import Iterator, Mapping
from hashlib import sha256
from typing import Annotated, Literal, NamedTuple

from pydantic import Field

from ...ledger.format.free_text import Message, Verbatim
from ...ledger.format.model import Count, Frozen
from ...ledger.rules.aggregate import Fact
from ..formats.agentinputlab.types import Num, Sha
from .systems_plan import SystemsPlan
from .trial_cells import PlannedTrial

RESULTS = "results"
"""The name under which ``launch.ended`` carries its :class:`LaunchResults`."""

LaunchEnding = Literal["exited", "timed_out", "interrupted", "not_started"]


def launches_prefix(campaign_id: str) -> str:
    """Return the prefix of the streams of a campaign's launches."""
    return f"launch/{campaign_id}/"


class LaunchBatch(NamedTuple):
    """The cells that one launch is to fill. With ``trial`` None, all trials of the system."""

    system: str
    trial: int | None

    @classmethod
    def of(cls, plan: SystemsPlan, system: str, trial: int) -> "LaunchBatch":
        """Return the batch that holds the cells of this system and trial."""
        if launches_each_trial(plan):
            return cls(system, trial)
        return cls(system, None)

    def stream(self, campaign_id: str) -> str:
        """Return the name of the stream that holds this batch's launches."""
        batch_id = sha256(f"{self.trial}\n{self.system}".encode()).hexdigest()[:16]
        return launches_prefix(campaign_id) + batch_id

    def cells(self, plan: SystemsPlan) -> Iterator[PlannedTrial]:
        """Yield the planned cells of this batch."""
        trials = range(plan.trials) if self.trial is None else [self.trial]
        for trial in trials:
            for task in plan.tasks:
                if cell := plan.cells.find(task.id, self.system, trial):
                    yield cell

    def in_words(self) -> str:
        """Return the system's name, and the trial if the batch has only one."""
        if self.trial is None:
            return self.system
        return f"{self.system}, trial {self.trial}"


def launches_each_trial(plan: SystemsPlan) -> bool:
    """Say whether the plan's command is launched once for each trial."""
    return any("{trial}" in word for word in plan.evaluation.command)


def batches_of(plan: SystemsPlan) -> list[LaunchBatch]:
    """Return a plan's batches. Systems take turns as they do on the plan's first task."""
    systems = len(plan.systems)
    trials = plan.trials if launches_each_trial(plan) else 1
    first_cells = (
        plan.cells.cell_at(trial * len(plan.tasks) * systems + turn)
        for trial in range(trials)
        for turn in range(systems)
    )
    return [LaunchBatch.of(plan, cell.system, cell.trial) for cell in first_cells]


class LaunchStep(Fact):
    """Either event of a launch."""

    ROLE = "runner"

    launch: Annotated[int, Field(ge=1)]
    """Which launch for these cells this is."""


class LaunchStarted(LaunchStep):
    """A runner is about to launch the plan's command.

    It cites ``registration``, ``preflight``, and any ``approval`` and ``anchor``.
    """

    TYPE = "launch.started"

    system: Annotated[str, Verbatim]
    trial: Count | None
    """It is null unless the command has ``{trial}``."""
    worker: Annotated[str, Field(pattern="^[0-9a-f]{16}$"), Verbatim]
    """A random name for the process. It is also part of the name of the output's folder."""

    @property
    def batch(self) -> LaunchBatch:
        """The cells that it is to fill."""
        return LaunchBatch(self.system, self.trial)

    def summary(self) -> str:
        return f"began launch {self.launch} of the command for {self.batch.in_words()}"


class OutputFile(Frozen):
    """One file that a launch left, by its path inside ``{out}``."""

    name: str
    sha256: Annotated[Sha, Verbatim]


class LaunchResults(Frozen):
    """The results that were read from a launch's output, for the cells that had none."""

    scores: dict[str, dict[str, Num]]
    """By cell id, the value of each metric."""


def parse_results(data: bytes) -> Mapping[str, Mapping[str, float]]:
    """Read the ``results`` attachment of a launch's end, or raise InputError."""
    return LaunchResults.from_json(data, "the results of a launch").scores


class LaunchEnded(LaunchStep):
    """A launch is over, and its output was read.

    It carries ``results``, which is :class:`LaunchResults`. If the field ``outputs`` cannot hold
    every file, it also carries the whole list as ``outputs``.
    """

    TYPE = "launch.ended"

    ending: LaunchEnding
    exit_code: int | None
    """Minus a signal's number if one ended it. It is null unless the launch ``exited``."""
    files: Count
    """How many files it left."""
    outputs: list[OutputFile]
    results: Count
    """How many cells got a result from it."""
    refused: Count
    """How many results were for no planned cell, or repeated one within this launch."""
    unread: Message | None = None
    """Why some or all of what it may have written was not read."""

    def how_it_ended(self) -> str:
        """Return words that can follow "the launch"."""
        if self.exit_code is None:
            words = {"timed_out": "ran out of time", "not_started": "could not be started"}
            return words.get(self.ending, "was interrupted")
        if self.exit_code < 0:
            return f"was ended by signal {-self.exit_code}"
        return f"exited with code {self.exit_code}"

    def summary(self) -> str:
        return (
            f"launch {self.launch} {self.how_it_ended()}, leaving {self.files:,} file(s) "
            f"and {self.results:,} new result(s)"
        )
