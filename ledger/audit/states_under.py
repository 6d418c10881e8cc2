"""The states of very many streams as a mapping, which loads each only as it is read."""

from collections.abc import ItemsView, Iterator, Mapping, ValuesView
from typing import TypeVar

from ..rules.aggregate import Aggregate
from .stream_states import StreamStates

S = TypeVar("S")


class StatesUnder(Mapping[str, S]):
    """The state of each of an aggregate's streams under a prefix, oldest first."""

    def __init__(self, streams: StreamStates, aggregate: Aggregate[S], prefix: str) -> None:
        self._streams, self._aggregate, self._prefix = streams, aggregate, prefix

    def __getitem__(self, name: str) -> S:
        if not (name.startswith(self._prefix) and self._aggregate.owns(name)):
            raise KeyError(name)
        return self._streams[name].state(self._aggregate)

    def __iter__(self) -> Iterator[str]:
        return filter(self._aggregate.owns, self._streams.names_under(self._prefix))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __bool__(self) -> bool:
        return any(True for _ in self)

    def in_order(self) -> Iterator[tuple[str, S]]:
        """Yield each name with its state, without looking the name up."""
        for name, record in self._streams.records_under(self._prefix):
            if self._aggregate.owns(name):
                yield name, record.stream.state(self._aggregate)

    def items(self) -> ItemsView[str, S]:
        return _Items(self)

    def values(self) -> ValuesView[S]:
        return _Values(self)


class _Items(ItemsView[str, S]):
    def __init__(self, states: StatesUnder[S]) -> None:
        super().__init__(states)
        self._states = states

    def __iter__(self) -> Iterator[tuple[str, S]]:
        return self._states.in_order()


class _Values(ValuesView[S]):
    def __init__(self, states: StatesUnder[S]) -> None:
        super().__init__(states)
        self._states = states

    def __iter__(self) -> Iterator[S]:
        return (state for _, state in self._states.in_order())
