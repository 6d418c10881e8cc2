"""Two runs paired by task. A task's trials are reduced first, since they are not independent."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import product, starmap
from typing import Literal, cast

from ...domain.common.arithmetic import mean
from ...domain.notices.retractions import COMPARED, WHOLE_RUN
from ...domain.run import assessment
from ...domain.run.assessment import abbreviate_list
from ...domain.run.metrics import task_values
from ...domain.run.part import Part
from ...domain.run.reducers import COUNTING
from ...domain.run.values import PASS_MARK, UNKNOWN_IDS, Figure
from ...ledger.errors import InputError, RefusedError
from ...ledger.findings import Finding
from ..common.document import Block, Fields, Table, Text, counted, finding_lines, number
from ..common.retracted import Retracted
from ..statistics import MCNEMAR, MIN_GROUPS, estimate_without_stated_range, mcnemar

Policy = Literal["same", "common", "missing-as-zero"]

MEAN_REDUCERS = ("mean", "each", "pass_at_1", "pass_hat_1", "pass_k_1")
"""The ways to reduce a task's trials that all give their mean."""

_LARGEST = 1e100
_MOST_UNLISTED = 1_000_000


@dataclass(frozen=True)
class ComparedScores:
    """One of the two sets of scores that are compared."""

    name: str
    parts: Sequence[Part]
    figure: Figure
    conditions: Mapping[str, str]
    content: str | None
    """The digest of the file that it came from."""
    retracted: Retracted

    def keyed(self) -> Iterator[tuple[str, Part]]:
        """Yield each part of the figure, with the prefix that keeps its tasks from the others'."""
        indexes = self.figure.formula.parts
        for part in (self.parts[index] for index in indexes):
            yield f"{part.plan.name}/" if len(indexes) > 1 else "", part

    def named(self) -> Iterator[tuple[str, bool]]:
        """Yield each task that was recorded or planned, and whether it was retracted."""
        for prefix, part in self.keyed():
            for task in (*part.tried, *part.listed):
                yield prefix + task, self.retracted.has_task(part.plan.name, task)

    def values(self, dropped: Collection[str], *, zeros: bool) -> dict[str, float]:
        """Return each task's value. With ``zeros``, a trial without a score counts as 0."""
        formula = self.figure.formula
        changes = {"reducer": "mean" if formula.reducer == "each" else formula.reducer}
        if zeros and COUNTING.match(changes["reducer"]):
            changes["zeros"] = "trials"
        formula = formula.model_copy(update=changes)
        values = {p + task: v for p, part in self.keyed() for task, v in task_values(formula, part)}
        for task in dropped:
            values.pop(task, None)
        if wild := [task for task, value in values.items() if not abs(value) < _LARGEST]:
            raise InputError(
                f"{self.name}: the tasks {abbreviate_list(wild)} have no finite score to compare"
            )
        return values

    @cached_property
    def marks(self) -> dict[str, dict[str, set[str]]]:
        """What each task asked, and how it was graded, where the records say so."""
        marks: dict[str, dict[str, set[str]]] = {"content": {}, "grader": {}}
        for prefix, part in self.keyed():
            for kind, column in (("content", part.contents), ("grader", part.graders)):
                for row, mark in column.items():
                    marks[kind].setdefault(prefix + part.tasks[row], set()).add(mark)
        return marks


@dataclass(frozen=True)
class Comparison:
    """The result of pairing two sides, as JSON fields and as text."""

    data: Mapping[str, object]
    blocks: Sequence[Block]
    findings: Sequence[Finding]


def task_means(figures: Sequence[Figure]) -> list[Figure]:
    """Return the first figure of each set of scores that is a plain mean, and so can be paired."""
    distinct: dict[str, Figure] = {}
    for figure in figures:
        is_a_mean = figure.formula.statistic == "mean" and figure.formula.method is None
        if figure.unknown is None and is_a_mean:
            distinct.setdefault(f"{figure.formula.pools} {figure.formula.score}", figure)
    return list(distinct.values())


def has_task_ids(settings: Mapping[str, str]) -> bool:
    """Say whether a result with these settings names all its tasks, so that they can be paired."""
    return settings.get("task ids") != UNKNOWN_IDS


def differences_between(
    a: ComparedScores, b: ComparedScores, dropped: Collection[str] = ()
) -> list[Finding]:
    """Name each way in which two sides did not take the same test, apart from ``dropped`` tasks."""
    left, right = a.values(dropped, zeros=False), b.values(dropped, zeros=False)
    return [*_unshared(left, right), *setting_differences(a, b, dropped)]


def setting_differences(
    a: ComparedScores, b: ComparedScores, dropped: Collection[str] = ()
) -> list[Finding]:
    """Name each difference between two sides in their tasks' content, grader or settings."""
    findings = list(_other_settings(a, b, dropped))
    if altered := altered_tasks(a, b, dropped):
        tasks = f"{counted(len(altered), 'task')}: {abbreviate_list(altered)}"
        findings.insert(0, assessment.SAME_CONTENT.broken(f"the content differs in {tasks}"))
    return findings


