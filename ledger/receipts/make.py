"""Making a receipt from a ledger's index and stored tree, without reading the other events.

None of that is trusted, so the caller verifies the result.
"""

import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Protocol

from ..errors import EvidenceError, InputError
from ..format import merkle
from ..format.leaf import Leaf
from ..format.seal import Seal
from ..rules.erasures import NOTICES
from ..store.source import LedgerSource, StoredLeaf
from .receipt import Entry, Proof


class Index(Protocol):
    """The part of ``Database`` that a receipt needs."""

    def size(self) -> int:
        """Return the number of events."""
        ...

    def rows(self, start: int = 0) -> Iterator[StoredLeaf]:
        """Stream the leaves in order, from index ``start``."""
        ...

    def node(self, height: int, end: int) -> bytes:
        """Return a node of the Merkle tree; see ``merkle.Nodes``."""
        ...

    def index_of(self, event_id: str) -> int | None:
        """Return the index of the event with this id, or None."""
        ...

    def stream_rows(self, stream: str, after_version: int, size: int) -> list[tuple[int, bytes]]:
        """Return a stream's indexes and leaves, among the first ``size`` events."""
        ...

    def streams_under(self, prefix: str, size: int) -> list[str]:
        """Return the streams under ``prefix``, among the first ``size`` events."""
        ...

    def newest_seal(self) -> bytes | None:
        """Return the newest seal, unverified, or None."""
        ...


class Selection:
    """The sealed events chosen for a receipt, with all that they cite by ``prev`` or ``refs``.

    A notice comes without the notices before it, because those may be of other work.
    """

    def __init__(self, index: Index, seal: Seal) -> None:
        self.leaves: dict[int, Leaf] = {}
        self.versions: dict[str, int] = {}
        """How much of each stream is here."""
        self._index = index
        self._seal = seal
        self._ids: set[str] = set()
        self._cited: list[str] = []

    def add_stream(self, stream: str) -> None:
        """Select a stream's sealed events, and all that they cite."""
        self._take_stream(stream, self._seal.size)
        self._take_cited_events()

    def add_event(self, position: int) -> None:
        """Select an event, the earlier events of its stream, and all that they cite."""
        self._take_event(position)
        self._take_cited_events()

    def skips_notices(self) -> bool:
        """Say whether a selected notice follows one that is not selected."""
        bodies = (leaf.body for leaf in self.leaves.values())
        versions = [body.version for body in bodies if body.stream == NOTICES]
        return len(versions) < max(versions, default=0)

    def entries(self) -> Iterator[Entry]:
        """Yield each selected event with its inclusion proof, in the order of the ledger."""
        nodes, seal = cache(self._index.node), bytes(self._seal)
        for position, leaf in sorted(self.leaves.items()):
            proof = Proof(position, merkle.prove_inclusion(nodes, position, self._seal.size), seal)
            yield Entry(leaf=leaf.raw.decode(), proof=bytes(proof).decode())

    def _take_event(self, position: int) -> None:
        row = next(self._index.rows(position), StoredLeaf(b""))
        leaf = stored_leaf(row.leaf, position)
        if leaf.body.stream == NOTICES:
            self._take_leaf(leaf, position)
            return
        self._take_stream(leaf.body.stream, position + 1)
        if position not in self.leaves:
            raise _damaged(f"event {position} is not filed under its stream")

    def _take_stream(self, stream: str, size: int) -> None:
        for position, raw in self._index.stream_rows(stream, self.versions.get(stream, 0), size):
            leaf = stored_leaf(raw, position)
            self.versions[stream] = leaf.body.version
            self._take_leaf(leaf, position)

    def _take_leaf(self, leaf: Leaf, position: int) -> None:
        self.leaves[position] = leaf
        self._ids.add(leaf.id)
        self._cited += _ids_in(leaf.body.refs.values())

    def _take_cited_events(self) -> None:
        while self._cited:
            if (cited := self._cited.pop()) not in self._ids:
                position = self._index.index_of(cited)
                if position is None or position >= self._seal.size:
                    raise _damaged(f"the cited event {cited[:12]} is not in the ledger")
                self._take_event(position)


def _ids_in(lists: Iterable[Iterable[str]]) -> list[str]:
    return [each for cited in lists for each in cited if not each.endswith("/")]


def stored_leaf(raw: bytes, position: int) -> Leaf:
    """Parse the leaf stored at ``position``, or raise EvidenceError."""
    try:
        return Leaf.parse(raw)
    except InputError as error:
        raise _damaged(f"event {position}: {error}") from None


def _damaged(cause: str) -> EvidenceError:
    return EvidenceError(f"{cause}, so no receipt was made; see: evalledger audit")


class Scanned:
    """An ``Index`` of an archive, built by reading it once. Leaves go to a temporary file."""

    def __init__(self, source: LedgerSource) -> None:
        self._seals = source.seals()
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._offsets: list[int] = []
        self._tree = merkle.MerkleTree()
        self._ids: dict[bytes, int] = {}
        self._streams: defaultdict[str, list[int]] = defaultdict(list)
        for position, row in enumerate(source.rows()):
            leaf = stored_leaf(row.leaf, position)
            self._offsets.append(self._file.tell())
            self._file.write(leaf.raw + b"\n")
            self._tree.append(leaf.hash)
            self._ids[leaf.hash] = position
            self._streams[leaf.body.stream].append(position)

    def size(self) -> int:
        return self._tree.size

    def rows(self, start: int = 0) -> Iterator[StoredLeaf]:
        return (StoredLeaf(self._leaf(position)) for position in range(start, self.size()))

    def node(self, height: int, end: int) -> bytes:
        return self._tree.node(height, end)

    def index_of(self, event_id: str) -> int | None:
        return self._ids.get(bytes.fromhex(event_id))

    def stream_rows(self, stream: str, after_version: int, size: int) -> list[tuple[int, bytes]]:
        positions = self._streams.get(stream, [])[after_version:]
        return [(position, self._leaf(position)) for position in positions if position < size]

    def streams_under(self, prefix: str, size: int) -> list[str]:
        return [s for s, at in self._streams.items() if s.startswith(prefix) and at[0] < size]

    def newest_seal(self) -> bytes | None:
        return self._seals[-1] if self._seals else None

    def close(self) -> None:
        """Delete the temporary file."""
        self._file.close()

    def _leaf(self, position: int) -> bytes:
        self._file.seek(self._offsets[position])
        return self._file.readline()[:-1]
