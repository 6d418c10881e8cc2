"""The findings about a run's figures and counts. Messages state facts, and blame nobody."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from ...ledger.findings import Finding, Rulebook, Scope, Weight
from .conventions import Convention, conventions
from .metrics import task_values
from .part import Part
from .printed import print_like
from .values import Ending, Formula, Measure, Remark, Stated, Topic

RULES = Rulebook("Checking results", scope=Scope.CHECK | Scope.REPORT)
MISMATCH = RULES.add(
    "claim.mismatch",
    "A stated figure equals the recomputed one, at the precision printed.",
    scope=RULES.scope | Scope.VERIFY,
)
INCOMPLETE = RULES.add(
    "claim.incomplete",
    "All the records behind a stated figure are present.",
    Weight.INCONCLUSIVE,
)
NOT_RECOMPUTABLE = RULES.add(
    "claim.not_recomputable",
    "Each figure has a known formula and scores.",
    Weight.INCONCLUSIVE,
    scope=RULES.scope | Scope.VERIFY,
)
MISSING = RULES.add("results.missing", "Every planned record is present.", Weight.INCONCLUSIVE)
SKIPPED = RULES.add("results.skipped", "The harness skipped no planned trial.", Weight.WARNS)
NO_SCORES = RULES.add("results.no_scores", "A result holds some score.", Weight.INCONCLUSIVE)
ERRORED = RULES.add("results.errored", "No record ended in an error.", Weight.WARNS)
UNSCORED = RULES.add("results.unscored", "Each record has a score or an error.", Weight.WARNS)
INFINITE = RULES.add("results.infinite", "Each score is finite.", Weight.WARNS)
SUBSET = RULES.add("results.subset", "The tasks are the whole of their data set.", Weight.WARNS)
STOPPED = RULES.add("results.stopped", "The harness ran to its end.", Weight.WARNS)
SAME_FILE = RULES.add(
    "results.same_file",
    "No file stands under two names.",
    Weight.WARNS,
    scope=Scope.CHECK | Scope.COMPARE,
)
UNREADABLE = RULES.add(
    "folder.unreadable",
    "Each result in a folder can be read.",
    Weight.INCONCLUSIVE,
    scope=Scope.CHECK,
)
UNCLEAR = RULES.add(
    "folder.unclear", "The columns of each table are known.", Weight.WARNS, scope=Scope.CHECK
)
SAME_TASKS = RULES.add(
    "compare.tasks", "Two compared runs have scores for the same tasks.", scope=Scope.COMPARE
)
SAME_CONTENT = RULES.add(
    "compare.content", "A task asks the same in both runs.", scope=Scope.COMPARE
)
SAME_SETTING = RULES.add(
    "compare.setting",
    "Both runs have the same grader, other models, task version, shots, limits and pass mark, and "
    "reduce a task's trials alike.",
    scope=Scope.COMPARE,
)
SAME_SCALE = RULES.add(
    "compare.scale",
    "Passes and fails of 1 and 0 are not compared with scores that lie outside 0 to 1.",
    Weight.WARNS,
    scope=Scope.COMPARE,
)
ALLOWED = RULES.add(
    "compare.allowed",
    "No difference between the two tests had to be allowed.",
    Weight.WARNS,
    scope=Scope.COMPARE,
)
REMARKS = {
    "header": RULES.add("results.header", "A header agrees with its records.", Weight.WARNS),
    "submission": RULES.add(
        "results.submission", "A submission describes the run that it comes with.", Weight.WARNS
    ),
    "edited": RULES.add("results.edited", "No score was changed after grading.", Weight.WARNS),
    "repeated": RULES.add("results.repeated", "No list names a task twice.", Weight.WARNS),
    "outside": RULES.add("results.outside", "Each record is of a task asked for.", Weight.WARNS),
    "doubt": RULES.add("results.doubt", "Nothing in a table looks like a slip.", Weight.WARNS),
    "note": RULES.add("results.note", "How a source was read is said.", Weight.NOTES),
}

_STATED_BY = {"file": "the file states", "submission": "the submission states", "claim": "claimed"}
_ENDINGS = {
    "cancelled": "the run was cancelled",
    "failed": "the run stopped at an error",
    "killed": "the run has no recorded end: it was killed, or is still going",
}
_SHOWN = 3
_OR = "; or "


@dataclass(frozen=True)
class Assessment:
    """A run's metrics, as commands print them in JSON, and the findings about them."""

    metrics: list[dict[str, object]]
    findings: list[Finding]


def assess(
    parts: Sequence[Part], measures: Sequence[Measure], ending: Ending, remarks: Iterable[Remark]
) -> Assessment:
    """Return the metrics as the commands give them in JSON, and the findings about them."""
    remarks = list(remarks)
    explained = [(measure, conventions(measure, parts)) for measure in measures]
    findings = [finding for pair in explained for finding in _of_figure(*pair, parts)]
    if not measures:
        findings.append(NO_SCORES.broken("there are no scores, and no figure is stated"))
    if ending != "finished":
        findings.append(STOPPED.broken(_ENDINGS[ending]))
    findings += _of_parts(parts, explained)
    findings += [remarked(remark.topic, remark.message) for remark in remarks]
    metrics = [
        _as_json(*pair) | {"explained_by": list(_explanations(*pair, remarks))}
        for pair in explained
    ]
    return Assessment(metrics, list(dict.fromkeys(findings)))


