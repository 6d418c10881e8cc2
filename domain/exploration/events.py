"""The facts of an exploration.

The host writes ``exploration/<id>``. Each round, merge and evaluation is a *step*, and its
roles write ``exploration/<id>/<step>``. Records of ChainlessChain's keep their own spelling.
"""

from typing import Annotated, Literal

from pydantic import Field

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
    return "execution" if phase == "prepare" else phase


class RoleKeys(Frozen):
    execution: WrittenKey
    grader: WrittenKey
    merge: WrittenKey
    evaluator: WrittenKey


class HostFact(Fact):
    ROLE = "runner"


class ExplorationOpened(HostFact):
    """Attachments: ``plan``, ``manifest``, and optionally the initial ``memory``."""

    TYPE = "exploration.opened"

    terms: Terms
    keys: RoleKeys

    def summary(self) -> str:
        return f"opened the exploration {self.terms.plan_id}, with {self.terms.limits}"


class ExplorationImported(HostFact):
    """Attachment: ``case``, a ChainlessChain case file."""

    TYPE = "exploration.imported"

    evidence_digest: Digest
    stage: Literal["broad", "broad-complete", "deep", "frozen"]

    def summary(self) -> str:
        return f"imported a ChainlessChain exploration in the stage {self.stage}"


class RoundStarted(HostFact):
    TYPE = "round.started"

    round: Round
    sharing: Annotated[int, Field(ge=1, le=8)]
    """Among how many rounds, this one included, the free budget is divided."""
    reserved: Metrics

    @property
    def step(self) -> str:
        return self.round.round_id

    def summary(self) -> str:
        line = f"branch {self.round.branch_id}" if self.round.branch_id else "the deep line"
        return f"started {self.step} on {line}, with the task {self.round.task_id}"


class MergeStarted(HostFact):
    TYPE = "merge.started"

    step: Id
    reserved: Metrics

    def summary(self) -> str:
        return f"started the merge {self.step}"


class EvaluationStarted(HostFact):
    TYPE = "evaluation.started"

    step: Id
    memory: Digest
    reserved: Metrics

    def summary(self) -> str:
        return f"started {self.step}, of the memory {short(self.memory)}"


class Activity(HostFact):
    """Something that a running handler did."""

    step: Id
    phase: Phase


class UsageRecorded(Activity):
    """Tokens as the handler reports them. With none, it only notes the time used so far."""

    TYPE = "usage.recorded"

    tokens: Amount
    elapsed_ms: Amount

    def summary(self) -> str:
        return f"{self.step}, {self.phase}: {self.tokens} tokens, after {self.elapsed_ms} ms"


class ToolCalled(Activity):
    """Written before the tool runs. Attachment: ``call``."""

    TYPE = "tool.called"

    tool: Id
    elapsed_ms: Amount

    def summary(self) -> str:
        return f"{self.step} called the tool {self.tool}"


class ToolRefused(Activity):
    """Attachment: ``call``, which also holds a name that is no id."""

    TYPE = "tool.refused"

    tool: Id | None
    reason: Refusal
    elapsed_ms: Amount

    def summary(self) -> str:
        return f"{self.step} was refused the tool {self.tool or '(not an id)'}: {self.reason}"


class ToolReturned(Activity):
    """Attachment: ``reply``."""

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
    stop: Stop | None
    """Why no further round may start, counting every step so far."""


class RoundCompleted(Closing):
    TYPE = "round.completed"

    result: RoundResult
    disposition: Disposition

    def summary(self) -> str:
        return f"completed {self.step}: {self.disposition}"


class MergeCompleted(Closing):
    TYPE = "merge.completed"

    receipt_digest: Digest
    memory: Digest | None
    """None if the merge failed."""

    def summary(self) -> str:
        return f"{self.step} " + (f"gave {short(self.memory)}" if self.memory else "failed")


class EvaluationCompleted(Closing):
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
    TYPE = "deep.entered"

    merge_digest: Digest

    def summary(self) -> str:
        return "entered the deep stage"


class MemoryFrozen(HostFact):
    TYPE = "memory.frozen"

    memory: Digest

    def summary(self) -> str:
        return f"froze the memory {short(self.memory)}"


class RoleStatement(Fact):
    """A role's word on a step: its receipt's payload and signature, and how its handler ended.

    Attachments: those of ``answers.CONTENTS``, and ``error`` if the handler failed.
    """

    reason: Reason
    message: Annotated[str, Field(max_length=MAX_MESSAGE)] | None
    """What went wrong, redacted."""
    signature: Annotated[str, Field(max_length=86)]


class RoundExecuted(RoleStatement):
    TYPE = "round.executed"
    ROLE = "execution"

    payload: ExecutionPayload
    settlement: Bill | None

    def summary(self) -> str:
        memory = short(self.payload.output_memory_digest)
        outcome = f"gave the memory {memory}" if self.reason == "completed" else self.reason
        return f"executed {self.payload.round_id}: {outcome}"


class RoundGraded(RoleStatement):
    TYPE = "round.graded"
    ROLE = "grader"

    payload: GradePayload

    def summary(self) -> str:
        return f"graded {self.payload.round_id}: {_verdict(self.payload, self.reason)}"


class MemoryMerged(RoleStatement):
    TYPE = "memory.merged"
    ROLE = "merge"

    payload: MergePayload

    def summary(self) -> str:
        if self.reason != "completed":
            return f"failed to merge the branches: {self.reason}"
        return f"merged the branches into {short(self.payload.output_memory_digest)}"


class MemoryEvaluated(RoleStatement):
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
    return next(role for role, kind in ROLE_FACTS.items() if isinstance(fact, kind))


def short(digest: str) -> str:
    return digest.removeprefix("sha256:")[:12]


def _verdict(payload: GradePayload | EvaluationPayload, reason: Reason) -> str:
    if reason != "completed":
        return f"{payload.decision} ({reason})"
    return f"{payload.decision}, {payload.score_basis_points} basis points"
