"""The history of an excerpt, which holds nothing for each event that is withheld."""

from collections.abc import Iterator, Sequence
from typing import overload

from ..format.excerpt import WithheldSubtree
from ..format.leaf import Leaf
from ..format.merkle import SparseTree
from ..store.source import LedgerSource
from .replay import AuditHistory


class SparseStreams(Sequence[str | None]):
    """The stream of each event by its index, and None for one that is withheld."""

    def __init__(self, names: dict[int, str], size: int) -> None:
        self._names = names
        self._size = size

    def __len__(self) -> int:
        return self._size

    @overload
    def __getitem__(self, index: int) -> str | None: ...

    @overload
    def __getitem__(self, index: slice) -> Sequence[str | None]: ...

    def __getitem__(self, index: int | slice) -> str | Sequence[str | None] | None:
        if isinstance(index, slice):
            return [self._names.get(each) for each in range(self._size)[index]]
        return self._names.get(range(self._size)[index])


class ExcerptHistory(AuditHistory):
    """An ``AuditHistory`` in which whole subtrees of events are known only by their roots."""

    is_partial = True

    def __init__(self, source: LedgerSource) -> None:
        super().__init__(source)
        self.tree = self._sparse_tree = SparseTree()
        self._indexes: dict[str, int] = {}
        self._streams_by_index: dict[int, str] = {}
        self._indexes_by_signer: dict[str, list[int]] = {}

    @property
    def stream_at(self) -> Sequence[str | None]:
        return SparseStreams(self._streams_by_index, self.size)

    def add_hash(self, hashed_leaf: bytes, effective: Leaf | None) -> list[bytes]:
        self._indexes[hashed_leaf.hex()] = self.size
        if effective is not None:
            self._streams_by_index[self.size] = effective.body.stream
            self._indexes_by_signer.setdefault(effective.body.key, []).append(self.size)
        return self.tree.append(hashed_leaf)

    def skip(self, subtree: WithheldSubtree) -> None:
        """Pass over withheld events, in a time that does not depend on their number."""
        self._sparse_tree.append(subtree.root, subtree.height)

    def indexes(self) -> Sequence[int]:
        return list(self._indexes.values())

    def placed(self) -> Iterator[tuple[int, str]]:
        return iter(self._streams_by_index.items())

    def signed_by(self, key_id: str, start: int = 0) -> Iterator[int]:
        return (index for index in self._indexes_by_signer.get(key_id, ()) if index >= start)

    def index_of(self, event_id: str) -> int | None:
        return self._indexes.get(event_id)

    def root(self, size: int) -> bytes | None:
        """Return the root at ``size``, or None if a withheld subtree lies across that size."""
        if not self._sparse_tree.has_root(size):
            return None
        return super().root(size)
