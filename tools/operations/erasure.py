"""Erasing users' text: choose the attachments, sign why, then remove the bytes."""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial

from ...domain.run.assessment import abbreviate_list
from ...ledger.audit.audited import Audited
from ...ledger.errors import InputError, StorageError
from ...ledger.format.attachments import is_erasable
from ...ledger.format.names import StreamName
from ...ledger.rules.erasures import ERASURES, NOTICES, AttachmentErased
from ...ledger.write.writer import EventDraft, Writer
from ...projections.common.resolver import resolve
from ...projections.report.kinds import all_subjects
from ...projections.report.references import find_reference
from .caches import clear_cache
from .digest_erasure import digests_behind
from .home import Home

_BATCH = 1000
_ESCAPES = re.compile(r'(?:\\(?:u[0-9a-fA-F]{4}|["\\/bfnrt]))+')
_MOST_NESTED = 4


@dataclass(frozen=True)
class Remnant:
    """A place that will still hold some text after an erasure."""

    index: int
    attachment: str | None
    """The event's name for it; None for the event itself."""
    erasable: bool

    def __str__(self) -> str:
        return f"event {self.index}" + (f"'s {self.attachment}" if self.attachment else "")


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
        found = {d: place for d, place in found.items() if _attached(audited, containing, d)}
    if not found and containing and (kept := remaining(audited, containing, ())):
        raise InputError(f"no erasable attachment matches. {remains_sentence(kept)}")
    if not found:
        raise InputError(
            "no erasable attachment matches; plans, configs and events are kept for ever. "
            "See an event's attachments with: evalledger show INDEX"
        )
    return {**found, **digests_behind(audited, found, names)}


def remaining(audited: Audited, text: str, chosen: Collection[str]) -> list[Remnant]:
    """Return the places that will still hold ``text`` once ``chosen`` are erased."""
    attached = cache(partial(_attached, audited, text))
    found: list[Remnant] = []
    for event in audited.events():
        if _holds(f"{event.stream}\n{json.dumps(event.fact.plain(), ensure_ascii=False)}", text):
            found.append(Remnant(event.index, None, erasable=False))
        found += [
            Remnant(event.index, name, is_erasable(digest))
            for name, digest in event.attachments.items()
            if digest not in chosen and attached(digest)
        ]
    return found


def remains_sentence(remnants: Sequence[Remnant]) -> str:
    """Say where the text will stay, and whether it could be erased there."""
    advice = {False: "which cannot be erased", True: "which --containing alone would erase"}
    return " ".join(
        f"The text stays in {abbreviate_list(places)}, {words}."
        for erasable, words in advice.items()
        if (places := [str(each) for each in remnants if each.erasable == erasable])
    )


def erase(writer: Writer, home: Home, attachments: Sequence[str], reason: str) -> list[int]:
    """Sign the erasure of some attachments, and then remove their bytes.

    Return the indexes of the new events. Run again after a crash, it signs nothing twice.
    """
    writer.signer("admin")
    indexes: list[int] = []
    for start in range(0, len(attachments), _BATCH):
        events = writer.decide(
            lambda context, batch=attachments[start : start + _BATCH]: [
                EventDraft(NOTICES, AttachmentErased(attachment=name, reason=reason))
                for name in batch
                if name not in context.state(ERASURES, NOTICES)
            ]
        )
        indexes += [event.index for event in events]
    remove_signed(writer, home)
    return indexes


def remove_signed(writer: Writer, home: Home) -> list[str]:
    """Remove every attachment whose erasure is signed, now or by an interrupted run."""
    with writer.view() as context:
        signed = [name for name in context.state(ERASURES, NOTICES) if is_erasable(name)]
    try:
        writer.store.erase(signed)
        # Findings and states that were made from the text may quote it.
        clear_cache(home, writer.fingerprint)
    except StorageError as error:
        raise StorageError(
            f"{error}. The erasure is signed; to complete it, run: evalledger erase --finish"
        ) from None
    return signed


def _named_by(audited: Audited, typed: str | None) -> dict[str, tuple[int, str]]:
    if typed is None:
        return dict(_erasable(audited, audited.indexes()))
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
            own = (each for each in subject.streams if StreamName(each).subject == subject.id)
            indexes = [event.index for event in audited.events(*found.streams, *own)]
    return dict(_erasable(audited, indexes))


def _erasable(audited: Audited, indexes: Sequence[int]) -> Iterator[tuple[str, tuple[int, str]]]:
    for event in audited.events_at(indexes):
        for name, digest in event.attachments.items():
            if is_erasable(digest):
                yield digest, (event.index, name)


def _attached(audited: Audited, text: str, digest: str) -> bool:
    content = audited.context.read_if_kept(digest, bytes)
    return content is not None and _holds(content.decode(errors="surrogateescape"), text)


def _holds(content: str, text: str) -> bool:
    """Say whether ``content`` holds ``text``, as it is or escaped.

    Most content is JSON, which may escape any character, and may hold JSON in its strings.
    """
    for _ in range(_MOST_NESTED):
        if text in content or "\\" not in content:
            break
        content = _ESCAPES.sub(lambda found: json.loads(f'"{found[0]}"'), content)
    return text in content
