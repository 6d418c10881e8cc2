"""A table as a run: each system, and each column of scores, is a part."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice

from ....domain.run.assessment import abbreviate_list
from ....domain.run.metrics import compute
from ....domain.run.printed import Printed, is_number
from ....domain.run.values import Formula, Stated
from ....ledger.errors import InputError
from ..interface import Options
from ..limits import require_table
from ..scores import Draft, run_format
from ..scores.claims import as_rate
from ..scores.draft import RepeatedError
from ..scores.foreign import id_of_text, name_of, settings_of
from ..source import Source
from . import table_warnings
from .beside import add_stated
from .cells import Score, ScoreReader, decimal_mark
from .columns import ColumnRoles, choose, error_columns, has_error, position
from .footer import Footer, is_label, statistic_of
from .groups import TaskGroups
from .names import OTHER_IDS
from .opening import is_table, open_table, with_matches, with_row_numbers, without_repeats
from .rows import SAMPLE, Row, TextTable, folded, spells

_MOST_COUNTED = 2_000_000
"""The number of trials to which rows of counts may add up, and of ids that plans may list."""
_MOST_REPEATS_SHOWN = 100
_HUMAN_EVAL = {"task_id", "completion", "passed"}
"""human-eval writes a row for each sample of a task, and does not number them."""
_SPLITS = ("split", "subset", "dataset", "benchmark", "domain", "metric")
_SHARE = re.compile(r"\s*([0-9]{1,9}) ?(/|of) ?(?P<of>[0-9]{1,9})\s*(\(.*\))?\s*")


class RepeatedRowsError(RepeatedError):
    """A plain table repeats a trial, and ``Options.repeats`` could say which row counts."""


def _read(source: Source, options: Options) -> Draft:
    table = open_table(source, options)
    require_table(str(source), table.size, len(table.header))
    draft = Draft(table.format, source, options)
    if options.match:
        table = with_matches(table, options.match, str(source))
        options = replace(options, score_columns=[*options.score_columns, table.header[-1]])
    sample = list(islice(table.rows, SAMPLE))
    table = replace(table, rows=chain(sample, table.rows))
    cells = ScoreReader(decimal_mark([cell for _, row in sample for cell in row], table.delimiter))
    # The last row may be a total, which is no evidence of what a column holds.
    evidence = sample[:-1] if sample[1:] and _may_be_a_total(sample[-1]) else sample
    columns = choose(table.header, evidence, cells, options, str(source))
    require_table(str(source), table.size, 0, len(columns.scores))
    groups = TaskGroups(draft, table.header, columns, sample)
    task = columns.task
    if task is None:
        task = len(table.header)
        table = with_row_numbers(table, columns.scores, sample)
        table.notes.append("no column names a task, so each row counts as one")
    reading = _Reading(draft, table, columns, task, cells, groups)
    footer = Footer(task, columns.system)
    reading.add_all(reading.chosen(footer.body(table.rows)))
    if footer.held and not reading.parts and not options.where:
        raise reading.no_task(footer.held[0][0])
    reading.plan()
    for warning in (*reading.warnings(footer), *table.warnings):
        draft.remark("doubt", warning)
    reading.add_figures(footer)
    if len(draft.parts) == 1 and not options.where and columns.tries is None:
        add_stated(draft, table.beside, table.header[columns.scores[0]])
    reading.describe(sample)
    return draft


def _may_be_a_total(row: Row) -> bool:
    return not row[1][0].strip() or any(is_label(cell.strip()) for cell in row[1])


class _Reading:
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
        place = f"{self.draft.place}, {self.table.unit} {line}"
        return place if column is None else f"{place}, column {self.table.header[column]!r}"

    def chosen(self, rows: Iterator[Row]) -> Iterator[Row]:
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

    def warnings(self, footer: Footer) -> Iterator[str]:
        columns, unit, parts = self.columns, self.table.unit, self.draft.parts
        for line, cells in footer.mistaken:
            yield (
                f"{unit} {line} is labelled as a total, but has tasks below it, so "
                f"{cells[self.task].strip()!r} counts as a task"
            )
        others = {line for line, _ in (*footer.held, *footer.partial)}
        if short := [str(line) for line in self.table.short if line not in others]:
            yield (
                f"line {abbreviate_list(short)}: fewer cells than the header has. "
                "The last ones were taken to be empty; check that none is left out before them, "
                "and that the file is whole"
            )
        yield from table_warnings.alike_systems(system for system, _ in self.parts)
        name = self.table.header[self.task]
        if columns.unconfirmed:
            self.draft.unconfirmed = {self.table.header[at] for at in columns.scores}
            taken = abbreviate_list(repr(self.table.header[at]) for at in columns.scores)
            yield f"it is a guess that the scores are in {taken}; confirm it with --score-column"
        if (
            folded(name) == "id" or folded(name) in OTHER_IDS
        ) and not self.draft.options.task_column:
            first = [parts[part] for (_, at), part in self.parts.items() if at == columns.scores[0]]
            yield from table_warnings.numbered_rows(name, first)
        for part in parts:
            totals = [] if footer.held else list(table_warnings.unlabelled_total(part))
            yield from (
                totals
                or list(table_warnings.stray_scores(part))
                or table_warnings.failure_marks(part)
            )

    def labels(self, system: str, column: int) -> dict[str, str]:
        labels = {} if self.columns.system is None else {"system": system}
        if len(self.columns.scores) > 1:
            labels["column"] = self.table.header[column]
        return labels

    def add_figures(self, footer: Footer) -> None:
        claimed = [name.partition(",")[0].strip() for name, _ in self.draft.options.claims]
        for (system, column), part in self.parts.items():
            labels, rows = self.labels(system, column), self.draft.parts[part]
            formula = Formula(score="score", pools=[[part]])
            first = len(self.draft.figures)
            is_grouped = self.groups.group is not None
            if is_grouped:
                self.groups.add_figures(part, labels)
                formula = self.draft.figures[first].formula
            elif all(score in (None, 0.0, 1.0) for score in rows.column("score")):
                self.draft.figure("pass@1", formula, labels)
            totals = [self.total(footer, row, system, column) for row in footer.held]
            if not is_grouped and not any(total and total[0] == "mean" for total in totals):
                self.draft.figure("mean", formula, labels)
            for name, each, stated in filter(None, totals):
                self.draft.figure(f"micro_{name}" if is_grouped else name, each, labels, stated)
            # A claim may call the mean by the name of its column, as in f1=0.62.
            for name in claimed if self.columns.tries is None else ():
                taken = {figure.name.casefold() for figure in self.draft.figures[first:]}
                if name.casefold() not in taken and spells(name, self.table.header[column]):
                    self.draft.figure(name, formula, labels)
        for row in sorted(footer.partial):
            label, place = footer.label(row) or "", f"{self.table.unit} {row[0]}"
            left_out = f"{place} ({label}) is taken for a group's total, and left out unchecked"
            if "sub" in label.casefold():
                self.draft.remark("note", left_out)
            else:
                self.draft.remark("doubt", f"{left_out}. If it is a task, rename it")
        for row in footer.held:
            label = footer.label(row)
            if label and "grand" in label.casefold():
                self.refuse_named_subtotals()
            if label is None and not all(self.may_be_total(row, at) for at in self.columns.scores):
                raise self.no_task(row[0])
            kind = f"({label}) is a total" if label else "names no task"
            place = f"{self.table.unit} {row[0]}"
            self.draft.remark("note", f"{place} {kind}, and is not counted as a task")

    def refuse_named_subtotals(self) -> None:
        """A pivot table has a row such as "Algebra Total" under each group."""
        if named := [repr(task) for task in self.draft.parts[0].tried if task.endswith(" Total")]:
            problem = f"{abbreviate_list(named)} may be tasks or subtotals"
            raise InputError(f"{self.draft.place}: {problem}; remove or rename those rows")

    def no_task(self, line: int) -> InputError:
        place = self.place(line, self.task)
        return InputError(f"{place}: empty; give the row's task, or label it as a total")

    def may_be_total(self, row: Row, column: int) -> bool:
        """Whether a cell without a label is empty, or is the sum or the mean of its column."""
        if not row[1][column].strip():
            return True
        try:
            text = self.cells.number(row[1][column])
        except ValueError:
            return False
        parts = [part for (_, at), part in self.parts.items() if at == column]
        formula = Formula(score="score", pools=[parts], reducer="each", statistic="sum")
        summed, count = compute(formula, self.draft.parts)
        if summed is None or not is_number(text):
            return False
        printed = Printed.of(text)
        return printed.agrees(summed) or (printed.step < 1 and printed.agrees(summed / count))

    def total(
        self, footer: Footer, row: Row, system: str, column: int
    ) -> tuple[str, Formula, Stated] | None:
        """Return what a row of the footer states of one part, if it is about that part alone."""
        label, cells, part = footer.label(row), row[1], self.parts[system, column]
        statistic = label and statistic_of(label)
        if not statistic or self.draft.options.where or self.columns.tries is not None:
            return None
        several = len(self.parts) > len(self.columns.scores)
        if several and cells[self.columns.system or 0].strip() != system:
            return None
        share = _SHARE.fullmatch(cells[column])
        try:
            text = share[1] if share else self.cells.number(cells[column])
        except ValueError:
            return None
        if not is_number(text):
            return None
        mean = Formula(score="score", pools=[[part]], reducer="each")
        total = mean.model_copy(update={"statistic": "sum"})
        stated = Stated(text=text, by="file")
        if share:
            if (count := compute(total, self.draft.parts)[1]) != int(share["of"]):
                said = f"{self.table.unit} {row[0]} gives {cells[column].strip()}"
                self.draft.remark("header", f"{said}, and {count:,} scores stand above it")
            return "sum", total, stated
        if statistic == "sum" and not text.endswith("%"):
            # People write "Total" over a sum, over a mean and over the number of rows.
            summed, count = compute(total, self.draft.parts)
            if summed is None or stated.printed.agrees(summed):
                return "sum", total, stated
            if stated.printed.value == count:
                return None
            if "." not in text or not stated.printed.agrees(summed / count):
                return "sum", total, stated
        return "mean", mean, Stated(text=as_rate(text, mean, self.draft.parts), by="file")

    def describe(self, sample: list[Row]) -> None:
        columns, header, draft = self.columns, self.table.header, self.draft
        roles = {"task": columns.task, "trial": columns.trial, "system": columns.system}
        roles |= {"trials": columns.tries, "group": self.groups.group}
        taken = {role: header[at] for role, at in roles.items() if at is not None}
        taken["score"] = ", ".join(header[at] for at in columns.scores)
        where = ", ".join(sorted(f"{name}={value}" for name, value in draft.options.where))
        draft.fields["columns"] = taken
        draft.settings = settings_of({f"{role} column": name for role, name in taken.items()})
        draft.settings |= settings_of({"where": where})
        draft.lines.append("Columns: " + "; ".join(f"{r}: {name}" for r, name in taken.items()))
        used = {*roles.values(), *columns.scores, *self.groups.columns, *self.errors, self.task}
        for note in self.table.notes:
            draft.remark("note", note)
        unused = [at for at, name in enumerate(header) if name and at not in used]
        filtered = {folded(name) for name, _ in draft.options.where}
        filtered.update(map(folded, draft.options.match or ()))
        unused = [at for at in unused if folded(header[at]) not in filtered]
        if unused:
            draft.lines.append(f"Not used: {abbreviate_list((header[at] for at in unused), 8)}")
        for at in (at for at in unused if folded(header[at]) in _SPLITS):
            values = dict.fromkeys(filter(None, (row[at].strip() for _, row in sample)))
            if len(values) > 1:
                draft.remark(
                    "note",
                    f"the figures mix {abbreviate_list(values)}; "
                    f"choose one with --where {header[at]}=VALUE",
                )
        if draft.options.keep_text:
            draft.remark("note", "a table has no transcripts, so --keep-text keeps nothing")


FORMAT = run_format(is_table, _read)
