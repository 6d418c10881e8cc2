"""Tables saved as delimited text: the delimiter and the header are found."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain, groupby, islice

from ....ledger.errors import InputError
from ..limits import MAX_COLUMNS, require_table
from ..source import Source
from .rows import Row, TextTable, folded

# On a tie the earlier wins: commas also occur in titles and numbers.
_DELIMITERS = "\t;|,"
# JSON in a quoted cell has its quotation marks doubled, and so is not found.
_LATE_JSON = re.compile(
    r'(^|\*/)[ \t]*(\[\s*)?\{\s*"[^"\n]+"\s*:|\A(//|/\*|#|```)[^"]*^\[\s*["\d]', re.MULTILINE
)
_BRACKETED_TITLE = re.compile(r"\[[^\W\d][\w ]*\]")
# What a table that was copied from Markdown brings along: a code fence, or the header's rule.
_MARKDOWN = re.compile(r"```\w*|[ :]*---[ :-]*")
MOST_TITLE_ROWS = 50
_LONGEST_CELL = 2**26


def is_delimited(source: Source) -> bool:
    start = source.start
    is_markup = start.startswith(("{", "[", "<")) and not _BRACKETED_TITLE.match(start)
    if not start or "\0" in start or is_markup or follows_text(source):
        return False
    return _longest_run(start, _delimiter(source)) > 0


def follows_text(source: Source) -> bool:
    """Whether JSON begins after something else, such as a comment or a Markdown fence."""
    return _LATE_JSON.search(source.start) is not None


def delimited_table(source: Source, is_header: Callable[[list[str]], bool]) -> TextTable:
    """Return the table under the first row that ``is_header``, or else the first full row."""
    size, delimiter = source.line_count, _delimiter(source)
    format = "tsv" if delimiter == "\t" else "csv"
    table = table_of_rows(source, _rows(source, delimiter), is_header, format)
    return replace(table, delimiter=delimiter, size=size)


def table_of_rows(
    source: Source,
    rows: Iterator[Row],
    is_header: Callable[[list[str]], bool],
    format: str,
    unit: str = "line",
) -> TextTable:
    """Find the header among rows of cells, and return the table under it."""
    top = list(islice(rows, MOST_TITLE_ROWS))
    if not top:
        raise InputError(f"{source}: holds no rows")
    filled = [sum(bool(cell.strip()) for cell in cells) for _, cells in top]
    # pandas writes its index first, and leaves that column without a name.
    indexed = [cell.strip() == "" for cell in top[0][1]] == [True] + [False] * filled[0]
    filled[0] += indexed
    full = [at for at, count in enumerate(filled) if count > 1 and 2 * count > max(filled)]
    named = [at for at, (_, cells) in enumerate(top) if filled[at] > 1 and is_header(cells)]
    at = (named or full or [0])[0]
    header = [" ".join(cell.split()) for cell in top[at][1]]
    if indexed and at == 0 and "index" not in map(folded, header):
        header[0] = "index"
    short: list[int] = []
    body = _fitted(source, chain(top[at + 1 :], rows), top[at][1], short)
    return TextTable(format, header, body, unit=unit, short=short)


def _delimiter(source: Source) -> str:
    return max(_DELIMITERS, key=lambda delimiter: _longest_run(source.start, delimiter))


def _longest_run(text: str, delimiter: str) -> int:
    """Count the most rows in succession that this delimiter splits into as many cells."""
    widths: list[int] = []
    try:
        for cells in _reader(io.StringIO(text, newline=""), delimiter, strict=False):
            widths += [len(cells)] if any(map(str.strip, cells)) else []
    except csv.Error:
        pass
    return max((len(list(run)) for width, run in groupby(widths) if width > 1), default=0)


def _reader(lines: Iterator[str], delimiter: str, *, strict: bool):
    # The limit is the whole process's. A cell may hold a transcript.
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _rows(source: Source, delimiter: str) -> Iterator[Row]:
    with source.open_text() as text:
        reader = _reader(_narrow_lines(source, text, delimiter), delimiter, strict=True)
        line = 1
        try:
            for cells in reader:
                if not cells:
                    line += 1
                    continue
                if len(cells) > MAX_COLUMNS:
                    require_table(f"{source}, line {line}", 1, len(cells))
                if delimiter == "\t" and _swallows_rows(cells, reader.line_num - line):
                    raise csv.Error(f"it takes in the rows down to line {reader.line_num}")
                if (joined := "".join(cells).strip()) and not _MARKDOWN.fullmatch(joined):
                    yield line, cells
                line = reader.line_num + 1
        except csv.Error as error:
            raise InputError(
                f"{source}, line {line}: a quoted cell is malformed ({error}); "
                "close its quotation mark, and double those inside it"
            ) from None


def _narrow_lines(source: Source, lines: Iterator[str], delimiter: str) -> Iterator[str]:
    """Refuse a line of far too many cells before it is split, unless they may be quoted text."""
    has_quotes = False
    for number, line in enumerate(lines, 1):
        has_quotes = has_quotes or '"' in line
        if len(line) > MAX_COLUMNS and not has_quotes:
            require_table(f"{source}, line {number}", 1, line.count(delimiter))
        yield line


def _swallows_rows(cells: list[str], breaks: int) -> bool:
    """Whether lines that are whole rows were joined, by quotation marks that are only text."""
    return breaks > 0 and "".join(cells).count("\t") == breaks * (len(cells) - 1) > 0


def _fitted(
    source: Source, rows: Iterator[Row], header: list[str], short: list[int]
) -> Iterator[Row]:
    """Yield rows as wide as the header, and leave in ``short`` those that may have lost a cell."""
    width = len(header)
    whole = 0
    for line, cells in rows:
        if len(cells) == width:
            whole += 1
        else:
            if cells[0].startswith("# "):
                continue
            if "".join(cells[width:]).strip():
                raise InputError(
                    f"{source}, line {line}: {len(cells)} cells under a header of {width}; "
                    "put quotation marks round a cell that holds the delimiter"
                )
            if 1 < len(cells) < width and "".join(header[len(cells) :]).strip():
                short.append(line)
            cells = (cells + [""] * width)[:width]
        # Files that were joined repeat their header.
        if cells[-1] != header[-1] or [cell.lstrip("\ufeff") for cell in cells] != header:
            yield line, cells
    # Where most rows are short, the writer leaves off empty cells.
    if len(short) >= whole:
        short.clear()
