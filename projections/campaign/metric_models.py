"""The JSON of metrics and criteria, which the reports of both designs of campaign have."""

from typing import Literal

from pydantic import NonNegativeInt

from ..common.models import Interval, ReportModel


class SystemRow(ReportModel):
    """One system's figures for one metric. In a paired campaign, a system is an arm."""

    system: str
    """The system's name."""
    metric: str
    """The metric's name."""
    n: NonNegativeInt
    """How many cells have a value."""
    mean: float | None
    """Null if none has."""
    interval: Interval | None
    """The mean's 95% interval. Null if a metric without a range has too few groups or no spread."""
    effect: float | None
    """paired_mean minus baseline_mean. Null for the baseline, and without a pair."""
    effect_interval: Interval | None
    """The effect's 95% interval."""
    p: float | None
    """The two-sided p of the hypothesis that the effect is 0."""
    p_holm: float | None
    """The same, corrected for the number of systems."""
    pairs: NonNegativeInt
    """For how many tasks and trials both this system and the baseline have a value."""
    paired_mean: float | None
    """The system's mean in those pairs."""
    baseline_mean: float | None
    """The baseline's mean in those pairs."""
    groups: NonNegativeInt
    """How many task groups have a value."""
    method: str | None
    """How the intervals and p were computed."""


class ArmMetricRow(SystemRow):
    """One arm's figures for one metric on one target."""

    target: str
    """The benchmark and its split."""


class CriterionRow(ReportModel):
    """One sealed criterion, and what came of it."""

    metric: str
    """The metric that it is about."""
    system: str
    """The system or arm that it is about."""
    against: str | None
    """The one that is subtracted. Null for the system's own mean."""
    at_least: float | None
    """The mark, if the value must reach it."""
    at_most: float | None
    """The mark, if the value must not pass it."""
    on: str
    """Whether the value is the interval's near end or the estimate."""
    split: str | None
    """The split of a paired campaign, if it names one."""
    model: str | None
    """The model of a paired campaign, if it names one."""
    value: float | None
    """The number that is held against the mark. Null if the outcome is unknown."""
    outcome: Literal["met", "not_met", "unknown"]
    """What came of it."""


class CriteriaSummary(ReportModel):
    """The criteria that were sealed with the plan."""

    outcome: Literal["met", "not_met", "unknown"] | None
    """The outcome of all together. Null if the plan has none."""
    items: list[CriterionRow]
