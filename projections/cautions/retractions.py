"""Retractions that work in a result's favour, or that leave nothing of it.

A report leads with the figures that are left after a retraction. So whoever retracts the tasks that
went badly would lead with a better figure, and a criterion would stay met on results that are gone.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set

from ...domain.campaign.aggregates import cells_of
from ...domain.campaign.campaign_events import campaign_stream
from ...domain.campaign.cell_events import cells_prefix
from ...domain.common.arithmetic import mean
from ...domain.common.interval import Interval
from ...domain.run.aggregate import PREFIX
from ...domain.run.contents import Contents
from ...ledger.audit.audited import Audited
from ...ledger.findings import Finding, Rule
from ...ledger.rules.history import History
from ..common.retracted import Retracted, retractions
from ..common.subjects import Subject
from .campaigns import CampaignView, Scale, ScoredCell
from .retries import criteria_lost, effects_of
from .rules import FAVOURABLE, IN_EXCERPT, NOTHING_LEFT, RAISES

_SHOWN = 3


def campaign_retraction_cautions(campaign: CampaignView, history: History) -> Iterator[Finding]:
    """Say what looks better without the retracted cells; as a warning, if a conclusion turns."""
    retracted = Retracted.within(history, campaign.stream, cells_prefix(campaign.id))
    if not retracted.events:
        return
    gone = {
        stream
        for stream, cell in campaign.states.items()
        if cell.started and retracted.has_cell(stream, cell.started.target, cell.started.unit)
    }
    lost = [f"without them, {each}" for each in criteria_lost(campaign, gone)]
    turned, count = [*lost, *_gains_won(campaign, gone)], len(retracted.events)
    better = dict(_better_figures(campaign, gone))
    turned += (sentence for sentence, is_far in better.items() if is_far)
    rule = FAVOURABLE if turned else RAISES
    yield from _finding(rule, list(dict.fromkeys([*turned, *better])), count)


def run_retraction_cautions(streams: Set[str], audited: Audited) -> Iterator[Finding]:
    """Warn of each of these runs in which a score's mean may be better without retracted tasks."""
    named = {each.fact.stream for each in retractions(audited) if each.fact.tasks}
    for stream in sorted(named & streams):
        retracted = Retracted.of(audited, stream)
        if retracted.whole or stream in audited.failed_streams:
            continue
        contents = recorded_contents(stream, audited)
        found = _finding(
            FAVOURABLE, list(_better_means(contents, retracted)), len(retracted.events)
        )
        yield from (each.at(None, stream) for each in found)


def recorded_contents(stream: str, audited: Audited) -> Contents:
    """Read a run's records again, since the audit let go of them at its close."""
    return Contents.of(event.fact for event in audited.events(stream))


def excerpt_retractions(audited: Audited) -> Iterator[Finding]:
    """Warn that an excerpt's subject was retracted, in whole or in part, as a receipt does.

    An audit only notes a retraction. But ``verify`` and ``review`` take an excerpt as evidence of
    just this result, and hold a claim against its recorded figures.
    """
    issued = audited.excerpt.issued if audited.excerpt else None
    if issued is None or not audited.intact:
        return  # Then nothing says what the subject is, and the audit says so.
    stream = f"{issued.kind}/{issued.subject}"
    if events := Retracted.of(audited, stream, cells_prefix(issued.subject)).events:
        said = "; ".join(f"event {each.index} {each.fact.summary()}" for each in events[:_SHOWN])
        yield IN_EXCERPT.broken(said, len(events)).at(None, stream)


def nothing_left_of(subject: Subject, audited: Audited) -> Iterator[Finding]:
    """Warn that all of a sound subject's results were retracted, at once or one by one.

    An audit only notes a retraction: it cannot be undone, and says nothing against the ledger's
    other work. But whoever asks about this very subject must not get a clean pass.
    """
    if subject.kind == "campaign":
        yield from nothing_left_of_campaign(subject.id, audited.replay)
    elif subject.kind == "run":
        yield from _nothing_left_of_run(PREFIX + subject.id, audited)


def nothing_left_of_campaign(campaign_id: str, history: History) -> Iterator[Finding]:
    """Do the same for a campaign, without an audit."""
    stream = campaign_stream(campaign_id)
    retracted = Retracted.within(history, stream, cells_prefix(campaign_id))
    if not retracted.events:
        return
    are_gone = [
        retracted.has_cell(name, cell.started.target, cell.started.unit)
        for name, cell in cells_of(history, campaign_id).items()
        if cell.started and cell.scores is not None
    ]
    yield from _nothing_left(stream, retracted, are_gone)


def _nothing_left_of_run(stream: str, audited: Audited) -> Iterator[Finding]:
    retracted = Retracted.of(audited, stream)
    if not retracted.events:
        return
    are_gone = [
        retracted.has_task(part.plan.name, task)
        for part in recorded_contents(stream, audited).parts
        for name in part.score_names
        for task, score in zip(part.tasks, part.column(name), strict=True)
        if score is not None
    ]
    yield from _nothing_left(stream, retracted, are_gone)


