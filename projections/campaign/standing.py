"""How a campaign of either design stands: its cells, its criteria, and what to know first."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, cast

from ...domain.campaign.aggregates import campaign_of, cells_of
from ...domain.campaign.campaign_events import CellCounts
from ...domain.campaign.criteria_evidence import criteria_results
from ...domain.campaign.plan import AnyPlan
from ...ledger.audit.audited import Audited
from ..common.document import Text, counted
from ..common.retracted import Retracted
from ..common.subjects import CriterionDecision, Rows, Subject
from .criteria import criteria_json, criterion_decisions

_ONE_MARK = {
    "met": "The pass mark that was sealed with the plan is met",
    "not_met": "The pass mark that was sealed with the plan is not met",
    "unknown": "The pass mark that was sealed with the plan is undecided",
}
_SEVERAL_MARKS = {
    "met": "The pass marks that were sealed with the plan are all met",
    "not_met": "The pass marks that were sealed with the plan are not all met",
    "unknown": "The pass marks that were sealed with the plan are not all decided",
}


@dataclass(frozen=True)
class CampaignStanding:
    """The parts of a report that do not depend on the campaign's design."""

    counts: Mapping[str, int]
    criteria: Mapping[str, object]
    """The JSON of the criteria, as the close states them."""
    criteria_without_retracted: Mapping[str, object]
    decisions: Sequence[CriterionDecision]
    cautions: Sequence[Text]

    @classmethod
    def of(cls, plan: AnyPlan, subject: Subject, audited: Audited) -> "CampaignStanding":
        """Count a campaign's cells and decide its criteria."""
        campaign = campaign_of(audited.context, subject.id)
        states, closed = cells_of(audited.context, subject.id), campaign.status == "closed"
        counts = CellCounts.of(plan, states.values()).plain()
        counts["retried"] = sum(c.scores is not None and c.attempts > 1 for c in states.values())
        results, left = criteria_results(plan, states.values(), closed=closed), None
        if (retracted := Retracted.of(audited, *subject.streams)).events:
            kept = [
                cell
                for stream, cell in states.items()
                if (start := cell.started)
                and not retracted.has_cell(stream, start.target, start.unit)
            ]
            left = criteria_results(plan, kept, closed=closed)
        return cls(
            counts,
            criteria_json(plan, results),
            criteria_json(plan, left or results),
            criterion_decisions(plan, results, campaign.status, left),
            list(_cautions(plan, campaign.reason, counts)),
        )

    @property
    def sheets(self) -> dict[str, Rows]:
        """The table of criteria for CSV, if there are any."""
        if not self.decisions:
            return {}
        return {"criteria": lambda: cast("list[dict[str, Any]]", self.criteria["items"])}

    def concluded(self, finding: str) -> str:
        """Add to a finding what is missing, and whether the pass marks were met."""
        if 0 < self.counts["completed"] < self.counts["planned"]:
            lost = self.counts["planned"] - self.counts["completed"]
            finding += (
                f" There is no result for {lost:,} of the {self.counts['planned']:,} planned "
                "tries, which could change this."
            )
        if not self.decisions:
            return finding
        words = _ONE_MARK if len(self.decisions) == 1 else _SEVERAL_MARKS
        recorded, left = self.criteria["outcome"], self.criteria_without_retracted["outcome"]
        if recorded == left:
            return f"{finding} {words[str(recorded)]}."
        rest = str(left).replace("_", " ")
        return f"{finding} {words[str(recorded)]} as recorded; without retracted results: {rest}."

    def headed(self, headline: str) -> str:
        """Put the outcome of all criteria in front of a result."""
        if not self.decisions:
            return headline
        return f"Criteria {str(self.criteria['outcome']).replace('_', ' ')}. {headline}"


def _cautions(plan: AnyPlan, reason: str, counts: Mapping[str, int]) -> Iterator[Text]:
    """Yield what a reader must know before the first figure."""
    if reason:
        yield Text(f"Abandoned: {reason}", "inconclusive")
    if plan.imported:
        yield Text("Imported: nothing shows that its plan came before its results.", "inconclusive")
    if lost := counts["planned"] - counts["completed"]:
        share = f"{lost:,} of {counted(counts['planned'], 'planned cell')}"
        sentence = f"The figures leave out the {share} without a result."
        if plan.criteria:
            sentence += " Criteria count them at their worst."
        yield Text(sentence, "inconclusive")
