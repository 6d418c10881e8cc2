"""Conclusions that hold only because a metric of passes and fails declares no range.

Such a metric gets the approximate interval that is meant for times and costs. That has no width
at ten passes of ten, and takes four wins among thirty tasks for a difference.
"""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace

from ...domain.campaign.criteria import ValueRange, decide_criterion
from ...domain.campaign.criteria_evidence import evidence_for
from ...domain.common.interval import Interval
from ...domain.formats.agentinputlab.locks import VALID_SUCCESS
from ...ledger.findings import Finding
from .campaigns import CampaignView
from .retries import effects_of
from .rules import UNRANGED

_SHOWN = 3


def range_cautions(campaign: CampaignView) -> Iterator[Finding]:
    """Warn of each conclusion that the exact interval for passes and fails would not allow."""
    if lost := [*_criteria_lost(campaign), *_effects_lost(campaign)]:
        yield UNRANGED.broken(
            f"a metric of passes and fails declares no range, so its interval is too narrow: "
            f"{'; '.join(lost[:_SHOWN])}",
            len(lost),
        )


def _criteria_lost(campaign: CampaignView) -> Iterator[str]:
    for criterion in campaign.plan.criteria:
        scale = campaign.scales.get(criterion.metric)
        if criterion.metric == VALID_SUCCESS or (scale and scale.ends):
            continue
        evidence = evidence_for(criterion, campaign.plan, campaign.states.values())
        sides = ((each.value, each.against) for each in evidence.observations)
        ends = _fail_and_pass(each for pair in sides for each in enumerate(pair))
        if ends and evidence.value_range is None:
            before = decide_criterion(criterion, evidence)
            after = decide_criterion(criterion, replace(evidence, value_range=ends))
            if before.outcome == "met" and after.outcome != "met":
                yield f'{_given(criterion.metric, ends)}, "{criterion.claim()}" is not met'


def _effects_lost(campaign: CampaignView) -> Iterator[str]:
    for metric in (name for name, scale in campaign.scales.items() if scale.ends is None):
        results = ((cell.started, cell.scores or {}) for cell in campaign.states.values())
        ends = _fail_and_pass(
            (start.model_slot, own.get(metric)) for start, own in results if start
        )
        if ends is None:
            continue
        cells = [cell for cell in campaign.cells() if cell.scale == metric]
        exact = {each.name: each.recorded for each in effects_of(campaign, ends, cells, {})}
        for each in effects_of(campaign, None, cells, {}):
            if _excludes_zero(each.recorded) and not _excludes_zero(exact.get(each.name)):
                yield f"{_given(metric, ends)}, {each.name} is not shown to differ"


def _fail_and_pass(results: Iterable[tuple[Hashable, float | None]]) -> ValueRange | None:
    """Return the two values that a metric takes, if it is one of passes and fails.

    ``results`` pairs a system with a value. A fixed price for each system is no such metric.
    """
    seen = {(system, value) for system, value in results if value is not None}
    values = {value for _, value in seen}
    for ends in ((0.0, 1.0), (0.0, 100.0)):
        if values and values <= set(ends):
            return ends
    if len(values) == 2 and len(seen) > len({system for system, _ in seen}):
        return min(values), max(values)
    return None


def _given(metric: str, ends: ValueRange) -> str:
    return f"with {metric} from {ends[0]:g} to {ends[1]:g}"


def _excludes_zero(effect: Interval | None) -> bool:
    if effect is None or effect.low is None or effect.high is None:
        return False
    return effect.low > 0 or effect.high < 0
