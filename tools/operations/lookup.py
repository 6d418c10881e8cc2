"""Finding what the user typed without an audit. The index is unsigned: verify what it leads to."""

import re
from collections.abc import Sequence

from ...domain.campaign.aggregates import id_in
from ...domain.campaign.cell_events import cells_prefix
from ...ledger.errors import InputError
from ...ledger.receipts.make import Index
from ...projections.report.kinds import KINDS


def find_indexed(index: Index, typed: str) -> int | Sequence[str] | None:
    """Find an event or some streams. None means that only ``find_reference`` could tell."""
    size = index.size()
    if not typed.isprintable():
        raise InputError(f"{typed!r} names nothing; see what there is with: evalledger list")
    if re.fullmatch("[0-9]{1,15}", typed) and int(typed) < size:
        return int(typed)
    if re.fullmatch("[0-9a-fA-F]{64}", typed) and (found := index.index_of(typed)) is not None:
        return found
    if typed.endswith("/"):
        return index.streams_under(typed, size) or None
    if index.stream_rows(typed, 0, size):
        return [typed]
    if re.fullmatch("[0-9a-f]{64}", typed):
        cells = (cells_prefix(id_in(c)) + typed for c in index.streams_under("campaign/", size))
        started = [stream for stream in cells if index.stream_rows(stream, 0, size)]
        return started if len(started) == 1 else None
    if re.fullmatch("[0-9]*|[0-9a-fA-F]{8,}", typed):
        return None
    subjects = [
        stream
        for kind in KINDS
        for stream in index.streams_under(f"{kind.name}/", size)
        if stream.count("/") == 1 and stream.partition("/")[2].startswith(typed)
    ]
    return subjects if len(subjects) == 1 else None
