"""The state that a cell's events add up to."""

from collections.abc import Mapping
from functools import lru_cache
from sys import intern
from typing import NamedTuple

from ...ledger.rules.aggregate import Event
from ..formats.agentinputlab.compact import CheckpointIdentity, PairRecord
from .cell_events import (
    CellAborted,
    CellCompleted,
    CellFact,
    CellStarted,
    CheckpointBuilt,
    PairRecorded,
    PayloadsLocked,
)


class Start(NamedTuple):
    """A ``CellStarted`` in a tenth of the memory, since an audit keeps every cell."""

    attempt: int
    target: str
    unit: str
    model_slot: str
    seed: int
    worker: str | None

    @classmethod
    def of(cls, fact: CellStarted) -> "Start":
        """Copy the fields of a start, sharing the strings that repeat."""
        place = intern(fact.target), intern(fact.unit), intern(fact.model_slot), int(fact.seed)
        return cls(fact.attempt, *place, fact.worker and intern(fact.worker))


class Cell(NamedTuple):
    """What a cell's attempts have recorded so far."""

    started: Start | None = None
    """The latest attempt's start."""
    key: str | None = None
    """Who signed that."""
    due: type[CellFact] | None = None
    """The next step of the running attempt; None if none is running."""
    checkpoint: CheckpointIdentity | None = None
    locked: PayloadsLocked | None = None
    pairs: Mapping[str, PairRecord] = {}
    scores: Mapping[str, float] | None = None
    """Set on completion, when the three fields above are let go: an audit keeps every cell."""
    group: str | None = None
    """The checkpoint's group hash, which is kept from the completion on."""

    @property
    def attempts(self) -> int:
        """How many attempts have been started."""
        return self.started.attempt if self.started else 0

    @property
    def running(self) -> bool:
        """Whether the latest attempt has yet to end."""
        return self.due is not None

    def runs(self, attempt: int) -> bool:
        """Say whether this very attempt is running."""
        return self.running and attempt == self.attempts

    def settled(self, max_attempts: int) -> bool:
        """Say whether it has a result, or has used its attempts."""
        return self.scores is not None or (not self.running and self.attempts >= max_attempts)


@lru_cache(maxsize=1024)
def _shared(scores: tuple[tuple[str, str], ...]) -> Mapping[str, float]:
    """Return one mapping for all the cells that have these scores, to save memory.

    The scores come in hex, which keeps 0.0 apart from -0.0.
    """
    return {arm: float.fromhex(score) for arm, score in scores}


def evolve(cell: Cell, event: Event[CellFact]) -> Cell:
    """Apply a step. No later event replaces a digest, a pair or a result that is recorded."""
    fact = event.fact
    if cell.scores is not None:
        return cell
    if isinstance(fact, CellStarted):
        return cell._replace(started=Start.of(fact), key=intern(event.key), due=CheckpointBuilt)
    if not cell.runs(fact.attempt):
        return cell
    match fact:
        case CheckpointBuilt():
            return cell._replace(checkpoint=cell.checkpoint or fact.checkpoint, due=PayloadsLocked)
        case PayloadsLocked():
            return cell._replace(locked=cell.locked or fact, due=PairRecorded)
        case PairRecorded() if fact.pair.treatment_arm_id not in cell.pairs:
            return cell._replace(pairs={**cell.pairs, fact.pair.treatment_arm_id: fact.pair})
        case PairRecorded():
            return cell
        case CellCompleted():
            group = intern(cell.checkpoint.group_sha256) if cell.checkpoint else None
            scores = _shared(tuple((arm, score.hex()) for arm, score in fact.scores.items()))
            return Cell(cell.started, cell.key, scores=scores, group=group)
        case CellAborted():
            return cell._replace(due=None)
