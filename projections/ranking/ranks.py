"""Ranking results that are paired by task, and telling which of them differ.

Means and differences get the one interval of ``domain/common/interval.py``. A pair gets the test
that ``compare`` gives two results, and its p is then corrected for the number of pairs.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

from ...domain.campaign.task_content import merged_groups
from ...domain.common.arithmetic import mean
from ..campaign.amounts import figure
from ..common.document import counted
from ..statistics import (
    HOLM,
    LEVEL,
    MCNEMAR,
    Estimate,
    estimate_mean,
    estimate_without_stated_range,
    holm,
    is_significant,
    mcnemar,
)
from .entrants import Entrant
from .models import RankedPair, RankedSystem, Ranking
from .sentences import finding_of, unranked_sentence

MOST_FOR_ALL_PAIRS = 12
"""Of more results than this, each is paired with the first alone."""


@dataclass(frozen=True)
class PairedEntrant:
    """An entrant with the value of each task that counts. All that are ranked have the same."""

    entrant: Entrant
    values: Mapping[str, float]
    unranked: str | None = None


def rank(paired: Sequence[PairedEntrant], notes: Sequence[str] = ()) -> Ranking:
    """Rank some results, given at least one. ``notes`` says how their tasks were chosen."""
    first = paired[0].entrant
    sign = -1 if first.better == "higher" else 1
    means = {id(each): mean(list(each.values.values())) for each in paired if each.values}
    ordered = sorted(paired, key=lambda e: (bool(e.unranked), sign * means.get(id(e), 0)))
    ranked = [each for each in ordered if not each.unranked]
    names, tries = _names(ordered), _tries(ordered)
    estimator = _Estimator(ranked or ordered)
    comparisons = len(ranked) * (len(ranked) - 1) // 2
    pairs = _pairs(ranked, names, estimator, comparisons)
    tied: defaultdict[str, list[str]] = defaultdict(list)
    for pair in pairs:
        if not pair.differs:
            tied[pair.a].append(pair.b)
            tied[pair.b].append(pair.a)
    rows: list[RankedSystem] = []
    for place, (each, name) in enumerate(zip(ordered, names, strict=True), 1):
        entrant, value = each.entrant, means.get(id(each))
        # Dropping the last digits keeps rounding error from parting equal means.
        if rows and f"{rows[-1].mean or 0:.12g}" == f"{value or 0:.12g}":
            place = rows[-1].rank
        estimate = estimator.of_mean(each.values)
        rows.append(
            RankedSystem(
                rank=None if each.unranked else place,
                unranked=each.unranked,
                name=name,
                system=entrant.system,
                source=entrant.source,
                kind=entrant.kind,
                date=entrant.date,
                tasks=len(each.values),
                trials=max(part.plan.trials for _, part in entrant.scores.keyed()),
                tries=max(tries[entrant.system], entrant.other_tries + 1),
                mean=value,
                interval=estimate.interval if estimate else None,
                tied_with=tied[name],
            )
        )
    metric = ranked[0].entrant.metric if ranked else first.metric
    tasks = len(ranked[0].values) if ranked else 0
    finding = finding_of(rows, metric, tasks, is_share=estimator.is_share)
    return Ranking(
        metric=metric,
        better=first.better,
        tasks=tasks,
        ranking=rows,
        pairs=pairs,
        comparisons=comparisons,
        finding=" ".join([finding, *_without_retractions(ranked, names), *unranked_sentence(rows)]),
        notes=[*notes, *_method(first, estimator, pairs, comparisons)],
    )


def _without_retractions(ranked: Sequence[PairedEntrant], names: Sequence[str]) -> Iterator[str]:
    """Say how the first result stands with the retracted tasks, which any one result can drop."""
    dropped = {task for each in ranked for task in each.entrant.retracted}
    if not dropped or len(ranked) < 2:
        return
    recorded = [each.entrant.scores.values(set(), zeros=False) for each in ranked]
    means = [
        mean([*each.values.values(), *(own[task] for task in sorted(dropped & own.keys()))])
        for each, own in zip(ranked, recorded, strict=True)
    ]
    best_of = max if ranked[0].entrant.better == "higher" else min
    rival = best_of(range(1, len(ranked)), key=means.__getitem__)
    yield (
        f"This leaves out {counted(len(dropped), 'retracted task')}. As recorded, {names[0]} has "
        f"{figure(means[0])} and {names[rival]} has {figure(means[rival])}."
    )


class _Estimator:
    """Estimates means and differences over the groups of tasks that some results declare."""

    def __init__(self, paired: Sequence[PairedEntrant]) -> None:
        ranges = {each.entrant.value_range for each in paired}
        self._range = ranges.pop() if len(ranges) == 1 else None
        self._scores = {value for each in paired for value in each.values.values()}
        self._group_of = _joined_groups(paired)
        # Results of passes and fails often have the same counts, and so the same interval.
        self._known: dict[object, Estimate | None] = {}
        self.methods: set[str] = set()
        self.is_share = self._range in (None, (0, 1)) and all(0 <= s <= 1 for s in self._scores)

    def of_mean(self, values: Mapping[str, float]) -> Estimate | None:
        """Estimate one result's mean."""
        return self._estimate(values, paired=False)

    def of_pair(self, a: PairedEntrant, b: PairedEntrant) -> tuple[float, Estimate | None]:
        """Return the mean of ``a`` minus that of ``b``, and its estimate."""
        differences = {task: value - b.values[task] for task, value in a.values.items()}
        return mean(list(differences.values())), self._estimate(differences, paired=True)

    def exact_p(self, a: PairedEntrant, b: PairedEntrant) -> float | None:
        """Return McNemar's p, if the tasks are independent and each was passed or failed."""
        if len({self._group_of.get(task, task) for task in a.values}) < len(a.values):
            return None
        tally = Counter((value, b.values[task]) for task, value in a.values.items())
        if any(value not in (0, 1) for pair in tally for value in pair):
            return None
        return mcnemar(tally[1, 0], tally[0, 1])

    def _estimate(self, values: Mapping[str, float], *, paired: bool) -> Estimate | None:
        groups: defaultdict[str, list[float]] = defaultdict(list)
        for task, value in values.items():
            groups[self._group_of.get(task, task)].append(value)
        key = (paired, frozenset(Counter(map(tuple, groups.values())).items()))
        if key not in self._known:
            if self._range is None:
                found = estimate_without_stated_range(groups.values(), self._scores, paired=paired)
            else:
                width = self._range[1] - self._range[0]
                found = estimate_mean(groups.values(), (-width, width) if paired else self._range)
            self._known[key] = found
            self.methods.update([found.method] if found else [])
        return self._known[key]


