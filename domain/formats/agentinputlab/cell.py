"""The terms of one cell, and what follows from them.

The ``*_problems`` methods return plain sentences, and none means sound. Those that take compact
records serve the runner and the audit alike; the others need what only the runner has seen.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from ....ledger.errors import InputError
from ...common.canonical import digest, digest_of_valid
from .compact import CheckpointIdentity, Measurement, PairRecord, PayloadIdentity
from .compare import differences
from .config import Locks
from .exchange import BridgeAnswer, Checkpoint, PairRequest, Payload, Role
from .locks import CONTRACT_PRESERVED, PRIVILEGED_LEAKAGE, VALID_SUCCESS, TargetTerms
from .manifest import Manifest, ManifestArm, Target
from .plan import PlannedCell
from .types import REPLAY_CONTRACT


@dataclass(frozen=True, slots=True)
class CellTerms:
    """What the manifest and the locks fix for one planned cell. Cheap to make."""

    cell: PlannedCell
    target: Target
    lock: TargetTerms
    arms: Mapping[str, ManifestArm]
    """By id, in cell order."""
    baseline_arm_id: str
    dependencies: Mapping[str, str]

    @classmethod
    def of(cls, manifest: Manifest, locks: Locks, cell: PlannedCell) -> Self:
        """Gather the terms of a cell of this manifest's plan.

        Raises:
            InputError: The locks do not cover the cell, which ``manifest_blockers`` would report.
        """
        key = cell.target_key
        target, lock = manifest.target(key), locks.benchmark_targets.get(key)
        if target is None or lock is None or cell.manifest_hash != manifest.hash:
            raise InputError(f"the cell's target {key} is not in both this manifest and the config")
        dependencies = lock.bridge_lock.dependency_hashes_by_model_slot.get(cell.model_slot)
        if dependencies is None or locks.baseline_arm_id not in cell.arm_ids:
            raise InputError(f"target {key}: the config lacks the cell's model slot or baseline")
        arms = {arm.arm_id: arm for arm in manifest.arms_of(target)}
        return cls(cell, target, lock, arms, locks.baseline_arm_id, dependencies)

    @property
    def treatments(self) -> list[str]:
        """The arms that each get a pair, in the order in which they run."""
        return [arm_id for arm_id in self.arms if arm_id != self.baseline_arm_id]

    # What builders return.

    def checkpoint_problems(self, checkpoint: Checkpoint) -> list[str]:
        """Check that a checkpoint is of this cell's task, revision and dependencies."""
        expected = self._task_fields()
        stated = {name: getattr(checkpoint, name) for name in expected}
        return [
            f"the checkpoint's {path} is not the one that this cell is locked to"
            for path in differences(stated, expected)
        ]

    def bridge_identity(self) -> dict[str, Any]:
        """Return the attributes that this cell's bridge must have."""
        return {
            "atomic_replay_contract": REPLAY_CONTRACT,
            "benchmark_id": self.cell.benchmark_id,
            "source_revision": self.lock.source_revision,
            "locked_dependency_hashes": dict(self.dependencies),
            **self.lock.bridge_lock.identity(),
        }

    def bridge_problems(self, stated: Mapping[str, object]) -> list[str]:
        """Check a bridge's attributes, given under the names of ``bridge_identity``."""
        return [
            f"the bridge's {path} is not the one that this cell is locked to"
            for path in differences(dict(stated), self.bridge_identity())
        ]

    def payload_problems(
        self, arm_id: str, payload: Payload, checkpoint: CheckpointIdentity
    ) -> list[str]:
        """Check what the builder of ``arm_id`` returned. Includes ``locked_payload_problems``."""
        arm = self.arms[arm_id]
        return [
            f"arm {arm_id}: the payload's {name} should be {getattr(arm, name)}"
            for name in ("arm_id", "release_id", "family", "profile_kind")
            if getattr(payload, name) != getattr(arm, name)
        ] or self.locked_payload_problems(PayloadIdentity.of(payload), checkpoint)

    def request(
        self, checkpoint: CheckpointIdentity, baseline: Payload, treatment: Payload
    ) -> PairRequest:
        """Return what the bridge is asked to run. It shares no value with the payloads."""
        value = {
            **self._task_fields(),
            **self._origin_fields(checkpoint),
            "arms": _arms(baseline, treatment),
        }
        return PairRequest.parse(value, f"the request for arm {treatment.arm_id}")

    def request_digests(
        self, checkpoint: CheckpointIdentity, payloads: Mapping[str, Payload]
    ) -> dict[str, str]:
        """Return the ``hash`` of each treatment's request."""
        if not (treatments := self.treatments):
            return {}
        # They differ only in the arms, whose fields each ``Payload`` has validated.
        baseline = payloads[self.baseline_arm_id]
        shared = vars(self.request(checkpoint, baseline, payloads[treatments[0]]))
        return {
            arm: digest_of_valid({**shared, "arms": _arms(baseline, payloads[arm])})
            for arm in treatments
        }

    def answer_problems(
        self, checkpoint: CheckpointIdentity, treatment_arm_id: str, answer: BridgeAnswer
    ) -> list[str]:
        """Check a bridge's answer to the request for one treatment. Includes ``pair_problems``."""
        asked: dict[Role, str] = {"baseline": self.baseline_arm_id, "treatment": treatment_arm_id}
        if misnamed := [
            f"the bridge's {role} result should be for arm {arm_id}"
            for role, arm_id in asked.items()
            if answer.arm(role).arm_id != arm_id
        ]:
            return misnamed
        # The request's digest plays no part in these checks.
        pair = PairRecord.of(answer, "0" * 64)
        return [
            f"arm {treatment_arm_id}: the receipt's {path} differs from the request or the lock"
            for path in differences(answer.receipt.plain(), self.receipt(checkpoint, pair))
        ] + self.pair_problems(pair)

    # What events hold.

    def locked_payload_problems(
        self, payload: PayloadIdentity, checkpoint: CheckpointIdentity
    ) -> list[str]:
        """Check eligibility and the selector fields. A policy's decision is checked elsewhere."""
        arm = self.arms.get(payload.arm_id)
        if arm is None:
            return [f"arm {payload.arm_id} is not planned for this cell"]
        inputs = (payload.selector_input_state_hash, payload.selector_feature_hash)
        problems: list[str] = []
        if arm.arm_kind == "policy":
            if payload.selector_decision is None:
                problems.append("a policy arm's payload needs a selector_decision")
            if inputs != (checkpoint.pre_action.state_hash, checkpoint.pre_action.feature_hash):
                problems.append("the selector's input is not this checkpoint's state and features")
        else:
            if payload.selector_decision is not None or inputs != (None, None):
                problems.append("only a policy arm's payload has selector fields")
            eligible = checkpoint.eligible_families
            if arm.family != "no_op" and eligible is not None and arm.family not in eligible:
                problems.append(f"the checkpoint is not eligible for the family {arm.family}")
        return [f"arm {arm.arm_id}: {problem}" for problem in problems]

    def pair_problems(self, pair: PairRecord) -> list[str]:
        """Check one pair by itself. A pair that passes has a ``valid_success`` for both arms."""
        arm_id = pair.treatment_arm_id
        if arm_id not in self.arms or arm_id == self.baseline_arm_id:
            return [f"arm {arm_id} is not a treatment of this cell"]
        before, after = pair.baseline.metrics, pair.treatment.metrics
        problems = self._metric_problems(self.baseline_arm_id, before)
        problems += self._metric_problems(arm_id, after)
        if pair.baseline.runtime_instance_id == pair.treatment.runtime_instance_id:
            problems.append(f"arm {arm_id} ran in the same runtime instance as its baseline")
        if before.keys() != after.keys():
            odd = sorted(before.keys() ^ after.keys())
            problems.append(f"only one of arm {arm_id} and its baseline reports {', '.join(odd)}")
        if any(map(math.isinf, pair.metric_deltas.values())):
            problems.append(f"arm {arm_id}: a metric's difference from the baseline overflows")
        return problems

    def receipt(self, checkpoint: CheckpointIdentity, pair: PairRecord) -> dict[str, Any]:
        """Rebuild the bridge's receipt."""
        arms = [
            {**self._receipt_arm(checkpoint, role, arm_id), "runtime_instance_id": instance}
            for role, arm_id, instance in (
                ("baseline", self.baseline_arm_id, pair.baseline.runtime_instance_id),
                ("treatment", pair.treatment_arm_id, pair.treatment.runtime_instance_id),
            )
        ]
        return {
            **self._receipt_header(checkpoint),
            "arms": arms if pair.baseline_first else arms[::-1],
        }

    def receipt_sha256(self, checkpoint: CheckpointIdentity, pair: PairRecord) -> str:
        """Return the digest of the bridge's receipt for a pair."""
        return digest(self.receipt(checkpoint, pair))

    def baseline_consistency(self, checkpoint: CheckpointIdentity, pair: PairRecord) -> str:
        """Return the digest that no-op parity holds equal across the pairs of a cell."""
        arm = self._receipt_arm(checkpoint, "baseline", self.baseline_arm_id)
        receipt = {**self._receipt_header(checkpoint), "baseline_arm": arm}
        return digest({**pair.baseline.outcome(), "receipt": receipt})

    def valid_success(self, metrics: Mapping[str, float]) -> float:
        """Return the official score, discounted for a broken contract and for leakage."""
        official = metrics[self.lock.outcome_contract.official_success_metric]
        return (official * metrics[CONTRACT_PRESERVED]) * (1.0 - metrics[PRIVILEGED_LEAKAGE])

    def composition(self, arm_id: str, result: Measurement) -> dict[str, Any]:
        """Return the receipt that shows how an arm's ``valid_success`` was composed."""
        contract, metrics = self.lock.outcome_contract.plain(), result.metrics
        receipt = {
            "schema_version": 1,
            **contract,
            "benchmark_id": self.cell.benchmark_id,
            "arm_id": arm_id,
            "components": {
                "official_success": metrics[contract["official_success_metric"]],
                CONTRACT_PRESERVED: metrics[CONTRACT_PRESERVED],
                PRIVILEGED_LEAKAGE: metrics[PRIVILEGED_LEAKAGE],
            },
            VALID_SUCCESS: self.valid_success(metrics),
            "outcome_contract_sha256": digest(contract),
            "scorer_id": self.lock.bridge_lock.scorer_id,
            "scorer_revision": self.lock.bridge_lock.scorer_revision,
            "trace_hash": result.trace_hash,
        }
        return {**receipt, "composition_receipt_sha256": digest(receipt)}

    def _metric_problems(self, arm_id: str, metrics: Mapping[str, float]) -> list[str]:
        problems: list[str] = []
        if VALID_SUCCESS in metrics:
            problems.append(f"arm {arm_id} reports {VALID_SUCCESS}, which only the host composes")
        official = self.lock.outcome_contract.official_success_metric
        for name in (official, CONTRACT_PRESERVED, PRIVILEGED_LEAKAGE):
            if name not in metrics:
                problems.append(f"arm {arm_id} does not report the metric {name}")
            elif not 0 <= metrics[name] <= 1:
                problems.append(f"arm {arm_id}: {name} is {metrics[name]}, outside 0 to 1")
        return problems

    def _task_fields(self) -> dict[str, Any]:
        return {
            "benchmark_id": self.cell.benchmark_id,
            "checkpoint_id": self.cell.unit_id,
            "source_revision": self.lock.source_revision,
            "locked_dependency_hashes": dict(self.dependencies),
        }

    def _origin_fields(self, checkpoint: CheckpointIdentity) -> dict[str, Any]:
        return {
            "origin_state_hash": checkpoint.origin_state_hash,
            "replay_identity": checkpoint.replay_identity,
            "seed": self.cell.seed,
            "locked_dependency_hashes": dict(self.dependencies),
        }

    def _receipt_header(self, checkpoint: CheckpointIdentity) -> dict[str, Any]:
        return {
            **self._task_fields(),
            **self._origin_fields(checkpoint),
            **self.lock.bridge_lock.identity(),
        }

    def _receipt_arm(
        self, checkpoint: CheckpointIdentity, role: str, arm_id: str
    ) -> dict[str, Any]:
        return {
            "role": role,
            "arm_id": arm_id,
            **self._origin_fields(checkpoint),
            "completed": True,
        }


def _arms(baseline: Payload, treatment: Payload) -> list[dict[str, Any]]:
    return [
        {"role": "baseline", "arm_id": baseline.arm_id, "payload": baseline.payload},
        {"role": "treatment", "arm_id": treatment.arm_id, "payload": treatment.payload},
    ]
