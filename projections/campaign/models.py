"""The JSON of a campaign's report. ``common/models.py`` says how these models are used."""

from typing import Any

from pydantic import Field, NonNegativeInt

from ..common.models import AnchorRow, Interval, RelatedRow, ReportModel
from ..selector.models import PolicyRow
from .metric_models import ArmMetricRow, CriteriaSummary


class ArmMeans(ReportModel):
    """An arm's means over some completed cells."""

    n: NonNegativeInt
    """How many cells."""
    mean: float | None
    """The mean score. Null without a cell."""
    baseline_mean: float | None
    """The baseline's mean score in the same pairs. Null for the baseline."""
    effect: float | None
    """The mean of the arm's score minus the baseline's in the same pair. Null for the baseline."""


class GroupEffects(ReportModel):
    """Effects that count each task group once, however many cells it has."""

    mean: float | None
    """The mean of the groups' effects."""
    median: float | None
    """Their median."""
    win_rate: float | None
    """The share of groups with an effect above 0."""
    tie_rate: float | None
    """The share with an effect of 0."""
    harm_rate: float | None
    """The share with an effect below 0."""


class ModelEffects(ArmMeans):
    """An arm's figures with one model."""

    model: str
    """The model's slot in the plan."""
    interval: Interval | None
    """The effect's 95% interval. Null without an effect."""
    by_group: GroupEffects


class ArmRow(ReportModel):
    """One arm on one target. Targets are never pooled."""

    target: str
    """The benchmark and its split."""
    arm: str
    """The arm's id."""
    release: str
    """The release of its treatment."""
    baseline: bool
    """Whether the other arms are paired with this one."""
    n: NonNegativeInt
    """How many cells have a result."""
    mean: float | None
    """The mean score. Null without a result."""
    baseline_mean: float | None
    """The baseline's mean score in the same pairs. Null for the baseline."""
    effect: float | None
    """The mean of the arm's score minus the baseline's in the same pair. Null for the baseline."""
    interval: Interval | None
    """The effect's 95% interval. Null without an effect."""
    p: float | None
    """The two-sided p of the hypothesis that the effect is 0."""
    p_holm: float | None
    """The same, corrected for the number of arms on this target."""
    method: str | None
    """How the interval and p were computed."""
    groups: NonNegativeInt
    """How many task groups have a result."""
    win_rate: float | None
    """The share of pairs in which the arm scored above the baseline."""
    tie_rate: float | None
    """The share in which it scored the same."""
    harm_rate: float | None
    """The share in which it scored below."""
    cost_usd: float | None
    """The mean cost of one run, as the runner reported it."""
    tokens: float | None
    """The mean tokens of one run."""
    unpriced_calls: int
    """How many model calls had no price, and so are not in the cost."""
    first_attempts: ArmMeans
    """The means without the cells that were retried."""
    by_model: list[ModelEffects]
    by_group: GroupEffects


class ExtremeCase(ReportModel):
    """An arm's figures if every cell without a result had gone the worst way, or the best."""

    mean: float
    """The mean score over all planned cells."""
    baseline_mean: float | None
    """The baseline's, with those cells going the other way for it. Null for the baseline."""
    effect: float | None
    """The mean effect over all planned cells. Null for the baseline."""


class BoundedArmRow(ArmRow):
    """One arm on one target, with what the cells without a result could change."""

    planned: NonNegativeInt
    """How many cells the target has."""
    worst_case: ExtremeCase
    best_case: ExtremeCase


class CellTally(ReportModel):
    """What became of the planned cells."""

    planned: NonNegativeInt
    """All cells of the plan."""
    completed: NonNegativeInt
    """Those with a result."""
    aborted: NonNegativeInt
    """Those without a result, whose latest attempt was aborted."""
    missing: NonNegativeInt
    """Those never started, or still running."""
    retried: NonNegativeInt
    """The completed cells that took more than one attempt."""


class ParitySummary(ReportModel):
    """How well the baseline repeated itself across the pairs of each cell."""

    mode: str
    """Whether the plan requires exact parity, or has it measured."""
    tested: NonNegativeInt
    """The cells in which the baseline ran more than once."""
    untested: NonNegativeInt
    """The cells in which it ran once."""
    differing: NonNegativeInt
    """The tested cells in which its runs differed."""
    noise: float | None
    """The standard deviation of its score within a cell. Null if no cell was tested."""


class LostAttemptRow(ReportModel):
    """An attempt at a cell that gave no result."""

    index: NonNegativeInt
    """Its last event."""
    cell: str
    """The cell's id."""
    target: str
    """The cell's benchmark and split."""
    unit: str
    """The cell's task."""
    model: str
    """The cell's model slot."""
    seed: int
    """The cell's seed."""
    attempt: NonNegativeInt
    """The attempt's number."""
    category: str
    """The kind of failure, or "unfinished"."""
    message: str
    """What the runner said of it."""
    completed_later: bool
    """Whether a later attempt gave the cell a result."""


class PlanAnchor(ReportModel):
    """The first anchor over the plan, among those that the reader trusts."""

    id: str
    """The campaign's id."""
    anchor: AnchorRow
    started: NonNegativeInt
    """How many cells were started."""
    started_after: NonNegativeInt
    """How many of them began after the anchor was recorded."""


class CampaignWithoutRetracted(ReportModel):
    """The figures of the cells that were not retracted."""

    completed: NonNegativeInt
    """How many completed cells are left."""
    arms: list[ArmRow]
    systems: list[ArmMetricRow]
    criteria: CriteriaSummary
    """With each retracted cell counted as one without a result."""
    policy: list[PolicyRow] = Field(default_factory=list[PolicyRow])
    """Absent unless the plan has selector arms."""


class CampaignReport(ReportModel):
    """What the report of a campaign adds."""

    study: str
    """The study's name."""
    imported: bool
    """If so, nothing shows that the plan came before the results."""
    parameters: dict[str, dict[str, Any]]
    """Each arm's parameters, by its id."""
    plan_sha256: str
    """The digest of the plan."""
    anchored_plan: PlanAnchor | None
    """Null unless an anchor that the reader trusts covers the plan."""
    metric: str
    """What the scores measure."""
    cells: CellTally
    arms: list[BoundedArmRow]
    systems: list[ArmMetricRow]
    """Valid success, and each metric of the arena's own."""
    criteria: CriteriaSummary
    parity: ParitySummary
    attempts: list[LostAttemptRow]
    policy: list[PolicyRow] = Field(default_factory=list[PolicyRow])
    """Absent unless the plan has selector arms."""
    without_retracted: CampaignWithoutRetracted | None
    """Null if nothing was retracted."""
    related: list[RelatedRow]
