"""Whether what a sample may have missed could change the outcome of a criterion."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from math import ceil, inf
from typing import NamedTuple

from ...domain.campaign.criteria import (
    Criterion,
    CriterionEvidence,
    CriterionResult,
    Observation,
    decide_criterion,
)
from ...domain.campaign.systems_plan import SystemsPlan
from .bound import size_to_rule_out
from .models import CriterionMargin, RerunDifference
from .sample import CellSample


class _FalseCell(NamedTuple):
    """A cell that might be false, and what would then be true in its place."""

    shift: float
    group: Hashable
    position: int
    """Of its observation."""
    truth: dict[str, float]


def counted_margin(
    criterion: Criterion, evidence: CriterionEvidence, sample: CellSample, most_false: int
) -> CriterionMargin:
    """Hold the bound on false cells against the number that would overturn a criterion."""
    outcome = decide_criterion(criterion, evidence).outcome
    if outcome == "unknown":
        return CriterionMargin(claim=criterion.claim(), outcome=outcome)
    tolerance, is_paired = 0.0, True
    if isinstance(sample.plan, SystemsPlan):
        tolerance, is_paired = sample.plan.metrics_by_name[criterion.metric].tolerance or 0.0, False
    needed = cells_to_overturn(criterion, evidence, tolerance, is_paired=is_paired)
    could_overturn = needed is not None and needed <= most_false
    settling = None
    if could_overturn and needed:
        settling = size_to_rule_out(len(sample.completed), needed)
    return CriterionMargin(
        claim=criterion.claim(),
        outcome=outcome,
        could_overturn=could_overturn,
        cells_to_overturn=needed,
        sample_to_settle=settling,
    )


def cells_to_overturn(
    criterion: Criterion, evidence: CriterionEvidence, tolerance: float, *, is_paired: bool
) -> int | None:
    """Return how few false cells would change the outcome, or None if no number would.

    Every value is first moved by the ``tolerance``, which a recheck lets pass. False cells are then
    put at the far end of the range, those that move most first. That is exact for an estimate. For
    an interval it is the lesser of two tries: filling whole groups, and spreading over groups.
    """
    outcome = decide_criterion(criterion, evidence).outcome
    low, high = evidence.value_range or (-inf, inf)
    falls = (outcome == "met") == (criterion.at_least is not None)
    ends = {"value": low, "against": high} if falls else {"value": high, "against": low}
    if criterion.against is None:
        del ends["against"]
    observations = [_moved(each, ends, tolerance) for each in evidence.observations]

    def overturns(false: Sequence[_FalseCell]) -> bool:
        true = list(observations)
        for cell in false:
            true[cell.position] = true[cell.position]._replace(**cell.truth)
        decided = decide_criterion(criterion, CriterionEvidence(true, evidence.value_range))
        return decided.outcome != outcome

    def fewest(order: Sequence[_FalseCell]) -> int:
        return bisect_left(range(len(order) + 1), True, key=lambda count: overturns(order[:count]))

    if evidence.value_range is None:
        return 0 if overturns([]) else 1  # Without a range, one value can move a mean anywhere.
    cells = list(_false_cells(observations, ends, is_paired=is_paired))
    needed = min(map(fewest, _orders(cells)))
    return needed if needed <= len(cells) else None


def _moved(observation: Observation, ends: dict[str, float], step: float) -> Observation:
    """Move an observation's values towards these ends, by at most ``step``."""
    moved: dict[str, float] = {}
    for side, end in ends.items():
        if (value := getattr(observation, side)) is not None:
            moved[side] = min(max(end, value - step), value + step)
    return observation._replace(**moved)


def _false_cells(
    observations: Sequence[Observation], ends: dict[str, float], *, is_paired: bool
) -> Iterator[_FalseCell]:
    # A paired cell holds both arms' values. Where systems are compared, each is a cell of its own.
    truths = [ends] if is_paired else [{side: end} for side, end in ends.items()]
    for position, observation in enumerate(observations):
        for truth in truths:
            values = {side: getattr(observation, side) for side in truth}
            known = {side: truth[side] for side, value in values.items() if value is not None}
            if shift := sum(abs(values[side] - end) for side, end in known.items()):
                yield _FalseCell(shift, observation.group, position, known)


def _orders(cells: Sequence[_FalseCell]) -> Iterator[list[_FalseCell]]:
    """Yield the cells by falling shift: first with a group's cells together, then taking turns."""
    sizes = Counter(cell.group for cell in cells)
    places = {group: place for place, (group, _) in enumerate(sizes.most_common())}
    together = sorted(cells, key=lambda cell: (-cell.shift, places[cell.group]))
    yield together
    seen: Counter[Hashable] = Counter()
    turns: list[tuple[float, int, int]] = []
    for place, cell in enumerate(together):
        seen[cell.group] += 1
        turns.append((-cell.shift, seen[cell.group], place))
    if (spread := [together[place] for _, _, place in sorted(turns)]) != together:
        yield spread


def rerun_margin(
    criterion: Criterion,
    result: CriterionResult,
    differences: Sequence[RerunDifference],
    sample: CellSample,
) -> CriterionMargin:
    """Hold the inflation that a rerun's intervals leave room for against a criterion's margin."""
    intervals = {
        each.system: each.interval for each in differences if each.metric == criterion.metric
    }
    own = intervals.get(criterion.system)
    other = [0.0, 0.0] if criterion.against is None else intervals.get(criterion.against)
    if result.value is None or own is None or other is None:
        return CriterionMargin(claim=criterion.claim(), outcome=result.outcome)
    too_high, too_low = own[1] - other[0], other[1] - own[0]
    falls = (result.outcome == "met") == (criterion.at_least is not None)
    room = too_high if falls else too_low
    true_value = result.value - room if falls else result.value + room
    could_overturn = criterion.outcome_of(true_value) != result.outcome
    settling, margin = None, abs(result.value - criterion.mark)
    if could_overturn and margin:
        # An interval narrows about as the square root of its sample grows.
        estimate = len(sample.streams) * (room / margin) * (room / margin)
        if len(sample.streams) < estimate <= len(sample.completed):
            settling = ceil(estimate)
    return CriterionMargin(
        claim=criterion.claim(),
        outcome=result.outcome,
        could_overturn=could_overturn,
        sample_to_settle=settling,
    )
