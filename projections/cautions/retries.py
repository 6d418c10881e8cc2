"""Whether a campaign's conclusions rest on cells that were tried again.

An arm that raises whenever it would score badly gets another draw each time. So each effect is
computed again, as if every failed attempt had been about to go against that effect.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from contextlib import suppress
from typing import NamedTuple

from ...domain.campaign.cell_events import CellAborted
from ...domain.campaign.criteria_evidence import criteria_results
from ...domain.campaign.task_content import merged_groups
from ...domain.common.arithmetic import mean
from ...domain.common.interval import Interval, interval_of
from ...ledger.findings import Finding
from ...ledger.rules.aggregate import Event, Fact
from ..common.document import counted
from ..statistics import holm, is_significant
from .campaigns import CampaignView, Scale, ScoredCell, extremes_of
from .rules import RETRIED, RETRIES

Failures = Mapping[str, Sequence[str]]
"""By a cell's stream, the message of each aborted attempt."""

_MANY = 0.1
_SHOWN = 3
# The runner's own words come first in the message, ahead of anything that the arm raised.
_FAILED_ARM = re.compile(r"(?:run|treat)\(\) for arm (\S+?):?(?: |$)")
_REFUSED_VALUE = re.compile(r" is (-?\d+(?:\.\d+)?(?:e[+-]\d+)?), outside its declared range")


class RetriedEffect(NamedTuple):
    """An arm's effect as it is reported, and the least and most that failed attempts allow."""

    name: str
    recorded: Interval
    least: Interval
    most: Interval


def failures_in(events: Iterable[Event[Fact]]) -> Failures:
    """Collect the aborted attempts among the events of some cells."""
    failures: defaultdict[str, list[str]] = defaultdict(list)
    for event in events:
        if isinstance(event.fact, CellAborted):
            failures[event.stream].append(event.fact.message)
    return failures


def retry_cautions(campaign: CampaignView, failures: Failures) -> Iterator[Finding]:
    """Say who failed how often and what that could hide; as a warning, if a conclusion turns."""
    cells = list(campaign.cells())
    blamed = {cell.stream: _blamed(cell, failures) for cell in cells if cell.attempts > 1}
    if not blamed:
        return
    tally = Counter(arm for arms in blamed.values() for arm in arms)
    who = ", ".join(
        f"{arm or 'an unknown arm'} failed {counted(times, 'time')}"
        for arm, times in tally.most_common()
    )
    completed = len({cell.stream for cell in cells})
    opening = f"{len(blamed):,} of {counted(completed, 'completed cell')} needed a retry: {who}"
    primary, primary_scale = next(iter(campaign.scales.items()))
    if primary_scale.ends is None:
        message = f"{opening}. The metric {primary} has no range to give a worst case"
        yield RETRIES.broken(message, len(blamed))
        return
    messages = (each for stream in blamed for each in failures.get(stream, ()))
    if refused := next(_refused_values(campaign, messages), None):
        message = f"{opening}. In a failed attempt {refused}, which is worse than its range allows"
        yield RETRIES.broken(message, len(blamed))
        return
    turned = list(criteria_lost(campaign, blamed.keys()))
    others: list[str] = []
    for name, scale in campaign.scales.items():
        own = [cell for cell in cells if cell.scale == name]
        effects = list(effects_of(campaign, scale.ends, own, blamed))
        judged = _judged(effects, scale.higher_is_better, any(tally) and scale.ends is not None)
        # A failure is taken to hide the slowest time seen, so a few would turn most gaps in time.
        counts = scale.ends is not None or _many_were_retried(own)
        for sentence, turns in (*judged, *_own_means(own, scale)):
            (turned if turns and counts else others).append(f"on {name}, {sentence}")
        if scale.ends is not None and effects:
            turned += (f"on {name}, {each}" for each in _overtakers(effects, own, scale))
    message = (
        f"{opening}. With those cells at their worst: {'; '.join((turned or others)[:_SHOWN])}"
    )
    if turned:
        yield RETRIES.broken(f"{message}. That changes the conclusion", len(blamed))
    elif others:
        yield RETRIED.broken(f"{message}. No conclusion changes", len(blamed))
    else:
        yield RETRIED.broken(f"{opening}. No effect rests on that", len(blamed))


