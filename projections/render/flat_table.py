"""One of a report's tables with plain columns, for CSV, Parquet and data frames."""

import json
from collections.abc import Iterator, Mapping, Sequence
from importlib import import_module
from typing import Any, cast

from ...domain.campaign.criteria import overall_outcome
from ...ledger.errors import InputError
from ..common.cautions import cautions_of
from ..common.resolver import resolve
from ..report.build import Report

# Under these prefixes users choose the names, so "interval" may be any value.
_USERS_NAMES = ("metrics.", "score.", "tags.", "usage.", "totals.")
_INFINITIES = ("Infinity", "-Infinity")
_LARGEST_INTEGER = 2**63 - 1


def table_name(report: Report, typed: str | None) -> str:
    """Return the table that was named, or else the report's first.

    Raises:
        InputError: The report has no such table.
    """
    sheets = report.sheets
    if typed is None or ("withheld" in report.data and typed not in sheets):
        return next(iter(sheets))
    return resolve(typed, sheets, "table", f"--table {' or '.join(sheets)}")


def beside_each_row(report: Report) -> dict[str, str]:
    """Return the verdict and what qualifies it, since rows get copied away from their table."""
    beside: dict[str, str] = {"verdict": report.verdict}
    if report.figures.decisions:
        beside["criteria"] = overall_outcome(each.outcome for each in report.figures.decisions)
    if report.data.get("retractions"):
        beside["retractions"] = "all" if report.status == "retracted" else "some"
    if cautions := " ".join(dict.fromkeys(each.rule.id for each in cautions_of(report.findings))):
        beside["cautions"] = cautions
    return beside


def flat_cells(row: Mapping[str, object], prefix: str = "") -> Iterator[tuple[str, object]]:
    """Yield a row's columns: ``tags.topic`` for a nested value, and two for an interval."""
    for name, value in row.items():
        if isinstance(value, Mapping):
            yield from flat_cells(cast("Mapping[str, object]", value), f"{prefix}{name}.")
        elif name in ("interval", "effect_interval") and prefix not in _USERS_NAMES:
            low, high = cast("list[float | None]", value or [None, None])
            start = prefix + name.removesuffix("interval")
            yield from ((f"{start}low", low), (f"{start}high", high))
        else:
            yield prefix + name, value


# This is no Sequence on purpose: Polars would guess the types from the first 100 rows, and DuckDB
# takes no list. Both read the Arrow stream instead, and pandas iterates.
class FlatTable:
    """Rows that all have the same columns, each of one type. A missing value is None."""

    def __init__(self, report: Report, typed: str | None) -> None:
        """Take the named table of a report, or its first. Raise InputError if there is none."""
        rows = [dict(flat_cells(row)) for row in report.sheets[table_name(report, typed)]()]
        names = dict.fromkeys(name for row in rows for name in row)
        self._length = len(rows)
        self._columns = {name: _of_one_type([row.get(name) for row in rows]) for name in names}
        for name, value in beside_each_row(report).items():
            self._columns[name] = [value] * len(rows)
        source = {name: report.data[name] for name in ("id", "fingerprint", "events", "summary")}
        self._metadata = {"evalledger": json.dumps(source)}

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, place: int) -> dict[str, Any]:
        return {name: values[place] for name, values in self._columns.items()}

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return map(self.__getitem__, range(self._length))

    def __repr__(self) -> str:
        return f"<table of {self._length:,} rows: {', '.join(self._columns)}>"

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """Hand the table over by Arrow's PyCapsule interface."""
        return self._as_arrow().__arrow_c_stream__(requested_schema)

    def by_column(self) -> dict[str, list[Any]]:
        """Return each column's values by its name."""
        return {name: list(values) for name, values in self._columns.items()}

    def as_parquet(self) -> bytes:
        """Return the bytes of a Parquet file, or raise InputError if pyarrow is not installed."""
        sink = _pyarrow("pyarrow").BufferOutputStream()
        _pyarrow("pyarrow.parquet").write_table(self._as_arrow(), sink)
        return sink.getvalue().to_pybytes()

    def _as_arrow(self) -> Any:
        return _pyarrow("pyarrow").table(self._columns, metadata=self._metadata)


def _pyarrow(module: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        raise InputError(
            "Parquet, Polars and DuckDB need an extra: pip install 'evalledger[parquet]'"
        ) from None


def _of_one_type(values: Sequence[Any]) -> list[Any]:
    """Return a column as booleans, integers, floats or text. Lists become JSON text."""
    given = [each for each in values if each is not None]
    types: set[object] = {type(each) for each in given}
    if types <= {bool} or types == {str}:
        return list(values)
    if types == {int} and all(abs(each) <= _LARGEST_INTEGER for each in given):
        return list(values)
    if types & {int, float} and all(type(x) in (int, float) or x in _INFINITIES for x in given):
        return [None if each is None else float(each) for each in values]
    return [None if each is None else as_text(each) for each in values]


def as_text(value: object) -> str:
    """Return text as it is, and anything else as JSON."""
    return str(value) if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
