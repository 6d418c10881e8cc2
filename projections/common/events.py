"""Finding events, and describing them."""

import re
from typing import TYPE_CHECKING

from ...ledger.errors import InputError
from ...ledger.format.names import EventId
from ...ledger.rules.aggregate import Event, Fact
from ...ledger.rules.keys import Keyed
from .resolver import resolve, typed_index

# A receipt's verifier uses this module too, and need not wait for the audit's imports.
if TYPE_CHECKING:
    from ...ledger.audit.audited import Audited

# Shorter than this, digits are taken for an index.
_SHORTEST_ID = 8


def find_event(audited: "Audited", typed: str) -> int | None:
    """Return the index for an index, an event id or its start; None if it looks like neither.

    Raises:
        InputError: It looks like one, and there is no such event.
    """
    if (index := typed_index(typed, audited.count)) is not None:
        if index not in audited.indexes():
            raise InputError(f"this excerpt withholds event {index}; see: evalledger log")
        return index
    if re.fullmatch(f"[0-9a-fA-F]{{{_SHORTEST_ID},64}}", typed):
        start = typed.lower()
        fitting = [audited.id_at(i) for i in audited.replay.indexes_of(start) if i < audited.count]
        return audited.replay.index_of(EventId(resolve(start, fitting, "event", "evalledger log")))
    if re.fullmatch("[0-9]+", typed):
        raise InputError(f"there is no event {typed}; there are {audited.count}, from 0")
    return None


def signer_of(event: Event[Fact], evidence: Keyed) -> str:
    """Name an event's signer by role, key and holder."""
    grant = evidence.keys.grants[event.key]
    return f"{grant.role} {event.key[:8]}" + (f" ({grant.holder})" if grant.holder else "")


def summary_of(event: Event[Fact], audited: "Audited") -> str:
    """Say what an event states, with a warning if its stream broke a rule."""
    failed = event.stream in audited.failed_streams
    return ("FAILED THE AUDIT; it claims: " if failed else "") + event.fact.summary()


def event_json(event: Event[Fact], evidence: Keyed) -> dict[str, object]:
    """Return an event as the commands give it in JSON."""
    grant = evidence.keys.grants[event.key]
    return {
        "index": event.index,
        "id": event.id,
        "stream": event.stream,
        "version": event.version,
        "type": event.fact.TYPE,
        "schema": event.fact.SCHEMA,
        "summary": event.fact.summary(),
        "time": event.time,
        "key": event.key,
        "role": grant.role,
        "holder": grant.holder,
        "prev": event.prev,
        "seen": event.seen,
        "refs": event.refs,
        "attachments": event.attachments,
        "data": event.fact.plain(),
    }


def audited_json(event: Event[Fact], audited: "Audited") -> dict[str, object]:
    """Return an event as JSON, marked if its stream failed the audit."""
    failed = event.stream in audited.failed_streams
    marks = {"summary": summary_of(event, audited), "stream_failed": failed}
    return event_json(event, audited) | marks


def short_stream(stream: str) -> str:
    """Cut each digest in a name to its first 12 characters."""
    return re.sub("([0-9a-f]{12})[0-9a-f]{52}", r"\1", stream)
