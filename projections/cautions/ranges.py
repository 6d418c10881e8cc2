"""Conclusions that hold only because a metric of passes and fails declares no range.

Such a metric gets the approximate interval that is meant for times and costs. That has no width
at ten passes of ten, and takes four wins among thirty tasks for a difference.
"""

from collections.abc import Iterator
from dataclasses import replace

from ...domain.campaign.criteria import decide_criterion
from ...domain.campaign.criteria_evidence import evidence_for
from ...domain.common.interval import Interval
from ...ledger.findings import Finding
from .campaigns import CampaignView
from .retries import effects_of
from .rules import UNRANGED

_SHOWN = 3


def range_cautions(campaign: CampaignView) -> Iterator[Finding]:
    """Warn of each conclusion that the exact interval for passes and fails would not allow."""
    unranged = [name for name, scale in campaign.scales.items() if scale.ends is None]
    lost = [each for name in unranged for each in _lost_with_a_range(campaign, name)]
    if lost:
        yield UNRANGED.broken(
            f"a metric of passes and fails declares no range, so its interval is too narrow: "
            f"{'; '.join(lost[:_SHOWN])}",
            len(lost),
        )


def _lost_with_a_range(campaign: CampaignView, metric: str) -> Iterator[str]:
    results = (cell.scores or {} for cell in campaign.states.values())
    values = {each[metric] for each in results if metric in each}
    if len(values | {0}) != 2:
        return
    ends = (min(0, *values), max(0, *values))
    given = f"with {metric} from {ends[0]:g} to {ends[1]:g}"
    for criterion in campaign.plan.criteria:
        if criterion.metric == metric:
            evidence = evidence_for(criterion, campaign.plan, campaign.states.values())
            before = decide_criterion(criterion, evidence)
            after = decide_criterion(criterion, replace(evidence, value_range=ends))
            if before.outcome == "met" and after.outcome != "met":
                yield f'{given}, the criterion "{criterion.claim()}" is not met'
    cells = [cell for cell in campaign.cells() if cell.scale == metric]
    exact = {each.name: each.recorded for each in effects_of(campaign, ends, cells, {})}
    for each in effects_of(campaign, None, cells, {}):
        if _excludes_zero(each.recorded) and not _excludes_zero(exact.get(each.name)):
            yield f"{given}, {each.name} is not shown to differ"


def _excludes_zero(effect: Interval | None) -> bool:
    if effect is None or effect.low is None or effect.high is None:
        return False
    return effect.low > 0 or effect.high < 0
