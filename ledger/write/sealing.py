"""Verifying the events that other writers added, before this writer seals them."""

from collections.abc import Container
from itertools import islice

from ..findings import Finding
from ..format import merkle
from ..rules import checks
from ..rules.aggregate import Catalog
from ..rules.judge import authenticate, check_place
from ..store.source import Database, IndexColumns
from .writer_history import WriterHistory, damaged, parse_stored


def verify_tail(
    database: Database,
    history: WriterHistory,
    catalog: Catalog,
    sealed: int,
    own: Container[bytes],
) -> None:
    """Verify the events after the first ``sealed``, and with them the history's root.

    ``own`` holds the hashes of leaves that this process judged and signed.

    Raises:
        EvidenceError: One of them is not authentic, or not in its place.
    """
    edge = merkle.TreeEdge.of(database.node, sealed)
    keys = history.keys

    def root(size: int) -> bytes | None:
        if size == edge.size:
            return edge.root()
        return history.root(size)

    for index, row in enumerate(islice(database.rows(sealed), history.size - sealed), sealed):
        if (hashed := merkle.leaf_hash(row.leaf)) in own:
            edge.append(hashed)
            continue
        leaf = parse_stored(row.leaf, index)
        body = leaf.body
        head = database.id_at(body.stream, body.version - 1)
        version = body.version - 1 if head else 0
        for finding in check_place(body, index, version, head, root):
            damaged(finding, index, body.stream)
        outcome = authenticate(leaf, index, history.origin, keys, catalog)
        if isinstance(outcome, Finding) and outcome.fails:
            damaged(outcome, index, body.stream)
        if row.columns != IndexColumns.of(leaf, index, edge.append(hashed)):
            damaged(checks.INDEX.broken("its index columns differ from it"), index, body.stream)
    if edge.root() != history.root(history.size):
        damaged(checks.INDEX.broken("the stored tree is not that of the events"), None, None)
