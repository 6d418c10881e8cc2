"""Finding what the user typed without an audit. The index is unsigned: verify what it leads to."""

import re
from collections.abc import Sequence

from ...domain.campaign.cell_events import cells_prefix
from ...ledger.format.names import StreamName
from ...ledger.receipts.make import Index
from ...projections.common.resolver import matching, not_found, typed_index
from ...projections.report.kinds import KINDS


def find_indexed(index: Index, typed: str) -> int | Sequence[str] | None:
    """Find an event or some streams. None means that only ``find_reference`` could tell."""
    size = index.size()
    if not typed.isprintable():
        raise not_found(typed, [], "event, stream or id")
    if (position := typed_index(typed, size)) is not None:
        return position
    if re.fullmatch("[0-9a-fA-F]{64}", typed) and (found := index.index_of(typed)) is not None:
        return found
    if typed.endswith("/"):
        return index.streams_under(typed, size) or None
    if index.stream_rows(typed, 0, size):
        return [typed]
    if re.fullmatch("[0-9a-f]{64}", typed):
        campaigns = map(StreamName, index.streams_under("campaign/", size))
        cells = (cells_prefix(campaign.subject) + typed for campaign in campaigns)
        return _if_only_one([cell for cell in cells if index.stream_rows(cell, 0, size)])
    if re.fullmatch("[0-9]*|[0-9a-fA-F]{8,}", typed):
        return None
    streams = (name for kind in KINDS for name in index.streams_under(f"{kind.name}/", size))
    subjects = [name for name in map(StreamName, streams) if len(name.segments) == 2]
    found = matching(typed, subjects, lambda name: [name.subject])
    return _if_only_one(found)


def _if_only_one(streams: Sequence[str]) -> Sequence[str] | None:
    if len(streams) == 1:
        return streams
    return None
