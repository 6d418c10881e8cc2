"""The JSON that the report of a campaign that compares systems adds."""

from typing import Literal

from pydantic import NonNegativeInt

from ..common.models import RelatedRow, ReportModel
from .models import CellTally, PlanAnchor


class SystemRow(ReportModel):
    """One system's mean of one metric."""

    system: str
    """The system's name."""
    metric: str
    """The metric's name."""
    n: NonNegativeInt
    """How many cells have a result."""
    mean: float | None
    """Null if none has."""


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


class SystemsReport(ReportModel):
    """What the report of a campaign that compares systems adds."""

    study: str
    """The study's name."""
    plan_sha256: str
    """The digest of the plan."""
    anchored_plan: PlanAnchor | None
    """Null unless an anchor that the reader trusts covers the plan."""
    cells: CellTally
    systems: list[SystemRow]
    criteria: CriteriaSummary
    related: list[RelatedRow]
