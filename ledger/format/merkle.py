"""The Merkle tree of RFC 9162, 2.1.

    root([])  = SHA-256("")
    root([d]) = SHA-256(0x00 ‖ d)
    root(D)   = SHA-256(0x01 ‖ root(D[:k]) ‖ root(D[k:])), k the largest power of two below len(D)

Every root and proof is made of complete subtrees. A ``Nodes`` function supplies those, so the
same arithmetic serves a tree in memory and one in a database.
"""

from collections.abc import Callable, Iterator, Sequence
from hashlib import sha256

from ..errors import EvidenceError

HASH_SIZE = 32
EMPTY_ROOT = sha256(b"").digest()

Nodes = Callable[[int, int], bytes]
"""Given ``(height, end)``, the root of the ``2**height`` leaves that end before index ``end``."""


class ProofError(EvidenceError):
    """A proof does not lead to the root."""


def leaf_hash(leaf: bytes) -> bytes:
    """Return the hash under which ``leaf`` stands in the tree (RFC 9162, 2.1.1)."""
    # The prefix keeps a pair of child hashes from passing as a leaf.
    return sha256(b"\x00" + leaf).digest()


def node_hash(left: bytes, right: bytes) -> bytes:
    """Return the hash of an inner node from those of its children (RFC 9162, 2.1.1)."""
    return sha256(b"\x01" + left + right).digest()


class TreeEdge:
    """The right edge of a tree: all that is needed to extend it and to know its root."""

    def __init__(self, size: int = 0, peaks: Sequence[bytes] = ()) -> None:
        self.size = size
        self._peaks = list(peaks)

    @classmethod
    def of(cls, nodes: Nodes, size: int) -> "TreeEdge":
        """Read the right edge of the first ``size`` leaves from stored nodes."""
        return cls(size, [nodes(height, end) for height, end in _complete_subtrees(0, size)])

    @classmethod
    def before(cls, index: int, proof: Sequence[bytes], size: int) -> "TreeEdge":
        """Return the tree of the leaves before ``index``: the left hashes of its verified proof."""
        beside = zip(_siblings(index, size), reversed(proof), strict=True)
        return cls(index, [node for (start, _), node in beside if start < index])

    def copy(self) -> "TreeEdge":
        """Return an edge that can grow without changing this one."""
        return TreeEdge(self.size, self._peaks)

    def append(self, node: bytes, height: int = 0) -> list[bytes]:
        """Add a leaf's hash. Return that, then the root of each subtree that it completes.

        With ``height``, add the root of ``2**height`` leaves. The size must be a multiple of that.
        """
        completed = [node]
        carry = self.size >> height
        while carry & 1:
            completed.append(node_hash(self._peaks.pop(), completed[-1]))
            carry >>= 1
        self._peaks.append(completed[-1])
        self.size += 1 << height
        return completed

    def root(self) -> bytes:
        """Return the tree's root."""
        return _fold(self._peaks)


class MerkleTree:
    """A whole tree in memory, at 64 bytes a leaf."""

    def __init__(self) -> None:
        self.edge = TreeEdge()
        self._levels = [bytearray() for _ in range(64)]

    @property
    def size(self) -> int:
        """The number of leaves."""
        return self.edge.size

    def append(self, hashed_leaf: bytes) -> list[bytes]:
        """Add a leaf, and return what :meth:`TreeEdge.append` returns."""
        completed = self.edge.append(hashed_leaf)
        for height, node in enumerate(completed):
            self._levels[height] += node
        return completed

    def node(self, height: int, end: int) -> bytes:
        """Return the root of a complete subtree; see ``Nodes``."""
        stop = (end >> height) * HASH_SIZE
        return bytes(self._levels[height][stop - HASH_SIZE : stop])

    def root(self, size: int) -> bytes:
        """Return the root as it was at ``size``, which is at most the present size."""
        return self.edge.root() if size == self.size else root(self.node, size)


class SparseTree(MerkleTree):
    """A tree of which some complete subtrees are known only by their roots."""

    def __init__(self) -> None:
        super().__init__()
        self._nodes: dict[tuple[int, int], bytes] = {}

    def append(self, hashed_leaf: bytes, height: int = 0) -> list[bytes]:
        """Add a leaf's hash or a subtree's root, as :meth:`TreeEdge.append` does."""
        completed = self.edge.append(hashed_leaf, height)
        for level, node in enumerate(completed, height):
            self._nodes[level, self.size] = node
        return completed

    def node(self, height: int, end: int) -> bytes:
        """Return the root of a complete subtree, or raise ProofError if it lies inside another."""
        if (height, end) not in self._nodes:
            raise ProofError(f"the events just before index {end} are withheld")
        return self._nodes[height, end]

    def has_root(self, size: int) -> bool:
        """Say whether the root at ``size`` can be computed."""
        return all(each in self._nodes for each in _complete_subtrees(0, size))


def root(nodes: Nodes, size: int) -> bytes:
    """Return the root of the first ``size`` leaves."""
    return _range_root(nodes, 0, size)


