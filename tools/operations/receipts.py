"""From a ledger and what the user typed to a verified receipt."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from typing import Any, cast

from ...domain.campaign.gate_events import GateRejected, GateRevoked
from ...domain.campaign.undeclared_files import files_stream, warning_about
from ...domain.catalog import CATALOG
from ...domain.notices.retractions import ResultRetracted
from ...domain.run.aggregate import PREFIX
from ...domain.run.events import RunClosed, RunOpened
from ...ledger.anchors.consistency import ConsistencyProof
from ...ledger.anchors.recorded import AnchorRecorded
from ...ledger.audit.anchors import receipt_anchors
from ...ledger.audit.run import Trust
from ...ledger.errors import EvidenceError, InputError
from ...ledger.format.attachments import is_erasable
from ...ledger.format.merkle import root
from ...ledger.format.names import StreamName
from ...ledger.format.note import NoteError
from ...ledger.format.seal import Seal
from ...ledger.receipts.make import Index, Scanned, Selection, stored_leaf
from ...ledger.receipts.receipt import MAX_RECEIPT, Receipt
from ...ledger.receipts.verify import VerifiedReceipt, verify_receipt
from ...ledger.rules.aggregate import Event, Fact
from ...ledger.rules.erasures import NOTICES, AttachmentErased
from ...ledger.rules.judge import event_of
from ...ledger.rules.keys import STREAM
from ...ledger.rules.losses import HistoryLost
from ...ledger.rules.seals import check_extends
from ...ledger.store.archive import Archive
from ...ledger.store.source import LedgerSource
from ...projections.report.receipt import covers
from ...projections.report.references import find_reference
from .home import Home
from .ledgers import auditing
from .locations import open_source
from .lookup import find_indexed

_TAKE_BACK = {each.TYPE for each in (ResultRetracted, GateRejected, GateRevoked)}


@dataclass(frozen=True)
class MadeReceipt:
    """A new receipt's bytes, and the result of verifying them."""

    data: bytes
    checked: VerifiedReceipt
    entries: int
    unsealed: int
    """How many events of the ledger lie past the seal, and so were not considered."""


def make_receipt(
    location: str,
    home: Home,
    typed: str,
    *,
    plain: bool = False,
    erasable: bool = False,
    since: Seal | None = None,
    more_streams: Sequence[str] = (),
) -> MadeReceipt:
    """Make the receipt for an event, a stream or a subject, with attachments of those kinds.

    With ``since``, it also proves that its seal extends that one.

    Raises:
        InputError: There is no such thing, or it or a withdrawal of it is not sealed.
        EvidenceError: The ledger is damaged, so that the receipt would not verify.
    """
    with ExitStack() as stack:
        source = stack.enter_context(closing(open_source(location)))
        live = not isinstance(source, Archive)
        index = cast("Index", source) if live else stack.enter_context(closing(Scanned(source)))
        seal, size = _newest_seal(index), index.size()
        fingerprint = index.node(0, 1).hex()
        if live and (kept := home.remembered(fingerprint)):
            _require_extends(kept, seal.origin, index, index.size())
        chosen = Selection(index, seal)
        target = find_indexed(index, typed)
        _choose(chosen, _look_up(location, home, typed) if target is None else target, seal, typed)
        for stream in (STREAM, *more_streams):
            chosen.add_stream(stream)
        _add_gates(chosen, index, seal)
        _add_later_answers(chosen, index, seal)
        _add_successors(chosen, index, seal)
        _add_undeclared_files(chosen, index, seal)
        _require_nothing_taken_back(chosen, index, seal)
        notices = list(_events(NOTICES, index, seal))
        # An erasure may be one of very many, and only explains why some text is not here.
        _add_notices(
            chosen, [e for e in notices if erasable or isinstance(e.fact, ResultRetracted)]
        )
        for notice in notices:
            if isinstance(notice.fact, HistoryLost):  # Any work may have lost events.
                chosen.add_event(notice.index)
        erased = {e.fact.attachment for e in notices if isinstance(e.fact, AttachmentErased)}

        def wanted(name: str) -> bool:
            return erasable and name not in erased if is_erasable(name) else plain

        anchors: list[Any] = [each for each in notices if isinstance(each.fact, AnchorRecorded)]
        files = receipt_anchors(anchors, chosen.leaves, seal, index.node, source.attachment)
        if since:
            _require_extends(since, seal.origin, index, seal.size)
            proof = ConsistencyProof.make(index.node, since.size, seal)
            files[f"{since.size}.proof"] = bytes(proof)
        attachments = _attachments(chosen, source, wanted)
        receipt = Receipt(list(chosen.entries()), attachments, files, chosen.skips_notices())
    data = bytes(receipt)
    if len(data) > MAX_RECEIPT:
        raise InputError("that receipt would pass 1 GiB; send an archive: evalledger export")
    trust = Trust([fingerprint], insisted=True, since=since)
    checked = verify_receipt(Receipt.parse(data, "the receipt"), CATALOG, trust)
    if checked.seal is None:
        message = "the ledger is damaged, so no receipt was made; see: evalledger audit"
        raise EvidenceError(message, checked.findings)
    return MadeReceipt(data, checked, len(receipt.entries), size - seal.size)


def _newest_seal(index: Index) -> Seal:
    if (note := index.newest_seal()) is None:
        raise InputError("nothing is sealed, so nothing can be proved; run: evalledger seal")
    try:
        seal = Seal.parse(note)
    except NoteError as error:
        raise EvidenceError(f"the seal is damaged ({error}); see: evalledger audit") from None
    if not 0 < seal.size <= index.size():
        raise EvidenceError(
            f"the seal covers {seal.size} events, and {index.size()} are here; "
            "see: evalledger audit"
        )
    return seal


