"""The lines of an excerpt: some leaves of a ledger, and hashes in place of all the others.

Each line of ``excerpt.jsonl`` is a leaf, or stands for N withheld events:

    {"withheld":<N>,"root":"<hex>"}

Those events form a whole subtree of the Merkle tree: N is a power of two, and the index of the
first is a multiple of N. So the lines give the same root as the whole ledger does.
"""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from ..errors import InputError
from .merkle import Nodes

EXCERPT = "excerpt.jsonl"

MOST_EVENTS = 2**53 - 1
"""A body can state no larger integer, so no event can have seen a larger ledger."""

_WITHHELD = re.compile(rb'\{"withheld":(0|[1-9][0-9]{0,19}),"root":"([0-9a-f]{64})"\}')


@dataclass(frozen=True, slots=True)
class WithheldSubtree:
    """The root of ``count`` consecutive events that an excerpt does not show."""

    count: int
    root: bytes

    @classmethod
    def parse(cls, line: bytes, index: int) -> "WithheldSubtree | None":
        """Read the line that stands at ``index``, or return None if it is meant as a leaf.

        Raises:
            InputError: It is misspelt, or no subtree of that size can begin there.
        """
        if b'"withheld"' not in line[:100]:
            return None
        match = _WITHHELD.fullmatch(line)
        if match is None:
            raise InputError('it is not spelt exactly as {"withheld":<N>,"root":"<64 hex digits>"}')
        count = int(match[1])
        if count.bit_count() != 1:
            raise InputError(f"it withholds {count:,} events, which is no power of two")
        if index == 0:
            raise InputError("it withholds event 0, which gives the ledger its fingerprint")
        if index % count:
            raise InputError(f"no subtree of {count:,} events begins at event {index}")
        if index + count > MOST_EVENTS:
            raise InputError(f"it withholds {count:,} events, which is more than a ledger holds")
        return cls(count, bytes.fromhex(match[2].decode()))

    @property
    def height(self) -> int:
        """The height of the subtree, which is 0 for a single event."""
        return self.count.bit_length() - 1

    def __bytes__(self) -> bytes:
        return b'{"withheld":%d,"root":"%s"}' % (self.count, self.root.hex().encode())


def excerpt_lines(
    shown: Iterable[tuple[int, bytes]], size: int, cuts: Iterable[int], nodes: Nodes
) -> Iterator[bytes]:
    """Yield the fewest lines that show some leaves of a tree of ``size``.

    ``shown`` gives their indexes and bytes, in order. No subtree lies across any of ``cuts``, so
    a reader can compute the root at each of those sizes.
    """
    ends = sorted({*cuts, size})
    reached = 0
    for index, leaf in shown:
        yield from map(bytes, _subtrees(reached, index, ends, nodes))
        yield leaf
        reached = index + 1
    yield from map(bytes, _subtrees(reached, size, ends, nodes))


def _subtrees(start: int, stop: int, cuts: list[int], nodes: Nodes) -> Iterator[WithheldSubtree]:
    """Cover the events from ``start`` up to ``stop``, each time with the largest subtree."""
    while start < stop:
        room = min(stop, cuts[bisect_right(cuts, start)]) - start
        count = 1 << (room.bit_length() - 1)
        while start % count:
            count >>= 1
        start += count
        yield WithheldSubtree(count, nodes(count.bit_length() - 1, start))
