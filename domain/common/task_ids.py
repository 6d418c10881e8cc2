"""Telling the ids that name a task from those that only number it."""

import re
from collections.abc import Iterable

MERE_NUMBER = re.compile(r"[a-z]{0,8}[-_ #/.]?(\d{1,7})")
"""Any benchmark may call its tasks 7, q7 or task-007."""


def are_mere_numbers(ids: Iterable[str]) -> bool:
    """Say whether these ids, in lower case, are such as any benchmark might give its tasks."""
    return all(map(MERE_NUMBER.fullmatch, ids))
