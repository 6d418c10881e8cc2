"""Recomputing a cell's digests from the text behind them, for as long as that is not erased."""

from collections.abc import Iterator
from typing import Any

from ...ledger.errors import InputError
from ...ledger.format import strictjson
from ...ledger.rules.aggregate import Context, Event
from ..common.canonical import digest_of_valid
from ..formats.agentinputlab.cell import CellTerms
from ..formats.agentinputlab.cell_payload import TrainingState
from ..formats.agentinputlab.compact import CheckpointIdentity, PairRecord
from ..formats.agentinputlab.exchange import Checkpoint, Payload, ResourceReceipt
from .cell_events import CellFact, CheckpointBuilt, PairRecorded, PayloadsLocked
from .cell_state import Cell
from .plan import CampaignPlan


def parse_state(data: bytes) -> TrainingState:
    """Read the ``state`` attachment of a checkpoint, or raise InputError."""
    return TrainingState.from_json(data, "the state")


def problems(
    event: Event[CellFact], cell: Cell, plan: CampaignPlan, terms: CellTerms, context: Context
) -> Iterator[str]:
    """Say where an event's digests differ from the text that is attached to it."""
    fact, names = event.fact, event.attachments
    if isinstance(fact, CheckpointBuilt):
        if "state" in names:
            if state := context.read_if_kept(names["state"], parse_state):
                yield from _state_problems(state, fact.checkpoint, terms)
        elif cell.checkpoint is None and not plan.imported:
            yield "the first checkpoint of a live cell must carry its state"
    elif isinstance(fact, PayloadsLocked):
        if "payloads" in names:
            inputs = context.read_if_kept(names["payloads"], _object)
            if inputs is not None and cell.checkpoint:
                yield from _payload_problems(inputs, fact, cell.checkpoint, terms)
        elif cell.locked is None and not plan.imported:
            yield "the first lock of a live cell must carry its payloads"
    elif isinstance(fact, PairRecorded):
        if (
            "traces" in names
            and (kept := context.read_if_kept(names["traces"], _object)) is not None
        ):
            yield from _trace_problems(kept, fact.pair)
        if "resources" in names:
            digests = context.read_if_kept(names["resources"], _resource_digests)
            if digests not in (None, fact.pair.resource_receipt_sha256s):
                yield "the resource receipts are not those whose digests were recorded"


def _state_problems(
    state: TrainingState, identity: CheckpointIdentity, terms: CellTerms
) -> Iterator[str]:
    found = state.problems(terms.cell.benchmark_id, identity)
    yield from found
    if identity.eligible_families is not None:
        whole = Checkpoint(
            benchmark_id=terms.cell.benchmark_id,
            checkpoint_id=terms.cell.unit_id,
            group_id=state.group_id,
            source_revision=terms.lock.source_revision,
            origin_state_hash=identity.origin_state_hash,
            replay_identity=identity.replay_identity,
            locked_dependency_hashes=dict(terms.dependencies),
            visible_state=state.state,
            eligible_families=identity.eligible_families,
        )
        # Without a problem so far, the state has the digest that was recorded.
        state_hash = state.state.hash if found else identity.pre_action.state_hash
        if whole.hash_given(state_hash) != identity.identity_sha256:
            yield "the checkpoint's digest does not recompute"


def _payload_problems(
    inputs: dict[str, Any], fact: PayloadsLocked, checkpoint: CheckpointIdentity, terms: CellTerms
) -> Iterator[str]:
    locked = {each.arm_id: each for each in fact.payloads}
    if not inputs.keys() == locked.keys() == terms.arms.keys():
        yield "the payloads that are kept are not one for each arm"
        return
    payloads = payloads_of(inputs, fact, terms)
    for arm_id, payload in payloads.items():
        if payload.hash != locked[arm_id].payload_sha256:
            yield f"the digest of arm {arm_id}'s payload does not recompute"
    for arm_id, due in terms.request_digests(checkpoint, payloads).items():
        if due != fact.requests.get(arm_id):
            yield f"the digest of arm {arm_id}'s request does not recompute"


def payloads_of(
    inputs: dict[str, Any], fact: PayloadsLocked, terms: CellTerms
) -> dict[str, Payload]:
    """Rebuild each arm's payload from its kept input, or raise InputError."""
    locked = {each.arm_id: each for each in fact.payloads}
    payloads: dict[str, Payload] = {}
    for arm_id, arm in terms.arms.items():
        fields = {
            "release_id": arm.release_id,
            "family": arm.family,
            "profile_kind": arm.profile_kind,
            **vars(locked[arm_id]),
            "payload": inputs[arm_id],
        }
        del fields["payload_sha256"]
        payloads[arm_id] = Payload.parse(fields, f"arm {arm_id}")
    return payloads


def _trace_problems(traces: dict[str, Any], pair: PairRecord) -> Iterator[str]:
    for role, measured in (("baseline", pair.baseline), ("treatment", pair.treatment)):
        if digest_of_valid(traces.get(role)) != measured.trace_hash:
            yield f"the digest of the {role}'s trace does not recompute"


def _object(data: bytes) -> dict[str, Any]:
    value = strictjson.loads(data, "an attachment")
    if type(value) is not dict:
        raise InputError("an attachment is not a JSON object")
    return value  # pyright: ignore[reportUnknownVariableType]


def _resource_digests(data: bytes) -> list[str]:
    receipts = strictjson.loads(data, "the resource receipts")
    return [ResourceReceipt.parse(each, "a resource receipt").hash for each in receipts]