def prove_inclusion(nodes: Nodes, index: int, size: int) -> list[bytes]:
    """Return the siblings on the way from leaf ``index`` to the root, lowest first."""
    return [_range_root(nodes, *sibling) for sibling in reversed(_siblings(index, size))]


def prove_consistency(nodes: Nodes, old_size: int, size: int) -> list[bytes]:
    """Return the proof that the tree of ``size`` extends that of ``old_size`` > 0."""
    start, siblings = _descend(old_size, size)
    ranges = siblings[::-1]
    # If the old tree is itself a complete subtree, the verifier has its root already.
    if start:
        ranges.insert(0, (start, old_size))
    return [_range_root(nodes, *each) for each in ranges]


def verify_inclusion(
    leaf: bytes, index: int, proof: Sequence[bytes], size: int, tree_root: bytes
) -> None:
    """Check that the bytes ``leaf`` stand at ``index``. Take size and root from one seal.

    Raises:
        ProofError: They do not, as far as this proof shows.
    """
    verify_path(leaf_hash(leaf), index, proof, size, tree_root)


def verify_path(
    hashed_leaf: bytes, index: int, proof: Sequence[bytes], size: int, tree_root: bytes
) -> None:
    """Like :func:`verify_inclusion`, for a hash that the caller made from a leaf itself."""
    if not 0 <= index < size:
        raise ProofError(f"index {index} is outside a tree of {size}")
    siblings = _siblings(index, size)
    _check_shape(proof, len(siblings), hashed_leaf, tree_root)
    node = hashed_leaf
    for (start, _), sibling in zip(reversed(siblings), proof, strict=True):
        left, right = sibling, node
        if start > index:
            left, right = node, sibling
        node = node_hash(left, right)
    if node != tree_root:
        raise ProofError(f"the proof does not lead from entry {index} to the root")


def verify_consistency(
    old_size: int, old_root: bytes, proof: Sequence[bytes], size: int, tree_root: bytes
) -> None:
    """Check that the newer tree only added leaves to the older, which is not empty.

    Raises:
        ProofError: It did not, as far as this proof shows.
    """
    if not 0 < old_size <= size:
        raise ProofError(f"no proof leads from a tree of {old_size} to one of {size}")
    start, siblings = _descend(old_size, size)
    _check_shape(proof, len(siblings) + bool(start), old_root, tree_root)
    if start:
        old, *rest = proof
    else:
        old, rest = old_root, proof
    new = old
    for (begin, _), sibling in zip(reversed(siblings), rest, strict=True):
        if begin >= old_size:
            new = node_hash(new, sibling)
        else:
            old, new = node_hash(sibling, old), node_hash(sibling, new)
    if (old, new) != (old_root, tree_root):
        raise ProofError(f"the tree of {size} does not extend the tree of {old_size}")


def _check_shape(proof: Sequence[bytes], length: int, *others: bytes) -> None:
    if len(proof) != length:
        raise ProofError(f"the proof has {len(proof)} hashes where {length} are needed")
    if any(len(each) != HASH_SIZE for each in (*proof, *others)):
        raise ProofError(f"a hash is not {HASH_SIZE} bytes long")


def _split(start: int, end: int) -> int:
    """Return where a range of leaves divides into its left and right subtrees."""
    return start + (1 << (end - start - 1).bit_length() - 1)


def _siblings(index: int, size: int) -> list[tuple[int, int]]:
    """Return the leaf ranges beside the path from the root down to ``index``."""
    start, end = 0, size
    ranges: list[tuple[int, int]] = []
    while end - start > 1:
        middle = _split(start, end)
        if index < middle:
            ranges.append((middle, end))
            end = middle
        else:
            ranges.append((start, middle))
            start = middle
    return ranges


def _descend(old_size: int, size: int) -> tuple[int, list[tuple[int, int]]]:
    """Find the highest node that ends with the old tree: its first leaf, and its siblings."""
    start, end = 0, size
    ranges: list[tuple[int, int]] = []
    while end > old_size:
        middle = _split(start, end)
        if old_size <= middle:
            ranges.append((middle, end))
            end = middle
        else:
            ranges.append((start, middle))
            start = middle
    return start, ranges


def _complete_subtrees(start: int, end: int) -> Iterator[tuple[int, int]]:
    """Yield the height and end of each complete subtree of a range, left first."""
    while start < end:
        height = (end - start).bit_length() - 1
        start += 1 << height
        yield height, start


def _range_root(nodes: Nodes, start: int, end: int) -> bytes:
    return _fold([nodes(height, stop) for height, stop in _complete_subtrees(start, end)])


def _fold(peaks: Sequence[bytes]) -> bytes:
    """Combine the roots of complete subtrees, given left first, into one root."""
    if not peaks:
        return EMPTY_ROOT
    node = peaks[-1]
    for left in peaks[-2::-1]:
        # This is `node_hash`, written out because an audit folds the tree for each event.
        node = sha256(b"\x01" + left + node).digest()
    return node
