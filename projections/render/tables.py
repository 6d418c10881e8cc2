"""What the page and Markdown both do to a table."""

import re

from ..common.document import Table

LONG_CELL = 40
_PHONE = 44
"""About how many characters a phone shows side by side."""

_NUMBER = re.compile(
    r"[-+<$]?\d[-+\d,.%/e]*( to [-+\d.]+| \(n [\d,]+\))?|n/a|baseline|unknown|[-?]|"
)


def numeric_columns(table: Table) -> list[bool]:
    """Say which columns to align to the right."""
    return [
        place > 0 and all(_NUMBER.fullmatch(row[place]) for row in table.rows[:200])
        for place in range(len(table.columns))
    ]


def too_wide(table: Table) -> bool:
    """Say whether a phone should show each row as a list, since scrolling would hide the point."""
    widths = (
        max(map(len, ["", *name.split(), *(row[place] for row in table.rows[:200])]))
        for place, name in enumerate(table.columns)
    )
    return sum(width + 1 for width in widths) > _PHONE
