"""A campaign's criteria, in JSON and in sentences."""

from collections.abc import Sequence

from ...domain.campaign.criteria import Criterion, CriterionResult, overall_outcome
from ...domain.campaign.plan import AnyPlan


def criteria_json(plan: AnyPlan, results: Sequence[CriterionResult]) -> dict[str, object]:
    """Return the ``criteria`` field: each criterion with its result, and the outcome of all."""
    pairs = zip(plan.criteria, results, strict=True)
    return {
        "outcome": overall_outcome(each.outcome for each in results) if results else None,
        "items": [{**criterion.plain(), **result.plain()} for criterion, result in pairs],
    }


def criterion_sentences(
    plan: AnyPlan, results: Sequence[CriterionResult], status: str
) -> list[str]:
    """Say what came of each criterion, given the campaign's status."""
    pairs = zip(plan.criteria, results, strict=True)
    return [_sentence(criterion, result, status) for criterion, result in pairs]


def _sentence(criterion: Criterion, result: CriterionResult, status: str) -> str:
    if result.value is None:
        reason = f"The campaign is {status}."
        if status == "closed":
            reason = (
                "A metric without a range needs every cell's value, and 10 groups for an interval."
            )
        return f"Unknown: whether {criterion.claim()}. {reason}"
    basis = f"{criterion.basis().capitalize()} is {result.value:.4g}."
    if result.outcome == "met":
        return f"Met: {criterion.claim()}. {basis}"
    return f"Not met: it is not shown that {criterion.claim()}. {basis}"