def _joined_groups(paired: Sequence[PairedEntrant]) -> dict[str, str]:
    """Put two tasks in one group if any of the results does."""
    joined = {task: task for each in paired for task in each.entrant.groups}
    for groups in {id(each.entrant.groups): each.entrant.groups for each in paired}.values():
        first: dict[str, str] = {}
        same_as = {task: first.setdefault(group, task) for task, group in groups.items()}
        joined = merged_groups(joined, same_as)
    return joined


def _pairs(
    ranked: Sequence[PairedEntrant], names: Sequence[str], estimator: _Estimator, comparisons: int
) -> list[RankedPair]:
    places = combinations(range(len(ranked)), 2)
    if len(ranked) > MOST_FOR_ALL_PAIRS:
        places = ((0, other) for other in range(1, len(ranked)))
    pairs: list[RankedPair] = []
    for a, b in places:
        difference, estimate = estimator.of_pair(ranked[a], ranked[b])
        p, test = estimator.exact_p(ranked[a], ranked[b]), MCNEMAR
        if p is None:
            p, test = (estimate.p, estimate.method) if estimate else (None, None)
        pair = RankedPair(
            a=names[a],
            b=names[b],
            difference=difference,
            interval=estimate.interval if estimate else None,
            p=p,
            p_corrected=None,
            test=test,
            differs=False,
        )
        pairs.append(pair)
    # The first was picked by its score, so the pairs that were not tested count too, with p = 1.
    tested = [1.0 if pair.p is None else pair.p for pair in pairs]
    corrected = holm([*tested, *[1.0] * (comparisons - len(tested))])
    for place, (pair, p) in enumerate(zip(pairs, corrected, strict=False)):
        if pair.p is not None:
            pairs[place] = pair.model_copy(update={"p_corrected": p, "differs": is_significant(p)})
    return pairs


def _names(paired: Sequence[PairedEntrant]) -> list[str]:
    """Name each result by its system, and add what is needed to make each name its own."""
    entrants = [each.entrant for each in paired]
    systems = Counter(each.system for each in entrants)
    names: dict[str, None] = {}
    for each in entrants:
        base = each.system if systems[each.system] == 1 else f"{each.system} ({each.source})"
        name, number = base, 1
        while name in names:
            number += 1
            name = f"{base} #{number}"
        names[name] = None
    return list(names)


def _tries(paired: Sequence[PairedEntrant]) -> Counter[str]:
    attempts = {(e.entrant.system, e.entrant.attempt or e.entrant.source) for e in paired}
    return Counter(system for system, _ in attempts)


def _method(
    first: Entrant, estimator: _Estimator, pairs: Sequence[RankedPair], comparisons: int
) -> Iterator[str]:
    if first.kind != "campaign":
        yield "A higher score is taken to be better."
    if estimator.methods:
        yield (
            "A 95% interval is the range in which the score on other tasks of this kind plausibly "
            f"lies ({'; '.join(sorted(estimator.methods))})."
        )
    if pairs:
        yield (
            "Two results are told apart if they differ, task by task, beyond what chance explains: "
            f"p is at most {LEVEL} after {HOLM} for {counted(comparisons, 'pair')}. Those that "
            "cannot be told apart may still differ."
        )
    if len(pairs) < comparisons:
        yield f"With more than {MOST_FOR_ALL_PAIRS} results, each is paired with the first alone."
