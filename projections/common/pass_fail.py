"""Recognising a metric of passes and fails whose plan gives it no range, or too narrow a one.

Without a range it gets the approximate interval that is meant for times and costs. That has no
width at ten passes of ten, and takes five wins among twenty tasks for a difference.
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

_USUAL_RANGES = ((0.0, 1.0), (0.0, 100.0))


def wider_range(
    results: Iterable[tuple[Hashable, float | None]], declared: ValueRange | None
) -> ValueRange | None:
    """Return a range that holds both a fail and a pass, if the declared one does not.

    ``results`` pairs a system with a value. A fixed price for each system is no such metric.
    """
    seen = {(system, value) for system, value in results if value is not None}
    values = {value for _, value in seen}
    ends = next((each for each in _USUAL_RANGES if values and values <= set(each)), None)
    if ends is None and len(values) == 2 and len(seen) > len({system for system, _ in seen}):
        ends = (min(values), max(values))
    if ends is None or declared is None:
        return ends
    wider = (min(ends[0], declared[0]), max(ends[1], declared[1]))
    return None if wider == declared else wider


def decide_with_fails(criterion: Criterion, evidence: CriterionEvidence) -> CriterionResult:
    """Decide a criterion, which is met only if it also is with a range that allows a fail."""
    result = decide_criterion(criterion, evidence)
    if result.outcome != "met":
        return result
    sides = ((each.value, each.against) for each in evidence.observations)
    ends = wider_range((each for pair in sides for each in enumerate(pair)), evidence.value_range)
    if ends is None:
        return result
    return decide_criterion(criterion, replace(evidence, value_range=ends))