def plain_findings(parts: Sequence[Part], measures: Sequence[Measure]) -> list[Finding]:
    """Return what ``assess`` finds in the records, without working out the explanations."""
    # A figure of a part that was never planned has already failed the audit.
    planned = (each for each in measures if max(each.figure.formula.parts) < len(parts))
    findings = [finding for each in planned for finding in _of_figure(each, (), parts)]
    if not measures:
        findings.append(NO_SCORES.broken("there are no scores"))
    return [*findings, *_of_parts(parts, ())]


def _lacking(part: Part) -> int:
    """Count the planned records that are neither present nor skipped."""
    return (part.planned or 0) - len(part) - len(part.skipped)


def explanation(title: str, stated: Stated, formulas: Iterable[str]) -> str:
    """Return the note which says that these other formulas give a stated number."""
    return f"{title}: {stated.text} is {_OR.join(formulas)}"


def _explanations(
    measure: Measure, others: Sequence[Convention], remarks: Iterable[Remark]
) -> Iterator[str]:
    """Yield, in words, each other formula that gives a stated number which does not match."""
    stated = measure.figure.stated
    if stated is None or measure.outcome.status == "match":
        return
    yield from (_share(other) for other in others if stated.printed.agrees(other.value))
    # Other formulas may need columns that are not recorded, so only their note is kept.
    start = explanation(measure.figure.title, stated, ())
    for remark in remarks:
        if remark.topic == "note" and remark.message.startswith(start):
            yield from remark.message.removeprefix(start).split(_OR)


def remarked(topic: Topic, message: str) -> Finding:
    """Return the finding for a reader's remark on this topic."""
    return REMARKS[topic].broken(message)


def abbreviate_list(names: Iterable[str], shown: int = _SHOWN) -> str:
    """Name the first few, and count the rest."""
    every = list(names)
    more = f" and {len(every) - shown:,} more" if len(every) > shown else ""
    return ", ".join(name[:80] for name in every[:shown]) + more


def _as_json(measure: Measure, others: Sequence[Convention]) -> dict[str, object]:
    figure, stated = measure.figure, measure.figure.stated
    stated_value: float | str | None = None
    tolerance = None
    if stated is not None and math.isfinite(stated.printed.value):
        stated_value, tolerance = stated.printed.value, stated.printed.tolerance
    elif stated is not None:
        # JSON has no number for infinity.
        stated_value = stated.text
    return {
        **figure.labels,
        "name": figure.name,
        "title": figure.title,
        "stated": stated_value,
        "stated_as": stated and stated.text,
        "rounded": stated and stated.rounded,
        "stated_by": stated and stated.by,
        "tolerance": tolerance,
        **measure.outcome.plain(),
        **{other.name: other.value for other in others},
        "conventions": [other.name for other in others],
        "claim_matches": [o.name for o in others if stated and stated.printed.agrees(o.value)],
    }


def _of_figure(
    measure: Measure, others: Sequence[Convention], parts: Sequence[Part]
) -> Iterator[Finding]:
    figure, outcome, stated = measure.figure, measure.outcome, measure.figure.stated
    if outcome.status == "not_recomputable":
        if figure.unknown is not None:
            cause = figure.unknown
        elif outcome.planned is None and figure.formula.zeros == "planned":
            cause = "the file does not say how many tasks there are; give --tasks N or a task list"
        else:
            cause = "the records hold no scores that give it"
        known = "".join(f"; {_would_be(other, stated)}" for other in others[:1])
        yield NOT_RECOMPUTABLE.broken(f"{figure.title} cannot be recomputed: {cause}{known}")
    elif stated and outcome.status == "incomplete":
        yield INCOMPLETE.broken(
            f"{figure.title}: {stated.text} was computed from {stated.records:,} records, "
            f"and {outcome.present:,} are here"
        )
    elif stated and outcome.status == "mismatch" and outcome.recomputed is not None:
        value, counted = float(outcome.recomputed), _is_a_count(figure.formula, parts)
        yield MISMATCH.broken(_mismatch(measure, stated, value, others, counted))


def _is_a_count(formula: Formula, parts: Sequence[Part]) -> bool:
    """Whether a figure is the share of some things that each passed or failed."""
    values = (value for index in formula.parts for _, value in task_values(formula, parts[index]))
    is_mean = formula.statistic == "mean" and len(formula.pools) == 1 and not formula.method
    return is_mean and all(value in (0, 1) for value in values)


