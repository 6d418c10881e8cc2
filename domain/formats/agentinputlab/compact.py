"""The parts of a cell that its events hold: digests and numbers, and none of the user's text.

Whatever the plan and the locks already say is left out. ``CellTerms`` rebuilds the rest.
"""

from typing import Any, Self

from ....ledger.format.model import Frozen
from .compare import differences
from .exchange import (
    BridgeAnswer,
    Checkpoint,
    EligibleFamilies,
    Metrics,
    Payload,
    Role,
    SelectorFields,
    Usage,
)
from .features import PreAction, pre_action
from .types import GroupHash, Printable, Sha, group_hash


class CheckpointIdentity(Frozen):
    """The digests and features of a checkpoint, without its text."""

    identity_sha256: Sha
    group_sha256: GroupHash
    origin_state_hash: Sha
    replay_identity: Sha
    eligible_families: EligibleFamilies | None
    """It is null for an import, as a run directory does not say."""
    pre_action: PreAction

    @classmethod
    def of(cls, checkpoint: Checkpoint) -> Self:
        """Reduce a checkpoint to its digests and features."""
        return cls(
            identity_sha256=checkpoint.hash,
            group_sha256=group_hash(checkpoint.benchmark_id, checkpoint.group_id),
            origin_state_hash=checkpoint.origin_state_hash,
            replay_identity=checkpoint.replay_identity,
            eligible_families=checkpoint.eligible_families,
            pre_action=pre_action(checkpoint.visible_state),
        )


class PayloadIdentity(SelectorFields):
    """The digest of an arm's payload, with a policy arm's decision."""

    arm_id: Printable
    payload_sha256: Sha

    @classmethod
    def of(cls, payload: Payload) -> Self:
        """Reduce a payload to its digest and selector fields."""
        return cls(
            arm_id=payload.arm_id,
            payload_sha256=payload.hash,
            selector_decision=payload.selector_decision,
            selector_input_state_hash=payload.selector_input_state_hash,
            selector_feature_hash=payload.selector_feature_hash,
        )


class Measurement(Frozen):
    """One run of one arm. The metrics are raw: the host adds ``valid_success``."""

    metrics: Metrics
    trace_hash: Sha
    usage: Usage
    runtime_instance_id: Sha

    def outcome(self) -> dict[str, Any]:
        """Return what a rerun must repeat: all but the instance that it ran in."""
        usage = dict(vars(self.usage))
        return {"metrics": dict(self.metrics), "trace_hash": self.trace_hash, "usage": usage}


class PairRecord(Frozen):
    """A baseline and a treatment, run from one origin and seed."""

    treatment_arm_id: Printable
    request_sha256: Sha
    baseline: Measurement
    treatment: Measurement
    baseline_first: bool
    """The order of the receipt's arms, which the bridge chooses and its digest covers."""
    resource_receipt_sha256s: list[Sha]

    @classmethod
    def of(cls, answer: BridgeAnswer, request_sha256: str) -> Self:
        """Reduce an answer. Nothing of its receipt is lost if ``answer_problems`` found none."""

        def measured(role: Role) -> Measurement:
            result = answer.arm(role)
            return Measurement(
                metrics=result.metrics,
                trace_hash=result.trace_hash,
                usage=result.usage,
                runtime_instance_id=answer.receipt.arm(role).runtime_instance_id,
            )

        return cls(
            treatment_arm_id=answer.arm("treatment").arm_id,
            request_sha256=request_sha256,
            baseline=measured("baseline"),
            treatment=measured("treatment"),
            baseline_first=answer.receipt.arms[0].role == "baseline",
            resource_receipt_sha256s=[each.hash for each in answer.resource_receipts],
        )

    @property
    def metric_deltas(self) -> dict[str, float]:
        """Treatment minus baseline, for each raw metric that both have."""
        before, after = self.baseline.metrics, self.treatment.metrics
        return {name: after[name] - value for name, value in before.items() if name in after}

    def baseline_drift(self, other: "PairRecord") -> list[str]:
        """Name what differs between the baselines of two pairs of one cell; none means parity.

        The rest of their consistency digests is the cell's, so this is empty exactly when those
        digests are equal, and costs less.
        """
        return differences(self.baseline.outcome(), other.baseline.outcome())
