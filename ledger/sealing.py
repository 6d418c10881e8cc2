"""Checking seals against events, and verifying what is new before it is sealed."""

from collections.abc import Callable, Container
from itertools import islice

from . import checks, merkle
from .aggregate import Catalog
from .history import History
from .judge import authenticate, check_place
from .note import NoteError
from .rules import Finding
from .seal import Seal
from .snapshot import Snapshot, damaged, parse_stored
from .source import Columns, Database


def open_seal(data: bytes, history: History, size: int) -> Seal | Finding:
    """Return the seal if a valid log key signed it and it matches the ``size`` events."""
    try:
        seal = Seal.parse(data)
        if seal.size > size:
            return checks.SEAL_ROOT.broken(
                f"a seal covers {seal.size} events, and only {size} are here"
            )
        log_keys = history.keys.valid("log", seal.size)
        seal.verify(history.origin or "", (grant.key for grant in log_keys))
    except NoteError as error:
        return checks.SEAL_SIGNED.broken(f"a seal is not good: {error}")
    if history.root(seal.size) != seal.root:
        return checks.SEAL_ROOT.broken(f"the first {seal.size} events are not those in the seal")
    return seal


def check_extends(
    kept: Seal, origin: str | None, root: Callable[[int], bytes | None]
) -> Finding | None:
    """Compare with a seal that the reader kept, and so vouches for."""
    if kept.origin != origin:
        return checks.SINCE.broken(f"the kept seal is of the ledger {kept.origin}, not {origin}")
    found = root(kept.size)
    if found is None:
        return checks.SINCE.broken(
            f"the kept seal covers {kept.size} events, and fewer are here: "
            "this is an older copy, or its end was cut off"
        )
    if found != kept.root:
        return checks.SINCE.broken(
            f"the first {kept.size} events are not those in the kept seal: history was rewritten"
        )
    return None


def verify_tail(
    database: Database, snapshot: Snapshot, catalog: Catalog, sealed: int, own: Container[bytes]
) -> None:
    """Verify the events after the first ``sealed``, and with them the snapshot's root.

    ``own`` holds the hashes of leaves that this process judged and signed.

    Raises:
        EvidenceError: One of them is not authentic, or not in its place.
    """
    edge = merkle.Edge.of(database.node, sealed)
    keys = snapshot.keys

    def root(size: int) -> bytes | None:
        return edge.root() if size == edge.size else snapshot.root(size)

    for index, row in enumerate(islice(database.rows(sealed), snapshot.size - sealed), sealed):
        if (hashed := merkle.leaf_hash(row.leaf)) in own:
            edge.append(hashed)
            continue
        leaf = parse_stored(row.leaf, index)
        body = leaf.body
        head = database.id_at(body.stream, body.version - 1)
        for finding in check_place(body, index, body.version - 1 if head else 0, head, root):
            damaged(finding, index, body.stream)
        outcome = authenticate(leaf, index, snapshot.origin, keys, catalog)
        if isinstance(outcome, Finding) and outcome.fails:
            damaged(outcome, index, body.stream)
        if row.columns != Columns.of(leaf, index, edge.append(hashed)):
            damaged(checks.INDEX.broken("its index columns differ from it"), index, body.stream)
    if edge.root() != snapshot.root(snapshot.size):
        damaged(checks.INDEX.broken("the stored tree is not that of the events"), None, None)
