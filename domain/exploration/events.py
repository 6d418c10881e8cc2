"""The facts of an exploration.

The host writes ``exploration/<id>``. Each round, merge and evaluation is a *step*, and its
roles write ``exploration/<id>/<step>``. Records of ChainlessChain's keep their own spelling.
"""

from typing import Annotated, Literal

from pydantic import Field

from ...ledger.format.free_text import Verbatim
from ...ledger.format.model import Frozen
from ...ledger.rules.aggregate import Fact
from ...ledger.rules.keys import WrittenKey
from ..formats.chainlesschain.journal import Round, RoundResult
from ..formats.chainlesschain.plan import Terms
from ..formats.chainlesschain.receipts import (
    EvaluationPayload,
    ExecutionPayload,
    GradePayload,
    MergePayload,
)
from ..formats.chainlesschain.settlement import Bill
from ..formats.chainlesschain.values import Decision, Digest, Disposition, Id, Metrics, Role, Stop
from .outcomes import Reason

MAX_MESSAGE = 300
MAX_AMOUNT = 2**40

Phase = Literal["prepare", "execution", "grader", "merge", "evaluator"]
"""Whose code is running. ``prepare`` is the grader's hook, which the execution pays for."""
Refusal = Literal["tool-not-allowed", "max-tool-calls"]
# Far enough below 2^53 that the sums which later events state stay within it.
Amount = Annotated[int, Field(ge=0, le=MAX_AMOUNT)]


def payer(phase: Phase) -> Role:
    """Return the role whose budget pays for the code that runs in ``phase``."""
    return "execution" if phase == "prepare" else phase


class RoleKeys(Frozen):
    """The public key of each of the four roles."""

    execution: WrittenKey
    grader: WrittenKey
    merge: WrittenKey
    evaluator: WrittenKey


class HostFact(Fact):
    """An event that the host signs, with its runner key."""

    ROLE = "runner"


class ExplorationOpened(HostFact):
    """A live exploration began, with its terms and the keys of its roles.

    It carries ``plan`` and ``manifest``, and may carry the initial ``memory``.
    """

    TYPE = "exploration.opened"

    terms: Terms
    keys: RoleKeys

    def summary(self) -> str:
        return f"opened the exploration {self.terms.plan_id}, with {self.terms.limits}"


class ExplorationImported(HostFact):
    """An exploration that ran elsewhere was imported.

    It carries ``case``, a ChainlessChain case file, which each audit verifies again.
    """

    TYPE = "exploration.imported"

    evidence_digest: Digest
    stage: Literal["broad", "broad-complete", "deep", "frozen"]

    def summary(self) -> str:
        return f"imported a ChainlessChain exploration in the stage {self.stage}"


class RoundStarted(HostFact):
    """A round began, and reserved its share of the budget."""

    TYPE = "round.started"

    round: Round
    sharing: Annotated[int, Field(ge=1, le=8)]
    """Among how many rounds, this one included, the free budget is divided."""
    reserved: Metrics

    @property
    def step(self) -> str:
        """The step's name, which is the round's id."""
        return self.round.round_id

    def summary(self) -> str:
        line = f"branch {self.round.branch_id}" if self.round.branch_id else "the deep line"
        return f"started {self.step} on {line}, with the task {self.round.task_id}"


class MergeStarted(HostFact):
    """The merge of the branches began, and reserved the free budget."""

    TYPE = "merge.started"

    step: Id
    reserved: Metrics

    def summary(self) -> str:
        return f"started the merge {self.step}"


class EvaluationStarted(HostFact):
    """The evaluation of a memory began, and reserved the free budget."""

    TYPE = "evaluation.started"

    step: Id
    memory: Digest
    reserved: Metrics

    def summary(self) -> str:
        return f"started {self.step}, of the memory {short(self.memory)}"


class Activity(HostFact):
    """Something that a running handler did."""

    step: Id
    """The name of the round, merge or evaluation."""
    phase: Phase
    """Whose code is running. ``prepare`` is the grader's hook, which the execution pays for."""


class UsageRecorded(Activity):
    """A handler reported tokens. With zero tokens, it only notes the time used so far."""

    TYPE = "usage.recorded"

    tokens: Amount
    elapsed_ms: Amount

    def summary(self) -> str:
        return f"{self.step}, {self.phase}: {self.tokens} tokens, after {self.elapsed_ms} ms"


class ToolCalled(Activity):
    """A handler called a tool.

    The event is written before the tool runs, and carries the ``call``.
    """

    TYPE = "tool.called"

    tool: Id
    elapsed_ms: Amount

    def summary(self) -> str:
        return f"{self.step} called the tool {self.tool}"


class ToolRefused(Activity):
    """The host refused a tool call.

    It carries the ``call``, which holds the tool's name even if that is not a valid id.
    """

    TYPE = "tool.refused"

    tool: Id | None
    reason: Refusal
    elapsed_ms: Amount

    def summary(self) -> str:
        return f"{self.step} was refused the tool {self.tool or '(not an id)'}: {self.reason}"


class ToolReturned(Activity):
    """A tool returned its result, or failed. It carries the ``reply``."""

    TYPE = "tool.returned"

    call: Amount
    """Which of the handler's calls it answers, from 1."""
    failed: bool

    def summary(self) -> str:
        return f"{self.step}: tool call {self.call} {'failed' if self.failed else 'returned'}"


