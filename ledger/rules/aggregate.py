"""What a protocol supplies to the ledger: facts, and two pure functions over them.

``admit`` names the rules that an event breaks. The writer refuses such an event; the audit
reports it and carries on. ``evolve`` applies an event, admitted or not, so it never refuses.
"""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Generic, Literal, NamedTuple, Protocol, Self, TypeVar, get_args

from ..errors import InputError
from ..findings import Finding, Rulebook
from ..format.model import Frozen
from ..format.names import EventId, KeyId, StreamName

Role = Literal[
    "admin", "log", "operator", "runner", "approver", "execution", "grader", "merge", "evaluator"
]
ROLES: tuple[Role, ...] = get_args(Role)


class Fact(Frozen):
    """The ``data`` of an event. A released ``(TYPE, SCHEMA)`` keeps its fields and rules.

    A later schema of a type is a subclass with a higher ``SCHEMA``, so that the code which was
    written for the earlier one applies to it too.
    """

    TYPE: ClassVar[str]
    SCHEMA: ClassVar[int] = 1
    ROLE: ClassVar[Role]
    """The role of the key that must sign it."""

    def summary(self) -> str:
        """Say in one short phrase what happened, for ``log``, ``why`` and ``verify``."""
        return self.TYPE.replace(".", " ")

    @classmethod
    def in_schema(cls, schema: int) -> type[Self]:
        """Return this class, or its subclass for a later schema of the same type.

        Raises:
            InputError: This version has no such schema.
        """
        candidates = [cls]
        for candidate in candidates:
            if (cls.TYPE, schema) == (candidate.TYPE, candidate.SCHEMA):
                return candidate
            candidates.extend(candidate.__subclasses__())
        raise InputError(f"{cls.TYPE} in schema {schema} is unknown; upgrade evalledger")

    def agrees_with(self, expected: "Fact") -> bool:
        """Say whether this fact has the type and every value of ``expected``.

        Rules use it in place of ``==``, which is false for a later schema of the same type.
        """
        if not isinstance(self, type(expected)):
            return False
        names = type(expected).model_fields
        return all(getattr(self, name) == getattr(expected, name) for name in names)


F = TypeVar("F", bound=Fact, covariant=True)
S = TypeVar("S")
T = TypeVar("T")


class Event(NamedTuple, Generic[F]):
    """An event whose signature, key and role have been checked."""

    index: int  # pyright: ignore[reportIncompatibleMethodOverride]
    id: EventId
    stream: StreamName
    version: int
    prev: EventId | None
    seen: int
    """How many events of the ledger its signer had seen."""
    key: KeyId
    time: str
    refs: Mapping[str, Sequence[str]]
    attachments: Mapping[str, str]
    fact: F

    def cites(self, name: str, reference: str | None) -> bool:
        """Say whether ``refs`` lists an event id, or a prefix of streams, under ``name``."""
        return reference in self.refs.get(name, ())


class Undecidable(Exception):
    """A rule needs an absent attachment, or a stream that holds events of an unknown type."""


class Context(Protocol):
    """The ledger as it stood before an event. Let ``Undecidable`` pass through ``admit``."""

    @property
    def origin(self) -> str | None:
        """The ledger's name, or None before its first event."""
        ...

    def root(self, size: int) -> bytes | None:
        """Return the tree's root at ``size``. A rule asks for no more than its event has seen."""
        ...

    def state(self, aggregate: "Aggregate[S]", stream: str) -> S:
        """Return the state of a stream; the initial one if it has no event."""
        ...

    def under(self, aggregate: "Aggregate[S]", prefix: str) -> Mapping[str, S]:
        """Return the state of this aggregate's streams under a prefix ending in ``/``.

        They come in the order of their first events.
        """
        ...

    def head(self, stream: str) -> EventId | None:
        """Return the id of a stream's newest event."""
        ...

    def first(self, stream: str) -> EventId | None:
        """Return the id of a stream's first event."""
        ...

    def read(self, name: str | None, parse: Callable[[bytes], T]) -> T:
        """Return an attachment, checked against its name, and parsed.

        The name must be in the ``attachments`` of this event or an earlier one: those are what a
        resumed audit hashes again.

        Plain ones are cached by name and function, so pass a module-level ``parse`` and do not
        change its result. It may raise InputError, as ``None`` for a name does.
        """
        ...

    def read_if_kept(self, name: str | None, parse: Callable[[bytes], T]) -> T | None:
        """Like :meth:`read`, but None if it is erased or absent, which the audit reports."""
        ...


