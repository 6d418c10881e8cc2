"""One result file: reduced to what events hold, then rebuilt from that and compared.

So whatever a result states beyond its raw measurements and opaque digests is recomputed.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, ConfigDict, Field

from ....domain.common.redaction import screen
from ....domain.formats.agentinputlab.cell import CellTerms
from ....domain.formats.agentinputlab.cell_payload import TrainingState, cell_payload
from ....domain.formats.agentinputlab.compact import (
    CheckpointIdentity,
    Measurement,
    PairRecord,
    PayloadIdentity,
)
from ....domain.formats.agentinputlab.compare import differences
from ....domain.formats.agentinputlab.exchange import (
    Metrics,
    PairReceipt,
    ResourceReceipt,
    Role,
    Usage,
)
from ....domain.formats.agentinputlab.features import PreAction
from ....domain.formats.agentinputlab.locks import VALID_SUCCESS
from ....domain.formats.agentinputlab.plan import CellPlan, PlannedCell
from ....domain.formats.agentinputlab.types import GroupHash, JsonObject, Sha
from ....ledger.errors import InputError
from ....ledger.format.model import Frozen
from .identity import Driver


def _utc(text: str) -> str:
    try:
        if text.endswith(("Z", "+00:00")) and len(text) <= 40 and datetime.fromisoformat(text):
            return text
    except ValueError:
        pass
    raise ValueError("should be a UTC time such as 2026-03-02T10:00:00.123Z")


Timestamp = Annotated[str, AfterValidator(_utc)]


class _Part(Frozen):
    """The fields of an object that cannot be derived. The rest are compared, not read."""

    model_config = ConfigDict(extra="ignore")


class _SelectorInput(_Part):
    state_hash: Sha
    feature_hash: Sha


class _Arm(_Part):
    arm_id: str
    metrics: Metrics
    trace_hash: Sha
    usage: JsonObject
    payload_sha256: Sha
    decision: JsonObject | None = None
    selector_input_receipt: _SelectorInput | None = None

    def payload(self) -> PayloadIdentity:
        seen = self.selector_input_receipt
        value = {
            "arm_id": self.arm_id,
            "payload_sha256": self.payload_sha256,
            "selector_decision": self.decision,
            "selector_input_state_hash": seen and seen.state_hash,
            "selector_feature_hash": seen and seen.feature_hash,
        }
        return PayloadIdentity.parse(value, f"arm {self.arm_id}")

    def measurement(self, receipt: PairReceipt, role: Role) -> Measurement:
        usage = {name: value for name, value in self.usage.items() if name != "total_cost_usd"}
        value = {
            "metrics": {name: v for name, v in self.metrics.items() if name != VALID_SUCCESS},
            "trace_hash": self.trace_hash,
            "usage": Usage.parse(usage, f"the usage of arm {self.arm_id}"),
            "runtime_instance_id": receipt.arm(role).runtime_instance_id,
        }
        return Measurement.parse(value, f"arm {self.arm_id}")


class _PairResult(_Part):
    treatment_arm_id: str
    request_sha256: Sha
    receipt: PairReceipt
    resource_receipt_sha256s: list[Sha]


class _Checkpoint(_Part):
    identity_sha256: Sha
    group_sha256: GroupHash
    origin_state_sha256: Sha
    replay_identity_sha256: Sha


class _Training(TrainingState):
    model_config = ConfigDict(extra="ignore")


class _Payload(_Part):
    checkpoint_identity: _Checkpoint
    pre_action: PreAction
    arms: list[_Arm]
    atomic_pairs: list[_PairResult]
    selector_record: _Training | None = None


class _ArmResult(_Part):
    status: Literal["succeeded"]
    payload: _Payload
    resource_receipts: list[ResourceReceipt] = Field(default_factory=list[ResourceReceipt])


class _ResultFile(_Part):
    finished_at_utc: Timestamp
    result: _ArmResult


@dataclass(frozen=True)
class CellResult:
    """A finished cell, in the parts that its events hold."""

    terms: CellTerms
    checkpoint: CheckpointIdentity
    payloads: list[PayloadIdentity]
    pairs: list[PairRecord]
    training: TrainingState | None
    resource_receipts: list[ResourceReceipt]
    finished_at: str

    def same_as(self, other: "CellResult") -> bool:
        """Whether both hold the same measurements, whenever they finished."""
        ours, theirs = ((r.checkpoint, r.payloads, r.pairs) for r in (self, other))
        return ours == theirs


def read_result(
    value: object, cell: PlannedCell, plan: CellPlan, driver: Driver
) -> tuple[CellResult | None, list[str]]:
    """Return the result in a parsed file, or what is wrong with it."""
    terms = CellTerms.of(plan.manifest, driver.fingerprint, cell)
    try:
        result = _reduce(_ResultFile.parse(value, "not a finished cell"), terms)
    except InputError as error:
        return None, [str(error)]
    problems = list(_problems(result, plan, driver)) or [
        f"{path} is not what the plan, the locks and the raw measurements give"
        for path in differences(value, _rebuild(result, plan, driver))
    ]
    if problems:
        return None, problems
    return result, []


def _reduce(file: _ResultFile, terms: CellTerms) -> CellResult:
    stated = file.result.payload
    if [arm.arm_id for arm in stated.arms] != list(terms.arms):
        raise InputError(f"its arms should be {', '.join(terms.arms)}")
    if [pair.treatment_arm_id for pair in stated.atomic_pairs] != terms.treatments:
        raise InputError(f"its pairs should be those of {', '.join(terms.treatments)}")
    arms = {arm.arm_id: arm for arm in stated.arms}
    identity, training = stated.checkpoint_identity, stated.selector_record
    checkpoint = CheckpointIdentity(
        identity_sha256=identity.identity_sha256,
        group_sha256=identity.group_sha256,
        origin_state_hash=identity.origin_state_sha256,
        replay_identity=identity.replay_identity_sha256,
        eligible_families=None,
        pre_action=stated.pre_action,
    )
    # A file keeps one baseline. Each pair's consistency digest then shows that it had that one.
    pairs = [
        PairRecord(
            treatment_arm_id=pair.treatment_arm_id,
            request_sha256=pair.request_sha256,
            baseline=arms[terms.baseline_arm_id].measurement(pair.receipt, "baseline"),
            treatment=arms[pair.treatment_arm_id].measurement(pair.receipt, "treatment"),
            baseline_first=pair.receipt.arms[0].role == "baseline",
            resource_receipt_sha256s=pair.resource_receipt_sha256s,
        )
        for pair in stated.atomic_pairs
    ]
    return CellResult(
        terms,
        checkpoint,
        [arm.payload() for arm in stated.arms],
        pairs,
        training and TrainingState(state=training.state, group_id=training.group_id),
        file.result.resource_receipts,
        file.finished_at_utc,
    )


def _problems(result: CellResult, plan: CellPlan, driver: Driver) -> Iterator[str]:
    terms, checkpoint = result.terms, result.checkpoint
    for payload in result.payloads:
        yield from terms.locked_payload_problems(payload, checkpoint)
        if policy := driver.policies.get(payload.arm_id):
            yield from policy.problems(payload, checkpoint)
    for pair in result.pairs:
        yield from terms.pair_problems(pair)
    # agentinputlab writes no such result, and these parts are signed for good.
    signed = {"payloads": result.payloads, "pairs": result.pairs}
    for path in screen({name: [each.plain() for each in parts] for name, parts in signed.items()}):
        yield f"{path} looks like a credential"
    cited = [sha for pair in result.pairs for sha in pair.resource_receipt_sha256s]
    if cited != [receipt.hash for receipt in result.resource_receipts]:
        yield "its resource receipts are not those that its pairs name"
    if (result.training is not None) != plan.manifest.trains_selectors:
        yield "it should have a selector_record if selector_training_allowed is true, and only then"
    elif result.training:
        yield from result.training.problems(terms.cell.benchmark_id, checkpoint)


def _rebuild(result: CellResult, plan: CellPlan, driver: Driver) -> dict[str, Any]:
    cell = result.terms.cell
    payload = cell_payload(
        result.terms,
        result.checkpoint,
        result.payloads,
        result.pairs,
        gate=driver.fingerprint.resolved_gate_bindings.get(cell.target_key),
        training=result.training,
    )
    return {
        "schema_version": 1,
        "study_id": cell.study_id,
        "manifest_hash": cell.manifest_hash,
        "plan_hash": plan.hash,
        "cell": {**cell.plain(), "cell_id": cell.cell_id},
        "result": {
            "cell_id": cell.cell_id,
            "status": "succeeded",
            "metrics": {},
            "payload": payload,
            "failure": {},
            "resource_receipts": [receipt.plain() for receipt in result.resource_receipts],
        },
        "finished_at_utc": result.finished_at,
        "claims": {
            "official_parity_verified": False,
            "paper_claim_authorized": False,
            "confirmatory_candidate_record": plan.manifest.stage == "confirmatory",
            "resource_receipt_count": len(result.resource_receipts),
        },
    }
