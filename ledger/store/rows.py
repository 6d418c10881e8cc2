"""Helpers for reading the ``events`` table, shared by SQLite and PostgreSQL."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from ..errors import EvidenceError
from ..format.merkle import HASH_SIZE
from .source import IndexColumns, StoredLeaf

PAGE = 1000
CLOSED = "events_closed"
"""The trigger that keeps a copy from taking events, and the message with which it refuses."""


def paged(start: int, select: Callable[[int], Sequence[Any]]) -> Iterator[StoredLeaf]:
    """Stream rows from ``select(n)``: a page of leaves and their columns, after row ``n``."""
    # A row that someone numbered below 1 must be seen by the audit too.
    after = start or -(2**63)
    while page := select(after):
        for leaf, *columns in page:
            yield StoredLeaf(leaf, IndexColumns(*columns))
        after = page[-1][1] + 1


def node_in(rows: Iterable[Iterable[bytes | None]], height: int, end: int) -> bytes:
    """Pick a node from the ``event_id`` and ``nodes`` of row ``end``."""
    stored = b"".join(part or b"" for row in rows for part in row)
    node = stored[height * HASH_SIZE : (height + 1) * HASH_SIZE]
    if len(node) != HASH_SIZE:
        raise EvidenceError(f"event {end - 1} is missing or damaged; see: evalledger audit")
    return node
