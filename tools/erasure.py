"""Erasing users' text: choose the attachments, sign why, then remove the bytes."""

import json
import re
from collections.abc import Collection, Iterator, Sequence

from ..ledger.attachments import is_erasable
from ..ledger.audited import Audited
from ..ledger.erasures import ERASURES, NOTICES, AttachmentErased
from ..ledger.errors import InputError, StorageError
from ..ledger.writer import Draft, Writer
from ..projections.kinds import all_subjects
from ..projections.references import find_reference
from ..projections.subjects import resolve

_BATCH = 1000


def choose(
    audited: Audited, typed: Sequence[str], names: Collection[str], containing: str | None
) -> dict[str, tuple[int, str]]:
    """Return erasable attachments, each with the index of an event and its name for it there."""
    if containing == "" or not (typed or containing):
        raise InputError(
            "say what to erase: an attachment, an event, a stream or --containing TEXT"
        )
    found: dict[str, tuple[int, str]] = {}
    for each in typed or [None]:
        found |= _named_by(audited, each)
    if names:
        found = {digest: place for digest, place in found.items() if place[1] in names}
    if containing:
        spellings = _spellings(containing)
        contents = ((digest, audited.context.read_if_kept(digest, bytes)) for digest in found)
        found = {d: found[d] for d, text in contents if text and any(s in text for s in spellings)}
    if not found:
        raise InputError(
            "no erasable attachment matches; plans, configs and events are kept for ever. "
            "See an event's attachments with: evalledger show INDEX"
        )
    return found


def erase(writer: Writer, attachments: Sequence[str], reason: str) -> list[int]:
    """Return the indexes of the new events. Run again after a crash, it signs nothing twice."""
    writer.signer("admin")
    indexes: list[int] = []
    for start in range(0, len(attachments), _BATCH):
        events = writer.decide(
            lambda context, batch=attachments[start : start + _BATCH]: [
                Draft(NOTICES, AttachmentErased(attachment=name, reason=reason))
                for name in batch
                if name not in context.state(ERASURES, NOTICES)
            ]
        )
        indexes += [event.index for event in events]
    remove_signed(writer)
    return indexes


def remove_signed(writer: Writer) -> list[str]:
    """Remove every attachment whose erasure is signed, now or by an interrupted run."""
    with writer.view() as context:
        signed = [name for name in context.state(ERASURES, NOTICES) if is_erasable(name)]
    try:
        writer.store.erase(signed)
    except StorageError as error:
        raise StorageError(
            f"{error}. The erasure is signed; to complete it, run: evalledger erase --finish"
        ) from None
    return signed


def _named_by(audited: Audited, typed: str | None) -> dict[str, tuple[int, str]]:
    if typed is None:
        return dict(_erasable(audited, range(audited.count)))
    if typed.startswith("sha256:"):
        raise InputError(f"{typed} is a plain attachment, which rules need; it cannot be erased")
    if re.match("hmac-sha256:[0-9a-f]{8}", typed):
        every = _named_by(audited, None)
        digest = resolve(typed, every, "attachment", "evalledger show INDEX")
        return {digest: every[digest]}
    found = find_reference(audited, typed)
    indexes = found.indexes
    for _, subject in all_subjects(audited):
        if found.streams == [f"{subject.kind}/{subject.id}"]:
            # A campaign's text is in its cells. Its gates and preflight are not its own.
            own = (each for each in subject.streams if each.split("/")[1] == subject.id)
            indexes = [event.index for event in audited.events(*found.streams, *own)]
    return dict(_erasable(audited, indexes))


def _erasable(audited: Audited, indexes: Sequence[int]) -> Iterator[tuple[str, tuple[int, str]]]:
    for event in audited.events_at(indexes):
        for name, digest in event.attachments.items():
            if is_erasable(digest):
                yield digest, (event.index, name)


def _spellings(text: str) -> set[bytes]:
    """Most attachments are JSON, where quotes and line ends, and maybe more, are escaped."""
    escaped = [json.dumps(text, ensure_ascii=only)[1:-1] for only in (True, False)]
    twice = [json.dumps(each, ensure_ascii=False)[1:-1] for each in escaped]
    return {each.encode(errors="surrogateescape") for each in (text, *escaped, *twice)}
