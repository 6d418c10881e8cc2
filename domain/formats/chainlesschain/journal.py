"""The protocol's state machine: broad rounds, a merge, deep rounds, a freeze.

A journal never changes. Each move has a ``why_not`` method that names what stands against it,
and a method that makes the move without refusing. Case files and native explorations both
replay through it, so they agree on every decision, stop and digest.
"""

from collections.abc import Container, Iterator
from dataclasses import dataclass, field, replace
from typing import Self

from ....ledger.format.strictjson import MAX_SAFE_INTEGER
from .digests import Json, with_digest
from .plan import Terms
from .values import (
    CamelCaseRecord,
    Decision,
    Digest,
    Disposition,
    Id,
    Metrics,
    RoundStage,
    Stage,
    Stop,
)

UNSIGNED = {"authenticated": False, "qualifiesForPromotion": False}
"""The flags on every record of the journal. No digest of that record covers them."""


class Round(CamelCaseRecord):
    """What a round sets out to do."""

    round_id: Id
    stage: RoundStage
    branch_id: Id | None
    task_id: Id
    input_memory_digest: Digest


class RoundResult(CamelCaseRecord):
    """What came of a round, according to its two receipts."""

    output_memory_digest: Digest
    execution_receipt_digest: Digest
    grader_receipt_digest: Digest
    decision: Decision
    metrics: Metrics


@dataclass(frozen=True)
class RoundCheckpoint:
    """A completed round. ``record`` is upstream's form of it."""

    round: Round
    result: RoundResult
    disposition: Disposition
    record: Json

    @property
    def digest(self) -> str:
        """The checkpoint's own digest, by which other records name it."""
        return self.record["checkpointDigest"]

    @property
    def memory(self) -> str:
        """The memory that the next round on this line starts from."""
        return self.record["effectiveMemoryDigest"]


def why_not_accept(status: str, input_memory: str, output_memory: str) -> Iterator[str]:
    """Say why a grader may not accept an execution."""
    if status != "succeeded":
        yield f"the execution's status is {status}, so it cannot be accepted"
    elif output_memory == input_memory:
        yield "the memory is unchanged, so it cannot be accepted"


def stop_for(plan: Terms, spent: Metrics, rounds: int, no_gain: int) -> Stop | None:
    """Return the first reason to start no further round."""
    if spent.reaches(plan.limits):
        return "budget-exhausted"
    if rounds >= plan.max_rounds:
        return "max-rounds"
    if no_gain >= plan.max_consecutive_no_gain:
        return "consecutive-no-gain"
    return None