Guard = Callable[[Event[Any], Context], Iterable[Finding]]


@dataclass(frozen=True, eq=False)
class Aggregate(Generic[S]):
    """One kind of stream: its event types, its state, and the rules that its events meet."""

    name: str
    streams: str
    """A regular expression for the whole names of its streams. Aggregates may share a stream."""
    facts: Sequence[type[Fact]]
    initial: S
    admit: Callable[[Event[Any], S, Context], Iterable[Finding]]
    evolve: Callable[[S, Event[Any]], S]
    """Returns a new state, and leaves the old one as it was."""
    rules: Rulebook
    review: Callable[[str, S, Context], Iterable[Finding]] | None = None
    """Called for each stream at the end of an audit, to say what is unfinished or unchecked."""
    guards: Mapping[str, Guard] = field(default_factory=dict[str, Guard])
    """By event type, rules for another aggregate's events, in every schema of that type.

    They are applied after that aggregate's ``admit``.
    """

    @staticmethod
    def of_guards(name: str, rules: Rulebook, guards: Mapping[str, Guard]) -> "Aggregate[None]":
        """Return an aggregate that has no events or state, and only guards those of others."""
        return Aggregate(
            name=name,
            streams="(?!)",  # This matches no stream.
            facts=(),
            initial=None,
            admit=lambda _event, _state, _context: (),
            evolve=lambda state, _event: state,
            rules=rules,
            guards=guards,
        )

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        return re.compile(self.streams)

    def owns(self, stream: str) -> bool:
        """Say whether a stream's name is one of this aggregate's."""
        return self._pattern.fullmatch(stream) is not None


class Catalog:
    """The closed table of event types. Nothing stored is ever used as an import path."""

    def __init__(self, aggregates: Iterable[Aggregate[Any]]) -> None:
        self.aggregates = tuple(aggregates)
        entries = [(each, fact) for each in self.aggregates for fact in each.facts]
        self._table = {(fact.TYPE, fact.SCHEMA): (each, fact) for each, fact in entries}
        if len(self._table) != len(entries):
            raise ValueError("two aggregates declare the same type and schema")
        self._require_later_schemas_to_extend_the_first()
        self._guards: dict[str, list[Guard]] = {fact.TYPE: [] for _, fact in entries}
        for aggregate in self.aggregates:
            for type_name, guard in aggregate.guards.items():
                if type_name not in self._guards:
                    raise ValueError(f"{aggregate.name} guards {type_name}, which is no event type")
                self._guards[type_name].append(guard)

    def _require_later_schemas_to_extend_the_first(self) -> None:
        """Rules recognise a fact by ``isinstance``, and would pass over an unrelated class."""
        first: dict[str, tuple[Aggregate[Any], type[Fact]]] = {}
        for type_name, schema in sorted(self._table):
            aggregate, fact = self._table[type_name, schema]
            owner, base = first.setdefault(type_name, (aggregate, fact))
            if aggregate is not owner or not issubclass(fact, base):
                raise ValueError(
                    f"schema {schema} of {type_name} must be a subclass of {base.__name__}, "
                    f"and among the facts of {owner.name}"
                )

    def guards(self, fact: Fact) -> Sequence[Guard]:
        """Return the guards of a fact's type, whatever its schema."""
        return self._guards[fact.TYPE]

    def find(self, type_name: str, schema: int) -> tuple[Aggregate[Any], type[Fact]] | None:
        """Return the aggregate and the class of a type and schema, or None if it is unknown."""
        return self._table.get((type_name, schema))