def _nothing_left(stream: str, retracted: Retracted, are_gone: Sequence[bool]) -> Iterator[Finding]:
    """``are_gone`` says of each result whether it was retracted."""
    if stream in retracted.whole or (are_gone and all(are_gone)):
        message = "all of its results were retracted, so none is left to rely on"
        yield NOTHING_LEFT.broken(message).at(None, stream)


def _finding(rule: Rule, sentences: list[str], count: int) -> Iterator[Finding]:
    if sentences:
        message = f"results were retracted once they were known: {'; '.join(sentences[:_SHOWN])}"
        yield rule.broken(message, count)


def _gains_won(campaign: CampaignView, gone: Set[str]) -> Iterator[str]:
    """Name each effect that is a gain, or is shown to be one, only without the retracted cells."""
    cells = list(campaign.cells())
    for name, (ends, higher_is_better) in campaign.scales.items():
        own = [cell for cell in cells if cell.scale == name]
        before = {each.name: each.recorded for each in effects_of(campaign, ends, own, {})}
        left = [cell for cell in own if cell.stream not in gone]
        for each in effects_of(campaign, ends, left, {}):
            was = _strength(before.get(each.name, each.recorded), higher_is_better)
            if ends is None:
                was = max(was, 1)  # Nearly any retraction can turn the sign of a gap in time.
            if _strength(each.recorded, higher_is_better) > was:
                yield f"on {name}, the conclusion about {each.name} turns"


def _strength(effect: Interval, higher_is_better: bool) -> int:
    """Return 0 for no gain, 1 for a gain, and 2 for a gain whose interval excludes zero."""
    sign = 1 if higher_is_better else -1
    near_end = effect.low if higher_is_better else effect.high
    return sum(round(sign * (each or 0), 9) > 0 for each in (effect.mean, near_end))


def _better_figures(campaign: CampaignView, gone: Set[str]) -> Iterator[tuple[str, bool]]:
    """Describe each figure that is better without the retracted cells, and say if it is by far."""
    cells = list(campaign.cells())
    primary = next(iter(campaign.scales), None)
    # A system that stands alone is put to the test itself.
    is_alone = len({system for cell in cells for system in cell.scores}) == 1
    baseline = "" if is_alone else campaign.baseline
    for name, scale in campaign.scales.items():
        own = [cell for cell in cells if cell.scale == name]
        before = _figures(own, baseline)
        after = _figures((cell for cell in own if cell.stream not in gone), baseline)
        if name == primary and (sentence := _leader_lost(own, gone, scale)):
            yield f"on {name}, {sentence}", True
        for figure, value in after.items():
            change = round(value - before[figure], 9)
            if change and (change > 0) == scale.higher_is_better:
                sentence = f"on {name}, {figure} goes from {before[figure]:.3f} to {value:.3f}"
                counts = scale.ends is not None or name == primary
                yield sentence, counts and abs(change) > scale.beyond_chance_for(own)


def _leader_lost(cells: Sequence[ScoredCell], gone: Set[str], scale: Scale) -> str | None:
    """Say so if the best system fell by far, and another is now the best."""
    before, after = _means(cells), _means(each for each in cells if each.stream not in gone)
    if not after:
        return None
    sign = 1 if scale.higher_is_better else -1
    leader = max(before, key=lambda system: sign * before[system])
    follower = max(after, key=lambda system: sign * after[system])
    if leader in after and sign * (before[leader] - after[leader]) <= scale.beyond_chance_for(
        cells
    ):
        return None
    if before[follower] == before[leader]:
        return None
    return f"the best is {follower} in place of {leader}"


def _means(cells: Iterable[ScoredCell]) -> dict[str, float]:
    scores: defaultdict[str, list[float]] = defaultdict(list)
    for cell in cells:
        for system, score in cell.scores.items():
            scores[system].append(score)
    return {system: mean(own) for system, own in scores.items()}


def _figures(cells: Iterable[ScoredCell], baseline: str) -> Mapping[str, float]:
    """Return the mean of each system but the baseline, and its lead over that, by name."""
    means = _means(cells)
    figures: dict[str, float] = {}
    for system, value in means.items():
        if system != baseline and baseline in means:
            figures[f"the lead of {system}"] = value - means[baseline]
        if system != baseline:
            figures[f"the mean of {system}"] = value
    return figures


def _better_means(contents: Contents, retracted: Retracted) -> Iterator[str]:
    for part in contents.parts:
        for name in part.score_names:
            rows = zip(part.tasks, part.column(name), strict=True)
            scored = [(task, score) for task, score in rows if score is not None]
            left = [score for task, score in scored if not retracted.has_task(part.plan.name, task)]
            if left and (gain := better_mean(name, [score for _, score in scored], left)):
                yield gain


def better_mean(name: str, before: Sequence[float], after: Sequence[float]) -> str | None:
    """Say how the mean of a run's score changed, if that may be for the better.

    A run does not say which way is better. Scores beyond 0 to 1 may be times or costs.
    """
    old, new = mean(before), mean(after)
    change = round(new - old, 9)
    if change > 0 or (change < 0 and not all(0 <= each <= 1 for each in before)):
        return f"the mean of {name} goes from {old:.3f} to {new:.3f}"
    return None
