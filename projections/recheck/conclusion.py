"""From what a reviewer's code gave for a sample, to a verdict and what it leaves open."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from ...domain.campaign.criteria import decide_criterion
from ...domain.campaign.criteria_evidence import evidence_for
from ...domain.campaign.plan import AnyPlan
from ...domain.campaign.systems_plan import SystemsPlan
from ...ledger.audit.audited import Audited
from ...ledger.findings import Verdict
from ..common.document import counted
from .bound import most_false
from .cells import SampledCell
from .margins import counted_margin, rerun_margin
from .models import (
    CellDisagreement,
    CriterionMargin,
    Recheck,
    RecheckMethod,
    RerunDifference,
    UncheckedCell,
)
from .pairs import ScorePair, rerun_differences
from .sample import CellSample, why_not_random


@dataclass
class SecondResults:
    """What running the reviewer's code on a sample gave."""

    method: RecheckMethod
    code: str | None = None
    disagreed: list[CellDisagreement] = field(default_factory=list[CellDisagreement])
    failures: dict[str, str] = field(default_factory=dict[str, str])
    """By stream, why the code gave no result for a cell."""
    left_out: set[str] = field(default_factory=set[str])
    pairs: list[ScorePair] = field(default_factory=list[ScorePair])


def why_not_runnable(plan: AnyPlan) -> str | None:
    """Say why a campaign's cells cannot be checked by running its code, or None if they can."""
    if isinstance(plan, SystemsPlan) and plan.evaluation.command:
        return (
            "This campaign was run by a command, which did its own grading, so evalledger cannot "
            "grade it again. Check the cells that are listed with that harness."
        )
    if plan.imported:
        return (
            "This campaign was imported after it ran, so there is no code to run again. Check the "
            "cells that are listed with the program that made them."
        )
    return None


def conclude(
    sample: CellSample, cells: Sequence[SampledCell], second: SecondResults, audited: Audited
) -> Recheck:
    """Decide a recheck. A disagreement fails it; anything left unchecked makes it inconclusive."""
    unchecked = [
        UncheckedCell(**cell.place().plain(), reason=reason)
        for cell in cells
        if (reason := cell.lacking or second.failures.get(cell.stream))
    ]
    differences = rerun_differences(sample.plan, second.pairs)
    disagreed = [*second.disagreed, *(each for each in differences if each.leaves_out_zero)]
    inconclusive_because = list(_why_inconclusive(sample, second, unchecked, differences, audited))
    verdict: Verdict = "passed"
    if disagreed:
        verdict = "failed"
    elif inconclusive_because:
        verdict = "inconclusive"

    is_random = why_not_random(sample, audited) is None
    most = None
    if is_random and second.method in ("regrade", "repeat"):
        # A cell that could not be checked counts as false, or withholding it would pay.
        suspect = {each.cell for each in (*second.disagreed, *unchecked)}
        most = most_false(len(sample.completed), len(cells), len(suspect))
    margins = _margins(sample, second, most, differences if is_random else [])
    if verdict != "passed":
        # No larger sample mends a disagreement, or brings back text.
        margins = (each.model_copy(update={"sample_to_settle": None}) for each in margins)
    return Recheck(
        format="evalledger.recheck/1",
        verdict=verdict,
        id=sample.plan.campaign_id,
        fingerprint=audited.fingerprint,
        root=audited.root,
        close=sample.close.id,
        seed=sample.seed,
        code=second.code,
        method=second.method,
        completed=len(sample.completed),
        sampled=len(cells),
        cells=[each.place() for each in cells],
        disagreed=disagreed,
        unchecked=unchecked,
        left_out=sorted(second.left_out),
        tolerances=_tolerances(sample.plan),
        bound=None if most is None else most / len(sample.completed),
        most_false=most,
        systems=differences,
        criteria=list(margins),
        inconclusive_because=inconclusive_because,
        findings=[each.as_json() for each in audited.findings],
    )


def _why_inconclusive(
    sample: CellSample,
    second: SecondResults,
    unchecked: Sequence[UncheckedCell],
    differences: Sequence[RerunDifference],
    audited: Audited,
) -> Iterator[str]:
    if audited.verdict() != "passed":
        yield "The audit of this evidence is inconclusive."
    yield from filter(None, (why_not_runnable(sample.plan), why_not_random(sample, audited)))
    if second.method == "none":
        return
    if unchecked:
        yield (
            f"{counted(len(unchecked), 'sampled cell')} could not be checked. None is skipped or "
            "replaced, because that would let the owner choose the sample."
        )
    elif _nothing_compared(sample.plan, second):
        yield "Every metric is a measured value, so there was nothing to compare."
    for each in differences:
        if each.interval is None:
            yield (
                f"{each.metric} of {each.system} has no interval from {counted(each.n, 'pair')}. "
                "Draw more with --sample; a metric without a range needs 10 tasks."
            )


def _nothing_compared(plan: AnyPlan, second: SecondResults) -> bool:
    return isinstance(plan, SystemsPlan) and second.left_out >= plan.metrics_by_name.keys()


def _tolerances(plan: AnyPlan) -> dict[str, float]:
    if not isinstance(plan, SystemsPlan):
        return {}
    return {each.name: each.tolerance for each in plan.metrics if each.tolerance}


def _margins(
    sample: CellSample,
    second: SecondResults,
    most: int | None,
    differences: Sequence[RerunDifference],
) -> Iterator[CriterionMargin]:
    plan = sample.plan
    # A rerun's intervals pool all splits and models, so they say too little of any one.
    is_pooled = not isinstance(plan, SystemsPlan) and (
        len(plan.manifest.benchmarks) > 1 or len(plan.manifest.model_slots) > 1
    )
    for criterion in plan.criteria:
        evidence = evidence_for(criterion, plan, sample.completed.values())
        if most is not None and criterion.metric not in second.left_out:
            yield counted_margin(criterion, evidence, sample, most)
        else:
            result = decide_criterion(criterion, evidence)
            yield rerun_margin(criterion, result, [] if is_pooled else differences, sample)
