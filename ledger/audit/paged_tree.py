"""A whole Merkle tree in pages, which also finds a leaf by its hash."""

from collections.abc import Iterator, Sequence

from ..format import merkle
from ..format.merkle import TreeEdge, node_hash
from .paging import DigestIndex, PagedList, PageStore


class PagedTree:
    """Every node of the tree, by level. It keeps eight bytes of each leaf in memory."""

    def __init__(self, store: PageStore) -> None:
        self._store = store
        self._levels: list[PagedList[bytes]] = []
        self._leaves = DigestIndex()
        self.size = 0

    @property
    def edge(self) -> TreeEdge:
        """The tree's right edge."""
        return TreeEdge.of(self.node, self.size)

    def extend(self, hashed_leaves: Sequence[bytes]) -> None:
        """Add leaves, and the nodes that they complete."""
        self._leaves.add(hashed_leaves, self.size)
        self.size += len(hashed_leaves)
        nodes, height = list(hashed_leaves), 0
        while nodes:
            if height == len(self._levels):
                self._levels.append(PagedList(self._store))
            level = self._levels[height]
            unpaired = [level[-1]] if len(level) % 2 else []
            level.extend(nodes)
            nodes = unpaired + nodes
            nodes = list(map(node_hash, nodes[0::2], nodes[1::2]))
            height += 1

    def node(self, height: int, end: int) -> bytes:
        """Return the root of a complete subtree; see ``merkle.Nodes``."""
        return self._levels[height][(end >> height) - 1]

    def root(self, size: int) -> bytes:
        """Return the root as it was at ``size``, which is at most the present size."""
        return merkle.root(self.node, size)

    def indexes_of(self, start: str) -> Iterator[int]:
        """Yield the indexes of the leaves whose hashes begin with these 8 or more hex digits."""
        for index in self._leaves.candidates(bytes.fromhex(start[:8])):
            if self._levels[0][index].hex().startswith(start):
                yield index
