"""What a requirements file holds, and what comes of each requirement."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated

from pydantic import Field, field_validator

from ...domain.campaign.base_plan import MAX_CRITERIA
from ...domain.campaign.criteria import Criterion, CriterionOutcome, overall_outcome
from ...domain.formats.agentinputlab.types import Num
from ...ledger.format.model import Count, Frozen
from ...ledger.rules.keys import WrittenKey

MAX_REVIEWERS = 1000


class Requirements(Frozen):
    """What a reviewer accepts. A key that is left out, or is false, requires nothing."""

    replayed: bool = False
    approved: bool = False
    anchored_first: bool = False
    criteria_met: bool = False
    unretracted: bool = False
    max_missing: Num | None = None
    max_retried: Num | None = None
    max_related: Count | None = None
    reviewers: Annotated[list[WrittenKey], Field(min_length=1, max_length=MAX_REVIEWERS)] = []
    figures: Annotated[list[Criterion], Field(max_length=MAX_CRITERIA)] = []

    @field_validator("max_missing", "max_retried")
    @classmethod
    def _is_a_share(cls, value: float) -> float:
        if not 0 <= value <= 1:
            raise ValueError("should be a share from 0 to 1, such as 0.02 for 2%")
        return value


@dataclass(frozen=True)
class RequirementOutcome:
    """Whether the evidence shows something, and why."""

    outcome: CriterionOutcome
    reason: str

    def noting(self, limit: str) -> "RequirementOutcome":
        """Return it with a limit added to the reason, if it is met."""
        if self.outcome != "met" or not limit:
            return self
        return replace(self, reason=f"{self.reason}; {limit}")


def met(reason: str) -> RequirementOutcome:
    """The evidence shows that it holds."""
    return RequirementOutcome("met", reason)


def not_met(reason: str) -> RequirementOutcome:
    """The evidence shows that it does not hold."""
    return RequirementOutcome("not_met", reason)


def unknown(reason: str) -> RequirementOutcome:
    """This evidence cannot show it."""
    return RequirementOutcome("unknown", reason)


def all_of(judgements: Sequence[RequirementOutcome]) -> RequirementOutcome:
    """Combine one or more judgements, keeping the reasons of those that decide."""
    outcome = overall_outcome(each.outcome for each in judgements)
    reasons = dict.fromkeys(each.reason for each in judgements if each.outcome == outcome)
    return RequirementOutcome(outcome, "; ".join(reasons))


class RequirementResult(Frozen):
    """What came of one requirement. ``name`` is its key in the file."""

    name: str
    outcome: CriterionOutcome
    reason: str

    def sentence(self) -> str:
        """Say it in one line, such as "approved is not met: nobody approved it"."""
        return f"{self.name} is {self.outcome.replace('_', ' ')}: {self.reason}"