def _many_were_retried(cells: Sequence[ScoredCell]) -> bool:
    """Say whether over a tenth of some system's results came from a later attempt."""
    results = Counter(system for cell in cells for system in cell.scores)
    retried = Counter(system for cell in cells if cell.attempts > 1 for system in cell.scores)
    return any(count > _MANY * results[system] for system, count in retried.items())


def criteria_lost(campaign: CampaignView, doubtful: Set[str]) -> Iterator[str]:
    """Name each criterion that is met only thanks to the cells with these streams.

    A criterion counts a cell without a result at its worst, so those cells are just left out.
    """
    plan, states = campaign.plan, campaign.states
    others = [cell for stream, cell in states.items() if stream not in doubtful]
    recorded = criteria_results(plan, states.values(), closed=True)
    worst = criteria_results(plan, others, closed=True)
    for criterion, before, after in zip(plan.criteria, recorded, worst, strict=True):
        if before.outcome == "met" and after.outcome != "met":
            said = "is not met" if after.outcome == "not_met" else "cannot be decided"
            yield f'the criterion "{criterion.claim()}" {said}'


def _refused_values(campaign: CampaignView, messages: Iterable[str]) -> Iterator[str]:
    """Name each value that failed its attempt by being worse than its metric's range allows."""
    for message in messages:
        if found := _REFUSED_VALUE.search(message):
            for name, (ends, higher_is_better) in campaign.scales.items():
                is_named = message[: found.start()].endswith(name)
                if ends and is_named and (float(found[1]) < ends[0]) == higher_is_better:
                    yield f"{name} was {found[1]}"


def _overtakers(
    effects: Sequence[RetriedEffect], cells: Sequence[ScoredCell], scale: Scale
) -> Iterator[str]:
    """Name each arm whose failed attempts could hide a large gain that puts it before the best."""
    sign = 1 if scale.higher_is_better else -1
    best = max(effects, key=lambda each: sign * each.recorded.mean)
    far = scale.beyond_chance_for(cells)
    for each in effects:
        could_be = sign * (each.most if scale.higher_is_better else each.least).mean
        is_far = could_be - sign * each.recorded.mean > far
        if is_far and sign * each.recorded.mean < sign * best.recorded.mean < could_be:
            yield f"{each.name} could be better than {best.name}"


def _own_means(cells: Sequence[ScoredCell], scale: Scale) -> Iterator[tuple[str, bool]]:
    """Describe the mean of each system that has cells of its own, and say if it moves far."""
    if scale.ends is None or not cells:
        return
    worst = scale.ends[0] if scale.higher_is_better else scale.ends[1]
    scores: defaultdict[str, list[tuple[float, float]]] = defaultdict(list)
    for cell in cells:
        if len(cell.scores) == 1:
            [(system, score)] = cell.scores.items()
            scores[system].append((score, worst if cell.attempts > 1 else score))
    far = scale.far_for(cells)
    for system, pairs in scores.items():
        recorded, at_worst = (mean(each) for each in zip(*pairs, strict=True))
        if recorded != at_worst:
            is_far = abs(recorded - at_worst) > far
            if len(scores) == 1 and not is_far:
                # A system that stands alone has no effect. Its interval is the conclusion.
                is_far = _lies_outside_interval(at_worst, cells, scale)
            yield f"the mean of {system} is {at_worst:.3f} in place of {recorded:.3f}", is_far


def _lies_outside_interval(value: float, cells: Sequence[ScoredCell], scale: Scale) -> bool:
    groups: defaultdict[str, list[float]] = defaultdict(list)
    for cell in cells:
        groups[cell.group].extend(cell.scores.values())
    interval = interval_of([(sum(each), len(each)) for each in groups.values()], scale.ends)
    if interval.low is None or interval.high is None:
        return False
    return not interval.low <= value <= interval.high


