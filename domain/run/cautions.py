"""What could undo a closed run's figures, although its events break no rule.

These are worked out once, at the close, after which an audit lets go of the records.
"""

import math
import re
from collections.abc import Iterator, Sequence

from ...ledger.findings import Finding, Rulebook, Scope, Weight
from ..common.arithmetic import mean
from .assessment import abbreviate_list
from .contents import Contents
from .events import RunClosed, RunOpened
from .part import Part
from .stated_plan import NO_PLAN, has_stated_plan
from .values import Figure, Remark

RULES = Rulebook("Cautions about runs", scope=Scope.AUDIT | Scope.VERIFY)
MISSING = RULES.add("run.missing", "A closed run has every planned record.", Weight.WARNS)
UNSCORED = RULES.add("run.unscored", "Every record of a run has its scores.", Weight.WARNS)
STOPPED = RULES.add("run.stopped", "A run was not cancelled, or ended by an error.", Weight.WARNS)
UNPLANNED = RULES.add("run.unplanned", "Someone stated how many tasks a run has.", Weight.WARNS)
SUBSET = RULES.add("run.subset", "A run covers the whole of its data set.", Weight.WARNS)
OUTLIER = RULES.add("run.outlier", "No score lies far outside the others' range.", Weight.WARNS)
MISNAMED = RULES.add("run.misnamed", "A figure that is named a mean is one.", Weight.WARNS)
REMARKED = RULES.add("run.remarked", "The reader of a run's file saw nothing amiss.", Weight.WARNS)
SEALED_LATE = RULES.add(
    "run.sealed_late", "A live run's plan was sealed before its first result.", Weight.WARNS
)
RETRIES = RULES.add(
    "run.retries",
    "With retried trials at either end of the scores' range, a mean stays within its margin of "
    "error, and within a tenth of that range.",
    Weight.WARNS,
)
RETRIED = RULES.add("run.retried", "Retries that change little are listed too.", Weight.NOTES)
COPIES = RULES.add(
    "run.copies",
    "Tasks of a run that ask the same are listed. A file may not record all that parts them.",
    Weight.NOTES,
)
CARRIED = RULES.add("run.carried", "No result was carried over from an earlier run.", Weight.WARNS)
GREW = RULES.add("run.grew", "No task was added after a run's plan was sealed.", Weight.WARNS)
SUPERSEDED = RULES.add("run.superseded", "No later version supersedes a run.", Weight.WARNS)

NOT_SEALED_FIRST = Remark(
    topic="note", message="its plan had not been sealed when its first result was recorded"
)
"""What the recorder of a live run adds to the close, if so."""

_NO_SHARE = re.compile(
    r"(?:^|[^a-z])(?:latency|time|duration|sec(?:ond)?s|ms|cost|usd|tokens|steps|turns|calls|errors"
    r"|retries|count|num)(?:$|[^a-z])"
)
_FEWEST_FOR_A_RANGE = 4
_LARGE_SHARE = 0.1
_ROUNDING = 1e-9
_STANDARD_ERRORS = 2
# An outcome that n tasks never showed may still have a share of about 3 / n.
_UNSEEN_TASKS = 3


def closing_cautions(opened: RunOpened, closed: RunClosed, contents: Contents) -> Iterator[Finding]:
    """Yield at most one finding of each kind about a run that has just closed."""
    parts = contents.parts
    yield from _missing(contents, closed)
    yield from _unscored(parts)
    if closed.ending != "finished":
        yield STOPPED.broken(f"it did not finish: it ended as {closed.ending}")
    if not has_stated_plan(opened, parts):
        yield UNPLANNED.broken(NO_PLAN)
    yield from _subset(parts)
    yield from _outliers(parts)
    yield from _copies(parts)
    if names := [each.figure.title for each in contents.measures if _is_misnamed(each.figure)]:
        message = f"the formula of {abbreviate_list(names)} is not that of a mean"
        yield MISNAMED.broken(message, len(names))
    if remarks := [each.message for each in closed.remarks if each.topic != "note"]:
        message = f"{len(remarks)} remark(s) on its source, of which the first is: {remarks[0]}"
        yield REMARKED.broken(message, len(remarks))
    if NOT_SEALED_FIRST in closed.remarks:
        yield SEALED_LATE.broken("its plan was sealed only after its results had begun")
    if count := contents.carried:
        message = f"{count:,} result(s) were carried over from an attempt that preceded this plan"
        yield CARRIED.broken(message, count)
    if count := contents.added:
        yield GREW.broken(f"{count:,} task(s) were added after its plan was sealed", count)
    yield from _retries(contents)


def superseded(later: str) -> Finding:
    """Return the caution about a run that the run ``later`` supersedes."""
    return SUPERSEDED.broken(f"the run {later} supersedes this version").naming(later)


def _missing(contents: Contents, closed: RunClosed) -> Iterator[Finding]:
    parts = contents.parts
    short = [each.figure.title for each in contents.measures if each.outcome.status == "incomplete"]
    if absent := sum(max(0, (part.planned or 0) - len(part)) for part in parts):
        present = sum(map(len, parts))
        yield MISSING.broken(
            f"it closed as {closed.ending} with {present:,} of {present + absent:,} planned "
            "records",
            absent,
        )
    elif short:
        message = f"its source computed {abbreviate_list(short)} from more records than are here"
        yield MISSING.broken(message, len(short))


def _subset(parts: Sequence[Part]) -> Iterator[Finding]:
    sizes = [(part.plan.tasks, part.plan.dataset or 0) for part in parts]
    if short := [(own, whole) for own, whole in sizes if own is not None and own < whole]:
        chosen, total = map(sum, zip(*short, strict=True))
        message = f"its owner chose {chosen:,} of the data set's {total:,} tasks"
        yield SUBSET.broken(message, total - chosen)


