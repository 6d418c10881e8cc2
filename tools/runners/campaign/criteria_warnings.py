"""What preflight says of criteria that are sound, and yet unlikely to be what was meant."""

from collections.abc import Iterator

from ....domain.campaign.criteria import Criterion, ValueRange, best_possible, cannot_be_missed
from ....domain.campaign.criteria_evidence import evidence_for
from ....domain.campaign.plan import AnyPlan, CampaignPlan
from ....domain.campaign.systems_plan import SystemsPlan
from ....domain.common.interval import MIN_GROUPS_WITHOUT_RANGE
from ....projections.common.document import counted


def criteria_warnings(plan: AnyPlan) -> list[str]:
    """Warn of each criterion of a sound plan that all results meet, or none, or the worst."""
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
    if evidence.value_range and cannot_be_missed(criterion, evidence.value_range):
        yield f"is met by any results. {_scale(criterion, evidence.value_range)}"
    if not isinstance(plan, CampaignPlan) and _rewards_the_worse_way(criterion, plan):
        better = plan.metrics_by_name[criterion.metric].better
        yield (
            f"is easier to meet the worse {criterion.system} does, since {better} is better for "
            f"{criterion.metric}. Check at_least or at_most, and better under [metrics]"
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
    elif evidence.value_range and on_estimate is not None and on_estimate.outcome != "met":
        outside = f"cannot be met, since its mark lies outside the range of {criterion.metric}"
        yield f"{outside}. {_scale(criterion, evidence.value_range)}"
    else:
        yield f"{too_few}: {criterion.basis()} would be {best.value:.3g}. {advice}"


def _rewards_the_worse_way(criterion: Criterion, plan: SystemsPlan) -> bool:
    """Say whether no criterion of this figure limits how bad it may be."""
    figure = (criterion.metric, criterion.system, criterion.against)
    alike = (each for each in plan.criteria if (each.metric, each.system, each.against) == figure)
    higher_is_better = plan.metrics_by_name[criterion.metric].better == "higher"
    return all((each.at_least is not None) != higher_is_better for each in alike)


def _scale(criterion: Criterion, value_range: ValueRange) -> str:
    low, high = value_range
    scale = f"Write the mark on the scale of {criterion.metric}, which is {low:g} to {high:g}"
    if value_range == (0, 1):
        return f"{scale}; 2 points or 2% is 0.02"
    return scale
