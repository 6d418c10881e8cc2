"""The history of an excerpt, which holds nothing for each event that is withheld."""

from collections.abc import Iterator, Sequence

from ..format.excerpt import WithheldSubtree
from ..format.merkle import SparseTree
from ..rules.aggregate import Catalog
from ..store.source import LedgerSource
from .replay import AuditHistory, EventOutline, Outline


class ExcerptHistory(AuditHistory):
    """An ``AuditHistory`` in which whole subtrees of events are known only by their roots."""

    is_partial = True

    def __init__(self, source: LedgerSource, catalog: Catalog) -> None:
        super().__init__(source, catalog)
        self.tree = self._sparse_tree = SparseTree()
        self._indexes: dict[str, int] = {}
        self._shown: list[int] = []
        self._outlines_by_index: dict[int, Outline] = {}

    def add_leaves(self, hashed_leaves: Sequence[bytes]) -> None:
        for hashed in hashed_leaves:
            self._indexes.setdefault(hashed.hex(), self.tree.size)
            self._shown.append(self.tree.size)
            self._sparse_tree.append(hashed)

    def skip(self, subtree: WithheldSubtree) -> None:
        """Pass over withheld events, in a time that does not depend on their number."""
        self._sparse_tree.append(subtree.root, subtree.height)
        self.edge.append(subtree.root, subtree.height)

    def _keep_outline(self, index: int, outline: Outline | None) -> None:
        if outline is not None:
            self._outlines_by_index[index] = outline

    def outline(self, index: int) -> EventOutline | None:
        outline = self._outlines_by_index.get(index)
        return outline and EventOutline(*outline)

    def _outlines(self) -> Iterator[tuple[int, Outline]]:
        return iter(self._outlines_by_index.items())

    def indexes(self) -> Sequence[int]:
        return self._shown

    def indexes_of(self, start: str) -> Iterator[int]:
        return (index for shown, index in self._indexes.items() if shown.startswith(start))

    def index_of(self, event_id: str) -> int | None:
        index = self._indexes.get(event_id)
        # The tree holds the rest of the page that is being replayed.
        return index if index is not None and index < self.size else None

    def root(self, size: int) -> bytes | None:
        """Return the root at ``size``, or None if a withheld subtree lies across that size."""
        if not self._sparse_tree.has_root(size):
            return None
        return super().root(size)