def _unscored(parts: Sequence[Part]) -> Iterator[Finding]:
    count = 0
    for part in parts:
        rows = set(part.errors)
        for name in part.score_names:
            rows.update(row for row, score in enumerate(part.column(name)) if score is None)
        count += len(rows) if part.score_names else len(part)
    if count:
        total = sum(map(len, parts))
        message = f"{count:,} of {total:,} records ended in an error or lack a score"
        yield UNSCORED.broken(message, count)


def _copies(parts: Sequence[Part]) -> Iterator[Finding]:
    count = 0
    for part in parts:
        asked = {part.tasks[row]: content for row, content in part.contents.items()}
        count = max(count, len(asked) - len(set(asked.values())))
    if count:
        yield COPIES.broken(
            f"{count:,} task(s) ask just what another does. If nothing else sets them apart, "
            "intervals are too narrow, since each counts as independent",
            count,
        )


def _outliers(parts: Sequence[Part]) -> Iterator[Finding]:
    found: list[str] = []
    for part in parts:
        for name in part.score_names:
            scores = sorted(each for each in part.column(name) if each is not None)
            may_be_shares = not _NO_SHARE.search(name.lower())
            far = set(_far_above(scores, may_be_shares))
            mirrored = [-each for each in reversed(scores)]
            far.update(-each for each in _far_above(mirrored, may_be_shares))
            if far:
                rows = zip(part.tasks, part.column(name), strict=True)
                found += (f"{name} is {score:g} in {task}" for task, score in rows if score in far)
    if found:
        message = f"{len(found):,} score(s) lie far outside the others' range"
        yield OUTLIER.broken(f"{message}: {abbreviate_list(found)}", len(found))


def _far_above(scores: Sequence[float], may_be_shares: bool) -> Sequence[float]:
    """Return those of some sorted scores that a wide gap parts from the lower three quarters.

    Shares lie between 0 and 1, so beside them a gap of 1 is wide, and beside passes and fails any
    gap is. Other scores, such as times, often have long tails, and their gap must be ten times
    their size. Only its name tells a count or a time that is mostly below 1 from a share.
    """
    size = len(scores)
    if size < _FEWEST_FOR_A_RANGE or scores[-1] <= 1:
        return ()
    gap_from_shares = 0 if all(each in (0, 1) or each > 1 for each in scores) else 1
    for first in range(size - size // 4, size):
        low, high = scores[size // 4], scores[first - 1]
        are_shares = may_be_shares and low >= 0 and high <= 1
        wide = gap_from_shares if are_shares else 10 * max(high - low, abs(high), 1)
        if scores[first] > 1 and scores[first] - high >= wide:
            return scores[first:]
    return ()


def _is_misnamed(figure: Figure) -> bool:
    if figure.name.strip().casefold() not in ("mean", "average") or figure.unknown is not None:
        return False
    formula = figure.formula
    # A harness may take each task's best trial first, provided that the figure's title says so.
    is_declared = formula.reducer in ("mean", "each", *figure.labels.values())
    return formula.statistic != "mean" or not is_declared


def _retries(contents: Contents) -> Iterator[Finding]:
    if not contents.retried:
        return
    figures: list[tuple[bool, str]] = []
    for index, part in enumerate(contents.parts):
        again = {(each.task, each.trial) for each in contents.retried if each.part == index}
        if again:
            figures += filter(None, (_at_worst(part, name, again) for name in part.score_names))
    count = len(contents.retried)
    message = f"{count:,} failed attempt(s) were made again"
    matters, sentence = max(figures, key=lambda each: each[0], default=(False, ""))
    if sentence:
        message += f"; {sentence}"
    rule = RETRIES if matters else RETRIED
    yield rule.broken(message, count)


def _at_worst(part: Part, name: str, again: set[tuple[str, str]]) -> tuple[bool, str] | None:
    """Say whether one score's mean rests on the trials that were tried again, and how far.

    A run does not say which way is better, so both ends are tried. The verifier page repeats this
    arithmetic, which is why it needs no interval.
    """
    rows = zip(part.tasks, part.trials, part.column(name), strict=True)
    scored = [(task, trial, score) for task, trial, score in rows if score is not None]
    if not scored:
        return None
    low, high = min(0, *(row[2] for row in scored)), max(1, *(row[2] for row in scored))
    width = high - low
    if not math.isfinite(width * len(scored)):
        return None
    # Each score becomes a share of the range: as recorded, at the least, and at the most.
    by_task: dict[str, list[tuple[float, float, float]]] = {}
    for task, trial, score in scored:
        share = (score - low) / width
        shares = (share, 0, 1) if (task, trial) in again else (share, share, share)
        by_task.setdefault(task, []).append(shares)
    tasks = [[mean(each) for each in zip(*trials, strict=True)] for trials in by_task.values()]
    recorded, least, most = (mean(each) for each in zip(*tasks, strict=True))
    error = math.sqrt(math.fsum((each[0] - recorded) ** 2 for each in tasks)) / len(tasks)
    margin = min(_LARGE_SHARE, _STANDARD_ERRORS * error + _UNSEEN_TASKS / len(tasks))
    return (
        max(recorded - least, most - recorded) > margin + _ROUNDING,
        f"the mean of {name} is {low + recorded * width:.3f}, and {low + least * width:.3f} to "
        f"{low + most * width:.3f} with those trials anywhere from {low:g} to {high:g}",
    )
