"""The questions that requirements ask of one piece of work, whatever its kind."""

from collections.abc import Sequence
from dataclasses import dataclass

from ...domain.campaign.criteria import Criterion, CriterionResult
from .models import RequirementOutcome, met, not_met, unknown

AS_SIGNED = "that is as signed, since a receipt replays no rule"


@dataclass(frozen=True)
class NamedFigure:
    """A figure that a claim can name by its metric and labels."""

    metric: str
    labels: Sequence[str]
    value: float | None
    is_share: bool = False
    """Its scores lie from 0 to 1, so that a claim of 42 means 42%."""


class Work:
    """What some evidence shows of one subject. These answers are for a kind that has no cells."""

    def __init__(self, kind: str, work_id: str, status: str) -> None:
        self.kind = kind
        self.id = work_id
        self.status = status

    def approved(self) -> RequirementOutcome:
        """Say whether a holder who signed neither plan nor results approved it."""
        return not_met(f"nobody approved this {self.kind}, as only campaigns have gates")

    def anchored_first(self) -> RequirementOutcome:
        """Say whether every start cites an anchor that the reader trusts."""
        return not_met(f"this {self.kind} has no start that cites an anchor")

    def criteria_met(self) -> RequirementOutcome:
        """Say whether it has sealed criteria, and meets them all."""
        return not_met(f"this {self.kind} has no sealed criteria")

    def max_missing(self, limit: float) -> RequirementOutcome:
        """Hold the share of its planned cells that have no result against a limit."""
        return unknown(f"this {self.kind} has no planned cells to count")

    def max_retried(self, limit: float) -> RequirementOutcome:
        """Hold the share of its planned cells that were tried again against a limit."""
        return unknown(f"this {self.kind} has no planned cells to count")

    def figure(self, criterion: Criterion) -> RequirementOutcome:
        """Hold one of its figures against the reviewer's own mark."""
        return unknown(f"this {self.kind} has no figure for: {criterion.claim()}")

    def description(self) -> str:
        """Name it with its result in one phrase, which is empty if no final result is shown."""
        return f"the {self.kind} {self.id} ({self.status})"


def within(count: int, planned: int, limit: float, what: str) -> RequirementOutcome:
    """Hold a share against a limit. ``what`` follows "3 of 50 planned" in the reason."""
    if not planned:
        return unknown("nothing was planned")
    share = count / planned
    reason = f"{count:,} of {planned:,} planned {what} ({share:.4g}), and the limit is {limit:g}"
    if share <= limit:
        return met(reason)
    return not_met(reason)


def criterion_judgement(criterion: Criterion, result: CriterionResult) -> RequirementOutcome:
    """Put what ``decide_criterion`` gave into words."""
    if result.value is None:
        return unknown(
            f"it cannot be told whether {criterion.claim()}: a metric without a range needs every "
            "cell's value, and 10 groups for an interval"
        )
    basis = f"{criterion.basis()} is {result.value:.4g}"
    if result.outcome == "met":
        return met(f"{criterion.claim()}: {basis}")
    return RequirementOutcome(result.outcome, f"it is not shown that {criterion.claim()}: {basis}")
