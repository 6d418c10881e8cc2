"""Conclusions that hold only because the range of a metric of passes and fails allows no fail."""

from collections.abc import Iterator

from ...domain.campaign.criteria import decide_criterion
from ...domain.common.interval import Interval
from ...domain.formats.agentinputlab.locks import VALID_SUCCESS
from ...ledger.findings import Finding
from ..common.pass_fail import decide_with_fails, may_be_a_share, wider_range
from .campaigns import CampaignView, CriteriaEvidence, Scale
from .retries import effects_of
from .rules import UNRANGED

_SHOWN = 3


def range_cautions(campaign: CampaignView, criteria: CriteriaEvidence) -> Iterator[Finding]:
    """Warn of each conclusion that the exact interval for passes and fails would not allow."""
    lost = list(_criteria_lost(campaign, criteria))
    for metric, scale in campaign.scales.items():
        if scale.ends != (0, 1):
            lost += _effects_lost(campaign, metric, scale)
    if lost:
        yield UNRANGED.broken(
            "a score declares no range that holds both a pass and a fail, so its interval is too "
            f"narrow. With such a range, {'; '.join(lost[:_SHOWN])}",
            len(lost),
        )


def _criteria_lost(campaign: CampaignView, criteria: CriteriaEvidence) -> Iterator[str]:
    for criterion, evidence in criteria:
        scale = campaign.scales.get(criterion.metric)
        if criterion.metric == VALID_SUCCESS or (scale and scale.ends == (0, 1)):
            continue
        may_be_share = may_be_a_share(campaign.plan, criterion.metric)
        sound = decide_with_fails(criterion, evidence, may_be_share=may_be_share)
        if sound.outcome != "met" and decide_criterion(criterion, evidence).outcome == "met":
            yield f'"{criterion.claim()}" is not met'


def _effects_lost(campaign: CampaignView, metric: str, scale: Scale) -> Iterator[str]:
    results = (
        (cell.started.model_slot, cell.scores.get(metric))
        for cell in campaign.states.values()
        if cell.started and cell.scores
    )
    if ends := wider_range(results, scale.ends, may_be_share=may_be_a_share(campaign.plan, metric)):
        cells = [cell for cell in campaign.cells() if cell.scale == metric]
        exact = {each.name: each.recorded for each in effects_of(campaign, ends, cells, {})}
        for each in effects_of(campaign, scale.ends, cells, {}):
            if _excludes_zero(each.recorded) and not _excludes_zero(exact.get(each.name)):
                yield f"{each.name} is not shown to differ in {metric}"


def _excludes_zero(effect: Interval | None) -> bool:
    if effect is None or effect.low is None or effect.high is None:
        return False
    return effect.low > 0 or effect.high < 0
