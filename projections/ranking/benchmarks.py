"""The groups of runs and campaigns' systems that ran the same tasks under the same conditions.

Two results are in one group if they planned the same tasks, give the same kind of score, and
``compare`` finds no difference in content, grader or settings. One that lacks a score which the
others have would be refused by ``compare``. It is listed with them, but not ranked.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import suppress

from ...domain.common.canonical import digest
from ...domain.common.task_ids import are_mere_numbers
from ...domain.run.aggregate import PREFIX, RUN
from ...domain.run.contents import Contents
from ...ledger.audit.audited import Audited
from ...ledger.errors import InputError
from ..common.document import counted
from ..report.listing import SubjectSummary, summaries
from ..run.comparison import MEAN_REDUCERS, has_task_ids, scale_differences, setting_differences
from ..run.outline import contents_of_all
from .entrants import Entrant, campaign_entrants, run_entrants
from .models import Benchmark
from .pairing import left_out, retracted_tasks, unranked
from .ranks import PairedEntrant, rank


def benchmarks(audited: Audited, listed: Sequence[SubjectSummary] | None = None) -> list[Benchmark]:
    """Rank each group of two or more results, oldest group first.

    Work that failed the audit is in none. Pass the ledger's summaries if they are at hand.
    """
    sound = [each for each in listed or summaries(audited) if not each.withheld]
    sound.sort(key=lambda each: each.recorded or "")
    by_id = {each.id: each for each in sound}
    on_same_tasks: defaultdict[Hashable, list[Entrant]] = defaultdict(list)
    for entrant in _entrants(sound, audited):
        on_same_tasks[_test_of(entrant)].append(entrant)
    groups = (group for own in on_same_tasks.values() for group in _alike(own))
    return [_benchmark(group, by_id) for group in groups if len(group) > 1]


def _entrants(sound: Sequence[SubjectSummary], audited: Audited) -> Iterator[Entrant]:
    runs = contents_of_all([each.id for each in sound if each.kind == "run"], audited)
    for summary in sound:
        for entrant in _entrants_of(summary, runs, audited):
            # A score that is not finite cannot be ranked, and the subject's report says so.
            with suppress(InputError):
                if entrant.scores.values((), zeros=False):
                    yield entrant


def _entrants_of(
    summary: SubjectSummary, runs: Mapping[str, Contents], audited: Audited
) -> list[Entrant]:
    if summary.kind == "campaign":
        return campaign_entrants(summary, audited)
    if summary.kind == "run":
        opened = audited.context.state(RUN, PREFIX + summary.id).opened
        if opened and has_task_ids(opened.settings):
            return run_entrants(summary, runs[summary.id], audited)
    return []


def _test_of(entrant: Entrant) -> tuple[frozenset[str], tuple[str, ...], str, str]:
    """Return the tasks of a result, and the kind of score that it gives them."""
    reducer = entrant.scores.figure.formula.reducer
    if reducer in MEAN_REDUCERS:
        reducer = "mean"
    tasks = frozenset(task for task, _ in entrant.scores.named())
    return tasks, entrant.scope, reducer, entrant.better


def _alike(entrants: Sequence[Entrant]) -> list[list[Entrant]]:
    """Part results on the same tasks into groups, in each of which no two differ in a setting.

    A setting that one result does not state differs from none, so each must agree with all.
    """
    identical: defaultdict[Hashable, list[Entrant]] = defaultdict(list)
    for each in entrants:
        identical[_settings_of(each)].append(each)
    groups: list[list[list[Entrant]]] = []
    for own in identical.values():
        for group in groups:
            if not any(setting_differences(own[0].scores, each[0].scores) for each in group):
                group.append(own)
                break
        else:
            groups.append([own])
    return [[entrant for own in group for entrant in own] for group in groups]


def _settings_of(entrant: Entrant) -> Hashable:
    scores = entrant.scores
    marks = frozenset(
        (kind, task, mark)
        for kind, by_task in scores.marks.items()
        for task, own in by_task.items()
        for mark in own
    )
    trials = tuple(part.plan.trials for _, part in scores.keyed())
    return frozenset(scores.conditions.items()), scores.figure.formula.score, trials, marks


def _benchmark(group: Sequence[Entrant], by_id: Mapping[str, SubjectSummary]) -> Benchmark:
    first, dropped = group[0], retracted_tasks(group)
    tasks, scope, *kind = _test_of(first)
    notes = [f"These are {left_out(dropped)}."] if dropped else []
    unchecked = not all(each.scores.marks["content"] for each in group)
    if unchecked and len({each.source for each in group}) > 1:
        notes.append("Tasks are matched by id, as not every result records their content.")
        if are_mere_numbers(task.casefold() for task in tasks):
            notes[-1] += " These ids are mere numbers, which other tasks could have too."
    paired = list(_paired(group, dropped))
    ranking = rank(paired, notes)
    sides = [(each.entrant.system, each.values.values()) for each in paired if not each.unranked]
    if other_scale := next(scale_differences(sides), None):
        finding = f"{ranking.finding} But {other_scale.message}."
        ranking = ranking.model_copy(update={"finding": finding})
    if any(by_id[row.source].cautions for row in ranking.ranking if row.rank):
        finding = f"{ranking.finding} Read the cautions before relying on this."
        ranking = ranking.model_copy(update={"finding": finding})
    studies = Counter(by_id[each.source].study or each.source for each in group)
    return Benchmark(
        **dict(ranking),
        id=digest([first.source, first.system, scope, kind, dict(first.scores.conditions)])[:12],
        name=", ".join([studies.most_common(1)[0][0], *scope]),
        conditions={name: v for each in group for name, v in each.scores.conditions.items()},
        synthetic=any(by_id[each.source].synthetic for each in group),
    )


def _paired(group: Sequence[Entrant], dropped: set[str]) -> Iterator[PairedEntrant]:
    """Rank those that scored the most tasks, and list the others with the reason."""
    values = [each.scores.values(dropped, zeros=False) for each in group]
    standing = (own for each, own in zip(group, values, strict=True) if not each.unranked)
    scored = Counter(map(frozenset, standing))
    most = max(scored, key=lambda tasks: (len(tasks), scored[tasks]), default=frozenset[str]())
    for entrant, own in zip(group, values, strict=True):
        if entrant.unranked:
            yield unranked(entrant, entrant.unranked, dropped)
        elif not own:
            yield unranked(entrant, "every scored task was retracted", dropped)
        elif lacking := most - own.keys():
            yield unranked(entrant, f"no score for {counted(len(lacking), 'task')}", dropped)
        else:
            yield PairedEntrant(entrant, own)
