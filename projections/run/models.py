"""The JSON of a run's report. ``common/models.py`` says how these models are used."""

from pydantic import ConfigDict, Field, NonNegativeInt

from ...ledger.findings import Verdict
from ..common.models import FindingRow, Interval, RelatedRow, ReportModel
from .report import RecordChange


class RecomputedMetric(ReportModel):
    """A figure as the records give it. Its labels, such as a scorer's name, are further fields."""

    model_config = ConfigDict(extra="allow")

    name: str
    """The figure's name."""
    title: str
    """Its name with its labels."""
    stated: float | str | None
    """What the source says that it is. Text if that is not a finite number."""
    recomputed: float | str | None
    """What the records give. Null if they cannot."""
    status: str
    """How the two compare."""
    n: NonNegativeInt
    """How many values lie behind it: tasks, unless trials are not reduced."""
    planned: int | None
    """How many records were planned. Null if the source does not say."""
    present: NonNegativeInt
    """How many records there are."""
    scored: NonNegativeInt
    """How many have a score."""
    errored: NonNegativeInt
    """How many ended in an error. These may have a score too."""
    missing: int | None
    """How many planned records are absent."""


class MetricRow(RecomputedMetric):
    """A figure as stated and as recomputed. Its labels and conventions are further fields."""

    stated_as: str | None
    """The stated figure as it was written."""
    rounded: bool | None
    """Whether it was rounded for print."""
    stated_by: str | None
    """Who or what stated it."""
    tolerance: float | None
    """How far the recomputed figure may lie from it."""
    conventions: list[str]
    """Other ways to count, each the name of a field that holds its value."""
    claim_matches: list[str]
    """Those of them that give the stated figure."""
    explained_by: list[str]
    """In words, each other formula that gives a stated figure which does not match."""


class TaskMeanRow(ReportModel):
    """A figure that is a mean over tasks, with its uncertainty."""

    title: str
    """The figure's title."""
    tasks: NonNegativeInt
    """How many tasks it is over."""
    mean: float
    """The figure."""
    interval: Interval | None
    """Its 95% interval."""
    method: str | None
    """How the interval was computed."""
    worst_case: float | None
    """The figure if every planned record without a score had scored 0."""


class RunWithoutRetracted(ReportModel):
    """The figures as if the retracted tasks had never been planned."""

    metrics: list[RecomputedMetric]
    """Empty if the whole run was retracted."""


class UnopenedRunReport(ReportModel):
    """What the report of a run adds, if no event has opened it."""

    metrics: list[MetricRow]
    related: list[RelatedRow]


class RunReport(UnopenedRunReport):
    """What the report of a run adds."""

    format: str
    """The harness or kind of file that the results came from."""
    mode: str
    """Whether it was recorded live, or imported."""
    system: str | None
    """What was evaluated."""
    settings: dict[str, str]
    """The settings and conditions that it ran under."""
    file: dict[str, str] | None
    """The name and digests of the file that was imported."""
    ending: str | None
    """How it ended. Null while it is open."""
    retried: NonNegativeInt
    """How many failed attempts were made again."""
    carried_over: NonNegativeInt
    """How many results were taken over from an earlier attempt."""
    unrecorded: int | None
    """How many results could not be recorded. Null while it is open."""
    superseded_by: str | None
    """The later run that replaces this one."""
    supersedes: str | None
    """The earlier run that this one replaces. Without one, the next two fields are absent."""
    changed_count: NonNegativeInt = 0
    """How many records differ from that run's."""
    changed: list[RecordChange] = Field(default_factory=list[RecordChange])
    """The first 1,000 of them."""
    results_verdict: Verdict
    """The verdict on these results. The report's own verdict is on the ledger."""
    results_findings: list[FindingRow]
    task_means: list[TaskMeanRow]
    without_retracted: RunWithoutRetracted | None
    """Null if nothing was retracted."""