def altered_tasks(
    a: ComparedScores, b: ComparedScores, dropped: Collection[str]
) -> Collection[str]:
    """Return the tasks that did not ask the same on both sides."""
    return _differing(a, b, "content", dropped)


def scale_differences(sides: Sequence[tuple[str, Collection[float]]]) -> Iterator[Finding]:
    """Warn if one of these named sides has only passes and fails, and another goes beyond them."""
    binary = next((name for name, scores in sides if set(scores) == {0, 1}), None)
    for name, scores in sides if binary else ():
        if beyond := [each for each in scores if not 0 <= each <= 1]:
            yield assessment.SAME_SCALE.broken(
                f"{binary} scores every task 0 or 1, while {name} has {len(beyond):,} outside "
                f"that range, such as {beyond[0]:g}. Check that they are on one scale"
            )


def unnamed_tasks(sides: Sequence[ComparedScores], named: int) -> int:
    """Count the tasks that some side planned, beyond the ``named`` ones.

    Raises:
        InputError: They are too many to be meant.
    """
    planned = max(sum(part.plan.tasks or 0 for _, part in side.keyed()) for side in sides)
    if planned - named > _MOST_UNLISTED:
        raise InputError(f"{planned:,} tasks are planned, and {named:,} named; check --tasks")
    return max(0, planned - named)


def compare(a: ComparedScores, b: ComparedScores, policy: Policy) -> Comparison:
    """Pair two sides by task. A task that was retracted from either is left out of both.

    Raises:
        RefusedError: They did not take the same test and the policy is "same", they share no
            task, or one was retracted whole.
    """
    retractions = {each.index: each for side in (a, b) for each in side.retracted.events}.values()
    if whole := [each for each in retractions if not each.fact.tasks]:
        raise RefusedError(
            f"{whole[0].fact.stream} was retracted; its report still has the recorded figures",
            [WHOLE_RUN.broken(each.fact.summary()).at(each.index, each.stream) for each in whole],
        )
    affected = (side for side in (a, b) if side.retracted.events)
    dropped = {task: None for side in affected for task, gone in side.named() if gone}
    left = _compare(a, b, policy, dropped)
    if not dropped:
        return Comparison({**left.data, "with_retracted": None}, left.blocks, left.findings)
    events = abbreviate_list(str(each.index) for each in retractions)
    warning = COMPARED.broken(
        f"left out of both sides: {counted(len(dropped), 'retracted task')} "
        f"({abbreviate_list(dropped)}). For the reason, see event {events}"
    )
    # Dropping tasks after seeing their scores can bias a figure, so the recorded one is given too.
    recorded, blocks = None, [*left.blocks, *finding_lines([warning])]
    with suppress(RefusedError, InputError):  # The retracted tasks may be what cannot be paired.
        recorded = _compare(a, b, policy, ()).data
        difference = number(cast("float", recorded["difference"]), signed=True)
        blocks.append(Text(f"With the retracted tasks, B − A is {difference}."))
    return Comparison({**left.data, "with_retracted": recorded}, blocks, [*left.findings, warning])


def _compare(
    a: ComparedScores, b: ComparedScores, policy: Policy, dropped: Collection[str]
) -> Comparison:
    left, right = a.values(dropped, zeros=False), b.values(dropped, zeros=False)
    lacking = {"missing_in_a": len(right.keys() - left), "missing_in_b": len(left.keys() - right)}
    altered = altered_tasks(a, b, dropped)
    findings = [*_unshared(left, right), *setting_differences(a, b, dropped)]
    if findings and policy == "same":
        raise RefusedError(
            "the two did not take the same test. Pair the tasks that they share with --common, "
            "or count a task without a score as 0 with --missing-as-zero",
            findings,
        )
    if policy == "missing-as-zero":
        pairs = _with_zeros(a, b, dropped)
    else:
        pairs = [
            (left[task], right[task]) for task in left if task in right and task not in altered
        ]
    if not pairs:
        raise RefusedError("the two have no scored task in common", findings)
    findings = [assessment.ALLOWED.broken(f"{each.message} (--{policy})") for each in findings]
    if a.content is not None and a.content == b.content and a.figure == b.figure:
        findings.append(assessment.SAME_FILE.broken(f"{a.name} and {b.name} have the same content"))
    findings += scale_differences([("A", left.values()), ("B", right.values())])
    data, blocks = _paired(pairs)
    names = {"a": f"{a.name}: {a.figure.title}", "b": f"{b.name}: {b.figure.title}"}
    heading = Fields([(key.upper(), name) for key, name in names.items()])
    return Comparison(
        {**names, "policy": policy, **lacking, **data},
        [heading, *blocks, *finding_lines(findings)],
        findings,
    )


def _unshared(left: Mapping[str, float], right: Mapping[str, float]) -> Iterator[Finding]:
    for name, own, other in (("A", left, right), ("B", right, left)):
        if alone := [task for task in own if task not in other]:
            tasks = counted(len(alone), "task")
            yield assessment.SAME_TASKS.broken(
                f"only {name} has a score for {tasks}: {abbreviate_list(alone)}"
            )