def _blamed(cell: ScoredCell, failures: Failures) -> list[str | None]:
    """Return the arm that failed in each of a cell's earlier attempts."""
    if len(cell.scores) == 1:
        return [next(iter(cell.scores))] * (cell.attempts - 1)
    named = map(_FAILED_ARM.match, failures.get(cell.stream) or [""])
    return [arm[1] if arm and arm[1] in cell.scores else None for arm in named]


def effects_of(
    campaign: CampaignView,
    score_range: tuple[float, float] | None,
    cells: Sequence[ScoredCell],
    blamed: Mapping[str, Sequence[str | None]],
) -> Iterator[RetriedEffect]:
    """Yield each arm's effect on one target.

    Without a range, a failed attempt is taken to hide no more than the extremes that were seen.
    """
    if not cells:
        return
    low, high = score_range or extremes_of(cells)
    effect_range = None if score_range is None else (low - high, high - low)
    copies = campaign.copies.get(cells[0].scale, {})
    group_of = merged_groups({cell.task: cell.group for cell in cells}, copies)
    # By arm and task: each score, and the least and the most that a failed attempt could hide.
    scores: dict[str, dict[str, list[tuple[float, float, float]]]] = {}
    for cell in cells:
        failed = blamed.get(cell.stream, ())
        for arm, score in cell.scores.items():
            ends = (low, high) if arm in failed or None in failed else (score, score)
            scores.setdefault(arm, {}).setdefault(cell.task, []).append((score, *ends))
    base = scores.pop(campaign.baseline, {})

    def effect(arm: str, own_end: int, base_end: int) -> Interval:
        groups: defaultdict[str, tuple[float, int]] = defaultdict(lambda: (0.0, 0))
        for task, rows in scores[arm].items():
            if task in base:
                against = mean([row[base_end] for row in base[task]])
                total, count = groups[group_of[task]]
                gain = sum(row[own_end] - against for row in rows)
                groups[group_of[task]] = (total + gain, count + len(rows))
        return interval_of(list(groups.values()), effect_range)

    for arm in scores:
        if not base.keys().isdisjoint(scores[arm]):
            with suppress(OverflowError, ValueError):  # The values are too large to add up.
                recorded = effect(arm, 0, 0)
                ends = (effect(arm, 1, 2), effect(arm, 2, 1)) if blamed else (recorded, recorded)
                yield RetriedEffect(arm, recorded, *ends)


def _judged(
    effects: Sequence[RetriedEffect], higher_is_better: bool, small_gains_count: bool
) -> Iterator[tuple[str, bool]]:
    """Describe each effect that the retries touch, and say whether its conclusion turns.

    A gain that is too small to be shown counts as a conclusion only if ``small_gains_count``.
    The worst case of an interruption would undo nearly any such gain, as would that of a time.
    """

    def is_shown(position: int, interval: Interval) -> bool:
        """Test one effect as the report does, with the other arms as they were recorded."""
        family = [each.recorded for each in effects]
        family[position] = interval
        corrected = holm([1.0 if each.p is None else each.p for each in family])
        return is_significant(corrected[position])

    for position, effect in enumerate(effects):
        recorded, other = effect.recorded, effect.least
        was_shown = is_shown(position, recorded)
        is_gain = round(recorded.mean, 9) > 0 if higher_is_better else round(recorded.mean, 9) < 0
        # The worst for a claim is whatever goes against it, even if the claim is of harm.
        claims_less = recorded.mean < 0 if was_shown else not higher_is_better
        if claims_less:
            other = effect.most
        keeps_sign = round(recorded.mean, 9) * round(other.mean, 9) > 0
        if was_shown:
            turns = not (keeps_sign and is_shown(position, other))
        else:
            turns = small_gains_count and is_gain and not keeps_sign
        if other.mean != recorded.mean:
            figures = f"{other.mean:+.3f} in place of {recorded.mean:+.3f}"
            yield f"the effect of {effect.name} is {figures}", turns
