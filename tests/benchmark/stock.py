"""The benchmark's yardstick: unsigned stock ``eventsourcing`` aggregates. No ledger uses this."""

from collections.abc import Iterable, Mapping
from typing import Any
from uuid import UUID

from evalledger.ledger.store import load_eventsourcing

load_eventsourcing()

from eventsourcing.application import Application  # noqa: E402
from eventsourcing.domain import Aggregate, event  # noqa: E402
from eventsourcing.utils import Environment, EnvType  # noqa: E402


class StockStream(Aggregate):
    def __init__(self, data: Mapping[str, Any]) -> None:
        self.data = data

    @event("Recorded")
    def record(self, data: Mapping[str, Any]) -> None:
        self.data = data


class Stock(Application[UUID]):
    def __init__(self, settings: Mapping[str, str]) -> None:
        super().__init__(settings)
        self._streams: dict[str, StockStream] = {}

    def construct_env(self, name: str, env: EnvType | None = None) -> Environment:
        return Environment(name, env)

    def append(self, events: Iterable[tuple[str, Mapping[str, Any]]]) -> None:
        """Save data to named streams, in one transaction. Aggregates stay in memory."""
        touched: dict[str, StockStream] = {}
        for name, data in events:
            if name in self._streams:
                self._streams[name].record(data)
            else:
                self._streams[name] = StockStream(data)
            touched[name] = self._streams[name]
        self.save(*touched.values())