def _mismatch(
    measure: Measure, stated: Stated, value: float, others: Sequence[Convention], counted: bool
) -> str:
    printed, n = stated.printed, measure.outcome.n
    # With several trials to a task, a rate need not be a whole count over the tasks.
    whole = counted and measure.outcome.scored <= n
    sentences = [
        f"{measure.figure.title}: {_STATED_BY[stated.by]} {stated.text}, but the records give "
        + _format_as_stated(value, stated)
        + (f" of {n:,} ({round(value * n):,} of them)" if counted else "")
    ]
    matching = [other for other in others if printed.agrees(other.value)]
    sentences += [f"{stated.text} is {_share(other)}" for other in matching]
    if not matching:
        if printed.truncates(value):
            sentences.append(f"{stated.text} agrees only if the figure is cut off, not rounded")
        elif whole and 0 <= printed.value <= 1 and not _some_count_gives(stated, n):
            sentences.append(f"No whole count over {n:,} gives {stated.text}")
        differing = [other for other in others if not math.isclose(other.value, value)]
        sentences += [_would_be(other, stated) for other in differing[:_SHOWN]]
    return ". ".join(sentences)


def _some_count_gives(stated: Stated, n: int) -> bool:
    return stated.printed.agrees(round(stated.printed.value * n) / n)


def _of_parts(
    parts: Sequence[Part], explained: Sequence[tuple[Measure, Sequence[Convention]]]
) -> Iterator[Finding]:
    first: dict[int, tuple[Measure, Sequence[Convention]]] = {}
    for pair in explained:
        if pair[1] and len(indexes := pair[0].figure.formula.parts) == 1:
            first.setdefault(indexes[0], pair)
    subsets: list[str] = []
    for index, part in enumerate(parts):
        name = f"{part.plan.name}: " if part.plan.name else ""
        effect = _effect(*first[index]) if index in first else ""
        skipped = dict.fromkeys(sorted(task for task, _ in part.skipped))
        if skipped:
            yield SKIPPED.broken(
                f"{name}early stopping skipped {len(part.skipped):,} planned trials "
                f"(tasks {abbreviate_list(skipped)}){effect}"
            )
        if (lacking := _lacking(part)) > 0:
            absent = [task for task in part.listed if not (task in part.tried or task in skipped)]
            yield MISSING.broken(
                f"{name}{lacking:,} of {part.planned:,} planned records are absent"
                + (f" (tasks {abbreviate_list(absent)})" if absent else "")
                + effect
            )
            effect = ""
        if part.errors:
            tasks = dict.fromkeys(part.tasks[row] for row in sorted(part.errors))
            yield ERRORED.broken(
                f"{name}{len(part.errors):,} of {len(part):,} records ended in an error "
                f"(tasks {abbreviate_list(tasks)}){effect}"
            )
        for score in part.score_names:
            gaps = (row for row, value in enumerate(part.column(score)) if value is None)
            if unscored := sum(row not in part.errors for row in gaps):
                yield UNSCORED.broken(
                    f"{name}{unscored:,} of {len(part):,} records have no value for {score}"
                )
            rows = zip(part.tasks, part.column(score), strict=True)
            if infinite := [task for task, value in rows if value and math.isinf(value)]:
                yield INFINITE.broken(
                    f"{name}{score} is infinite in the tasks {abbreviate_list(infinite)}"
                )
        if part.plan.tasks is not None and part.plan.tasks < (part.plan.dataset or 0):
            subsets.append(f"{name}{part.plan.tasks:,} of {part.plan.dataset:,} tasks")
    if subsets:
        yield SUBSET.broken(
            f"the figures cover a subset of the data set: {abbreviate_list(subsets)}"
        )


def _effect(measure: Measure, others: Sequence[Convention]) -> str:
    """Say what the figure would be under each other convention that changes it."""
    value, stated = measure.outcome.recomputed, measure.figure.stated
    if not isinstance(value, float):
        return ""
    differing = [other for other in others if not math.isclose(other.value, value)]
    if not differing:
        return ""
    fractions = "; ".join(_would_be(other, stated) for other in differing[:_SHOWN])
    return f". {measure.figure.name} is {_format_as_stated(value, stated)}; {fractions}"


def _would_be(other: Convention, stated: Stated | None) -> str:
    return f"{_share(other)} would be {_format_as_stated(other.value, stated)}"


def _share(other: Convention) -> str:
    count = f"{round(other.total):,}" if _is_whole(other.total) else f"{other.total:,.2f}"
    return f"{count} of the {other.count:,} {other.of}"


def _format_as_stated(value: float, stated: Stated | None) -> str:
    """Print a value as the stated one was, with enough digits to tell the two apart."""
    if stated is None:
        return print_like(value)
    if not stated.rounded:
        near = print_like(value) == print_like(stated.printed.value)
        if near and not stated.printed.agrees(value):
            return repr(value)
        return print_like(value)
    return print_like(value, stated.text)


def _is_whole(value: float) -> bool:
    return math.isfinite(value) and abs(value - round(value)) < 1e-6