class Closing(HostFact):
    """The end of a step. Its reservation is released, and what it used is charged."""

    step: Id
    charged: Metrics
    """What the step used."""
    stop: Stop | None
    """Why no further round may start, counting every step so far."""


class RoundCompleted(Closing):
    """A round ended with both its execution and its grade."""

    TYPE = "round.completed"

    result: RoundResult
    disposition: Disposition

    def summary(self) -> str:
        return f"completed {self.step}: {self.disposition}"


class MergeCompleted(Closing):
    """A merge ended, with the merged memory if it succeeded."""

    TYPE = "merge.completed"

    receipt_digest: Digest
    memory: Digest | None
    """It is null if the merge failed."""

    def summary(self) -> str:
        if self.memory:
            return f"{self.step} gave {short(self.memory)}"
        return f"{self.step} failed"


class EvaluationCompleted(Closing):
    """An evaluation ended with the evaluator's decision."""

    TYPE = "evaluation.completed"

    receipt_digest: Digest
    decision: Decision

    def summary(self) -> str:
        return f"completed {self.step}: {self.decision}"


class StepAbandoned(Closing):
    """A step was interrupted, or its round ended after the exploration had stopped."""

    TYPE = "step.abandoned"

    cause: Literal["interrupted", "stopped"]

    def summary(self) -> str:
        return f"abandoned {self.step} ({self.cause}), and charged {self.charged}"


class DeepEntered(HostFact):
    """The deep stage began, from the merged memory."""

    TYPE = "deep.entered"

    merge_digest: Digest

    def summary(self) -> str:
        return "entered the deep stage"


class MemoryFrozen(HostFact):
    """The memory that the evaluator accepted became final."""

    TYPE = "memory.frozen"

    memory: Digest

    def summary(self) -> str:
        return f"froze the memory {short(self.memory)}"


class RoleStatement(Fact):
    """What a role signs for a step: its receipt, and how its handler ended.

    Attachments: those of ``answers.CONTENTS``, and ``error`` if the handler failed.
    """

    reason: Reason
    """How the handler ended. If it failed, the event may carry its traceback as ``error``."""
    message: Annotated[str, Field(max_length=MAX_MESSAGE)] | None
    """What went wrong, with credentials blanked out."""
    signature: Annotated[str, Field(max_length=86), Verbatim]
    """The role's signature of the receipt, in ChainlessChain's form."""


class RoundExecuted(RoleStatement):
    """The execution role's receipt for a round, with the provider's bill if there is one.

    It may carry the ``memory`` and the ``trace``.
    """

    TYPE = "round.executed"
    ROLE = "execution"

    payload: ExecutionPayload
    settlement: Annotated[Bill | None, Verbatim]

    def summary(self) -> str:
        memory = short(self.payload.output_memory_digest)
        outcome = f"gave the memory {memory}" if self.reason == "completed" else self.reason
        return f"executed {self.payload.round_id}: {outcome}"


class RoundGraded(RoleStatement):
    """The grader's receipt for a round. It may carry the ``result``."""

    TYPE = "round.graded"
    ROLE = "grader"

    payload: GradePayload

    def summary(self) -> str:
        return f"graded {self.payload.round_id}: {_verdict(self.payload, self.reason)}"


class MemoryMerged(RoleStatement):
    """The merge role's receipt for the merge of the branches.

    It may carry the ``memory`` and the ``resolution``.
    """

    TYPE = "memory.merged"
    ROLE = "merge"

    payload: MergePayload

    def summary(self) -> str:
        if self.reason != "completed":
            return f"failed to merge the branches: {self.reason}"
        return f"merged the branches into {short(self.payload.output_memory_digest)}"


class MemoryEvaluated(RoleStatement):
    """The evaluator's receipt for the final memory. It may carry the ``result``."""

    TYPE = "memory.evaluated"
    ROLE = "evaluator"

    payload: EvaluationPayload

    def summary(self) -> str:
        memory = short(self.payload.final_memory_digest)
        return f"evaluated {memory}: {_verdict(self.payload, self.reason)}"


Start = RoundStarted | MergeStarted | EvaluationStarted
RoleFact = RoundExecuted | RoundGraded | MemoryMerged | MemoryEvaluated

ROLE_FACTS: dict[Role, type[RoleFact]] = {
    "execution": RoundExecuted,
    "grader": RoundGraded,
    "merge": MemoryMerged,
    "evaluator": MemoryEvaluated,
}
HOST_FACTS = (
    ExplorationOpened,
    ExplorationImported,
    RoundStarted,
    MergeStarted,
    EvaluationStarted,
    UsageRecorded,
    ToolCalled,
    ToolRefused,
    ToolReturned,
    RoundCompleted,
    MergeCompleted,
    EvaluationCompleted,
    StepAbandoned,
    DeepEntered,
    MemoryFrozen,
)


def role_of(fact: RoleFact) -> Role:
    """Return the role that signs this kind of fact."""
    return next(role for role, kind in ROLE_FACTS.items() if isinstance(fact, kind))


def short(digest: str) -> str:
    """Return the first 12 hex digits of a digest, for messages and ids."""
    return digest.removeprefix("sha256:")[:12]


def _verdict(payload: GradePayload | EvaluationPayload, reason: Reason) -> str:
    if reason != "completed":
        return f"{payload.decision} ({reason})"
    return f"{payload.decision}, {payload.score_basis_points} basis points"
