"""A table's figures: the mean of each part, and the totals that its footer states."""

import re

from ....domain.run.assessment import abbreviate_list
from ....domain.run.metrics import compute
from ....domain.run.printed import Printed, is_number
from ....domain.run.values import Formula, Stated
from ....ledger.errors import InputError
from ..scores.claims import as_rate
from .footer import Footer, statistic_of
from .reading import TableReading
from .rows import Row, spells

_SHARE = re.compile(r"\s*([0-9]{1,9}) ?(/|of) ?(?P<of>[0-9]{1,9})\s*(\(.*\))?\s*")


def add_figures(reading: TableReading, footer: Footer) -> None:
    """Add each part's figures, with the totals that the footer states of it."""
    claimed = [name.partition(",")[0].strip() for name, _ in reading.draft.options.claims]
    for (system, column), part in reading.parts.items():
        labels, rows = reading.labels(system, column), reading.draft.parts[part]
        formula = Formula(score="score", pools=[[part]])
        first = len(reading.draft.figures)
        is_grouped = reading.groups.group is not None
        if is_grouped:
            reading.groups.add_figures(part, labels)
            formula = reading.draft.figures[first].formula
        elif all(score in (None, 0.0, 1.0) for score in rows.column("score")):
            reading.draft.figure("pass@1", formula, labels)
        totals = [_total(reading, footer, row, system, column) for row in footer.held]
        if not is_grouped and not any(total and total[0] == "mean" for total in totals):
            reading.draft.figure("mean", formula, labels)
        for name, each, stated in filter(None, totals):
            reading.draft.figure(f"micro_{name}" if is_grouped else name, each, labels, stated)
        # A claim may call the mean by the name of its column, as in f1=0.62.
        for name in claimed if reading.columns.tries is None else ():
            taken = {figure.name.casefold() for figure in reading.draft.figures[first:]}
            if name.casefold() not in taken and spells(name, reading.table.header[column]):
                reading.draft.figure(name, formula, labels)


def remark_on_totals(reading: TableReading, footer: Footer) -> None:
    """Say which rows were taken for totals, or raise InputError if one may be a task."""
    for row in sorted(footer.partial):
        label, place = footer.label(row) or "", f"{reading.table.unit} {row[0]}"
        left_out = f"{place} ({label}) is taken for a group's total, and left out unchecked"
        if "sub" in label.casefold():
            reading.draft.remark("note", left_out)
        else:
            reading.draft.remark("doubt", f"{left_out}. If it is a task, rename it")
    for row in footer.held:
        label = footer.label(row)
        if label and "grand" in label.casefold():
            _refuse_named_subtotals(reading)
        if label is None and not all(
            _may_be_total(reading, row, at) for at in reading.columns.scores
        ):
            raise reading.no_task(row[0])
        kind = f"({label}) is a total" if label else "names no task"
        place = f"{reading.table.unit} {row[0]}"
        reading.draft.remark("note", f"{place} {kind}, and is not counted as a task")


def _refuse_named_subtotals(reading: TableReading) -> None:
    """A pivot table has a row such as "Algebra Total" under each group."""
    if named := [repr(task) for task in reading.draft.parts[0].tried if task.endswith(" Total")]:
        problem = f"{abbreviate_list(named)} may be tasks or subtotals"
        raise InputError(f"{reading.draft.place}: {problem}; remove or rename those rows")


def _may_be_total(reading: TableReading, row: Row, column: int) -> bool:
    """Whether a cell without a label is empty, or is the sum or the mean of its column."""
    if not row[1][column].strip():
        return True
    try:
        text = reading.cells.number(row[1][column])
    except ValueError:
        return False
    parts = [part for (_, at), part in reading.parts.items() if at == column]
    formula = Formula(score="score", pools=[parts], reducer="each", statistic="sum")
    summed, count = compute(formula, reading.draft.parts)
    if summed is None or not is_number(text):
        return False
    printed = Printed.of(text)
    return printed.agrees(summed) or (printed.step < 1 and printed.agrees(summed / count))


def _total(
    reading: TableReading, footer: Footer, row: Row, system: str, column: int
) -> tuple[str, Formula, Stated] | None:
    """Return what a row of the footer states of one part, if it is about that part alone."""
    label, cells, part = footer.label(row), row[1], reading.parts[system, column]
    statistic = label and statistic_of(label)
    if not statistic or reading.draft.options.where or reading.columns.tries is not None:
        return None
    several = len(reading.parts) > len(reading.columns.scores)
    if several and cells[reading.columns.system or 0].strip() != system:
        return None
    share = _SHARE.fullmatch(cells[column])
    try:
        text = share[1] if share else reading.cells.number(cells[column])
    except ValueError:
        return None
    if not is_number(text):
        return None
    mean = Formula(score="score", pools=[[part]], reducer="each")
    total = mean.model_copy(update={"statistic": "sum"})
    stated = Stated(text=text, by="file")
    if share:
        if (count := compute(total, reading.draft.parts)[1]) != int(share["of"]):
            said = f"{reading.table.unit} {row[0]} gives {cells[column].strip()}"
            reading.draft.remark("header", f"{said}, and {count:,} scores stand above it")
        return "sum", total, stated
    if statistic == "sum" and not text.endswith("%"):
        # People write "Total" over a sum, over a mean and over the number of rows.
        summed, count = compute(total, reading.draft.parts)
        if summed is None or stated.printed.agrees(summed):
            return "sum", total, stated
        if stated.printed.value == count:
            return None
        if "." not in text or not stated.printed.agrees(summed / count):
            return "sum", total, stated
    return "mean", mean, Stated(text=as_rate(text, mean, reading.draft.parts), by="file")
