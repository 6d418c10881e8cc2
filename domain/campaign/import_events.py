"""``import/<campaign id>``: the agentinputlab run directories that an import came from.

The cells' own events hold the results. These say which directories, or shards, they were read
from, and what was amiss there.
"""

from typing import Annotated

from pydantic import Field

from ...ledger.format.model import Count, Frozen
from ...ledger.rules.aggregate import Fact
from ..formats.agentinputlab.plan import CellPlan
from ..formats.agentinputlab.types import Sha

MAX_DOUBTS = 20


def import_stream(campaign_id: str) -> str:
    """Return the name of the stream that lists an imported campaign's sources."""
    return f"import/{campaign_id}"


class Shard(Frozen):
    """Which part of a plan a run directory holds."""

    index: Count
    count: Count


class SourceRead(Fact):
    """One run directory was imported. It follows its cells, and cites ``registration``."""

    TYPE = "import.source_read"
    ROLE = "runner"

    identity_hash: Sha
    """The digest by which agentinputlab knows the run."""
    plan_hash: Sha
    driver_hash: Sha
    """The digest of the driver's fingerprint, perhaps with a guard that is not kept here."""
    shard: Shard | None
    results: Count
    """How many results the directory holds."""
    result_set_hash: Sha
    """The digest of its result files. It covers their times, so an audit cannot recompute it."""
    prerequisites: Sha | None
    """The digest of their content, unless the source does not say."""
    doubts: Annotated[list[str], Field(max_length=MAX_DOUBTS)]
    """Where its event log, its index and its result files disagreed."""

    def summary(self) -> str:
        part = f"shard {self.shard.index} of {self.shard.count}" if self.shard else "the run"
        return f"read {self.results:,} results from {part}, {self.identity_hash[:12]}"

    def part_of(self, whole: CellPlan) -> CellPlan:
        """Return the cells of the whole plan that this directory was meant to hold."""
        if self.shard is None:
            return whole
        return whole.shard(self.shard.index, self.shard.count)
