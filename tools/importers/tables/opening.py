"""Any saved table as a header and rows, and the rows as the user's options change them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import count
from typing import TypeVar

from ....ledger.errors import InputError
from ..interface import Options
from ..source import Source
from . import names
from .binary import is_parquet, is_workbook, parquet_records, parquet_size, workbook_table
from .columns import names_a_task, position
from .delimited import delimited_table, is_delimited
from .footer import is_label
from .json_rows import NESTED, holds_objects, json_table, records_table
from .rows import Row, TextTable, folded
from .wrapped import holds_records, record_lists, wrapped_table

K = TypeVar("K")


def is_table(source: Source) -> bool:
    """Whether a source holds rows in any form that is read."""
    if source.members:
        return _is_one_row(source) or holds_records(source)
    return (
        holds_objects(source) or is_workbook(source) or is_parquet(source) or is_delimited(source)
    )


def _is_one_row(source: Source) -> bool:
    """Whether the file's one object fills one line, and is about a single task."""
    if not source.first_row or not names_a_task(list(source.members), Options()):
        return False
    if not holds_records(source):
        return True
    has_a_score = any(folded(key) in names.SCORES for key in source.members)
    return has_a_score and not any(each.ids for each in record_lists(source))


def open_table(source: Source, options: Options) -> TextTable:
    """Return the header and the rows of a source."""

    def is_header(cells: list[str]) -> bool:
        return names_a_task(cells, options)

    if is_workbook(source):
        return workbook_table(source, options.rows, is_header)
    if source.members and (options.rows or not _is_one_row(source)):
        return wrapped_table(source, options.rows)
    if options.rows:
        raise InputError(f"{source}: has only one set of rows; leave --rows out")
    if is_parquet(source):
        table = records_table("parquet", enumerate(parquet_records(source), 1), "row")
        return replace(table, size=parquet_size(source))
    if holds_objects(source):
        return json_table(source)
    return delimited_table(source, is_header)


def with_column(table: TextTable, name: str, cell: Callable[[Row], str]) -> TextTable:
    """Return the table with one more column, which is computed from each row."""
    rows = ((row[0], [*row[1], cell(row)]) for row in table.rows)
    return replace(table, header=[*table.header, name], rows=rows)


def with_row_numbers(table: TextTable, scores: Sequence[int], sample: Sequence[Row]) -> TextTable:
    """Add ids to a table that has none: each row's number, or its label if it is a total."""
    numbers = count(1)

    def descriptions(row: Row) -> list[str]:
        return [cell.strip() for at, cell in enumerate(row[1]) if at not in scores]

    is_described = all(any(descriptions(row)) for row in sample[:-1] or sample)

    def row_id(row: Row) -> str:
        cells = descriptions(row)
        filled = [cell for cell in cells if cell]
        if is_described and not filled:
            return ""
        if filled and is_label(filled[0]) and (cells[0] or len(filled) == 1):
            return filled[0]
        return str(next(numbers))

    return with_column(table, "(row)", row_id)


def with_matches(table: TextTable, pair: tuple[str, str], place: str) -> TextTable:
    """Add a column that is 1 where two others are equal. Without a right answer, it is empty."""
    given, right = (position(table.header, name, "--match", place) for name in pair)
    if given == right:
        raise InputError(f"{place}: --match names one column twice; write it as PRED=GOLD")
    warning = "some answers differ from the right one only in their case, and count as wrong"

    def matches(row: Row) -> str:
        answer, gold = row[1][given].strip(), row[1][right].strip()
        if NESTED in (answer, gold):
            raise InputError(
                f"{place}, {table.unit} {row[0]}: --match cannot compare a list or an object; "
                "name columns of text or numbers"
            )
        if not gold:
            return ""
        if (
            answer != gold
            and answer.casefold() == gold.casefold()
            and warning not in table.warnings
        ):
            table.warnings.append(warning)
        # pandas writes 1 as 1.0 once a column has a gap.
        return str(int(answer.removesuffix(".0") == gold.removesuffix(".0")))

    return with_column(table, f"{table.header[given]}={table.header[right]}", matches)


def without_repeats(
    rows: Iterator[Row], key: Callable[[Row], K], keep: str, dropped: list[tuple[Row, Row]]
) -> Iterator[Row]:
    """Keep the ``first`` or the ``last`` of the rows with one key.

    ``dropped`` gains each other row, with the row that was preferred to it.
    """
    kept: dict[K, Row] = {}
    for row in rows:
        if (own := key(row)) in kept:
            dropped.append((kept[own], row) if keep == "last" else (row, kept[own]))
        if keep == "last" or own not in kept:
            kept[own] = row
    return iter(kept.values())