@dataclass(frozen=True)
class ExplorationJournal:
    """The completed rounds, the merge and the freeze of an exploration so far."""

    plan: Terms
    stage: Stage = "broad"
    checkpoints: tuple[RoundCheckpoint, ...] = ()
    totals: Metrics = field(default_factory=Metrics.of)
    """The usage of completed rounds only."""
    no_gain: int = 0
    stop: Stop | None = None
    merge: Json | None = None
    frozen: Json | None = None

    def line(self, branch: str | None) -> list[RoundCheckpoint]:
        """Return the checkpoints of a branch, or of the deep stage for None."""
        return [each for each in self.checkpoints if each.round.branch_id == branch]

    def head(self, branch: str | None) -> str | None:
        """Return the newest memory of a branch, or of the deep stage once there is a merge."""
        if line := self.line(branch):
            return line[-1].memory
        if branch is not None:
            return self.plan.initial_memory_digest
        return self.merge["outputMemoryDigest"] if self.merge else None

    def why_not_start(self, round_: Round, tasks: Container[str]) -> Iterator[str]:
        """Say why this round cannot start now. ``tasks`` are the plan's training tasks."""
        branch = round_.branch_id
        if self.stop:
            yield f"the exploration has stopped: {self.stop}"
        if any(each.round.round_id == round_.round_id for each in self.checkpoints):
            yield f"the round id {round_.round_id} is already used"
        if round_.task_id not in tasks:
            yield f"the task {round_.task_id} is not among the plan's training tasks"
        if round_.stage != self.stage:
            yield f"a {round_.stage} round cannot start in the stage {self.stage}"
        elif round_.stage == "deep" and branch is not None:
            yield "a deep round has no branch"
        elif round_.stage == "broad" and branch not in self.plan.broad_branch_ids:
            yield f"the plan has no branch {branch}"
        elif round_.input_memory_digest != self.head(branch):
            yield "the input memory is not the newest of its line"

    def why_not_complete(self, round_: Round, result: RoundResult) -> Iterator[str]:
        """Say why this result cannot complete the round."""
        if result.decision == "accept":
            memories = round_.input_memory_digest, result.output_memory_digest
            yield from why_not_accept("succeeded", *memories)
        if max((self.totals + result.metrics).amounts) > MAX_SAFE_INTEGER:
            yield "a total passes 2^53-1"

    def completed(self, round_: Round, result: RoundResult) -> Self:
        """Return the journal with a checkpoint for this round, and with any stop that follows."""
        totals = self.totals + result.metrics
        disposition = "rejected-budget" if totals.exceeds(self.plan.limits) else result.decision
        accepted = disposition == "accept"
        memory = result.output_memory_digest if accepted else round_.input_memory_digest
        sequence = len(self.checkpoints) + 1
        fields = {
            **self._plan_digests(),
            "sequence": sequence,
            **round_.plain(),
            **result.plain(),
            "accepted": accepted,
            "effectiveMemoryDigest": memory,
            "disposition": disposition,
            "aggregateMetrics": totals.plain(),
        }
        record = with_digest("checkpoint/v1", "checkpointDigest", fields) | UNSIGNED
        no_gain = 0 if accepted else self.no_gain + 1
        return replace(
            self,
            checkpoints=(*self.checkpoints, RoundCheckpoint(round_, result, disposition, record)),
            totals=totals,
            no_gain=no_gain,
            stop=stop_for(self.plan, totals, sequence, no_gain) or self.stop,
        )

    def why_not_merge(self) -> Iterator[str]:
        """Say why the branches cannot be merged now."""
        if self.stage != "broad":
            yield f"the branches cannot be merged in the stage {self.stage}"
        if idle := [branch for branch in self.plan.broad_branch_ids if not self.line(branch)]:
            yield f"every branch needs a completed round first; none on {', '.join(idle)}"

    def branch_heads(self) -> list[Json]:
        """Return the last checkpoint and memory of each branch that has run, in plan order."""
        return [
            {
                "branchId": branch,
                "checkpointDigest": line[-1].digest,
                "memoryDigest": line[-1].memory,
            }
            for branch in self.plan.broad_branch_ids
            if (line := self.line(branch))
        ]

    def merged(self, merge_id: str, memory: str, receipt_digest: str) -> Self:
        """Return the journal after the branches were merged into ``memory``."""
        fields = {
            "planDigest": self.plan.plan_digest,
            "mergeId": merge_id,
            "baseMemoryDigest": self.plan.initial_memory_digest,
            "branchCheckpoints": self.branch_heads(),
            "outputMemoryDigest": memory,
            "conflictResolutionReceiptDigest": receipt_digest,
        }
        merge = with_digest("merge/v1", "mergeDigest", fields) | UNSIGNED
        return replace(self, stage="broad-complete", merge=merge)

    @property
    def merge_digest(self) -> str | None:
        """The digest of the merge's record, or None before the merge."""
        return self.merge["mergeDigest"] if self.merge else None

    @property
    def merge_receipt_digest(self) -> str | None:
        """The digest of the merge role's receipt, or None before the merge."""
        return self.merge["conflictResolutionReceiptDigest"] if self.merge else None

    @property
    def last_checkpoint_digest(self) -> str | None:
        """The digest of the newest checkpoint, or None if there is none."""
        return self.checkpoints[-1].digest if self.checkpoints else None

    def why_not_enter_deep(self, merge_digest: str | None) -> Iterator[str]:
        """Say why the deep stage cannot begin from this merge."""
        if self.stage != "broad-complete":
            yield f"the deep stage follows a merge; the stage is {self.stage}"
        elif merge_digest != self.merge_digest:
            yield "the merge named is not this exploration's"
        if self.stop:
            yield f"the exploration has stopped: {self.stop}"

    def deep(self) -> Self:
        """Return the journal in the deep stage."""
        return replace(self, stage="deep", no_gain=0)

    def why_not_freeze(self, memory: str) -> Iterator[str]:
        """Say why ``memory`` can be neither evaluated nor frozen."""
        if self.stage != "deep":
            yield f"a memory is evaluated and frozen in the stage deep, not {self.stage}"
        elif not self.line(None):
            yield "a deep round must be completed first"
        elif memory != self.head(None):
            yield "the final memory is not the newest of the deep stage"

    def froze(self, memory: str, receipt_digest: str) -> Self:
        """Return the journal after ``memory`` was frozen on the evaluator's receipt."""
        fields = {
            **self._plan_digests(),
            "mergeDigest": self.merge_digest,
            "finalCheckpointDigest": self.last_checkpoint_digest,
            "finalMemoryDigest": memory,
            "evaluatorReceiptDigest": receipt_digest,
            "totalRounds": len(self.checkpoints),
            "aggregateMetrics": self.totals.plain(),
            "stopReason": self.stop,
        }
        frozen = with_digest("frozen-memory/v1", "frozenMemoryDigest", fields) | UNSIGNED
        return replace(self, stage="frozen", frozen=frozen)

    def snapshot(self) -> Json:
        """Return the journal as ChainlessChain's recovery snapshot."""
        fields = {
            "planDigest": self.plan.plan_digest,
            "stage": self.stage,
            "checkpoints": [each.record for each in self.checkpoints],
            "merge": self.merge,
            "frozen": self.frozen,
        }
        return with_digest("recovery-snapshot/v1", "snapshotDigest", fields) | UNSIGNED

    def _plan_digests(self) -> Json:
        return {
            "planDigest": self.plan.plan_digest,
            "suiteDigest": self.plan.suite_digest,
            "trainingPartitionDigest": self.plan.training_partition_digest,
            "environmentDigest": self.plan.environment_digest,
        }
