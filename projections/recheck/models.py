"""The JSON of a recheck. ``review`` reads the same file back."""

from typing import Any, Literal

from ...domain.campaign.criteria import CriterionOutcome
from ...ledger.findings import Verdict
from ...ledger.format.model import Count, Frozen

RecheckMethod = Literal["regrade", "repeat", "rerun", "none"]
"""Recorded outputs were graded again; an arena had to repeat exactly; new scores were compared
with the recorded ones as pairs; or nothing could be run."""


class CellPlace(Frozen):
    """A cell's stream, and its place in the plan. A paired cell has a model and a seed there."""

    cell: str
    task: str
    system: str
    trial: int


class UncheckedCell(CellPlace):
    """A sampled cell that could not be checked in full."""

    reason: str


class CellDisagreement(CellPlace):
    """A sampled cell whose record did not repeat. Both mappings hold only what differs."""

    recorded: dict[str, float | str | None]
    rechecked: dict[str, float | str | None]


class RerunDifference(Frozen):
    """Recorded minus rerun, for one metric of one system or arm."""

    system: str
    metric: str
    n: Count
    mean: float | None
    interval: list[float] | None
    """All the intervals of a recheck hold together with 95%."""
    could_hide: float | None
    """By how much the recorded mean could still be too good."""

    @property
    def leaves_out_zero(self) -> bool:
        """Whether the two sets of scores disagree."""
        return self.interval is not None and not self.interval[0] <= 0 <= self.interval[1]


class CriterionMargin(Frozen):
    """Whether what a sample may have missed could change a criterion's outcome."""

    claim: str
    outcome: CriterionOutcome
    could_overturn: bool | None = None
    """None if the recheck says nothing of this criterion."""
    cells_to_overturn: Count | None = None
    """How many false cells it would take. None if no number would, or if outputs may differ."""
    sample_to_settle: Count | None = None
    """The sample that would rule it out, if that agreed too. None if none is needed or enough."""


class Recheck(Frozen):
    """What came of checking a sample again. It is the reviewer's own record, and is not signed."""

    format: Literal["evalledger.recheck/1"]
    verdict: Verdict
    id: str
    fingerprint: str | None
    root: str | None
    close: str
    seed: str
    code: str | None
    """The campaign file whose code was run."""
    method: RecheckMethod
    completed: Count
    sampled: Count
    cells: list[CellPlace]
    disagreed: list[CellDisagreement | RerunDifference]
    unchecked: list[UncheckedCell]
    left_out: list[str]
    """The measured values that were not compared."""
    tolerances: dict[str, float]
    bound: float | None
    """The 95% upper limit on the share of cells that would disagree, or could not be checked."""
    most_false: Count | None
    systems: list[RerunDifference]
    criteria: list[CriterionMargin]
    inconclusive_because: list[str]
    """Why it cannot pass, even if nothing disagrees."""
    findings: list[dict[str, Any]]
    """Those of the audit."""