def _other_settings(
    a: ComparedScores, b: ComparedScores, dropped: Collection[str]
) -> Iterator[Finding]:
    # A setting that one side does not state is unknown, but a pass mark is always stated if used.
    settings = [{PASS_MARK: "none", **side.conditions} for side in (a, b)]
    if "harness" in a.conditions and a.conditions["harness"] == b.conditions.get("harness"):
        for own, side in zip(settings, (a, b), strict=True):
            own["grader"] = side.figure.formula.score
    # Whoever sets two figures of one file against each other has chosen them.
    if a.content is None or a.content != b.content:
        for own, side in zip(settings, (a, b), strict=True):
            own["a task's score"] = _score_of_trials(side)
    for name, value in settings[0].items():
        if (other := settings[1].get(name, value)) != value:
            yield assessment.SAME_SETTING.broken(f"{name}: {value} in A, and {other} in B")
    if regraded := list(_differing(a, b, "grader", dropped)):
        first, second = (
            abbreviate_list(sorted(side.marks["grader"][regraded[0]])) for side in (a, b)
        )
        yield assessment.SAME_SETTING.broken(
            f"the grader or a setting differs in the tasks {abbreviate_list(regraded)}: "
            f"{first} in A, and {second} in B"
        )


def _score_of_trials(side: ComparedScores) -> str:
    """Say how a task's trials become one score. The best of five is not the best of one."""
    reducer = side.figure.formula.reducer
    trials = max((part.plan.trials for _, part in side.keyed()), default=1)
    if trials == 1 or reducer in MEAN_REDUCERS:
        return "the mean of its trials"
    if reducer.startswith("pass_"):  # These estimate the same chance from any number of trials.
        return reducer
    return f"the {reducer} of {trials:,} trials"


def _differing(
    a: ComparedScores, b: ComparedScores, kind: str, dropped: Collection[str]
) -> dict[str, None]:
    theirs = b.marks[kind]
    return {
        task: None
        for task, own in a.marks[kind].items()
        if task not in dropped and not any(starmap(_is_same, product(own, theirs.get(task, own))))
    }


def _is_same(first: str, second: str) -> bool:
    """Whether two marks agree. One may lack settings, which earlier releases did not record."""
    return first == second or first.startswith(f"{second}; ") or second.startswith(f"{first}; ")


def _with_zeros(
    a: ComparedScores, b: ComparedScores, dropped: Collection[str]
) -> list[tuple[float, float]]:
    """Pair every task that either side recorded or planned."""
    left, right = a.values(dropped, zeros=True), b.values(dropped, zeros=True)
    named = {task: None for side in (a, b) for task, _ in side.named()}
    pairs = [(left.get(task, 0.0), right.get(task, 0.0)) for task in named if task not in dropped]
    return pairs + [(0.0, 0.0)] * unnamed_tasks((a, b), len(named))


def _paired(pairs: Sequence[tuple[float, float]]) -> tuple[dict[str, object], list[Block]]:
    differences = [b - a for a, b in pairs]
    scores = [score for pair in pairs for score in pair]
    estimate = estimate_without_stated_range(([each] for each in differences), scores, paired=True)
    means = [mean([pair[side] for pair in pairs]) for side in (0, 1)]
    tally = Counter(pairs)
    cells = {"both": (1, 1), "only_a": (1, 0), "only_b": (0, 1), "neither": (0, 0)}
    counts = {name: tally[cell] for name, cell in cells.items()}
    higher = {
        "higher_in_a": sum(each < 0 for each in differences),
        "higher_in_b": sum(each > 0 for each in differences),
    }
    if binary := sum(counts.values()) == len(pairs):
        p, test = mcnemar(counts["only_a"], counts["only_b"]), MCNEMAR
        shown = counts
    else:
        p, test = (estimate.p, estimate.method) if estimate else (None, None)
        shown = {**higher, "equal": len(pairs) - sum(higher.values())}
    data: dict[str, object] = {
        "n": len(pairs),
        **(counts if binary else dict.fromkeys(counts)),
        **higher,
        "mean_a": means[0],
        "mean_b": means[1],
        "difference": mean(differences),
        "interval": estimate and estimate.interval,
        "p": p,
        "test": test,
    }
    if estimate:
        low, high = (number(end, signed=True) for end in estimate.interval)
        interval = f"{low} to {high} ({estimate.method})"
    else:
        interval = f"none: scores outside 0 to 1 take {MIN_GROUPS} tasks, and some spread"
    labels = [name.replace("_a", " A").replace("_b", " B").replace("_", " ") for name in shown]
    mean_a, mean_b = map(number, means)
    return data, [
        Text(f"Over {counted(len(pairs), 'task')}, A has {mean_a} and B {mean_b}."),
        Table(labels, [[f"{count:,}" for count in shown.values()]]),
        Fields(
            [
                ("B − A", number(mean(differences), signed=True)),
                ("95% interval", interval),
                ("p", "none" if p is None else f"{p:.3g} ({test})"),
            ]
        ),
    ]
