"""The events of the stream ``run/<id>``, in the order in which they come.

    run.opened        once
    run.planned       the parts, numbered from 0 in order
    run.listed        the ids of a part's tasks, where they are known
    results.recorded  scores; among them results.carried, run.retried, run.extended, run.skipped,
                      run.excluded, run.transcribed and run.tagged
    run.measured      figures
    run.closed        once
    run.text_added    transcripts from the file with which the run was closed

A list that does not fit one body goes on in the next event of its type.
"""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from ...ledger.format.model import Count, Sha256
from ...ledger.rules.aggregate import Fact
from .values import Ending, Measure, MeasureWithMethod, Name, Number, PartPlan, Remark, SourceFile

RUN_ID = r"[a-z0-9][a-z0-9._-]{0,99}"

TrialKey = Annotated[list[Name], Field(min_length=2, max_length=2)]
"""A task, and the name of one of its trials."""


class RunOpened(Fact):
    """A run begins: what was evaluated, with which settings, and which run it supersedes."""

    TYPE = "run.opened"
    ROLE = "runner"

    mode: Literal["live", "imported"]
    format: Name
    """The harness, or the kind of file, that the results come from."""
    system: Name
    settings: dict[Name, Name]
    conditions: dict[Name, Name]
    """The settings that two runs must share to be compared."""
    lineage: Sha256
    """A digest that is the same for every version of one run's results."""
    selection: Sha256
    """A digest of the columns and rows that were taken from the source."""
    requests: list[Sha256]
    """A digest of each thing that the importer added to the source, such as a claim."""
    supersedes: Annotated[str, Field(pattern=f"^{RUN_ID}$")] | None
    """The id of the earlier version of this run, if there is one."""

    def summary(self) -> str:
        if self.system:
            return f"{self.mode} {self.format} run of {self.system}"
        return f"{self.mode} {self.format} run"


class RunPlanned(Fact):
    """The plans of one or more parts, which are numbered from 0 in order.

    A list that does not fit one event of a run goes on in the next event of its type.
    """

    TYPE = "run.planned"
    ROLE = "runner"

    parts: list[PartPlan]

    def summary(self) -> str:
        return f"planned {sum((part.tasks or 0) * part.trials for part in self.parts):,} records"


class RunListed(Fact):
    """The ids of some of a part's planned tasks."""

    TYPE = "run.listed"
    ROLE = "runner"

    part: Count
    tasks: list[Name]

    def summary(self) -> str:
        return f"listed {len(self.tasks):,} planned tasks"


class ResultsRecorded(Fact):
    """Records by column: position ``i`` of each list describes one trial of one task."""

    TYPE = "results.recorded"
    ROLE = "runner"

    part: Count
    """The number of the part, in the order of ``run.planned``."""
    tasks: list[Name]
    trials: list[Name]
    scores: dict[Name, list[Number | None]]
    """By the score's name, each record's value. An absent score or a NaN is null."""
    errors: list[Count]
    """The positions of the records that ended in an error."""
    contents: list[Sha256 | None]
    """Digests of what was asked. Like ``graders``, it is empty if no record has one."""
    graders: list[Name | None]
    """What graded each record."""

    @model_validator(mode="after")
    def _columns_align(self) -> Self:
        size = len(self.tasks)
        optional = filter(None, (self.contents, self.graders))
        if set(map(len, (self.trials, *self.scores.values(), *optional))) != {size}:
            raise ValueError("the columns differ in length")
        if self.errors and max(self.errors) >= size:
            raise ValueError("an error lies past the last record")
        return self

    def summary(self) -> str:
        if len(self.tasks) == 1:
            return f"{'error' if self.errors else 'result'} for task {self.tasks[0]}"
        return f"{len(self.tasks):,} results"


class ResultsCarried(ResultsRecorded):
    """Records that the harness took over from an earlier attempt, and did not run again."""

    TYPE = "results.carried"

    def summary(self) -> str:
        return f"{len(self.tasks):,} results carried over from an earlier attempt"


class RunExtended(Fact):
    """Tasks that the harness added to a part while it ran."""

    TYPE = "run.extended"
    ROLE = "runner"

    part: Count
    tasks: list[Name]

    def summary(self) -> str:
        return f"added {len(self.tasks):,} tasks to the plan"


class RunSkipped(Fact):
    """Planned trials that the harness chose not to run, as it does when it stops early."""

    TYPE = "run.skipped"
    ROLE = "runner"

    part: Count
    trials: list[TrialKey]

    def summary(self) -> str:
        return f"{len(self.trials):,} trials were skipped"


class RunExcluded(Fact):
    """Records that lack a score, and that do not count as abstentions in a vote on it."""

    TYPE = "run.excluded"
    ROLE = "runner"

    part: Count
    score: Name
    trials: list[TrialKey]

    def summary(self) -> str:
        return f"{len(self.trials):,} trials are excluded from {self.score}"


class RunRetried(Fact):
    """An attempt that failed, and that the harness made again. It counts in no figure."""

    TYPE = "run.retried"
    ROLE = "runner"

    part: Count
    task: Name
    trial: Name

    def summary(self) -> str:
        return f"an attempt at task {self.task} failed, and is made again"


class RunTranscribed(Fact):
    """The erasable attachment named ``i`` is the transcript of the record at position ``i``."""

    TYPE = "run.transcribed"
    ROLE = "runner"

    part: Count
    tasks: list[Name]
    trials: list[Name]

    def summary(self) -> str:
        return f"{len(self.tasks):,} transcripts"


class RunTextAdded(RunTranscribed):
    """Transcripts that were added after the close. They change no record and no figure."""

    TYPE = "run.text_added"

    content: Sha256
    """The digest of the file that they come from, as the close gives it."""


class RunTagged(Fact):
    """One tag, such as a subject, of some recorded tasks."""

    TYPE = "run.tagged"
    ROLE = "runner"

    part: Count
    name: Name
    tags: dict[Name, Name]
    """The tag's value, by task."""

    def summary(self) -> str:
        return f"the {self.name} of {len(self.tags):,} tasks"


class RunMeasured(Fact):
    """Figures, each with what the records give for it."""

    TYPE = "run.measured"
    ROLE = "runner"

    measures: list[Measure]

    @model_validator(mode="after")
    def _methods_need_schema_2(self) -> Self:
        if self.SCHEMA == 1 and any(each.figure.formula.method for each in self.measures):
            raise ValueError("a formula with a method needs schema 2")
        return self

    def summary(self) -> str:
        return f"{len(self.measures):,} figures"


class RunMeasuredWithMethods(RunMeasured):
    """Figures whose formulas may have a method."""

    SCHEMA = 2

    measures: list[MeasureWithMethod]  # pyright: ignore[reportIncompatibleVariableOverride]


class RunClosed(Fact):
    """A run ends, with the number of its records and of its figures."""

    TYPE = "run.closed"
    ROLE = "runner"

    ending: Ending
    records: Count
    figures: Count
    file: SourceFile | None
    """The file that the results were read from, if there is one."""
    unrecorded: Count
    """How many records of a live run's own log the ledger lacks, or holds with other scores."""
    remarks: list[Remark]

    def summary(self) -> str:
        return f"{self.ending}, with {self.records:,} records"


RunFact = (
    RunOpened
    | RunPlanned
    | RunListed
    | ResultsRecorded
    | ResultsCarried
    | RunExtended
    | RunSkipped
    | RunExcluded
    | RunRetried
    | RunTranscribed
    | RunTextAdded
    | RunTagged
    | RunMeasured
    | RunMeasuredWithMethods
    | RunClosed
)
