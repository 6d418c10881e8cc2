"""Asking a runtime for each part of a cell, and holding its answers to the cell's terms."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from ....domain.formats.agentinputlab.cell import CellTerms
from ....domain.formats.agentinputlab.compact import CheckpointIdentity, PairRecord
from ....domain.formats.agentinputlab.exchange import BridgeAnswer, Checkpoint, PairRequest, Payload
from ....ledger.errors import InputError
from ....ledger.format.model import Frozen
from .runtime import ArenaFailure, CampaignRuntime, Json

_Record = TypeVar("_Record", bound=Frozen)


@dataclass(frozen=True)
class Steps:
    """Every method may raise ArenaFailure. The runtime gets a fresh copy of each argument."""

    runtime: CampaignRuntime
    terms: CellTerms

    def checkpoint(self) -> Checkpoint:
        checkpoint = parse_answer(
            Checkpoint, self.runtime.checkpoint(self.terms.cell), "the checkpoint"
        )
        _require(self.terms.checkpoint_problems(checkpoint))
        return checkpoint

    def payloads(self, checkpoint: Checkpoint, identity: CheckpointIdentity) -> dict[str, Payload]:
        payloads: dict[str, Payload] = {}
        for arm_id in self.terms.arms:
            built = self.runtime.payload(
                self.terms.cell, checkpoint.plain(), arm_id, identity.pre_action.plain()
            )
            payloads[arm_id] = parse_answer(Payload, built, f"the payload of arm {arm_id}")
            _require(self.terms.payload_problems(arm_id, payloads[arm_id], identity))
        return payloads

    def requests(
        self, identity: CheckpointIdentity, payloads: Mapping[str, Payload]
    ) -> dict[str, PairRequest]:
        terms, baseline = self.terms, payloads[self.terms.baseline_arm_id]
        return {arm: terms.request(identity, baseline, payloads[arm]) for arm in terms.treatments}

    def pair(
        self, checkpoint: Checkpoint, identity: CheckpointIdentity, request: PairRequest
    ) -> tuple[PairRecord, Json | None, list[Json]]:
        """Return the pair, its traces and its resource receipts."""
        arm_id = request.arms[1].arm_id
        output = self.runtime.pair(self.terms.cell, checkpoint.plain(), request.plain())
        answer = parse_answer(BridgeAnswer, output.answer, f"the answer for arm {arm_id}")
        _require(self.terms.answer_problems(identity, arm_id, answer), {"refused": answer.plain()})
        resources = [each.plain() for each in answer.resource_receipts]
        return PairRecord.of(answer, request.hash), output.traces, resources


def parse_answer(model: type[_Record], value: object, place: str) -> _Record:
    """Validate what a runtime returned, or raise ArenaFailure."""
    try:
        return model.parse(value, place)
    except InputError as error:
        raise ArenaFailure(str(error), "protocol") from None


def _require(problems: Sequence[str], detail: Json | None = None) -> None:
    if problems:
        raise ArenaFailure("; ".join(problems), "protocol", detail)
