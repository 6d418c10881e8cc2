"""The events of ``cell/<campaign id>/<cell id>``, and the state that they add up to."""

from collections.abc import Mapping
from functools import lru_cache
from sys import intern
from typing import Annotated, NamedTuple

from pydantic import Field

from ...ledger.format.strictjson import MAX_SAFE_INTEGER
from ...ledger.rules.aggregate import Event, Fact
from ..formats.agentinputlab.compact import CheckpointIdentity, PairRecord, PayloadIdentity
from ..formats.agentinputlab.plan import PlannedCell
from ..formats.agentinputlab.types import Num, Sha


def cells_prefix(campaign_id: str) -> str:
    return f"cell/{campaign_id}/"


def cell_stream(campaign_id: str, cell: PlannedCell) -> str:
    return cells_prefix(campaign_id) + cell.cell_id


class _Step(Fact):
    ROLE = "runner"

    attempt: Annotated[int, Field(ge=1)]


class CellStarted(_Step):
    """Cites ``registration`` and, for live work, ``preflight``, any ``approval`` and ``anchor``."""

    TYPE = "cell.started"

    target: str
    unit: str
    model_slot: str
    seed: int | Annotated[str, Field(pattern="^[1-9][0-9]{15,999}$")]
    """In a string if it is too large for a body."""
    worker: str | None
    """A random name for the process, by which others tell whether it still lives."""

    @classmethod
    def of(cls, cell: PlannedCell, attempt: int, worker: str | None) -> "CellStarted":
        return cls(
            attempt=attempt,
            target=cell.target_key,
            unit=cell.unit_id,
            model_slot=cell.model_slot,
            seed=cell.seed if cell.seed <= MAX_SAFE_INTEGER else str(cell.seed),
            worker=worker,
        )

    def summary(self) -> str:
        return f"began attempt {self.attempt} at {self.unit} ({self.model_slot}, seed {self.seed})"


class CheckpointBuilt(_Step):
    """May carry the erasable ``state``: a ``TrainingState``."""

    TYPE = "checkpoint.built"

    checkpoint: CheckpointIdentity

    def summary(self) -> str:
        return f"built the checkpoint {self.checkpoint.identity_sha256[:12]}"


class PayloadsLocked(_Step):
    """May carry the erasable ``payloads``: each arm's input, by arm id."""

    TYPE = "payloads.locked"

    payloads: list[PayloadIdentity]
    requests: dict[str, Sha]
    """By treatment, the digest of what its pair will be asked to run."""

    def summary(self) -> str:
        return f"locked the inputs of {len(self.payloads)} arms"


class PairRecorded(_Step):
    """May carry the erasable ``traces``, by role, and ``resources``, a list of receipts."""

    TYPE = "pair.recorded"

    pair: PairRecord

    def summary(self) -> str:
        return f"ran {self.pair.treatment_arm_id} beside the baseline"


class CellCompleted(_Step):
    TYPE = "cell.completed"

    scores: dict[str, Num]
    """Each arm's ``valid_success``."""

    def summary(self) -> str:
        return "scored " + ", ".join(f"{arm} {score:g}" for arm, score in self.scores.items())


class CellAborted(_Step):
    """May carry the erasable ``detail``, such as an answer that was refused."""

    TYPE = "cell.aborted"

    category: str
    message: str

    def summary(self) -> str:
        return f"aborted attempt {self.attempt} ({self.category}): {self.message}"


CellFact = (
    CellStarted | CheckpointBuilt | PayloadsLocked | PairRecorded | CellCompleted | CellAborted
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
        place = intern(fact.target), intern(fact.unit), intern(fact.model_slot), int(fact.seed)
        return cls(fact.attempt, *place, fact.worker and intern(fact.worker))


class Cell(NamedTuple):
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
        return self.started.attempt if self.started else 0

    @property
    def running(self) -> bool:
        return self.due is not None

    def runs(self, attempt: int) -> bool:
        return self.running and attempt == self.attempts

    def settled(self, max_attempts: int) -> bool:
        """Say whether it has a result, or has used its attempts."""
        return self.scores is not None or (not self.running and self.attempts >= max_attempts)


@lru_cache(maxsize=1024)
def _shared(scores: tuple[tuple[str, str], ...]) -> Mapping[str, float]:
    """Passes and failures repeat, so cells share their scores. Hex keeps 0.0 apart from -0.0."""
    return {arm: float.fromhex(score) for arm, score in scores}


def evolve(cell: Cell, event: Event[CellFact]) -> Cell:
    """What was recorded first stands: no later event replaces a digest, a pair or a result."""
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
