"""The state that a cell's events add up to."""

from array import array
from collections.abc import Mapping
from functools import lru_cache
from sys import intern
from typing import NamedTuple

from ...ledger.rules.aggregate import Event
from ..formats.agentinputlab.compact import CheckpointIdentity, PairRecord
from .cell_events import (
    ABSENT,
    ArmValues,
    AttemptStep,
    CellAborted,
    CellCompleted,
    CellCompletedV2,
    CellStarted,
    CheckpointBuilt,
    PairRecorded,
    PayloadsLocked,
)
from .trial_cells import TARGET
from .trial_events import LATENCY, TRANSCRIPT, OutputGraded, OutputRecorded, TrialStarted


class Start(NamedTuple):
    """A start in a tenth of the memory, since an audit keeps every cell.

    Where systems are compared, ``unit`` is the task, ``model_slot`` the system, ``seed`` the trial.
    """

    attempt: int
    target: str
    unit: str
    model_slot: str
    seed: int
    worker: str | None

    @classmethod
    def of(cls, fact: CellStarted | TrialStarted) -> "Start":
        """Copy the fields of a start, sharing the strings that repeat."""
        if isinstance(fact, TrialStarted):
            place = TARGET, intern(fact.task), intern(fact.system), fact.trial
        else:
            place = intern(fact.target), intern(fact.unit), intern(fact.model_slot), int(fact.seed)
        return cls(fact.attempt, *place, fact.worker and intern(fact.worker))


class PendingOutput(NamedTuple):
    """An output that is recorded, and waits for its grade."""

    transcript: str | None
    """The name of its attachment."""
    metrics: Mapping[str, float]
    timed: bool = False

    @property
    def fixed(self) -> Mapping[str, float]:
        """The measured values that the grade may not give again."""
        if not self.timed:
            return self.metrics
        return {name: value for name, value in self.metrics.items() if name != LATENCY}

    def values_with(self, scores: Mapping[str, float]) -> dict[str, float]:
        """Return the cell's values, once its grade has given these scores."""
        values = {**scores, **self.metrics}
        if self.timed and LATENCY in scores:
            values[LATENCY] = scores[LATENCY]
        return values


class Cell(NamedTuple):
    """What a cell's attempts have recorded so far."""

    started: Start | None = None
    """The latest attempt's start."""
    key: str | None = None
    """Who signed that."""
    due: type[AttemptStep] | None = None
    """The next step of the running attempt; None if none is running."""
    checkpoint: CheckpointIdentity | None = None
    locked: PayloadsLocked | None = None
    pairs: Mapping[str, PairRecord] = {}
    scores: Mapping[str, float] | None = None
    """By arm, or by metric where systems are compared.

    Set on completion, when the three fields above are let go: an audit keeps every cell.
    """
    group: str | None = None
    """The checkpoint's group hash, which is kept from the completion on."""
    values: Mapping[str, ArmValues] = {}
    """What a paired cell's completion states for the plan's criteria."""
    output: PendingOutput | None = None
    absent: bool = False
    """Whether the last attempt that ended was a launch whose output did not have this cell."""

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
        return self.due is not None and attempt == self.attempts

    def settled(self, max_attempts: int) -> bool:
        """Say whether it has a result, or has used its attempts."""
        return self.scores is not None or (not self.running and self.attempts >= max_attempts)


def _shared(scores: Mapping[str, float]) -> Mapping[str, float]:
    """Return one mapping for all the cells that have these scores, to save memory."""
    # Bytes keep 0.0 apart from -0.0.
    return _unpacked(tuple(scores), array("d", scores.values()).tobytes())


@lru_cache(maxsize=1024)
def _unpacked(names: tuple[str, ...], values: bytes) -> Mapping[str, float]:
    return dict(zip(names, array("d", values), strict=True))


def evolve(cell: Cell, event: Event[AttemptStep]) -> Cell:
    """Apply a step. No later event replaces a digest, a pair, an output or a result."""
    fact = event.fact
    if cell.scores is not None:
        return cell
    if isinstance(fact, CellStarted):
        return cell._replace(started=Start.of(fact), key=intern(event.key), due=CheckpointBuilt)
    if isinstance(fact, TrialStarted):
        due = OutputRecorded if cell.output is None else OutputGraded
        return cell._replace(started=Start.of(fact), key=intern(event.key), due=due)
    if not cell.runs(fact.attempt):
        return cell
    match fact:
        case CheckpointBuilt():
            return cell._replace(checkpoint=cell.checkpoint or fact.checkpoint, due=PayloadsLocked)
        case PayloadsLocked():
            return cell._replace(locked=cell.locked or fact, due=PairRecorded)
        case PairRecorded() if fact.pair.treatment_arm_id not in cell.pairs:
            return cell._replace(pairs={**cell.pairs, fact.pair.treatment_arm_id: fact.pair})
        case CellCompleted():
            group = intern(cell.checkpoint.group_sha256) if cell.checkpoint else None
            values = fact.values if isinstance(fact, CellCompletedV2) else cell.values
            scores = _shared(fact.scores)
            return Cell(cell.started, cell.key, scores=scores, group=group, values=values)
        case OutputRecorded() if cell.output is None:
            output = PendingOutput(event.attachments.get(TRANSCRIPT), fact.metrics, fact.timed)
            return cell._replace(output=output, due=OutputGraded)
        case OutputGraded():
            scores = cell.output.values_with(fact.scores) if cell.output else fact.scores
            return Cell(cell.started, cell.key, scores=_shared(scores))
        case CellAborted():
            absent = cell.due is OutputRecorded and fact.category == ABSENT
            return cell._replace(due=None, absent=absent)
        case _:
            return cell
