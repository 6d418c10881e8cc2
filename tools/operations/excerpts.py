"""Export one subject of an audited ledger as an excerpt, and sign what that withholds."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from ...domain.common.canonical import canonical
from ...ledger.audit.anchors import FOLDER, loose_anchors, recorded_anchors, recorded_files
from ...ledger.audit.audited import Audited
from ...ledger.errors import EvidenceError, InputError, StorageError
from ...ledger.format import merkle
from ...ledger.format.attachments import Attachment, is_erasable
from ...ledger.format.excerpt import excerpt_lines
from ...ledger.format.names import StreamName
from ...ledger.format.note import NoteError
from ...ledger.format.seal import Seal
from ...ledger.rules import checks
from ...ledger.rules.aggregate import Context, Event, Fact
from ...ledger.rules.erasures import DONE, ERASURES, NOTICES
from ...ledger.rules.excerpts import CONTENTS, ExcerptIssued
from ...ledger.store.archive import (
    EXCERPT,
    SEAL,
    SUBJECT,
    attachment_path,
    require_unused,
    write_archive,
)
from ...ledger.store.source import Database
from ...ledger.write.writer import EventDraft, Writer
from ...ledger.write.writer_history import WriterHistory
from ...projections.excerpt.selection import ExcerptSelection
from ...projections.excerpt.statement import contents_of, issued_for
from ...projections.report.kinds import KINDS, find_subject
from .home import Home
from .ledgers import writing
from .locations import takes_events


class LedgerMoved(StorageError):
    """Since the audit, someone recorded an event that the excerpt would have to account for."""


@dataclass(frozen=True)
class WrittenExcerpt:
    """What an export put into an excerpt."""

    selection: ExcerptSelection
    unvouched: str | None
    """Why no ``excerpt.issued`` was signed, or None if one was."""
    text_shown: int
    text_withheld: int
    """These two count erasable attachments."""


@dataclass(frozen=True)
class _ExcerptEnd:
    """The seal of an excerpt, and any ``excerpt.issued`` that was recorded after the audit."""

    seal: Seal
    nodes: merkle.Nodes
    leaves: Sequence[tuple[int, bytes]] = ()
    cuts: Sequence[int] = ()
    files: Sequence[Attachment] = ()


def export_excerpt(
    audited: Audited,
    location: str,
    home: Home,
    typed: str,
    destination: Path,
    *,
    withhold: bool = False,
    keep_text: Collection[str] = (),
) -> WrittenExcerpt:
    """Write the subject that ``typed`` names, and all that it rests on.

    ``audited`` is the audit of the ledger at ``location``, with any kept seal that the excerpt must
    be tied to as its ``since``. If that ledger is live and ``home`` holds its operator and log
    keys, an ``excerpt.issued`` is recorded first. With ``withhold``, erasable attachments stay
    behind, except those of the streams in ``keep_text``, such as some cells.

    Raises:
        InputError: There is no such subject, it is not sealed, or the destination is taken.
        EvidenceError: The ledger's bytes are not those that were recorded.
        LedgerMoved: Nothing was recorded or written; audit the ledger again.
    """
    audited.require_whole()
    audited.sound()
    kind, subject = find_subject(audited, typed)
    require_unused(destination)
    _require_settled_notices(audited)
    unvouched = _why_unvouched(audited, home)
    if unvouched is None:
        selection = ExcerptSelection(audited, subject, audited.count)
        fact = issued_for(kind, subject, audited, text_withheld=withhold)
        contents = contents_of(selection, audited, sorted(keep_text) if withhold else ())
        with writing(location, home) as writer:
            attachment = Attachment.plain(canonical(contents.plain()))
            end = _issue(writer, home, audited, selection, fact, attachment)
    else:
        selection = ExcerptSelection(audited, subject, audited.size)
        shown = (event.stream for event in selection.events.values())
        if audited.seal is None or not any(name in subject.streams for name in shown):
            raise InputError(f"{subject.id} is not sealed yet; run: evalledger seal")
        end = _ExcerptEnd(audited.seal, audited.replay.tree.node)

    erased = audited.replay.stream(NOTICES).state(ERASURES)
    named: set[str] = set()
    wanted: set[str] = set()
    for event in selection.events.values():
        names = [name for name in event.attachments if not is_erasable(name) or name not in erased]
        named.update(names)
        has_text = not withhold or event.stream in keep_text
        wanted.update(name for name in names if has_text or not is_erasable(name))
    _write(audited, selection, end, sorted(wanted), destination)
    return WrittenExcerpt(selection, unvouched, sum(map(is_erasable, wanted)), len(named - wanted))


def _require_settled_notices(audited: Audited) -> None:
    """Refuse where a later audit might judge the excerpt by other facts than this export has."""
    for finding in audited.findings:
        if finding.rule is DONE:
            raise InputError("an erasure is unfinished; first run: evalledger erase --finish")
        if finding.rule is checks.KNOWN and finding.stream == NOTICES:
            raise InputError(
                f"event {finding.index} is a notice that this version cannot read, and it may "
                "touch this work; upgrade evalledger"
            )


def _why_unvouched(audited: Audited, home: Home) -> str | None:
    source = audited.source
    if not takes_events(source):
        return "this is a copy of the ledger, which takes no events"
    for role in ("operator", "log"):
        if home.signer(audited.keys.valid(role, audited.count)) is None:
            return f"no {role} key of this ledger is at hand"
    return None


def _issue(
    writer: Writer,
    home: Home,
    audited: Audited,
    selection: ExcerptSelection,
    fact: ExcerptIssued,
    contents: Attachment,
) -> _ExcerptEnd:
    """Record the ``excerpt.issued``, and return a seal of which it is the last event."""

    def decide(context: Context) -> list[EventDraft]:
        _require_unmoved(writer.store, context, audited, selection)
        return [EventDraft(NOTICES, fact, attachments={CONTENTS: contents})]

    [event] = writer.decide(decide)
    seal = _seal_up_to(writer, home, audited, event)
    leaf = next(writer.store.rows(event.index)).leaf
    nodes = _nodes_before_closing(writer.store, audited, event.index)
    return _ExcerptEnd(seal, nodes, [(event.index, leaf)], [event.seen], [contents])


def _require_unmoved(
    store: Database, context: Context, audited: Audited, selection: ExcerptSelection
) -> None:
    """Refuse if an event since the audit changes what the ``excerpt.issued`` must say.

    The cells of other campaigns change nothing, so those may go on running.
    """
    tops = {StreamName.of(*event.stream.segments[:2]) for event in selection.events.values()}
    tops.update(StreamName.of(*StreamName(name).segments[:2]) for name in selection.subject.streams)
    prefixes = {top.prefix for top in tops} | {f"{kind.name}/" for kind in KINDS if kind.tasks}
    streams = {*tops, NOTICES}
    # Reading them makes the store refuse the append if they change after this check.
    history = cast("WriterHistory", context)
    for stream in streams:
        history.head(stream)
    for prefix in prefixes:
        history.streams_under(prefix)
    for stream in store.streams_between(audited.count, history.size):
        if stream in streams or stream.startswith(tuple(prefixes)):
            raise LedgerMoved(
                "this work, or work that may be related, is being recorded just now, so an excerpt "
                "could not account for it; try again when that has ended"
            )


def _seal_up_to(writer: Writer, home: Home, audited: Audited, event: Event[Fact]) -> Seal:
    """Seal the ledger. If others have appended since ``event``, sign the tree that ends with it."""
    newest, size = writer.seal(), event.index + 1
    if newest.size == size:
        return newest
    log_key = home.signer(audited.keys.valid("log", size))
    assert log_key is not None
    return Seal.sign(newest.origin, size, merkle.root(writer.store.node, size), log_key)


def _nodes_before_closing(store: Database, audited: Audited, size: int) -> merkle.Nodes:
    """Return the nodes of the first ``size`` events: the audited ones, and any recorded since."""
    edge = audited.replay.tree.edge.copy()
    later: dict[tuple[int, int], bytes] = {}
    for end in range(audited.count + 1, size + 1):
        completed = edge.append(store.node(0, end))
        later.update(((height, end), node) for height, node in enumerate(completed))
    if edge.root() != merkle.root(store.node, size):
        raise EvidenceError("the ledger changed while it was read; see: evalledger audit")
    return lambda height, end: later.get((height, end)) or audited.replay.tree.node(height, end)


def _write(
    audited: Audited,
    selection: ExcerptSelection,
    end: _ExcerptEnd,
    attachments: Sequence[str],
    destination: Path,
) -> None:
    anchors = [each for each in recorded_anchors(audited) if each.index in selection.events]
    loose = loose_anchors(audited)
    cuts = {event.seen for event in selection.events.values()}
    cuts.update(end.cuts, (each.fact.size for each in anchors), _sealed_sizes(loose.values()))
    if audited.since is not None:
        cuts.add(audited.since.size)

    def leaves() -> Iterator[tuple[int, bytes]]:
        yield from audited.leaves(selection.events)
        yield from end.leaves

    def files() -> Iterator[tuple[str, bytes]]:
        yield SEAL, bytes(end.seal)
        yield SUBJECT, f"{selection.subject.id}\n".encode()
        yield from loose.items()
        for name, data in recorded_files(audited.context, anchors).items():
            yield f"{FOLDER}/{name}", data
        for each in end.files:
            yield attachment_path(each.name), each.stored
        for name in attachments:
            if (stored := audited.source.attachment(name)) is not None:
                yield attachment_path(name), stored

    lines = excerpt_lines(leaves(), end.seal.size, cuts, end.nodes)
    write_archive(destination, lines, files(), EXCERPT)


def _sealed_sizes(files: Collection[bytes]) -> Iterator[int]:
    for data in files:
        with suppress(NoteError):
            yield Seal.parse(data).size