def _require_extends(kept: Seal, origin: str, index: Index, size: int) -> None:
    """An older copy may lack a revocation or a retraction that its owner knows of."""
    finding = check_extends(kept, origin, lambda n: root(index.node, n) if n <= size else None)
    if finding:
        raise EvidenceError(f"{finding.message}. Use the ledger's newest copy", [finding])


def _look_up(location: str, home: Home, typed: str) -> int | Sequence[str]:
    with auditing(location, home) as audited:
        reference = find_reference(audited, typed)
    return reference.streams or reference.last


def _choose(chosen: Selection, target: int | Sequence[str], seal: Seal, typed: str) -> None:
    if not isinstance(target, int):
        for stream in target:
            chosen.add_stream(stream)
    elif target < seal.size:
        chosen.add_event(target)
    if not chosen.leaves:
        raise InputError(f"{typed} is not sealed yet, so it has no proof; run: evalledger seal")


def _events(stream: str, index: Index, seal: Seal) -> Iterator[Event[Fact]]:
    for position, raw in index.stream_rows(stream, 0, seal.size):
        leaf = stored_leaf(raw, position)
        if found := CATALOG.find(leaf.body.type, leaf.body.schema_version):
            yield event_of(leaf, position, found[1])


def _add_gates(chosen: Selection, index: Index, seal: Seal) -> None:
    """Add the gates of each selected campaign's plan, so that it shows who approved."""
    bodies = (leaf.body for leaf in chosen.leaves.values())
    plans = {body.attachments.get("plan") for body in bodies if body.stream.startswith("campaign/")}
    for name in map(StreamName, index.streams_under("gate/", seal.size) if plans else ()):
        if len(name.segments) == 2:
            position, raw = index.stream_rows(name, 0, seal.size)[0]
            if stored_leaf(raw, position).body.attachments.get("plan") in plans:
                chosen.add_stream(name)


def _add_later_answers(chosen: Selection, index: Index, seal: Seal) -> None:
    """Add every answer to the selected gates, so that a withdrawn approval shows."""
    for name in map(StreamName, list(chosen.versions)):
        if name.kind == "gate" and len(name.segments) == 2:
            for stream in index.streams_under(f"{name}/", seal.size):
                chosen.add_stream(stream)


def _add_successors(chosen: Selection, index: Index, seal: Seal) -> None:
    """Add the opening of each closed run that supersedes a selected one."""
    selected = {StreamName(name).subject for name in chosen.versions if name.startswith(PREFIX)}
    for stream in index.streams_under(PREFIX, seal.size) if selected else ():
        rows = index.stream_rows(stream, 0, seal.size)
        first, last = (stored_leaf(raw, position) for position, raw in (rows[0], rows[-1]))
        found = CATALOG.find(first.body.type, first.body.schema_version)
        if found and last.body.type == RunClosed.TYPE:
            opened = event_of(first, rows[0][0], found[1]).fact
            if isinstance(opened, RunOpened) and opened.supersedes in selected:
                chosen.add_event(rows[0][0])


def _add_undeclared_files(chosen: Selection, index: Index, seal: Seal) -> None:
    """Add the files that each selected campaign read, if they draw a warning."""
    for name in [each for each in chosen.versions if each.startswith("campaign/")]:
        stream = files_stream(StreamName(name).subject)
        noticed: list[Any] = list(_events(stream, index, seal))
        if any(warning_about(noticed)):
            chosen.add_stream(stream)


def _require_nothing_taken_back(chosen: Selection, index: Index, seal: Seal) -> None:
    """Refuse to vouch for what an event past the seal retracts, or no longer approves."""
    covered = covers([leaf.body for leaf in chosen.leaves.values()])
    for position, row in enumerate(index.rows(seal.size), seal.size):
        leaf = stored_leaf(row.leaf, position)
        found = CATALOG.find(leaf.body.type, leaf.body.schema_version)
        if found is None or leaf.body.type not in _TAKE_BACK:
            continue
        event = event_of(leaf, position, found[1])
        if isinstance(event.fact, ResultRetracted):
            is_touched = covered(event.fact.stream)
        else:
            is_touched = event.stream.parent in chosen.versions
        if is_touched:
            raise InputError(
                f"the receipt would leave out event {position}, which is not sealed yet "
                f"({event.fact.summary()}); first run: evalledger seal"
            )


def _add_notices(chosen: Selection, notices: Sequence[Event[Fact]]) -> None:
    """Add the notices that touch the selection, and then those that touch what they brought."""
    while notices := [each for each in notices if each.index not in chosen.leaves]:
        bodies = [leaf.body for leaf in chosen.leaves.values()]
        covered = covers(bodies)
        named = {name for body in bodies for name in body.attachments.values()}
        touching = [
            each.index
            for each in notices
            if (isinstance(each.fact, ResultRetracted) and covered(each.fact.stream))
            or (isinstance(each.fact, AttachmentErased) and each.fact.attachment in named)
        ]
        if not touching:
            return
        for position in touching:
            chosen.add_event(position)


def _attachments(
    chosen: Selection, source: LedgerSource, wanted: Callable[[str], bool]
) -> dict[str, bytes]:
    named = {name for leaf in chosen.leaves.values() for name in leaf.body.attachments.values()}
    stored = ((name, source.attachment(name)) for name in sorted(filter(wanted, named)))
    return {name: data for name, data in stored if data is not None}
