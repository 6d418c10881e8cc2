"""The table of event types for a reader that only looks types up, as a receipt's verifier does.

Importing every protocol takes longer than verifying a receipt, so each is imported when one of its
types is first met.
"""

from collections.abc import Iterator
from typing import Any

from ..ledger.anchors.recorded import ANCHORS
from ..ledger.rules.aggregate import Aggregate, Catalog, Fact
from ..ledger.rules.keys import KEYS
from .notices.retractions import RETRACTIONS


class ReceiptCatalog(Catalog):
    """Finds what ``CATALOG`` finds. It has none of the guards, so no rule can be replayed by it."""

    def __init__(self) -> None:
        super().__init__([KEYS])

    def find(self, type_name: str, schema: int) -> tuple[Aggregate[Any], type[Fact]] | None:
        """Return the aggregate and the class of a type and schema, or None if it is unknown."""
        for aggregate in _likeliest_first(type_name):
            for fact in aggregate.facts:
                if (type_name, schema) == (fact.TYPE, fact.SCHEMA):
                    return aggregate, fact
        return None


def _likeliest_first(type_name: str) -> Iterator[Aggregate[Any]]:
    """Yield the aggregates that most receipts need, and then all. Only speed depends on order."""
    yield from (KEYS, ANCHORS, RETRACTIONS)
    if type_name.startswith(("run.", "results.")):
        from .run.aggregate import RUN

        yield RUN

    from .campaign.aggregates import CAMPAIGNS, CELLS
    from .campaign.gate_rules import ANSWERS, REQUESTS
    from .campaign.preflight_rules import PREFLIGHTS

    yield from (CAMPAIGNS, CELLS, REQUESTS, ANSWERS, PREFLIGHTS)

    from .catalog import CATALOG

    yield from CATALOG.aggregates
