"""What a handler must return, and what its role signs if it does not."""

from collections.abc import Iterator

from ...ledger.errors import InputError
from ..formats.chainlesschain.digests import Json
from ..formats.chainlesschain.journal import why_not_accept
from ..formats.chainlesschain.receipts import (
    EvaluationPayload,
    ExecutionPayload,
    GradePayload,
    MergePayload,
    ReceiptPayload,
)
from ..formats.chainlesschain.settlement import Bill
from ..formats.chainlesschain.values import CamelCaseRecord, Decision, Digest, Role, Score
from .outcomes import OUTCOMES, Reason, outcome_digest


class _RunAnswer(CamelCaseRecord):
    output_memory_digest: Digest
    trace_digest: Digest
    provider_settlement: Bill | None = None


class _GradeAnswer(CamelCaseRecord):
    decision: Decision
    score_basis_points: Score
    result_digest: Digest


class _MergeAnswer(CamelCaseRecord):
    output_memory_digest: Digest
    conflict_resolution_digest: Digest


class _EvaluationAnswer(CamelCaseRecord):
    decision: Decision
    score_basis_points: Score
    evaluation_digest: Digest


_ANSWERS: dict[Role, type[CamelCaseRecord]] = {
    "execution": _RunAnswer,
    "grader": _GradeAnswer,
    "merge": _MergeAnswer,
    "evaluator": _EvaluationAnswer,
}
PAYLOADS: dict[Role, type[ReceiptPayload]] = {
    "execution": ExecutionPayload,
    "grader": GradePayload,
    "merge": MergePayload,
    "evaluator": EvaluationPayload,
}
CONTENTS: dict[Role, dict[str, str]] = {
    "execution": {"memory": "outputMemoryDigest", "trace": "traceDigest"},
    "grader": {"result": "resultDigest"},
    "merge": {"memory": "outputMemoryDigest", "resolution": "conflictResolutionDigest"},
    "evaluator": {"result": "evaluationDigest"},
}
"""For each role, the attachments that it may add, and the field that holds each one's digest."""


def read_answer(role: Role, request: Json, returned: object, tokens: int) -> Json:
    """Return the fields of what a handler returned, having recorded ``tokens``.

    Raises:
        InputError: The role may not sign it, so the handler counts as failed.
    """
    answer = _ANSWERS[role].parse(returned, "its answer")
    if isinstance(answer, _RunAnswer) and (bill := answer.provider_settlement):
        for fault in bill_faults(bill, answer.trace_digest, request["requestDigest"], tokens):
            raise InputError(fault)
    if isinstance(answer, _GradeAnswer):
        for fault in grade_faults(answer.decision, request):
            raise InputError(fault)
    return answer.plain()


def bill_faults(bill: Bill, trace_digest: str, request_digest: str, tokens: int) -> Iterator[str]:
    """Say where a provider's bill disagrees with the execution or its recorded tokens."""
    yield from bill.faults(trace_digest, request_digest)
    yield from bill.unrecorded(tokens)


def grade_faults(decision: Decision, request: Json) -> Iterator[str]:
    """Say why the grader may not give this decision on this request."""
    if decision == "accept":
        memories = request["inputMemoryDigest"], request["outputMemoryDigest"]
        yield from why_not_accept(request["executionStatus"], *memories)


def ending(role: Role, request: Json, reason: Reason) -> Json:
    """Return the payload fields that follow from how the handler ended."""
    status, failure_class = OUTCOMES[reason]
    if role == "merge" and failure_class == "sandbox":
        # Upstream's merge receipt lacks this class, and loses the attempt. The reason is kept.
        failure_class = "unknown"
    fields: Json = {}
    if role in ("execution", "merge"):
        fields = {"status": status, "failureClass": failure_class}
    if reason == "completed":
        return fields
    mark = outcome_digest(reason)
    match role:
        case "execution":
            memory = request["inputMemoryDigest"]
            return fields | {"outputMemoryDigest": memory, "traceDigest": mark}
        case "merge":
            memory = request["baseMemoryDigest"]
            return fields | {"outputMemoryDigest": memory, "conflictResolutionDigest": mark}
        case "grader" | "evaluator":
            return {"decision": "unsafe", "scoreBasisPoints": 0, CONTENTS[role]["result"]: mark}
