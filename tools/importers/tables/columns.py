"""Which column is which. A guess is made only where no other reading is as likely."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from ....domain.run.assessment import abbreviate_list
from ....ledger.errors import InputError
from ..interface import Options
from .cells import ScoreReader
from .rows import Row, folded

_UNITS = "task instance problem question sample doc item example case testcase test"
_OTHER_UNITS = "prompt query scenario challenge puzzle"
# Within one tier, two names are a doubt. An earlier tier goes before a later one.
_TASKS = (
    {f"{unit}id" for unit in _UNITS.split()},
    {"task", "instance", "problem", "item", "case", "testcase", "taskname", "qid"},
    {f"{unit}id" for unit in _OTHER_UNITS.split()},
    {"id"},
)
_TRIALS = {
    f"{name}{suffix}"
    for name in ("trial", "seed", "epoch", "run", "attempt", "repeat", "repetition", "rep")
    for suffix in ("", "id", "index", "idx", "number")
}
_SYSTEMS = {
    f"{name}{suffix}"
    for name in ("system", "model", "llm", "agent", "arm", "method", "variant")
    for suffix in ("", "id", "name")
}
_OUTCOMES = "resolved solved passed pass success correct"
_YES_OR_NO = {f"{prefix}{name}" for prefix in ("", "is") for name in _OUTCOMES.split()}
_SCORES = _YES_OR_NO | {"score", "reward", "acc", "accuracy", "exactmatch", "pass1"}
_VAGUE_SCORES = {"result", "outcome", "value", "grade", "status"}
_SUCCESSES = {"successes", "passes", "successcount"} | {
    f"{prefix}{name}" for prefix in ("n", "num") for name in f"{_OUTCOMES} successes".split()
}
_TRIES = {"trials", "attempts", "n"} | {
    f"{prefix}{name}"
    for prefix in ("n", "num")
    for name in ("trials", "samples", "attempts", "runs")
}
_NOT_SCORES = re.compile(
    r"(.*\b|_)?(cost|price|usd|time|seconds|latency|duration|tokens|temperature|index|error)s?"
    r"(\b.*|_.*)?"
    # What was asked and answered may be 0 or 1 too. A name such as answer_f1 is still a score.
    r"|(.*\b|_|.*_)?(label|answer|target|gold|truth|expected|pred|prediction|predicted|output"
    r"|response|confidence|prob|probability|difficulty|weight|fold)s?"
    r"|(is|has)[ _].*"
)
_METRICS = re.compile(r"(\b|_)(f1|em|bleu|rouge.?|precision|recall|match|acc|accuracy)(\b|_)")
# Numbers under these names describe a task, and raise no doubt about the scores beside them.
_DESCRIPTIONS = re.compile(
    r"(.*\b|.*_)?(id|idx|no\.?|number|step|turn|call|length|size|level|year|rank|count|total|sum"
    r"|diff|difference|delta|version|elapsed|sec|ms)s?|(n|num)[ _].*|n|#|unnamed: 0"
)


class UnclearColumnsError(InputError):
    """The table's columns cannot be told apart without the user's help."""


@dataclass(frozen=True)
class ColumnRoles:
    """Positions in the header."""

    task: int
    scores: list[int]
    trial: int | None
    system: int | None
    tries: int | None
    """If given, a row stands for this many trials, and the score counts their successes."""


def names_a_task(cells: Sequence[str], options: Options) -> bool:
    """Whether this row has the name of the task column, and so is the header."""
    names = {folded(cell) for cell in cells}
    if options.task_column:
        return folded(options.task_column) in names
    return any(names & tier for tier in _TASKS)


def position(header: Sequence[str], name: str, flag: str, place: str) -> int:
    """Return the column that the user named, whatever the case and spacing."""
    found = [at for at, each in enumerate(header) if each == name] or [
        at for at, each in enumerate(header) if folded(each) == folded(name)
    ]
    if len(found) != 1:
        problem = "names two columns; rename one" if found else "is not a column"
        raise InputError(f"{place}: {flag} {name!r} {problem}. The columns are {_all(header)}")
    return found[0]


def choose(
    header: Sequence[str], sample: Sequence[Row], cells: ScoreReader, options: Options, place: str
) -> ColumnRoles:
    def given(name: str | None, flag: str) -> int | None:
        return None if name is None else position(header, name, flag, place)

    task = given(options.task_column, "--task-column")
    trial = given(options.trial_column, "--trial-column")
    system = given(options.system_column, "--system-column")
    scores = [position(header, name, "--score-column", place) for name in options.score_columns]
    named = [at for at in (task, trial, system, *scores) if at is not None]
    if len(set(named)) < len(named):
        raise InputError(f"{place}: one column is named twice; give each option its own")
    fixed = {position(header, name, "--where", place) for name, _ in options.where}
    free = {at: folded(name) for at, name in enumerate(header) if at not in named and name}

    def guess(names: set[str], flag: str) -> int | None:
        found = [at for at, name in free.items() if name in names]
        found = [at for at in found if at not in fixed] or found[:1]
        if len(found) > 1:
            either = _all([header[at] for at in found])
            raise UnclearColumnsError(f"{place}: choose among {either} with {flag}")
        for at in found:
            del free[at]
        return found[0] if found else None

    for tier in _TASKS:
        task = guess(tier, "--task-column") if task is None else task
    if task is None:
        raise UnclearColumnsError(
            f"{place}: no column is clearly the task's id; name it with --task-column, or add a "
            f"header row. The columns are {_all(header)}"
        )
    trial = guess(_TRIALS, "--trial-column") if trial is None else trial
    if system is None:
        # In a wide table, a column called "agent" holds that system's scores.
        rates = {at: name for at, name in free.items() if name in _SYSTEMS}
        rates = {at: name for at, name in rates.items() if _holds_rates(at, sample, cells)}
        if rates and not scores and not set(free.values()) & _SCORES:
            free = {at: "" if at in rates else name for at, name in free.items()}
        system = guess(_SYSTEMS, "--system-column")
    if trial is not None and system is None and options.trial_column is None:
        _require_trials(header[trial], {row[trial].strip() for _, row in sample}, place)

    counted = {*free.values(), *(folded(header[at]) for at in scores)}
    if counted & _SUCCESSES and counted & _TRIES and trial is None:
        successes = scores[0] if scores else guess(_SUCCESSES, "--score-column")
        if successes is not None and folded(header[successes]) in _SUCCESSES:
            return ColumnRoles(task, [successes], None, system, guess(_TRIES, "--trial-column"))
    if not scores and (score := guess(_SCORES, "--score-column")) is not None:
        _require_outcomes(header[score], [row[score] for _, row in sample], cells, place)
        scores = [score]
    if not scores:
        vague = guess(_VAGUE_SCORES, "--score-column")
        likely = [at for at in free if not _NOT_SCORES.fullmatch(header[at].casefold())]
        likely = [at for at in likely if at not in fixed]
        scores = [at for at in likely if _holds_rates(at, sample, cells)]
        rivals = [at for at in likely if not _DESCRIPTIONS.fullmatch(header[at].casefold())]
        unnamed = not all(_METRICS.search(header[at].casefold()) for at in scores)
        if vague is not None:
            # A status of "ok" may say only that the task ran.
            scores = [] if scores else [vague]
        elif unnamed and any(
            at not in scores and _holds_numbers(at, sample, cells) for at in rivals
        ):
            # Ratings or points may be the scores, and the column of zeros and ones a flag.
            scores = []
    if not scores or (system is not None and len(scores) > 1 and not options.score_columns):
        raise UnclearColumnsError(
            f"{place}: no column is clearly the score; name it with --score-column. "
            f"The columns are {_all(header)}"
        )
    if len({header[at] for at in scores}) < len(scores):
        raise InputError(f"{place}: two columns of scores have one name; rename one")
    return ColumnRoles(task, scores, trial, system, None)


def _require_trials(name: str, values: set[str], place: str) -> None:
    """Refuse to average runs that have names, such as ``baseline``, and not just numbers."""
    if folded(name).startswith("run") and len({re.sub(r"\d", "", v) for v in values if v}) > 1:
        raise UnclearColumnsError(
            f"{place}: {name!r} ({abbreviate_list(sorted(values))}) may hold systems or trials; "
            "name it with --system-column or --trial-column"
        )


def _require_outcomes(name: str, values: Sequence[str], cells: ScoreReader, place: str) -> None:
    """Refuse to average a count, or a code such as -1, under a name that promises yes or no."""
    for value in values if folded(name) in _YES_OR_NO else ():
        with suppress(ValueError):
            if isinstance(score := cells.score(value), float) and not 0 <= score <= 1:
                raise UnclearColumnsError(
                    f"{place}: {name!r} holds {value.strip()}, which is neither a pass nor a "
                    "failure. To average it, name it with --score-column; if it counts passes, "
                    "call the columns successes and trials"
                )


def _holds_rates(column: int, sample: Sequence[Row], cells: ScoreReader) -> bool:
    """Whether most cells lie between 0 and 1. A few bad ones must not hide a column of scores."""
    rates = others = 0
    for _, row in sample:
        if row[column].strip().upper() in ("C", "I"):
            # Inspect's marks for correct and incorrect, but also a language or a choice.
            others += 1
            continue
        try:
            score = cells.score(row[column])
        except ValueError:
            others += 1
            continue
        if isinstance(score, float):
            rates, others = (rates + 1, others) if 0 <= score <= 1 else (rates, others + 3)
    return rates > others


def _holds_numbers(column: int, sample: Sequence[Row], cells: ScoreReader) -> bool:
    filled = [row[column] for _, row in sample if row[column].strip()]
    numbers = 0
    for cell in filled:
        with suppress(ValueError):
            numbers += bool(cells.number(cell))
    return 2 * numbers > len(filled)


def _all(header: Sequence[str]) -> str:
    return abbreviate_list((repr(name) for name in header if name), 12)
