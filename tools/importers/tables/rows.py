"""A table as a header and rows of text, whatever it was saved as."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from unicodedata import normalize

Row = tuple[int, list[str]]
"""A line number, and as many cells as the header has."""

SAMPLE = 1000
"""The number of rows from which columns are guessed."""


@dataclass(frozen=True)
class Table:
    format: str
    header: list[str]
    rows: Iterator[Row]
    delimiter: str = ""
    """Empty unless the table is delimited text."""
    unit: str = "line"


def folded(name: str) -> str:
    """Return a column's name without case, spaces and punctuation: ``Task ID`` is ``taskid``."""
    return re.sub(r"[\W_]+", "", normalize("NFKC", name).casefold())
