"""A table as a header and rows of text, whatever it was saved as."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from unicodedata import normalize

from ....ledger.errors import InputError

Row = tuple[int, list[str]]
"""A line number, and as many cells as the header has."""

SAMPLE = 1000
"""The number of rows from which columns are guessed."""


@dataclass(frozen=True)
class TextTable:
    format: str
    header: list[str]
    rows: Iterator[Row]
    delimiter: str = ""
    """Empty unless the table is delimited text."""
    unit: str = "line"
    size: int = 0
    """The most rows that there can be, where that is known before they are read."""
    short: list[int] = field(default_factory=list[int])
    """Once the rows are read, the lines that seem to have lost a cell."""
    notes: list[str] = field(default_factory=list[str])
    warnings: list[str] = field(default_factory=list[str])
    beside: dict[str, str] = field(default_factory=dict[str, str])
    """The numbers that a JSON object has beside the records."""


class UnclearColumnsError(InputError):
    """The table's columns cannot be told apart without the user's help."""


def folded(name: str) -> str:
    """Return a column's name without case, spaces and punctuation: ``Task ID`` is ``taskid``."""
    return re.sub(r"[\W_]+", "", normalize("NFKC", name).casefold())


def spells(typed: str, name: str) -> bool:
    """Whether ``typed`` is this column's name. Signs matter here: pass@2 is not pass^2."""
    return re.sub(r"[ _-]", "", typed.casefold()) == re.sub(r"[ _-]", "", name.casefold())
