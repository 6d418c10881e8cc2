"""The events of ``cell/<campaign id>/<cell id>``: the steps of each attempt at one cell."""

from typing import Annotated

from pydantic import Field

from ...ledger.format.free_text import Message, Verbatim
from ...ledger.format.model import Frozen
from ...ledger.format.strictjson import MAX_SAFE_INTEGER
from ...ledger.rules.aggregate import Fact
from ..formats.agentinputlab.compact import CheckpointIdentity, PairRecord, PayloadIdentity
from ..formats.agentinputlab.plan import PlannedCell
from ..formats.agentinputlab.types import Num, Sha
from .trial_cells import PlannedTrial

AnyCell = PlannedCell | PlannedTrial
"""A planned cell of either design."""

ABSENT = "missing"
"""The category of an abort whose cell was absent from the output of a command."""


def cells_prefix(campaign_id: str) -> str:
    """Return the prefix of the streams of a campaign's cells."""
    return f"cell/{campaign_id}/"


def cell_stream(campaign_id: str, cell: AnyCell) -> str:
    """Return the name of one planned cell's stream."""
    return cells_prefix(campaign_id) + cell.cell_id


class AttemptStep(Fact):
    """Any event of an attempt at a cell, in either design."""

    ROLE = "runner"

    attempt: Annotated[int, Field(ge=1)]
    """Which attempt at the cell this is."""


class AttemptStarted(AttemptStep):
    """The start of an attempt, in either design."""


class CellStarted(AttemptStarted):
    """A runner begins an attempt at a cell, before it does any of the work.

    It cites ``registration`` and, for live work, ``preflight``, any ``approval`` and ``anchor``.
    """

    TYPE = "cell.started"

    target: Annotated[str, Verbatim]
    """The arena and its split, as in ``helpdesk:test``."""
    unit: Annotated[str, Verbatim]
    """The task's id."""
    model_slot: Annotated[str, Verbatim]
    """The model's name in the plan."""
    seed: int | Annotated[str, Field(pattern="^[1-9][0-9]{15,999}$")]
    """It is a string if it is too large for a body's integers."""
    worker: Annotated[str | None, Verbatim]
    """A random name for the process, by which others tell whether it still lives."""

    @classmethod
    def of(cls, cell: PlannedCell, attempt: int, worker: str | None) -> "CellStarted":
        """Return the start of an attempt at a planned cell."""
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


class CheckpointBuilt(AttemptStep):
    """The task was set up in the state from which every arm runs.

    It may carry the erasable ``state``, which has the task's visible text and its group.
    """

    TYPE = "checkpoint.built"

    checkpoint: Annotated[CheckpointIdentity, Verbatim]

    def summary(self) -> str:
        return f"built the checkpoint {self.checkpoint.identity_sha256[:12]}"


class PayloadsLocked(AttemptStep):
    """Every arm's input was fixed, before any arm ran.

    It may carry the erasable ``payloads``: each arm's input, by arm id.
    """

    TYPE = "payloads.locked"

    payloads: Annotated[list[PayloadIdentity], Verbatim]
    requests: dict[str, Sha]
    """By treatment, the digest of what its pair will be asked to run."""

    def summary(self) -> str:
        return f"locked the inputs of {len(self.payloads)} arms"


class PairRecorded(AttemptStep):
    """One treatment and the baseline were run side by side.

    It may carry the erasable ``traces``, by role, and ``resources``, a list of receipts.
    """

    TYPE = "pair.recorded"

    pair: Annotated[PairRecord, Verbatim]

    def summary(self) -> str:
        return f"ran {self.pair.treatment_arm_id} beside the baseline"


class CellCompleted(AttemptStep):
    """Every pair has run, and the cell has its scores."""

    TYPE = "cell.completed"

    scores: dict[str, Num]
    """Each arm's ``valid_success``."""

    def summary(self) -> str:
        return "scored " + ", ".join(f"{arm} {score:g}" for arm, score in self.scores.items())


class ArmValues(Frozen):
    """One metric in one paired cell."""

    arms: dict[str, Num]
    """Each arm's value. The baseline's is the mean of its runs."""
    baselines: dict[str, Num]
    """By treatment, the baseline's value in the same pair."""


class CellCompletedV2(CellCompleted):
    """The same event under a plan with criteria, with the values that those are decided from."""

    SCHEMA = 2

    values: dict[str, ArmValues]
    """By metric, for each that a criterion names."""


class CellAborted(AttemptStep):
    """An attempt ended without a result.

    It may carry the erasable ``detail``, such as an answer that was refused.
    """

    TYPE = "cell.aborted"

    category: str
    """The kind of failure, such as ``timed_out`` or ``interrupted``."""
    message: Message
    """What went wrong, with credentials blanked out."""

    def summary(self) -> str:
        return f"aborted attempt {self.attempt} ({self.category}): {self.message}"


CellFact = (
    CellStarted | CheckpointBuilt | PayloadsLocked | PairRecorded | CellCompleted | CellAborted
)
