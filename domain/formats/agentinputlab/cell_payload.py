"""A finished cell as agentinputlab writes it, rebuilt from the compact records."""

from collections.abc import Iterable
from typing import Any, Self

from ....ledger.format.model import Frozen
from ...common.canonical import digest
from .cell import CellTerms
from .compact import CheckpointIdentity, Measurement, PairRecord, PayloadIdentity
from .exchange import Checkpoint
from .features import pre_action
from .gate_receipt import GateBinding
from .locks import NOT_APPLICABLE, VALID_SUCCESS
from .state import VisibleState
from .types import CORE_FAMILIES, REPLAY_CONTRACT, Printable, group_hash


class TrainingState(Frozen):
    """The text that a selector is fitted on. It belongs in an erasable attachment."""

    state: VisibleState
    group_id: Printable

    @classmethod
    def of(cls, checkpoint: Checkpoint) -> Self:
        """Take the visible state and the group from a checkpoint."""
        return cls(state=checkpoint.visible_state, group_id=checkpoint.group_id)

    def problems(self, benchmark_id: str, checkpoint: CheckpointIdentity) -> list[str]:
        """Say why this is not the text behind ``checkpoint``."""
        problems: list[str] = []
        if pre_action(self.state) != checkpoint.pre_action:
            problems.append("the state's digests and features are not those that were recorded")
        if group_hash(benchmark_id, self.group_id) != checkpoint.group_sha256:
            problems.append("the group's digest is not the one that was recorded")
        return problems


def cell_payload(
    terms: CellTerms,
    checkpoint: CheckpointIdentity,
    payloads: Iterable[PayloadIdentity],
    pairs: Iterable[PairRecord],
    *,
    gate: GateBinding | None = None,
    training: TrainingState | None = None,
) -> dict[str, Any]:
    """Return a cell's ``result.payload``, from every payload and a sound pair per treatment.

    Give ``gate`` for an arena with a gate receipt, and ``training`` if the manifest
    ``trains_selectors``. The baseline's result is that of the first treatment's pair.
    """
    cell = terms.cell
    locked = {payload.arm_id: payload for payload in payloads}
    paired = {pair.treatment_arm_id: pair for pair in pairs}
    entries = {arm: _pair_entry(terms, checkpoint, paired[arm]) for arm in terms.treatments}
    first = terms.treatments[0]

    arms: list[dict[str, Any]] = []
    for arm_id in terms.arms:
        if arm_id == terms.baseline_arm_id:
            arm = _arm_entry(terms, locked[arm_id], paired[first].baseline)
            arm["atomic_pair_receipt_sha256s"] = [e["receipt_sha256"] for e in entries.values()]
        else:
            arm = _arm_entry(terms, locked[arm_id], paired[arm_id].treatment)
            arm["atomic_pair_receipt_sha256"] = entries[arm_id]["receipt_sha256"]
        arms.append(arm)

    result: dict[str, Any] = {
        "benchmark_id": cell.benchmark_id,
        "split": cell.split,
        "unit_id": cell.unit_id,
        "model_slot": cell.model_slot,
        "seed": cell.seed,
        "planned_arm_ids": list(cell.arm_ids),
        "baseline_arm_id": terms.baseline_arm_id,
        "atomic_replay_contract": REPLAY_CONTRACT,
        "baseline_consistency_sha256": entries[first]["baseline_consistency_sha256"],
        "pre_action": checkpoint.pre_action.plain(),
        "checkpoint_identity": {
            "identity_sha256": checkpoint.identity_sha256,
            "group_sha256": checkpoint.group_sha256,
            "visible_state_sha256": checkpoint.pre_action.state_hash,
            "origin_state_sha256": checkpoint.origin_state_hash,
            "replay_identity_sha256": checkpoint.replay_identity,
            "source_revision": terms.lock.source_revision,
        },
        "arms": arms,
        "atomic_pairs": list(entries.values()),
        "observed_dependency_hashes": dict(terms.dependencies),
        "not_applicable_dependency_slots": sorted(
            slot for slot, held in terms.dependencies.items() if NOT_APPLICABLE.get(slot) == held
        ),
        "target_source_revision": terms.target.source_revision,
    }
    if gate is not None:
        result["external_gate_receipt"] = gate.plain()
    if training is not None:
        families = sorted({arm.family for arm in terms.arms.values()} & set(CORE_FAMILIES))
        record = {"schema_version": 1, **training.plain(), "eligible_families": families}
        result["selector_record"] = record
    return result


def _pair_entry(
    terms: CellTerms, checkpoint: CheckpointIdentity, pair: PairRecord
) -> dict[str, Any]:
    receipt = terms.receipt(checkpoint, pair)
    return {
        "treatment_arm_id": pair.treatment_arm_id,
        "request_sha256": pair.request_sha256,
        "receipt": receipt,
        "receipt_sha256": digest(receipt),
        "baseline_consistency_sha256": terms.baseline_consistency(checkpoint, pair),
        "metric_deltas": pair.metric_deltas,
        "resource_receipt_sha256s": list(pair.resource_receipt_sha256s),
    }


def _arm_entry(terms: CellTerms, payload: PayloadIdentity, result: Measurement) -> dict[str, Any]:
    arm = terms.arms[payload.arm_id]
    entry: dict[str, Any] = {
        "arm_id": arm.arm_id,
        "release_id": arm.release_id,
        "family": arm.family,
        "profile_kind": arm.profile_kind,
        "status": "succeeded",
        "metrics": {**result.metrics, VALID_SUCCESS: terms.valid_success(result.metrics)},
        "trace_hash": result.trace_hash,
        "usage": {**result.usage.plain(), "total_cost_usd": result.usage.total_cost_usd},
        "payload_sha256": payload.payload_sha256,
        "valid_success_composition": terms.composition(arm.arm_id, result),
    }
    if arm.arm_kind == "policy":
        entry["decision"] = payload.plain()["selector_decision"]
        entry["selector_decision_sha256"] = digest(payload.selector_decision)
        entry["selector_input_receipt"] = {
            "state_hash": payload.selector_input_state_hash,
            "feature_hash": payload.selector_feature_hash,
        }
    return entry
