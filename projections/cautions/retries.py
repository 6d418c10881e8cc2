"""Whether a campaign's conclusions rest on cells that were tried again.

An arm that raises whenever it would score badly gets another draw each time. So each effect is
computed again, as if every failed attempt had been about to go against that effect.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from ...domain.campaign.cell_events import CellAborted
from ...domain.campaign.task_content import merged_groups
from ...domain.common.arithmetic import mean
from ...domain.common.interval import Interval, interval_of
from ...ledger.findings import Finding
from ...ledger.rules.aggregate import Event, Fact
from ..common.document import counted
from .campaigns import CampaignView, ScoredCell
from .rules import RETRIED, RETRIES

Failures = Mapping[str, Sequence[str | None]]
"""By a cell's stream, the arm that failed in each aborted attempt, or None if that is unknown."""

_LEVEL = 0.05
_SHOWN = 3
# The runner's own words come first in the message, ahead of anything that the arm raised.
_FAILED_ARM = re.compile(r"(?:run|treat)\(\) for arm (\S+?):?(?: |$)")


class _Effect(NamedTuple):
    """An arm's effect as it is reported, and with the failed attempts against it and for it."""

    name: str
    recorded: Interval
    worst: Interval
    best: Interval


def failures_in(events: Iterable[Event[Fact]]) -> Failures:
    """Collect the aborted attempts among the events of some cells."""
    failures: defaultdict[str, list[str | None]] = defaultdict(list)
    for event in events:
        if isinstance(event.fact, CellAborted):
            named = _FAILED_ARM.match(event.fact.message)
            failures[event.stream].append(named[1] if named else None)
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
    opening = f"{len(blamed):,} of {counted(len(cells), 'completed cell')} needed a retry: {who}"
    if campaign.score_range is None:
        yield RETRIES.broken(f"{opening}. Its scores have no range, so no worst case", len(blamed))
        return
    turned: list[str] = []
    others: list[str] = []
    for target in campaign.tasks:
        own = [cell for cell in cells if cell.target == target]
        effects = list(_effects(campaign, campaign.score_range, own, blamed))
        for sentence, turns in _judged(effects):
            (turned if turns else others).append(f"on {target}, {sentence}")
    message = (
        f"{opening}. With those cells at their worst: {'; '.join((turned or others)[:_SHOWN])}"
    )
    if turned:
        yield RETRIES.broken(f"{message}. That changes the conclusion", len(blamed))
    elif others:
        yield RETRIED.broken(f"{message}. No conclusion changes", len(blamed))
    else:
        yield RETRIED.broken(f"{opening}. No effect rests on that", len(blamed))


def _blamed(cell: ScoredCell, failures: Failures) -> list[str | None]:
    """Return the arm that failed in each of a cell's earlier attempts."""
    if len(cell.scores) == 1:
        return [next(iter(cell.scores))] * (cell.attempts - 1)
    named = failures.get(cell.stream) or [None]
    return [arm if arm in cell.scores else None for arm in named]


def _effects(
    campaign: CampaignView,
    score_range: tuple[float, float],
    cells: Sequence[ScoredCell],
    blamed: Mapping[str, Sequence[str | None]],
) -> Iterator[_Effect]:
    """Yield each arm's effect on one target."""
    if not cells:
        return
    low, high = score_range
    copies = campaign.copies.get(cells[0].target, {})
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
        return interval_of(list(groups.values()), (low - high, high - low))

    for arm in scores:
        if not base.keys().isdisjoint(scores[arm]):
            yield _Effect(arm, effect(arm, 0, 0), effect(arm, 1, 2), effect(arm, 2, 1))


def _judged(effects: Sequence[_Effect]) -> Iterator[tuple[str, bool]]:
    """Describe each effect that the retries touch, and say whether its conclusion turns."""
    from ..statistics import holm

    def is_shown(position: int, interval: Interval) -> bool:
        """Test one effect as the report does, with the other arms as they were recorded."""
        family = [each.recorded for each in effects]
        family[position] = interval
        return holm([1.0 if each.p is None else each.p for each in family])[position] <= _LEVEL

    for position, effect in enumerate(effects):
        recorded, other = effect.recorded, effect.worst
        was_shown = is_shown(position, recorded)
        if was_shown and recorded.mean < 0:
            other = effect.best
        keeps_sign = round(recorded.mean, 9) * round(other.mean, 9) > 0
        if was_shown:
            turns = not (keeps_sign and is_shown(position, other))
        else:
            turns = round(recorded.mean, 9) > 0 and not keeps_sign
        if other.mean != recorded.mean:
            figures = f"{other.mean:+.3f} in place of {recorded.mean:+.3f}"
            yield f"the effect of {effect.name} is {figures}", turns
