"""Tables in Excel workbooks and in Parquet files. Their libraries load only when one is met."""

import io
import warnings
import zipfile
from collections.abc import Callable, Iterator
from importlib import import_module
from itertools import islice
from typing import Any

from ....domain.run.assessment import abbreviate_list
from ....ledger.errors import InputError
from ..source import Source, require_bounded
from .delimited import MOST_TITLE_ROWS, table_of_rows
from .rows import Row, TextTable

_MOST_CELLS = 20_000_000


def is_workbook(source: Source) -> bool:
    """Whether this is an ``.xlsx`` file."""
    if not source.head.startswith(b"PK\x03\x04"):
        return False
    with source.open() as stream:
        try:
            return "xl/workbook.xml" in zipfile.ZipFile(stream).namelist()
        except (zipfile.BadZipFile, ValueError, NotImplementedError):
            return False


def workbook_table(
    source: Source, chosen: str | None, is_header: Callable[[list[str]], bool]
) -> TextTable:
    """Return the table on the sheet that the user chose, or on the only one that names tasks."""
    sheets = {name: rows for name, rows in _sheets(source).items() if rows}
    fitting = list(sheets)
    if chosen is not None:
        fitting = [name for name in sheets if name.casefold() == chosen.casefold()]
    elif len(sheets) > 1:
        tops = {name: islice(rows, MOST_TITLE_ROWS) for name, rows in sheets.items()}
        fitting = [name for name in sheets if any(is_header(cells) for _, cells in tops[name])]
    if not sheets:
        raise InputError(f"{source}: the workbook is empty; name one that holds results")
    if len(fitting) != 1:
        names = abbreviate_list(map(repr, sheets), 12)
        raise InputError(f"{source}: choose among the sheets {names} with --rows")
    table = table_of_rows(source, iter(sheets[fitting[0]]), is_header, "xlsx", unit="row")
    if len(sheets) > 1:
        table.notes.append(f"of {len(sheets)} sheets, only {fitting[0]!r} was read")
    return table


def _sheets(source: Source) -> dict[str, list[Row]]:
    import openpyxl

    content = io.BytesIO(source.read())
    unpacked = sum(member.file_size for member in zipfile.ZipFile(content).infolist())
    require_bounded(str(source), source.size, unpacked)
    sheets: dict[str, list[Row]] = {}
    size = 0
    try:
        # The library warns of styles and extensions that it drops, and none of them is a value.
        with warnings.catch_warnings(action="ignore"):
            for sheet in openpyxl.load_workbook(content, read_only=True, data_only=True).worksheets:
                # Some programs state a smaller sheet than they write.
                sheet.reset_dimensions()  # pyright: ignore
                rows: list[Row] = []
                for line, values in enumerate(sheet.iter_rows(values_only=True), 1):
                    if (size := size + len(values) + 1) > _MOST_CELLS:
                        raise InputError(f"{source}: over {_MOST_CELLS:,} cells; save it as CSV")
                    cells = ["" if value is None else str(value) for value in values]
                    if "".join(cells).strip():
                        rows.append((line, cells))
                width = max((len(cells) for _, cells in rows), default=0)
                if width * len(rows) > _MOST_CELLS:
                    raise InputError(f"{source}: over {_MOST_CELLS:,} cells; save it as CSV")
                sheets[sheet.title] = [(at, row + [""] * (width - len(row))) for at, row in rows]
    except InputError:
        raise
    except Exception as error:
        # The library has no error of its own for a damaged file.
        raise InputError(f"{source}: this workbook is damaged; save it again, or as CSV") from error
    return sheets


def is_parquet(source: Source) -> bool:
    """Whether this is a Parquet file."""
    return source.head.startswith(b"PAR1\x15")


def parquet_records(source: Source) -> Iterator[dict[str, Any]]:
    """Yield each row of a Parquet file."""
    try:
        arrow, parquet = import_module("pyarrow"), import_module("pyarrow.parquet")
    except ImportError:
        raise InputError(
            f"{source}: reading Parquet needs an extra: pip install 'evalledger[parquet]'"
        ) from None
    try:
        with source.open() as stream:
            file = parquet.ParquetFile(stream)
            about = file.metadata
            groups = (about.row_group(at) for at in range(about.num_row_groups))
            unpacked = sum(group.total_byte_size for group in groups)
            require_bounded(str(source), source.size, max(unpacked, about.num_rows * 8))
            for batch in file.iter_batches(1024, use_threads=False):
                yield from batch.to_pylist()
    except (arrow.ArrowException, ValueError, OverflowError) as error:
        raise InputError(f"{source}: this Parquet file is damaged; fetch it again") from error
