"""Which column is which. A guess is made only where no other reading is as likely."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from ....domain.run.assessment import abbreviate_list
from ....ledger.errors import InputError
from ..interface import Options
from . import names
from .cells import ScoreReader
from .json_rows import NESTED
from .rows import Row, UnclearColumnsError, folded

_TRUTH_VALUES = {"true", "false", "t", "f", "yes", "no", "y", "n"}
_CALL_STATUSES = {"ok", "success", "succeeded", "error", "errored", "timeout"}
_NO_ERROR = re.compile(
    r"|-|none|null|nan|n/?a|no|false|ok|\[\]|\{\}|0|-?[0-9]*[.,][0-9]+", re.IGNORECASE
)
_FEWEST_FOR_A_SETTING = 3


@dataclass(frozen=True)
class ColumnRoles:
    """Positions in the header."""

    task: int | None
    """None if the table has no ids, and each row is a task."""
    scores: list[int]
    trial: int | None
    system: int | None
    tries: int | None
    """If given, a row stands for this many trials, and the score counts their successes."""
    task_is_text: bool = False
    """Whether the task's column holds what was asked, and no id."""
    unconfirmed: bool = False
    """Whether neither their names nor the user said that these columns are scores."""


def names_a_task(cells: Sequence[str], options: Options) -> bool:
    """Whether this row has the name of the task column, and so is the header."""
    found = {folded(cell) for cell in cells}
    if options.task_column:
        return folded(options.task_column) in found
    return any(found & tier for tier in names.TASKS)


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
    """Return the role of each column, as the user or its name gives it.

    Raises:
        UnclearColumnsError: The user has to say.
    """
    return _ColumnChooser(header, sample, cells, options, place).roles()


