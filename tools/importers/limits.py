"""How large a result may be. Each limit is checked before the work that it bounds."""

import zipfile
from typing import IO, Any

from ...ledger.errors import InputError
from ...ledger.format import strictjson

MAX_FILE = 4 * 2**30
MAX_UNPACKED = 2**30
"""For gzip, zips and Parquet, whose true size shows only as they are unpacked."""
MAX_DOCUMENT = 256 * 2**20
"""For a JSON document and for a line, which are held in memory whole."""
MAX_JSON_MARKS = 12_000_000
MAX_LINES = 4_000_000
MAX_COLUMNS = 16_384
MAX_CELLS = 200_000_000
MAX_SCORES = 10_000_000
MAX_PARTS = 20_000
# Results pack some 5 to 50 times. At its fastest setting, gzip packs one repeated byte only some
# 230 times.
MAX_RATIO = 150
_ANY_RATIO_BELOW = 64 * 2**20
_MAX_ZIP_DIRECTORY = 32 * 2**20


def require_bounded(
    place: str,
    packed: int,
    unpacked: int,
    limit: int = MAX_UNPACKED,
    any_ratio_below: int = _ANY_RATIO_BELOW,
) -> None:
    """Refuse content that swells as only a bomb does, and content past the size limit."""
    if unpacked > max(any_ratio_below, packed * MAX_RATIO):
        raise InputError(
            f"{place}: unpacks to over {MAX_RATIO} times its size, as a compression bomb does. "
            "If you trust it, unpack it yourself and name the result"
        )
    if unpacked > limit:
        raise InputError(
            f"{place}: larger than the limit of {limit / 2**30:g} GiB once unpacked; split it"
        )


def require_document(place: str, size: int) -> None:
    """Refuse a JSON document or a line that has too many bytes to be held in memory."""
    if size > MAX_DOCUMENT:
        raise InputError(
            f"{place}: larger than the limit of {MAX_DOCUMENT // 2**20} MiB for a JSON document or "
            "a line. Save it with one record on each line, or an Inspect log as .eval"
        )


def load_json(data: bytes, place: str) -> Any:
    """Parse another program's JSON, unless it has too many bytes or values."""
    if len(data) > MAX_JSON_MARKS:
        require_document(place, len(data))
        # Each key and each value follows one of these marks, and takes some 100 bytes to hold.
        if sum(map(data.count, (b",", b":", b"[", b"{"))) > MAX_JSON_MARKS:
            raise InputError(
                f"{place}: over the limit of {MAX_JSON_MARKS:,} commas, colons and opening "
                "brackets for a JSON document. Split it, or save one record on each line"
            )
    return strictjson.loads(data, place, foreign=True)


def require_table(place: str, rows: int, columns: int, score_columns: int = 0) -> None:
    """Refuse a table that has too many rows, columns, cells or scores."""
    for what, count, limit in (
        ("lines or rows", rows, MAX_LINES),
        ("columns", columns, MAX_COLUMNS),
        ("cells", rows * columns, MAX_CELLS),
        ("scores", rows * score_columns, MAX_SCORES),
    ):
        if count > limit:
            raise InputError(f"{place}: over the limit of {limit:,} {what}; split it")


def open_zip(stream: IO[bytes], place: str) -> zipfile.ZipFile:
    """Open a zip, unless its list of members would take too long to read."""
    # The library reads that list whole, and has no public way to ask for its size first.
    library: Any = zipfile
    end = library._EndRecData(stream)
    if end and end[library._ECD_SIZE] > _MAX_ZIP_DIRECTORY:
        limit = _MAX_ZIP_DIRECTORY // 2**20
        raise InputError(f"{place}: its list of members is over the limit of {limit} MiB; split it")
    return zipfile.ZipFile(stream)
