"""A ledger up to some size, folded into states: the context in which the next event is judged.

The audit holds every stream in memory; the writer loads those that it reads. Both are this class.
"""

from abc import ABC, abstractmethod
from collections import OrderedDict
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, TypeVar

from ..errors import InputError
from ..format.attachments import content_of, is_erasable
from ..format.leaf import Leaf
from ..format.names import EventId
from .aggregate import Aggregate, Event, Undecidable
from .erasures import NOTICES
from .keys import KEYS, STREAM, Keys

S = TypeVar("S")
T = TypeVar("T")

_PARSED_KEPT = 64


class Stream(NamedTuple):
    """A stream's newest version and event, and the state that each aggregate has of it.

    An audit holds one for each stream, so it is made of tuples, which are small.
    """

    version: int = 0
    head: EventId | None = None
    states: tuple[tuple[Aggregate[Any], Any], ...] = ()
    opaque: bool = False
    """An event of an unknown type stands in it, so its state is unknown from there on."""
    first: EventId | None = None

    def state(self, aggregate: Aggregate[S]) -> S:
        """Return an aggregate's state of this stream."""
        for owner, state in self.states:
            if owner is aggregate:
                return state
        return aggregate.initial

    def past(self, leaf: Leaf, *, unknown: bool = False) -> "Stream":
        """Return the stream after an event that takes no effect."""
        # Entries of these two streams stand on their own, and every other stream needs them.
        opaque = self.opaque or (unknown and leaf.body.stream not in (STREAM, NOTICES))
        return Stream(leaf.body.version, leaf.id, self.states, opaque, self.first or leaf.id)

    def evolved(self, aggregate: Aggregate[Any], event: Event[Any]) -> "Stream":
        """Return the stream after an event that takes effect."""
        entry = (aggregate, aggregate.evolve(self.state(aggregate), event))
        states = self.states
        if not states or (len(states) == 1 and states[0][0] is aggregate):  # The usual case.
            states = (entry,)
        else:
            states = tuple(dict([*states, entry]).items())
        return Stream(event.version, event.id, states, self.opaque, self.first or event.id)


EMPTY = Stream()


class History(ABC):
    """The ``Context`` that rules read. A subclass says where its streams and files come from."""

    origin: str | None = None
    is_partial = False
    """True for an excerpt, in which a notice may come without those before it."""

    def __init__(self) -> None:
        self._parsed: OrderedDict[tuple[str, Callable[[bytes], Any]], Any] = OrderedDict()

    @abstractmethod
    def stream(self, name: str) -> Stream:
        """Return a stream as it stands, or ``EMPTY`` if it has no event."""
        ...

    @abstractmethod
    def streams_under(self, prefix: str) -> Iterable[str]:
        """Return the names of the streams under a prefix, oldest first."""
        ...

    @abstractmethod
    def root(self, size: int) -> bytes | None:
        """Return the root at ``size``, or None if the ledger has not been that large."""

    @abstractmethod
    def index_of(self, event_id: str) -> int | None:
        """Return an event's place in the ledger, or None if there is no such event."""
        ...

    @abstractmethod
    def stored(self, name: str) -> bytes | None:
        """Return the unchecked bytes that are kept under an attachment's name."""

    def content(self, name: str) -> bytes | None:
        """Return an attachment's content, or None if it is absent or has other bytes."""
        stored = self.stored(name)
        if stored is None:
            return None
        return content_of(name, stored)

    @property
    def keys(self) -> Keys:
        """Every key that has been granted so far."""
        return self.stream(STREAM).state(KEYS)

    def head(self, stream: str) -> EventId | None:
        """Return the id of a stream's newest event."""
        return self.stream(stream).head

    def first(self, stream: str) -> EventId | None:
        """Return the id of a stream's first event."""
        return self.stream(stream).first

    def state(self, aggregate: Aggregate[S], stream: str) -> S:
        """Return a stream's state, or raise Undecidable if it holds an unknown event."""
        folded = self.stream(stream)
        if folded.opaque:
            raise Undecidable(f"{stream} holds an event that this version cannot apply")
        # This is `Stream.state`, written out because the rules ask several times for each event.
        for owner, state in folded.states:
            if owner is aggregate:
                return state
        return aggregate.initial

    def under(self, aggregate: Aggregate[S], prefix: str) -> Mapping[str, S]:
        """Return the state of each of an aggregate's streams under a prefix."""
        names = filter(aggregate.owns, self.streams_under(prefix))
        return {name: self.state(aggregate, name) for name in names}

    def read(self, name: str | None, parse: Callable[[bytes], T]) -> T:
        """Return an attachment, checked and parsed. See ``Context.read``."""
        if name is None:
            raise InputError("the event lacks an attachment that its type needs")
        key = (name, parse)
        if key in self._parsed:
            self._parsed.move_to_end(key)
            return self._parsed[key]
        content = self.content(name)
        if content is None:
            if self.stored(name) is None:
                raise _Unreadable(f"attachment {name} is absent")
            raise _Unreadable(f"attachment {name} is damaged")
        value = parse(content)
        if not is_erasable(name):
            self._parsed[key] = value
            if len(self._parsed) > _PARSED_KEPT:
                self._parsed.popitem(last=False)
        return value

    def read_if_kept(self, name: str | None, parse: Callable[[bytes], T]) -> T | None:
        """Like :meth:`read`, but return None if the attachment is absent or damaged."""
        try:
            return self.read(name, parse)
        except _Unreadable:
            return None


class _Unreadable(Undecidable):
    pass
