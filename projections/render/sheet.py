"""One of a report's tables as CSV that a spreadsheet opens without running anything."""

import csv
import io
import json
import re
from collections.abc import Iterator, Mapping
from typing import cast

from ..common.cautions import cautions_of
from ..common.document import printable
from ..common.resolver import resolve
from ..report.build import Report

# Where the list separator is a semicolon, a spreadsheet starts a new cell after one.
_FORMULA = re.compile(r'(^|;)(?=[\s"]*[-=+@－＝＋＠])')


def render_csv(report: Report, table: str | None = None) -> str:
    """Write the named table, or else the report's first.

    Raises:
        InputError: The report has no such table.
    """
    sheets = report.sheets
    name = next(iter(sheets))
    if table is not None and not ("withheld" in report.data and table not in sheets):
        name = resolve(table, sheets, "table", f"--table {' or '.join(sheets)}")
    columns = dict.fromkeys(column for row in sheets[name]() for column, _ in _cells(row))
    out = io.StringIO()
    writer = csv.writer(out, quoting=csv.QUOTE_NONNUMERIC)
    # The verdict and its cautions stand in every row, since rows get copied away from their file.
    cautions = " ".join(dict.fromkeys(each.rule.id for each in cautions_of(report.findings)))
    beside: dict[str, str] = {"verdict": report.verdict}
    if cautions:
        beside["cautions"] = cautions
    writer.writerow(map(_inert, [*columns, *beside]))
    for row in sheets[name]():
        cells = dict(_cells(row))
        writer.writerow([*(_inert(cells.get(column)) for column in columns), *beside.values()])
    text = out.getvalue()
    # Excel takes a file without a byte order mark to be in the local code page.
    return text if text.isascii() else f"\ufeff{text}"


def _cells(row: Mapping[str, object], prefix: str = "") -> Iterator[tuple[str, object]]:
    for name, value in row.items():
        if isinstance(value, Mapping):
            yield from _cells(cast("Mapping[str, object]", value), f"{prefix}{name}.")
        elif name == "interval":
            low, high = cast("list[float | None]", value or [None, None])
            yield from ((f"{prefix}low", low), (f"{prefix}high", high))
        else:
            yield prefix + name, value


def _inert(value: object) -> object:
    if value is None or isinstance(value, int | float):
        return value
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return _FORMULA.sub(r"\1'", printable(text))
