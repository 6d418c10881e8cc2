"""What preflight says of criteria that are sound, and yet unlikely to be what was meant."""

from collections.abc import Iterator

from ....domain.campaign.criteria import Criterion, best_possible
from ....domain.campaign.criteria_evidence import evidence_for
from ....domain.campaign.plan import AnyPlan, CampaignPlan
from ....domain.common.interval import MIN_GROUPS_WITHOUT_RANGE
from ....projections.common.document import counted


def criteria_warnings(plan: AnyPlan) -> list[str]:
    """Warn of each criterion of a sound plan that not even perfect results would meet."""
    return [
        f"criterion {number} ({criterion.claim()}) {warning}"
        for number, criterion in enumerate(plan.criteria, 1)
        for warning in _warnings(criterion, plan)
    ]


def _warnings(criterion: Criterion, plan: AnyPlan) -> Iterator[str]:
    evidence = evidence_for(criterion, plan, ())
    if isinstance(plan, CampaignPlan) and evidence.value_range is None:
        yield (
            f"will be unknown unless every run reports {criterion.metric} among its own metrics; "
            "the score itself is called valid_success"
        )
    best = best_possible(criterion, evidence)
    if best is None or best.outcome == "met":
        return
    groups = counted(len({each.group for each in evidence.observations}), "task group")
    too_few = f"cannot be met even by perfect results, since the plan has too few groups ({groups})"
    advice = 'Add independent tasks, or set on = "estimate"'
    on_estimate = best_possible(criterion.model_copy(update={"on": "estimate"}), evidence)
    if best.value is None:
        yield f"{too_few}: a metric without a range needs {MIN_GROUPS_WITHOUT_RANGE}. {advice}"
    elif on_estimate is not None and on_estimate.outcome != "met":
        yield f"cannot be met, since its mark lies outside the range of {criterion.metric}"
    else:
        yield f"{too_few}: {criterion.basis()} would be {best.value:.3g}. {advice}"
