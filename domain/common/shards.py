"""Splitting a plan's cells among several runners."""

from ...ledger.errors import InputError


def shard_positions(positions: range, index: int, count: int) -> range:
    """Return every ``count``-th position, from the one at ``index``.

    Raises:
        InputError: There is no such shard, or it would be empty.
    """
    if not 0 <= index < count:
        raise InputError(f"there is no shard {index} of {count}; shards count from 0")
    if index >= len(positions):
        raise InputError(f"shard {index} of {count} has none of {len(positions)} cells; use fewer")
    return positions[index::count]
