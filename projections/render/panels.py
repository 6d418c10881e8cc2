"""The panels that a page's links open: lists of events, and single events.

A page holds a bounded number of events in full. They are dealt out to the links in turn, so
that however large the ledger is, every figure leads to some, and names the others by index.
"""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ...ledger.audit.audited import Audited
from ...ledger.rules.aggregate import Event, Fact
from ..common.events import short_stream, signer_of
from ..common.links import SourceEvents
from ..report.withholding import quotable

MOST_EVENTS = 2500
MOST_LISTED = 150
_MOST_DATA = 1500
_DIGEST = re.compile("([0-9a-f]{12})[0-9a-f]{52}")


@dataclass(frozen=True)
class ListPanel:
    """The part of a page that lists the events behind a figure."""

    name: str
    about: str
    count: int
    held: Sequence[tuple[int, str]]
    """The events that have a panel, each with a line about it."""
    named: Sequence[int]


@dataclass(frozen=True)
class EventPanel:
    """The part of a page that shows one event."""

    index: int
    summary: str
    fields: Sequence[tuple[str, str]]
    rests_on: Sequence[tuple[str, int]] = ()
    data: str = ""


class Panels:
    """Collects a page's links while it is written, then supplies what they lead to."""

    def __init__(self, audited: Audited) -> None:
        self._audited = audited
        self._lists: dict[SourceEvents, str] = {}
        self._single: set[int] = set()

    def href(self, behind: SourceEvents | None) -> str | None:
        """Return the address of the panel for some events, and note that the page needs it."""
        if behind is None or not behind.indexes:
            return None
        if len(behind.indexes) > 1 or behind.notes:
            return "#" + self._lists.setdefault(behind, f"list-{len(self._lists)}")
        if (index := behind.indexes[0]) >= self._audited.replay.size:
            return None
        self._single.add(index)
        return f"#event-{index}"

    def gather(self) -> tuple[list[ListPanel], dict[int, EventPanel]]:
        """Make the panels that were linked to. The lists share the page's limit on events."""
        chosen = set(self._single)
        for turn in range(MOST_LISTED):
            dealt = {each.indexes[turn] for each in self._lists if turn < len(each.indexes)}
            if turn and len(chosen | dealt) > MOST_EVENTS:
                break
            chosen |= dealt
        events = self._events(chosen)
        return [_list(behind, name, events) for behind, name in self._lists.items()], events

    def _events(self, indexes: set[int]) -> dict[int, EventPanel]:
        audited, may_quote = self._audited, quotable(self._audited)
        streams = audited.replay.stream_at
        sound = [i for i in indexes if (stream := streams[i]) is not None and may_quote(stream)]
        found = {event.index: _event(event, audited) for event in audited.events_at(sound)}
        return {index: found.get(index) or _unsound(index, audited) for index in sorted(indexes)}


def _list(behind: SourceEvents, name: str, events: dict[int, EventPanel]) -> ListPanel:
    first = behind.indexes[:MOST_LISTED]
    notes = dict(zip(first, behind.notes, strict=False))
    held = [(i, notes.get(i) or events[i].summary) for i in first if i in events]
    named = [index for index in first if index not in events]
    return ListPanel(name, behind.about, len(behind.indexes), held, named)


def _event(event: Event[Fact], audited: Audited) -> EventPanel:
    fields = [
        ("Type", event.fact.TYPE),
        ("Stream", short_stream(event.stream)),
        ("Signed by", signer_of(event, audited)),
        ("Its clock", event.time),
        ("Id", event.id),
    ]
    data = _DIGEST.sub(r"\1…", json.dumps(event.fact.plain(), ensure_ascii=False))
    data = data if len(data) <= _MOST_DATA else f"{data[:_MOST_DATA]} …"
    cited = list(_cited(event, audited))[:20]
    return EventPanel(event.index, event.fact.summary(), fields, cited, data)


def _cited(event: Event[Fact], audited: Audited) -> Iterator[tuple[str, int]]:
    for name, ids in {**event.refs, "previous": [event.prev] if event.prev else []}.items():
        for each in ids:
            if not each.endswith("/") and (index := audited.replay.index_of(each)) is not None:
                yield name, index


def _unsound(index: int, audited: Audited) -> EventPanel:
    stream = audited.replay.stream_at[index]
    fields = [("Stream", short_stream(stream))] if stream else []
    sentence = "not shown, because it or the work that it belongs to did not pass the audit"
    return EventPanel(index, sentence, [*fields, ("Id", audited.replay.id_at(index))])
