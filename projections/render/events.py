"""An event as a page shows it: a sentence, what it rests on, and its JSON."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from ...ledger.audit.audited import Audited
from ...ledger.rules.aggregate import Event, Fact
from ..common.events import short_stream, signer_of

_MOST_CITED = 20


@dataclass(frozen=True)
class EventCard:
    """One event, in words. Of an event that may not be quoted, it has only the id and stream."""

    index: int
    id: str
    stream: str | None
    summary: str
    type: str = ""
    signer: str = ""
    time: str = ""
    rests_on: Sequence[tuple[str, int]] = ()
    """The events that it cites, each under the name that it gives them."""
    covers: Sequence[tuple[str, str]] = ()
    """The prefixes of streams that it cites as a whole."""
    fact: Fact | None = None

    @property
    def fields(self) -> list[tuple[str, str]]:
        """What is known of it besides its data."""
        fields = [
            ("Type", self.type),
            ("Stream", short_stream(self.stream or "")),
            ("Signed by", self.signer),
            ("Its clock", self.time),
            ("Id", self.id),
        ]
        return [(label, value) for label, value in fields if value]

    def data(self, most: int, indent: int | None = None) -> str:
        """Return its data as JSON, with digests shortened, cut to about ``most`` characters."""
        plain = self.fact and self.fact.plain()
        text = short_stream(json.dumps(plain, ensure_ascii=False, indent=indent))
        return text if len(text) <= most else f"{text[:most]} …"


def stream_at(audited: Audited, index: int) -> str | None:
    """Return the stream of an event that took effect, or None. The index may lie past the end."""
    if index >= audited.count:
        return None
    return audited.stream_at(index)


def read_cards(
    audited: Audited, indexes: Iterable[int], may_quote: Callable[[str], bool]
) -> dict[int, EventCard]:
    """Describe some events, in order. ``may_quote`` says which streams may be shown."""
    wanted = sorted(set(indexes))
    sound = [i for i in wanted if (stream := stream_at(audited, i)) and may_quote(stream)]
    found = {event.index: card_of(event, audited) for event in audited.events_at(sound)}
    return {index: found.get(index) or _unsound(index, audited) for index in wanted}


def card_of(event: Event[Fact], audited: Audited) -> EventCard:
    """Describe an event that may be quoted."""
    covers = [(name, each) for name, ids in event.refs.items() for each in ids if each[-1:] == "/"]
    return EventCard(
        event.index,
        event.id,
        event.stream,
        event.fact.summary(),
        event.fact.TYPE,
        signer_of(event, audited),
        event.time,
        list(_cited(event, audited))[:_MOST_CITED],
        covers[:_MOST_CITED],
        event.fact,
    )


def _cited(event: Event[Fact], audited: Audited) -> Iterator[tuple[str, int]]:
    for name, ids in {**event.refs, "previous": [event.prev] if event.prev else []}.items():
        for each in ids:
            if not each.endswith("/") and (index := audited.index_of(each)) is not None:
                yield name, index


def _unsound(index: int, audited: Audited) -> EventCard:
    sentence = "not shown, because it or the work that it belongs to did not pass the audit"
    return EventCard(index, audited.id_at(index), stream_at(audited, index), sentence)
