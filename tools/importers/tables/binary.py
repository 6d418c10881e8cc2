"""Tables in Excel workbooks and in Parquet files. Their libraries load only when one is met."""

import io
import re
import warnings
import zipfile
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from importlib import import_module
from itertools import islice
from typing import Any

from ....domain.run.assessment import abbreviate_list
from ....ledger.errors import InputError
from ..limits import MAX_CELLS, MAX_DOCUMENT, MAX_UNPACKED, open_zip, require_bounded, require_table
from ..source import Source
from .delimited import MOST_TITLE_ROWS, table_of_rows
from .rows import Row, TextTable

_MOST_CELLS = 4_000_000
"""Of a workbook, with the empty cells that stand before filled ones."""
_MOST_TAGS = 8_000_000
_MOST_OTHER_TAGS = 500_000
"""Of styles and the like, which take far longer to load than cells do."""


def is_workbook(source: Source) -> bool:
    """Whether this is an ``.xlsx`` file."""
    if not source.head.startswith(b"PK\x03\x04"):
        return False
    with source.open() as stream:
        try:
            return "xl/workbook.xml" in open_zip(stream, str(source)).namelist()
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


def _require_small(source: Source, workbook: zipfile.ZipFile) -> None:
    """Refuse a workbook by the size of its XML, which is far quicker than reading it."""
    members = workbook.infolist()
    require_bounded(str(source), source.size, sum(m.file_size for m in members), MAX_DOCUMENT)
    tags = other_tags = 0
    for member in members:
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise zipfile.BadZipFile
        with workbook.open(member) as stream:
            count = stream.read(member.file_size + 1).count(b"<")
        tags += count
        if re.search(r"(styles|workbook|Types\])\.xml$|\.rels$|^docProps/", member.filename):
            other_tags += count
        if tags > _MOST_TAGS or other_tags > _MOST_OTHER_TAGS:
            raise InputError(
                f"{source}: over the limit of {_MOST_TAGS:,} XML tags, or of "
                f"{_MOST_OTHER_TAGS:,} for its styles and its list of sheets; save it as CSV"
            )


def _sheets(source: Source) -> dict[str, list[Row]]:
    import openpyxl

    content = io.BytesIO(source.read(MAX_DOCUMENT))
    sheets: dict[str, list[Row]] = {}
    size = 0
    try:
        _require_small(source, zipfile.ZipFile(content))
        # The library warns of styles and extensions that it drops, and none of them is a value.
        with warnings.catch_warnings(action="ignore"):
            for sheet in openpyxl.load_workbook(content, read_only=True, data_only=True).worksheets:
                # Some programs state a smaller sheet than they write.
                sheet.reset_dimensions()  # pyright: ignore
                rows: list[Row] = []
                for line, values in enumerate(sheet.iter_rows(values_only=True), 1):
                    if (size := size + len(values) + 1) > _MOST_CELLS:
                        raise InputError(f"{source}: over {_MOST_CELLS:,} cells; save it as CSV")
                    if not values:
                        continue
                    cells = ["" if value is None else str(value) for value in values]
                    if "".join(cells).strip():
                        rows.append((line, cells))
                width = max((len(cells) for _, cells in rows), default=0)
                if width * len(rows) > _MOST_CELLS:
                    raise InputError(f"{source}: over {_MOST_CELLS:,} cells; save it as CSV")
                sheets[sheet.title] = [(at, row + [""] * (width - len(row))) for at, row in rows]
    except (InputError, MemoryError):
        raise
    except Exception as error:
        # The library has no error of its own for a damaged file.
        raise InputError(f"{source}: this workbook is damaged; save it again, or as CSV") from error
    return sheets


def is_parquet(source: Source) -> bool:
    """Whether this is a Parquet file."""
    return source.head.startswith(b"PAR1\x15")


def parquet_size(source: Source) -> int:
    """Return the number of rows of a Parquet file."""
    with _parquet(source) as file:
        return file.metadata.num_rows


def parquet_records(source: Source) -> Iterator[dict[str, Any]]:
    """Yield each row of a Parquet file."""
    place = str(source)
    with _parquet(source) as file:
        about = file.metadata
        groups = [about.row_group(at) for at in range(about.num_row_groups)]
        require_table(place, sum(group.num_rows for group in groups), about.num_columns)
        require_bounded(place, source.size, sum(group.total_byte_size for group in groups))
        values = sum(g.column(at).num_values for g in groups for at in range(g.num_columns))
        if values > MAX_CELLS:
            raise InputError(f"{source}: over the limit of {MAX_CELLS:,} values; split it")
        # A text that many rows share is stored once, so the true size shows only in reading.
        largest = max((group.total_byte_size for group in groups), default=0)
        rows = min(1024, max(8, MAX_DOCUMENT // (largest + 1)))
        size = 0
        for batch in file.iter_batches(rows, use_threads=False):
            size += batch.nbytes
            require_bounded(place, source.size, size, any_ratio_below=MAX_UNPACKED // 2)
        for batch in file.iter_batches(rows, use_threads=False):
            yield from batch.to_pylist()


@contextmanager
def _parquet(source: Source) -> Generator[Any]:
    try:
        arrow, parquet = import_module("pyarrow"), import_module("pyarrow.parquet")
    except ImportError:
        raise InputError(
            f"{source}: reading Parquet needs an extra: pip install 'evalledger[parquet]'"
        ) from None
    try:
        with source.open() as stream:
            yield parquet.ParquetFile(stream)
    except MemoryError:
        raise
    except (arrow.ArrowException, ValueError, OverflowError) as error:
        raise InputError(f"{source}: this Parquet file is damaged; fetch it again") from error
