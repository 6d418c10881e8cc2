"""An exploration's state across all its streams, and what must be written next.

The host asks here what to write, and the rules ask here what should have been written.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, cast

from ...ledger.format.signing import PublicKey
from ..formats.chainlesschain.case import Case, RoleReceipt
from ..formats.chainlesschain.digests import Json
from ..formats.chainlesschain.journal import RoundResult
from ..formats.chainlesschain.plan import ExplorationPlan, RoleManifest
from ..formats.chainlesschain.receipts import unsigned_receipt
from ..formats.chainlesschain.requests import (
    evaluation_request,
    grade_request,
    merge_request,
    run_request,
)
from ..formats.chainlesschain.values import ROLES, Metrics, Role
from .answers import CONTENTS
from .events import (
    Closing,
    EvaluationCompleted,
    MemoryEvaluated,
    MemoryMerged,
    MergeCompleted,
    Phase,
    Refusal,
    RoleFact,
    RoleKeys,
    RoundCompleted,
    RoundExecuted,
    RoundGraded,
    RoundStarted,
    StepAbandoned,
    payer,
    role_of,
    short,
)
from .state import ExplorationStep, LiveExploration, RoleEvents


def exploration_id(plan_id: str, digest: str) -> str:
    """Name an exploration by its manifest's digest, or an import by its evidence's."""
    return f"{plan_id}-{short(digest)}"


def public_keys(keys: RoleKeys) -> dict[Role, PublicKey]:
    """Parse the public key of each role."""
    written = keys.plain()
    return {role: PublicKey.parse(written[role]) for role in ROLES}


@dataclass(frozen=True)
class ExplorationView:
    """A live exploration together with its plan, its manifest and its roles' events."""

    stream: str
    live: LiveExploration
    plan: ExplorationPlan
    manifest: RoleManifest
    role_events: Callable[[str], RoleEvents]
    """Gives what the roles have signed in the step of this name."""

    @property
    def keys(self) -> Mapping[Role, PublicKey]:
        """The public key of each role."""
        return public_keys(self.live.opened.fact.keys)

    def role_fact(self, step: ExplorationStep, role: Role) -> RoleFact | None:
        """Return what a role has signed in a step, or None if it has not signed yet."""
        event = self.role_events(step.name).get(role)
        return event.fact if event else None

    def turn(self, step: ExplorationStep) -> Role | None:
        """Return the role that must sign next in a step, or None if all have signed."""
        return next((role for role in step.roles if not self.role_fact(step, role)), None)

    def limits(self, step: ExplorationStep, role: Role) -> Metrics:
        """Return what a role may use. The grader has what the execution left."""
        reserved = step.start.reserved
        if role == "grader" and (execution := self.role_fact(step, "execution")):
            return reserved.less(execution.payload.metrics)
        return reserved

    def request(self, step: ExplorationStep, role: Role) -> Json:
        """Return the request to the role whose turn it is in an open step."""
        if isinstance(step.start, RoundStarted):
            execution = self.role_fact(step, "execution")
            if role == "grader" and isinstance(execution, RoundExecuted):
                digest = self.receipt(execution)["receiptDigest"]
                return grade_request(self.manifest, execution.payload, digest)
            return run_request(self.manifest, self.plan, step.start.round)
        if role == "merge":
            return merge_request(self.manifest, self.live.journal, step.name)
        return evaluation_request(self.manifest, self.live.journal)

    def refusal(self, step: ExplorationStep, phase: Phase, tool: str | None) -> Refusal | None:
        """Say why the handler's next tool call must be refused. Only the runner has tools."""
        if phase != "execution" or tool not in self.manifest.tool_ids:
            return "tool-not-allowed"
        role = payer(phase)
        if step.meter(role).calls >= self.limits(step, role).tool_calls:
            return "max-tool-calls"
        return None

    def receipt(self, fact: RoleFact) -> Json:
        """Return a role's signed receipt in ChainlessChain's format."""
        authority = self.manifest.authorities[role_of(fact)]
        return unsigned_receipt(authority, fact.payload) | {"signature": fact.signature}

    def attachments_with(self, digest: str) -> Iterator[str]:
        """Name the attachments whose content has a digest that a plan or receipt states."""
        opened = self.live.opened.attachments
        if digest == self.plan.initial_memory_digest and "memory" in opened:
            yield opened["memory"]
        for step in self.live.steps:
            for role, event in self.role_events(step).items():
                stated = event.fact.payload.plain()
                for name, field in CONTENTS[role].items():
                    if stated[field] == digest and name in event.attachments:
                        yield event.attachments[name]

    def used(self, step: ExplorationStep) -> Metrics:
        """Add up what each role signed for or, if it has not signed, what the host recorded."""
        total = Metrics.of()
        for role in step.roles:
            if fact := self.role_fact(step, role):
                total += fact.payload.metrics
            else:
                total += step.meter(role).used
        return total

    def closing(self, step: ExplorationStep) -> Closing:
        """Return the one event that may close an open step now."""
        draft = self._outcome(step)
        after = self.live.closed(draft)
        worked_out: Json = {"stop": after.stop}
        if isinstance(draft, RoundCompleted):
            worked_out["disposition"] = after.journal.checkpoints[-1].disposition
        return draft.model_copy(update=worked_out)

    def _outcome(self, step: ExplorationStep) -> Closing:
        name, used = step.name, self.used(step)
        last = None
        if not self.turn(step):
            last = self.role_fact(step, step.roles[-1])
        if last is None:
            return StepAbandoned(step=name, charged=used, stop=None, cause="interrupted")
        digest = self.receipt(last)["receiptDigest"]
        if isinstance(last, MemoryMerged):
            memory = last.payload.output_memory_digest if last.reason == "completed" else None
            return MergeCompleted(
                step=name, charged=used, stop=None, receipt_digest=digest, memory=memory
            )
        if isinstance(last, MemoryEvaluated):
            decision = last.payload.decision
            return EvaluationCompleted(
                step=name, charged=used, stop=None, receipt_digest=digest, decision=decision
            )
        # A journal cannot be replayed with a round after its stop, so such a round counts for
        # nothing but its usage.
        if self.live.stop or not isinstance(last, RoundGraded):
            return StepAbandoned(step=name, charged=used, stop=None, cause="stopped")
        result = {
            "outputMemoryDigest": last.payload.output_memory_digest,
            "executionReceiptDigest": last.payload.execution_receipt_digest,
            "graderReceiptDigest": digest,
            "decision": last.payload.decision,
            "metrics": used,
        }
        return RoundCompleted(
            step=name,
            charged=used,
            stop=None,
            result=RoundResult.parse(result, name),
            disposition=last.payload.decision,
        )

    def case(self) -> Case:
        """Return what upstream's format can hold: completed rounds, the merge and the freeze.

        Meaningful only for an exploration that broke no rule.
        """
        journal, acceptance = self.live.journal, self.live.acceptance
        rounds = [checkpoint.round.round_id for checkpoint in journal.checkpoints]
        runs = [cast("RoundExecuted", self.role_events(name)["execution"].fact) for name in rounds]
        bills = tuple(run.settlement for run in runs if run.settlement)
        merge = evaluation = None
        if journal.merge:
            merge = self._signed(journal.merge["mergeId"], "merge")
        if journal.frozen and acceptance:
            evaluation = self._signed(acceptance.step, "evaluator")
        return Case(
            self.plan,
            self.manifest,
            {role: key.raw for role, key in self.keys.items()},
            journal,
            executions=tuple(self._signed(name, "execution") for name in rounds),
            grades=tuple(self._signed(name, "grader") for name in rounds),
            bills=bills if bills and len(bills) == len(rounds) else None,
            merge=merge,
            evaluation=evaluation,
        )

    def beyond_case(self) -> list[str]:
        """Name the steps and settlements that :meth:`case` has no place for."""
        case = self.case()
        held = {receipt.digest for receipt in case.receipts}
        left_out: list[str] = []
        for step in self.live.steps.values():
            first = self.role_fact(step, step.roles[0])
            if first is None or self.receipt(first)["receiptDigest"] not in held:
                left_out.append(step.name)
            elif isinstance(first, RoundExecuted) and first.settlement and case.bills is None:
                left_out.append(f"the settlement of {step.name}")
        return left_out

    def _signed(self, step: str, role: Role) -> RoleReceipt[Any]:
        fact = self.role_events(step)[role].fact
        return RoleReceipt(fact.payload, self.receipt(fact))