class _ColumnChooser:
    def __init__(
        self,
        header: Sequence[str],
        sample: Sequence[Row],
        cells: ScoreReader,
        options: Options,
        place: str,
    ) -> None:
        self.header, self.sample, self.cells = header, sample, cells
        self.options, self.place = options, place
        self.free = {at: folded(name) for at, name in enumerate(header) if name}
        """The columns that have no role yet."""
        self.named: set[int] = set()
        self.fixed = {position(header, name, "--where", place) for name, _ in options.where}
        kept = {folded(name) for name in (*options.tag_columns, options.group_column or "")}
        self.fixed |= {at for at, name in self.free.items() if name in kept}

    def given(self, name: str | None, flag: str) -> int | None:
        if name is None:
            return None
        at = position(self.header, name, flag, self.place)
        if at in self.named:
            raise InputError(f"{self.place}: one column is named twice; give each option its own")
        self.named.add(at)
        self.free.pop(at, None)
        return at

    def guess(self, wanted: set[str], flag: str) -> int | None:
        found = [at for at, name in self.free.items() if name in wanted]
        found = [at for at in found if at not in self.fixed] or found[:1]
        if len(found) > 1:
            either = _all([self.header[at] for at in found])
            raise UnclearColumnsError(f"{self.place}: choose among {either} with {flag}")
        for at in found:
            del self.free[at]
        return found[0] if found else None

    def values(self, column: int) -> list[str]:
        """Return a column's filled cells, in lower case."""
        return [text for _, row in self.sample if (text := row[column].strip().casefold())]

    def roles(self) -> ColumnRoles:
        options, header = self.options, self.header
        task = self.given(options.task_column, "--task-column")
        trial = self.given(options.trial_column, "--trial-column")
        system = self.given(options.system_column, "--system-column")
        named = (self.given(name, "--score-column") for name in options.score_columns)
        scores = [at for at in named if at is not None]
        if options.group_column:
            # A column called "task" may hold the groups of the rows that "id" names.
            self.free = {a: n for a, n in self.free.items() if n != folded(options.group_column)}
        for tier in names.TASKS:
            task = self.guess(tier, "--task-column") if task is None else task
        has_id = task is not None
        trial = self.guess(names.TRIALS, "--trial-column") if trial is None else trial
        if system is None:
            system = self.system(has_scores=bool(scores))
        task_is_text = False
        if task is None:
            task, task_is_text = self.other_task(system, trial, has_scores=bool(scores))
        if trial is not None and system is None and options.trial_column is None:
            _require_trials(
                header[trial], {row[trial].strip() for _, row in self.sample}, self.place
            )

        counted = {*self.free.values(), *(folded(header[at]) for at in scores)}
        if counted & names.SUCCESSES and counted & names.TRIES and trial is None:
            successes = scores[0] if scores else self.guess(names.SUCCESSES, "--score-column")
            if successes is not None and folded(header[successes]) in names.SUCCESSES:
                tries = self.guess(names.TRIES, "--trial-column")
                return ColumnRoles(task, [successes], None, system, tries, task_is_text)
        unconfirmed = False
        if not scores:
            scores, unconfirmed = self.scores(is_long=system is not None)
            if not has_id and not task_is_text:
                self.refuse_summary(scores)
        if len({header[at] for at in scores}) < len(scores):
            raise InputError(f"{self.place}: two columns of scores have one name; rename one")
        return ColumnRoles(task, scores, trial, system, None, task_is_text, unconfirmed)

    def system(self, *, has_scores: bool) -> int | None:
        # In a wide table, a column called "agent" holds that system's scores.
        if not has_scores and not set(self.free.values()) & names.SCORES:
            for at, name in self.free.items():
                if name in names.SYSTEMS and _holds_rates(at, self.sample, self.cells):
                    self.free[at] = ""
        return self.guess(names.SYSTEMS, "--system-column")

    def other_task(
        self, system: int | None, trial: int | None, *, has_scores: bool
    ) -> tuple[int | None, bool]:
        """Return a column that can stand for an id, and whether it holds what was asked."""
        keys = [at for at in (system, trial) if at is not None and len(set(self.values(at))) > 1]
        by_name = {name: at for at, name in self.free.items()}
        # A running number does not pair the rows of several systems, and what was asked does.
        order = names.QUESTIONS + names.OTHER_IDS if keys else names.OTHER_IDS + names.QUESTIONS
        for at in (by_name[name] for name in order if name in by_name):
            values = self.values(at)
            if self.free[at] == "index" and not all(map(str.isdecimal, values)):
                # pandas' unnamed first column may hold tasks, systems or figures.
                has_scores, by_name = False, {}
                break
            if 2 * len(values) > len(self.sample) and NESTED.casefold() not in values:
                return at, self.free.pop(at) in names.QUESTIONS
        if keys or not (
            has_scores or any(names.says_score(self.header[at]) for at in by_name.values())
        ):
            if system is not None and len(set(self.values(system))) == len(self.sample):
                self.refuse_summary([at for at in self.free if names.says_score(self.header[at])])
            raise UnclearColumnsError(
                f"{self.place}: no column is clearly the task's id; name it with --task-column, "
                f"or add a header row. The columns are {_all(self.header)}"
            )
        return None, False

    def refuse_summary(self, scores: Sequence[int]) -> None:
        """Refuse rows without ids whose scores are rates: each stands for many tasks."""
        for at, name in self.free.items():
            kinds = (
                len(set(self.values(at))) if name in names.FIGURES and at not in self.fixed else 0
            )
            if kinds > 1 and (name.startswith("metric") or kinds == len(self.sample)):
                raise UnclearColumnsError(
                    f"{self.place}: seems to be only a summary, as its rows differ in "
                    f"{self.header[at]!r} and no column names a task. Name a file with a row for "
                    "each task, or give --task-column or --where"
                )
        for at in scores:
            is_a_rate = re.search(r"acc|rate|mean|avg|average|pass[0-9]", folded(self.header[at]))
            if is_a_rate and any(re.search(r"[.,]0*[1-9]", value) for value in self.values(at)):
                raise UnclearColumnsError(
                    f"{self.place}: seems to be only a summary, as {self.header[at]!r} holds rates "
                    "and no column names a task. Name a file with a row for each task, or give "
                    "--task-column and --score-column"
                )

    def scores(self, *, is_long: bool) -> tuple[list[int], bool]:
        """Return the columns of scores, and whether the user should confirm them."""
        header = self.header
        named = self.guess(names.SCORES, "--score-column")
        vague = self.guess(names.VAGUE_SCORES, "--score-column") if named is None else None
        likely = [at for at in self.free if at not in self.fixed and not self.is_no_score(at)]
        rates = [at for at in likely if _holds_rates(at, self.sample, self.cells)]
        numbers = [
            at
            for at in likely
            if not names.is_a_description(header[at])
            and _holds_numbers(at, self.sample, self.cells)
        ]
        if named is not None:
            _require_outcomes(header[named], self.values(named), self.cells, self.place)
            if not self.may_be_call_status(named):
                return [named], False
            if rates or numbers:
                raise self.ask([named, *rates, *numbers])
            return [named], True
        candidates = [*([] if vague is None else [vague]), *rates, *numbers]
        if vague is not None:
            if rates or self.is_call_status(vague):
                raise self.ask(candidates)
            return [vague], not names.says_score(header[vague]) and folded(
                header[vague]
            ) != "status"
        # Ratings or points may be the scores, and the column of zeros and ones a flag.
        has_rivals = set(numbers) - set(rates) and not all(
            names.is_a_metric(header[at]) for at in rates
        )
        if not rates or has_rivals or (is_long and len(rates) > 1):
            raise self.ask(candidates)
        unnamed = [at for at in rates if not names.says_score(header[at])]
        flags = [at for at in unnamed if set(self.values(at)) <= _TRUTH_VALUES]
        if flags and (len(rates) == 1 or flags != rates):
            raise self.ask(candidates)
        if len(rates) > 1:
            unnamed = [at for at in unnamed if not names.is_a_metric(header[at])]
        return rates, bool(unnamed)

    def is_no_score(self, column: int) -> bool:
        """Whether its name rules a column out, or it holds one fraction, as a setting does."""
        name, values = self.header[column], self.values(column)
        if names.is_never_a_score(name):
            return True
        is_constant = len(values) >= _FEWEST_FOR_A_SETTING and len(set(values)) == 1
        is_fraction = is_constant and re.fullmatch(r"0?[.,]0*[1-9][0-9]*", values[0]) is not None
        return is_fraction and not names.says_score(name) and not names.is_a_metric(name)

    def is_call_status(self, column: int) -> bool:
        """Whether a column such as ``status`` may say only that each task ran."""
        values = set(self.values(column))
        if folded(self.header[column]) == "status":
            return not any(
                re.match(r"pass|fail$|(in)?correct|wrong|(un)?(re)?solved", v) for v in values
            )
        return values <= _CALL_STATUSES

    def may_be_call_status(self, column: int) -> bool:
        """Whether ``success`` holds in every row but those that have an error."""
        if folded(self.header[column]) not in ("success", "issuccess"):
            return False
        errors = error_columns(self.header)
        rows = (row for _, row in self.sample if not has_error(row, errors))
        return {row[column].strip().casefold() for row in rows} - {""} == {"true"}

    def ask(self, candidates: Sequence[int]) -> UnclearColumnsError:
        listed = _all([self.header[at] for at in sorted(set(candidates))])
        return UnclearColumnsError(
            f"{self.place}: no column is clearly the score; name it with --score-column, or "
            "compare two columns with --match PRED=GOLD. "
            + (f"It could be {listed}. " if listed else "")
            + f"The columns are {_all(self.header)}"
        )


def error_columns(header: Sequence[str]) -> list[int]:
    """Return the columns in which a harness writes what went wrong."""
    return [at for at, name in enumerate(header) if folded(name.partition(".")[0]) in names.ERRORS]


def has_error(cells: Sequence[str], columns: Sequence[int]) -> bool:
    """Whether a row has an error's text, or a flag that is set, in one of these columns."""
    return any(not _NO_ERROR.fullmatch(cells[at].strip()) for at in columns)


def _require_trials(name: str, values: set[str], place: str) -> None:
    """Refuse to average runs that have names, such as ``baseline``, and not just numbers."""
    if folded(name).startswith("run") and len({re.sub(r"\d", "", v) for v in values if v}) > 1:
        raise UnclearColumnsError(
            f"{place}: {name!r} ({abbreviate_list(sorted(values))}) may hold systems or trials; "
            "name it with --system-column or --trial-column"
        )


def _require_outcomes(name: str, values: Sequence[str], cells: ScoreReader, place: str) -> None:
    """Refuse to average a count, or a code such as -1, under a name that promises yes or no."""
    for value in values if folded(name) in names.YES_OR_NO else ():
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
