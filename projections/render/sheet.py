"""One of a report's tables as CSV that a spreadsheet opens without running anything."""

import csv
import io
import re

from ..common.document import printable
from ..report.build import Report
from .flat_table import as_text, beside_each_row, flat_cells, table_name

# Where the list separator is a semicolon, a spreadsheet starts a new cell after one.
_FORMULA = re.compile(r'(^|;)(?=[\s"]*[-=+@－＝＋＠])')


def render_csv(report: Report, table: str | None = None) -> str:
    """Write the named table, or else the report's first.

    Raises:
        InputError: The report has no such table.
    """
    rows, beside = report.sheets[table_name(report, table)], beside_each_row(report)
    columns = dict.fromkeys(column for row in rows() for column, _ in flat_cells(row))
    out = io.StringIO()
    writer = csv.writer(out, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(map(_inert, [*columns, *beside]))
    for row in rows():
        cells = dict(flat_cells(row))
        writer.writerow([*(_inert(cells.get(column)) for column in columns), *beside.values()])
    text = out.getvalue()
    # Excel takes a file without a byte order mark to be in the local code page.
    return text if text.isascii() else f"\ufeff{text}"


def _inert(value: object) -> object:
    if value is None or isinstance(value, int | float):
        return value
    return _FORMULA.sub(r"\1'", printable(as_text(value)))
