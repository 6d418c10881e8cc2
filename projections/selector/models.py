"""The JSON of reports on selectors. ``common/models.py`` says how these models are used."""

from typing import Any

from pydantic import Field, NonNegativeInt

from ..common.models import Interval, ReportModel


class StageRow(ReportModel):
    """One stage in the making of a selector."""

    id: str
    """The bundle's kind and revision."""
    stage: str
    """Such as fitted, calibrated or frozen."""
    index: NonNegativeInt
    """The event that recorded it."""
    summary: str
    """What happened, in one line."""
    bundle_hash: str
    """The digest of the bundle."""
    model_hash: str
    """The digest of the model in it."""
    thresholds: dict[str, Any]
    """What a prediction must reach for a task to be treated."""
    config: Any
    """The settings that made it. Null if none were recorded."""
    stated_evaluation: Any
    """What its calibration receipt states. Null at the other stages."""


class OtherCalibrationRow(StageRow):
    """A calibration of the same fitted model that is not part of this selector."""

    frozen: bool
    """Whether it was frozen too."""


class SelectorReport(ReportModel):
    """What the report of a selector adds."""

    history: list[StageRow]
    """The stages that led to it, oldest first."""
    other_calibrations: list[OtherCalibrationRow]
    lacks: list[str]
    """What it was imported without."""


class DiscoveryReport(ReportModel):
    """What the report of a frozen training table adds."""

    revision: str
    """The name of the freeze."""
    discovery_hash: str
    """The digest of the freeze."""
    table_hash: str
    """The digest of its training table."""
    train_groups: NonNegativeInt
    """How many task groups are for training."""
    calibration_groups: NonNegativeInt
    """How many are for calibration."""
    campaigns: list[str]
    """The campaigns that it was made from. Empty if the ledger does not hold them."""
    imported: bool
    """Whether it was made elsewhere."""
    metric: str
    """What the utilities measure."""
    mean_utility: dict[str, dict[str, float | None]]
    """By family of treatment, and then by split."""
    best_family: str | None
    """The best single family. Null until a policy is frozen."""


class PolicyContrast(ReportModel):
    """The selector's score minus that of another arm."""

    effect: float
    """The mean over tasks."""
    interval: Interval | None
    """Its 95% interval."""
    groups: NonNegativeInt
    """How many task groups it rests on."""


class CoveragePoint(ReportModel):
    """What the selector would have scored had it treated only its surest tasks."""

    confidence: float
    """The least confidence at which a task is treated."""
    coverage: float
    """The share of tasks treated."""
    mean: float
    """The mean score."""
    effect: float
    """The mean score minus the baseline's."""
    harm_rate: float
    """The share of tasks that scored below the baseline."""


class GainBin(ReportModel):
    """Tasks with similar predicted gains."""

    tasks: NonNegativeInt
    """How many."""
    predicted: float
    """Their mean predicted gain."""
    realised: float
    """Their mean effect."""
    gap: float
    """The distance between those two."""


class GainCalibration(ReportModel):
    """How near the predicted gains came to the realised ones."""

    bins: list[GainBin]
    mean_gap: float
    """The mean of the bins' gaps, weighted by their tasks."""
    median_error: float
    """The median distance between a task's predicted gain and its effect."""


class PolicyRow(ReportModel):
    """One selector arm on one target. Each task counts once, whatever its seeds."""

    target: str
    """The benchmark and its split."""
    arm: str
    """The arm's id."""
    selector: str
    """The bundle that the plan binds to it."""
    tasks: NonNegativeInt
    """How many tasks have a result."""
    coverage: float
    """The share of tasks treated."""
    families: dict[str, int]
    """How often each family of treatment was chosen."""
    harm_rate: float
    """The share of tasks that scored below the baseline."""
    no_op_mean: float
    """The baseline's mean score."""
    locked_best_mean: float | None
    """The mean score of the best single family. Null if that arm was not run."""
    selector_mean: float
    """The selector's mean score."""
    against_no_op: PolicyContrast | None
    against_locked_best: PolicyContrast | None
    risk_coverage: list[CoveragePoint]
    gain_calibration: GainCalibration
    history: list[StageRow]
    """Empty if the ledger does not hold the selector. The next two fields are then absent."""
    other_calibrations: list[OtherCalibrationRow] = Field(default_factory=list[OtherCalibrationRow])
    lacks: list[str] = Field(default_factory=list[str])
    """What the selector was imported without."""
