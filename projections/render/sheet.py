"""One of a report's tables as CSV that a spreadsheet opens without running anything."""

import csv
import io
import json
import re
from collections.abc import Iterator, Mapping
from typing import cast

from ...domain.campaign.criteria import overall_outcome
from ..common.cautions import cautions_of
from ..common.document import printable
from ..common.resolver import resolve
from ..report.build import Report

# Where the list separator is a semicolon, a spreadsheet starts a new cell after one.
_FORMULA = re.compile(r'(^|;)(?=[\s"]*[-=+@－＝＋＠])')
# Under these prefixes users choose the names, so "interval" may be any value.
_USERS_NAMES = ("metrics.", "tags.", "usage.", "totals.")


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
    if report.figures.decisions:
        beside["criteria"] = overall_outcome(each.outcome for each in report.figures.decisions)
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
        elif name in ("interval", "effect_interval") and prefix not in _USERS_NAMES:
            low, high = cast("list[float | None]", value or [None, None])
            start = prefix + name.removesuffix("interval")
            yield from ((f"{start}low", low), (f"{start}high", high))
        else:
            yield prefix + name, value


def _inert(value: object) -> object:
    if value is None or isinstance(value, int | float):
        return value
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return _FORMULA.sub(r"\1'", printable(text))
