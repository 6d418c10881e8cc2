"""Turning a table's rows into records, and planning the tasks that they name."""

from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import chain

from ....domain.run.assessment import abbreviate_list
from ....ledger.errors import InputError
from ..scores import Draft
from ..scores.draft import RepeatedError
from ..scores.foreign import id_of_text, name_of
from .cells import Score, ScoreReader
from .columns import ColumnRoles, error_columns, has_error, position
from .footer import statistic_of
from .groups import TaskGroups
from .opening import without_repeats
from .rows import Row, TextTable

_MOST_COUNTED = 2_000_000
"""The number of trials to which rows of counts may add up, and of ids that plans may list."""
_MOST_REPEATS_SHOWN = 100
_HUMAN_EVAL = {"task_id", "completion", "passed"}
"""human-eval writes a row for each sample of a task, and does not number them."""


class RepeatedRowsError(RepeatedError):
    """A plain table repeats a trial, and ``Options.repeats`` could say which row counts."""


class TableReading:
    """Adds the rows of one table to a draft, and keeps track of its parts."""

    def __init__(
        self,
        draft: Draft,
        table: TextTable,
        columns: ColumnRoles,
        task: int,
        cells: ScoreReader,
        groups: TaskGroups,
    ) -> None:
        self.draft, self.table, self.columns, self.cells = draft, table, columns, cells
        self.task, self.groups = task, groups
        self.errors = [at for at in error_columns(table.header) if at not in columns.scores]
        self.parts: dict[tuple[str, int], int] = {}
        """By system and column of scores."""
        self.blanks: set[tuple[int, str, str]] = set()
        """The part, task and trial of each empty cell: planned, but without a record."""
        self.counted = 0
        self.forms: dict[tuple[int, bool], int] = {}
        """By column, the first line in each of two forms that must not be mixed."""

    def place(self, line: int, column: int | None = None) -> str:
        """Name a line of the table, or one of its cells, for a message."""
        place = f"{self.draft.place}, {self.table.unit} {line}"
        return place if column is None else f"{place}, column {self.table.header[column]!r}"

    def chosen(self, rows: Iterator[Row]) -> Iterator[Row]:
        """Return the rows that ``--where`` chooses."""
        wanted: dict[int, set[str]] = {}
        for name, value in self.draft.options.where:
            at = position(self.table.header, name, "--where", self.draft.place)
            wanted.setdefault(at, set()).add(value.strip().casefold())
        if not wanted:
            return rows
        if not wanted.keys().isdisjoint(self.columns.scores):
            self.draft.remark("doubt", "--where chooses the rows by their score")
        return (
            row
            for row in rows
            if all(row[1][at].strip().casefold() in values for at, values in wanted.items())
        )

    def add_all(self, rows: Iterator[Row]) -> None:
        """Add the rows, and treat those that repeat a trial as the user said."""
        repeats = self.draft.options.repeats
        if repeats is None and self.columns.trial is None and set(self.table.header) >= _HUMAN_EVAL:
            repeats = "trials"
        dropped: list[tuple[Row, Row]] = []
        if repeats in ("first", "last"):
            rows = without_repeats(rows, self.identify, repeats, dropped)
        seen: Counter[tuple[str, str, str]] = Counter()
        repeated: dict[int, str] = {}
        for row in rows:
            system, task, trial = key = self.identify(row)
            if repeats == "trials":
                seen[key] += 1
                trial += f"#{seen[key]}" if seen[key] > 1 else ""
            try:
                self.add(row, system, task, trial)
            except RepeatedError as error:
                repeated[row[0]] = error.key
        if repeated:
            raise self.repeats_error(repeated)
        if dropped:
            tasks = abbreviate_list(dict.fromkeys(self.identify(row)[1] for row, _ in dropped), 8)
            left_out = f"{len(dropped):,} repeated rows are left out"
            self.draft.remark("note", f"{left_out}, and the {repeats} counts, of the tasks {tasks}")
        self.draft.contradicted += (
            self.identify(row)[1] for row, kept in dropped if self.has_other_score(row, kept)
        )
        if differing := len(self.draft.contradicted):
            self.draft.remark(
                "doubt",
                f"{differing:,} row(s) that --repeats leaves out have another score than the row "
                "that counts. To count every attempt, give --repeats trials",
            )

    def has_other_score(self, row: Row, other: Row) -> bool:
        """Say whether a row has a score, and it is not that of the other row."""
        for at in self.columns.scores:
            with suppress(ValueError):
                own = self.cells.score(row[1][at])
                if not isinstance(own, str) and own != self.cells.score(other[1][at]):
                    return True
        return False

    def repeats_error(self, repeated: dict[int, str]) -> RepeatedRowsError:
        (line, key), *others = repeated.items()
        advice = (
            "say which counts with --repeats first, last or trials, or tell the rows apart with "
            "--trial-column, --system-column, --task-column or --where"
        )
        if others:
            places = (f"{self.table.unit} {at} ({each.rstrip(',')})" for at, each in others)
            advice += f". Also repeated: {abbreviate_list(places, _MOST_REPEATS_SHOWN)}"
        return RepeatedRowsError(self.place(line), key, advice)

    def identify(self, row: Row) -> tuple[str, str, str]:
        """Return a row's system, task and trial."""
        (line, cells), columns = row, self.columns
        task = cells[self.task].strip()
        if not task:
            raise self.no_task(line)
        if columns.task_is_text:
            task = id_of_text(" ".join(task.split()))
        if self.groups.group is not None:
            task = self.groups.task_of(task, cells, self.place(line))
        # pandas writes 1 as 1.0 once a column has a gap.
        trial = self.key(row, columns.trial).removesuffix(".0")
        return self.key(row, columns.system), name_of(task), trial

    def add(self, row: Row, system: str, task: str, trial: str) -> None:
        for column in self.columns.scores:
            if (part := self.parts.get((system, column))) is None:
                name = ", ".join(self.labels(system, column).values())
                part = self.parts[system, column] = self.draft.part(name)
                self.draft.score_columns[part] = self.table.header[column]
            self.add_cell(part, task, trial, self.score(row, column), row)

    def key(self, row: Row, column: int | None) -> str:
        """Return a row's system or trial. Merged cells leave it in the first of their rows only."""
        if column is None:
            return ""
        text = name_of(row[1][column].strip())
        if column == self.columns.trial and not text.isdecimal() and statistic_of(text):
            place = self.place(row[0], column)
            raise InputError(f"{place}: {text!r} is no trial; remove the rows that sum up trials")
        self.forms.setdefault((column, bool(text)), row[0])
        if (column, not text) in self.forms:
            place = self.place(self.forms[column, False], column)
            raise InputError(f"{place}: empty, though other rows have a value; fill in every row")
        return text

    def score(self, row: Row, column: int) -> Score:
        line, cell = row[0], row[1][column]
        try:
            score = self.cells.score(cell)
        except ValueError as error:
            advice = (
                ""
                if self.draft.options.score_columns
                else ". If another column is the score, name it with --score-column"
            )
            raise InputError(f"{self.place(line, column)}: {error}{advice}") from None
        if (percent := "%" in cell) or (isinstance(score, float) and score > 1):
            self.forms.setdefault((column, percent), line)
            if (column, not percent) in self.forms:
                raise InputError(
                    f"{self.place(self.forms[column, False], column)}: has no per cent sign, and "
                    f"line {self.forms[column, True]} has one; write the whole column in one way"
                )
        return score

    def add_cell(self, part: int, task: str, trial: str, score: Score, row: Row) -> None:
        tags = self.groups.tags_of(task, row[1])
        failed = score in (0, "missing") and bool(self.errors) and has_error(row[1], self.errors)
        if failed and score == "missing":
            score = "error"
        if self.blanks or score == "missing":
            key = (part, name_of(task), name_of(trial))
            if key in self.blanks or self.draft.parts[part].holds(*key[1:]):
                raise RepeatedError(self.draft.place, f"task {task[:80]!r}")
            if score == "missing":
                self.blanks.add(key)
                return
        if isinstance(score, str):
            self.draft.add(part, task, trial, {"score": None}, error=True, tags=tags)
        elif self.columns.tries is None:
            self.draft.add(part, task, trial, {"score": score}, error=failed, tags=tags)
        else:
            tries = self.score(row, self.columns.tries)
            if isinstance(tries, str) or not 0 <= score <= tries or score % 1 or tries % 1:
                place = self.place(row[0], self.columns.tries)
                raise InputError(f"{place}: should be a whole number, no less than the successes")
            self.counted += int(tries)
            if self.counted > _MOST_COUNTED:
                raise InputError(f"{self.place(row[0])}: over {_MOST_COUNTED:,} trials in all")
            for each in range(int(tries)):
                name = f"{trial}.{each}" if trial else each
                self.draft.add(part, task, name, {"score": float(each < score)}, tags=tags)

    def plan(self) -> None:
        """Plan for each part every task that the table names, as often as any task was tried."""
        parts = self.draft.parts
        if not parts:
            where = " and ".join(f"{name}={value}" for name, value in self.draft.options.where)
            cause = f"no row has {where}; check --where" if where else "holds no rows of scores"
            raise InputError(f"{self.draft.place}: {cause}")
        blank: dict[tuple[int, str], int] = {}
        for part, task, _ in sorted(self.blanks):
            blank[part, task] = blank.get((part, task), 0) + 1
        tasks: Collection[str] = parts[0].tried
        if blank or len(parts) > 1:
            named = chain(*(part.tried for part in parts), (task for _, task in blank))
            tasks = dict.fromkeys(named)
        trials = [max(1, part.most_tries) for part in parts]
        for (part, task), count in blank.items():
            trials[part] = max(trials[part], parts[part].tries(task) + count)
        for index, part in enumerate(parts):
            if len(part.tried) < len(tasks) <= _MOST_COUNTED // len(parts):
                part.listed = dict.fromkeys(tasks)
            self.draft.replan(index, tasks=len(tasks), trials=trials[index])

    def labels(self, system: str, column: int) -> dict[str, str]:
        """Return what tells one part from the others."""
        labels = {} if self.columns.system is None else {"system": system}
        if len(self.columns.scores) > 1:
            labels["column"] = self.table.header[column]
        return labels

    def no_task(self, line: int) -> InputError:
        """Return the error for a row that names no task."""
        place = self.place(line, self.task)
        return InputError(f"{place}: empty; give the row's task, or label it as a total")
