"""Every metric of a paired campaign: valid success, and whatever else the arena reports."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from ...domain.campaign.plan import CampaignPlan
from ...domain.formats.agentinputlab.locks import VALID_SUCCESS
from ..common.document import Block, Heading, Note
from ..statistics import MIN_GROUPS
from .effects import ArmObservation, group_of_units
from .measures import MetricLine, SystemMeasurement, metric_rows, metric_table
from .metric_models import ArmMetricRow
from .models import ArmRow
from .results import PairEvents


def arm_metric_rows(plan: CampaignPlan, observed: Sequence[ArmObservation]) -> list[ArmMetricRow]:
    """Return a row for each target, metric and arm, with valid success first."""
    rows: list[ArmMetricRow] = []
    for target, arms in plan.arms_by_target().items():
        own = [each for each in observed if each.target == target]
        group_of = group_of_units(own)
        measured: defaultdict[str, dict[str, list[SystemMeasurement]]] = defaultdict(
            lambda arms=arms: {arm: [] for arm in arms}
        )
        for each in own:
            group = group_of[each.unit]
            baseline = None if each.effect is None else each.score - each.effect
            measured[VALID_SUCCESS][each.arm].append(SystemMeasurement(group, each.score, baseline))
            for metric, value, baseline in each.extras:
                measured[metric][each.arm].append(SystemMeasurement(group, value, baseline))
        found = metric_rows(VALID_SUCCESS, measured[VALID_SUCCESS], (0, 1))
        for metric in sorted(measured.keys() - {VALID_SUCCESS}):
            found += metric_rows(metric, measured[metric], None)
        rows += (ArmMetricRow(**dict(row), target=target) for row in found)
    return rows


def extra_metric_blocks(
    plan: CampaignPlan, rows: Sequence[ArmMetricRow], arms: Sequence[ArmRow], pairs: PairEvents
) -> Iterator[Block]:
    """Yield a table for each target whose arena reports metrics of its own."""
    behind = {(arm.target, arm.arm): pairs.behind(arm) for arm in arms}
    lines: defaultdict[str, list[MetricLine]] = defaultdict(list)
    for row in rows:
        if row.metric != VALID_SUCCESS:
            line = MetricLine([row.metric, row.system], row, behind[row.target, row.system])
            lines[row.target].append(line)
    for target, own in lines.items():
        yield Heading(f"Other metrics on {target}")
        yield metric_table(["Metric", "Arm"], own, plan.locks.baseline_arm_id)
    if lines:
        yield Note(
            "An arena's own metrics have no declared range, so their intervals are approximate, "
            f"and need {MIN_GROUPS} or more task groups that vary."
        )
