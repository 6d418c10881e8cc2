"""Recognising a metric of passes and fails whose plan gives it no range, or too narrow a one.

Without a range it gets the approximate interval that is meant for times and costs. That has no
width at ten passes of ten, and takes five wins among twenty tasks for a difference. Scores
from 0 to 1 with partial credit fare no better.
"""

from collections.abc import Hashable, Iterable
from dataclasses import replace

from ...domain.campaign.criteria import (
    Criterion,
    CriterionEvidence,
    CriterionResult,
    ValueRange,
    decide_criterion,
)
from ...domain.campaign.plan import AnyPlan
from ...domain.campaign.systems_plan import SystemsPlan

_USUAL_RANGES = ((0.0, 1.0), (0.0, 100.0))


def may_be_a_share(plan: AnyPlan, metric: str) -> bool:
    """Say whether a plan gives a metric no range, and nothing that marks it as a time or a cost."""
    terms = plan.metrics_by_name.get(metric) if isinstance(plan, SystemsPlan) else None
    return terms is not None and not (terms.value_range or terms.unit or terms.better == "lower")


def wider_range(
    results: Iterable[tuple[Hashable, float | None]],
    declared: ValueRange | None,
    *,
    may_be_share: bool = False,
) -> ValueRange | None:
    """Return a range that holds both a fail and a pass, if the declared one does not.

    ``results`` pairs a system with a value. A fixed price for each system is no such metric.
    """
    seen = {(system, value) for system, value in results if value is not None}
    values = {value for _, value in seen}
    ends = next((each for each in _USUAL_RANGES if values and values <= set(each)), None)
    varies = len(seen) > len({system for system, _ in seen})
    if ends is None and varies and may_be_share and all(0 <= each <= 1 for each in values):
        ends = (0.0, 1.0)
    if ends is None and varies and len(values) == 2:
        ends = (min(values), max(values))
    if ends is None or declared is None:
        return ends
    wider = (min(ends[0], declared[0]), max(ends[1], declared[1]))
    return None if wider == declared else wider


def decide_with_fails(
    criterion: Criterion, evidence: CriterionEvidence, *, may_be_share: bool = False
) -> CriterionResult:
    """Decide a criterion, which is met only if it also is with a range that allows a fail."""
    result = decide_criterion(criterion, evidence)
    if result.outcome != "met":
        return result
    sides = ((each.value, each.against) for each in evidence.observations)
    results = (each for pair in sides for each in enumerate(pair))
    ends = wider_range(results, evidence.value_range, may_be_share=may_be_share)
    if ends is None:
        return result
    return decide_criterion(criterion, replace(evidence, value_range=ends))
