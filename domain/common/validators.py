"""Checks on a record's fields that several protocols need. Each fails with ``ValueError``."""

from collections.abc import Hashable, Iterable
from typing import Annotated

from pydantic import AfterValidator


def distinct(items: Iterable[Hashable], what: str = "value") -> None:
    """Refuse an item that occurs twice."""
    seen: set[Hashable] = set()
    for item in items:
        if item in seen:
            raise ValueError(f"the {what} {item!r:.80} is given twice")
        seen.add(item)


def _all_differ(items: list[Hashable]) -> list[Hashable]:
    distinct(items)
    return items


def _exactly(wanted: bool) -> AfterValidator:
    # A Literal would take 1 for true.
    def check(value: bool) -> bool:
        if value is not wanted:
            raise ValueError(f"should be {str(wanted).lower()}")
        return value

    return AfterValidator(check)


Distinct = AfterValidator(_all_differ)
"""Marks a list whose items all differ: ``Annotated[list[str], Distinct]``."""
Yes = Annotated[bool, _exactly(True)]
No = Annotated[bool, _exactly(False)]
