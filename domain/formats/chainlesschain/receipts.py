"""A role's receipt: what it says, and how it is signed.

The signature is Ed25519 over ``schema ‖ 0x00 ‖ receiptDigest``, in base64url without padding.
The digest covers the schema, the role, ``authenticated``, the authority and the payload.
"""

import re
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Iterator, Mapping
from typing import Annotated, Literal, Self

from nacl.exceptions import CryptoError
from nacl.signing import VerifyKey
from pydantic import Field, model_validator

from ...common.validators import distinct
from .digests import Json, same, with_digest
from .plan import Authority
from .values import (
    CamelCaseRecord,
    Decision,
    Digest,
    Metrics,
    ReceiptId,
    RoundStage,
    Score,
    Status,
    Time,
)


class ReceiptPayload(CamelCaseRecord):
    """What every role states."""

    plan_digest: Digest
    environment_digest: Digest
    request_digest: Digest
    metrics: Metrics
    issued_at: Time


def _check_class(status: Status, failure_class: str) -> None:
    if (status == "succeeded") != (failure_class == "none"):
        raise ValueError("failureClass should be none when the status is succeeded, and only then")


class ExecutionPayload(ReceiptPayload):
    """What the execution role states: a round's task, output memory and status."""

    round_id: ReceiptId
    stage: RoundStage
    branch_id: ReceiptId | None
    task_id: ReceiptId
    input_memory_digest: Digest
    output_memory_digest: Digest
    trace_digest: Digest
    status: Status
    failure_class: Literal[
        "none",
        "model",
        "tool",
        "provider",
        "sandbox",
        "permission",
        "budget",
        "infrastructure",
        "unknown",
    ]

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        _check_class(self.status, self.failure_class)
        if (self.stage == "deep") != (self.branch_id is None):
            raise ValueError("branchId should be null in a deep round, and only then")
        return self


class GradePayload(ReceiptPayload):
    """What the grader states: its decision and score for one execution."""

    round_id: ReceiptId
    execution_receipt_digest: Digest
    output_memory_digest: Digest
    decision: Decision
    score_basis_points: Score
    result_digest: Digest


class BranchHead(CamelCaseRecord):
    """A branch's last checkpoint and memory, as they go into the merge."""

    branch_id: ReceiptId
    checkpoint_digest: Digest
    memory_digest: Digest


class MergePayload(ReceiptPayload):
    """What the merge role states: the branches that it merged, and the result."""

    merge_id: ReceiptId
    branch_checkpoints: Annotated[list[BranchHead], Field(min_length=1, max_length=8)]
    output_memory_digest: Digest
    conflict_resolution_digest: Digest
    status: Status
    failure_class: Literal["none", "budget", "infrastructure", "unknown"]

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        _check_class(self.status, self.failure_class)
        distinct((head.branch_id for head in self.branch_checkpoints), "branch")
        return self


class EvaluationPayload(ReceiptPayload):
    """What the evaluator states: its decision and score for the final memory."""

    merge_receipt_digest: Digest
    final_checkpoint_digest: Digest
    final_memory_digest: Digest
    decision: Decision
    score_basis_points: Score
    evaluation_digest: Digest


def unsigned_receipt(authority: Authority, payload: ReceiptPayload) -> Json:
    """Return the whole receipt but for its ``signature``."""
    fields = {
        "role": authority.role,
        "authenticated": True,
        "authority": authority.plain(),
        "payload": payload.plain(),
    }
    return with_digest(f"{authority.role}-receipt/v1", "receiptDigest", fields)


def signed_bytes(receipt: Json) -> bytes:
    """Return the bytes that a receipt's signature covers."""
    return f"{receipt['schema']}\0{receipt['receiptDigest']}".encode()


def signature_text(signature: bytes) -> str:
    """Write a signature as a receipt holds it: base64url without padding."""
    return urlsafe_b64encode(signature).decode().rstrip("=")


def signature_holds(receipt: Json, signature: object, public_key: bytes) -> bool:
    """Say whether ``signature`` is the one spelling of the key's signature on ``receipt``."""
    if not isinstance(signature, str) or not re.fullmatch(r"[A-Za-z0-9_-]{86}", signature):
        return False
    raw = urlsafe_b64decode(signature + "==")
    try:
        VerifyKey(public_key).verify(signed_bytes(receipt), raw)
    except CryptoError:
        return False
    return signature_text(raw) == signature


def unbound_fields(payload: ReceiptPayload, demanded: Mapping[str, object]) -> Iterator[str]:
    """Name the fields of ``payload`` that differ from what its context demands."""
    stated = payload.plain()
    return (name for name, value in demanded.items() if not same(stated[name], value))
