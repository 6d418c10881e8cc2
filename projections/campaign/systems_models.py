"""The JSON that the report of a campaign that compares systems adds."""

from typing import Any, Literal

from pydantic import NonNegativeInt

from ..common.models import RelatedRow, ReportModel
from .metric_models import CriteriaSummary, SystemRow
from .models import CellTally, PlanAnchor


class DeclaredMetric(ReportModel):
    """A metric as the plan declares it."""

    name: str
    """The metric's name."""
    range: list[float] | None
    """The least and the most that a value may be."""
    better: Literal["higher", "lower"]
    """Which way is better."""
    unit: str | None
    """Such as s."""
    tolerance: float | None
    """How far a second grading may differ."""


class SliceRow(SystemRow):
    """One system's figures for the primary metric, on the tasks with one value of a tag."""

    tag: str
    """The tag's name."""
    value: str | None
    """Its value. Null for the tasks that lack the tag."""


class UsageRow(ReportModel):
    """What one system used, as it reported with its outputs."""

    system: str
    """The system's name."""
    n: NonNegativeInt
    """How many outputs were recorded, graded or not."""
    cost_usd: float | None
    """The mean cost of the outputs that state one."""
    tokens: float | None
    """The mean of input and output tokens, over the outputs that state any."""
    unpriced: NonNegativeInt
    """How many outputs state no cost."""
    totals: dict[str, float | None]
    """The sum of each kind of usage. Null if it is too large for a number."""


class BoundsRow(ReportModel):
    """What a system's primary metric could be, if the cells without a result were known."""

    system: str
    """The system's name."""
    mean: list[float | None]
    """The least and the most that its mean over all planned cells could be."""
    effect: list[float | None] | None
    """The same for its effect. Null for the baseline."""


class LostTrialRow(ReportModel):
    """An attempt at a cell that gave no result."""

    index: NonNegativeInt
    """Its last event."""
    cell: str
    """The cell's id."""
    task: str
    """The cell's task."""
    system: str
    """The cell's system."""
    trial: NonNegativeInt
    """The cell's trial, counted from 0."""
    attempt: NonNegativeInt
    """The attempt's number."""
    category: str
    """The kind of failure, or "unfinished"."""
    message: str
    """What the runner said of it."""
    completed_later: bool
    """Whether a later attempt gave the cell a result."""


class SystemsWithoutRetracted(ReportModel):
    """The figures of the cells that were not retracted."""

    completed: NonNegativeInt
    """How many completed cells are left."""
    systems: list[SystemRow]
    criteria: CriteriaSummary
    """With each retracted cell counted as one without a result."""


class SystemsReport(ReportModel):
    """What the report of a campaign that compares systems adds."""

    study: str
    """The study's name."""
    plan_sha256: str
    """The digest of the plan."""
    anchored_plan: PlanAnchor | None
    """Null unless an anchor that the reader trusts covers the plan."""
    baseline: str
    """The system that effects are measured against."""
    parameters: dict[str, dict[str, Any]]
    """Each system's parameters, by its name."""
    metrics: list[DeclaredMetric]
    """The first is the primary metric."""
    cells: CellTally
    systems: list[SystemRow]
    criteria: CriteriaSummary
    usage: list[UsageRow]
    slices: list[SliceRow]
    bounds: list[BoundsRow]
    """Empty if every cell has a result, or if the primary metric has no range."""
    attempts: list[LostTrialRow]
    without_retracted: SystemsWithoutRetracted | None
    """Null if nothing was retracted."""
    related: list[RelatedRow]
