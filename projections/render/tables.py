"""What the page and Markdown both do to a table."""

import re

from ..document import Table

LONG_CELL = 40

_NUMBER = re.compile(
    r"[-+<$]?\d[-+\d,.%/e]*( to [-+\d.]+| \(n [\d,]+\))?|n/a|baseline|unknown|[-?]|"
)


def numeric_columns(table: Table) -> list[bool]:
    """Say which columns to align to the right."""
    return [
        place > 0 and all(_NUMBER.fullmatch(row[place]) for row in table.rows[:200])
        for place in range(len(table.columns))
    ]


def has_sentences(table: Table) -> bool:
    """Say whether a phone should show each row as a list, since scrolling would hide the point."""
    return any(len(cell) > LONG_CELL for row in table.rows[:200] for cell in row)
