"""Verify a ChainlessChain case file. The first step that fails gives the reason code."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeVar, cast

from pydantic import Field

from ....ledger.errors import InputError
from ...common.validators import No, Yes
from . import case_rules as rules
from .case import Case, RoleReceipt
from .case_journal import restore
from .case_reading import fail, parse, pick, refuse
from .digests import PREFIX, Json, canonical, same
from .journal import ExplorationJournal, RoundCheckpoint, why_not_accept
from .plan import ExplorationPlan, Fault, RoleManifest, manifest_faults, plan_faults
from .receipts import (
    EvaluationPayload,
    ExecutionPayload,
    GradePayload,
    MergePayload,
    ReceiptPayload,
    signature_holds,
    unbound_fields,
    unsigned_receipt,
)
from .requests import binding, evaluation_request, grade_request, merge_request, run_request
from .settlement import Bill
from .values import ROLES, CamelCaseRecord, Digest, Role

P = TypeVar("P", bound=ReceiptPayload)

_VERSIONS = {
    "plan": {1},
    "execution-manifest": {2},
    "evidence-bundle": {1, 2},
    "recovery-snapshot": {1},
    "checkpoint": {1},
    "merge": {1},
    "frozen-memory": {1},
    "provider-settlement": {1},
    "provider-persistence": {1},
    **{f"{role}-receipt": {1} for role in ROLES},
    "curriculum-receipt": set[int](),
}
_SCHEMA = re.compile(re.escape(PREFIX) + r"([a-z-]+)/v([1-9][0-9]{0,8})")


class _CaseFile(CamelCaseRecord):
    plan: Json
    manifest: Json
    public_keys: Json
    snapshot: Json
    bundle: Json


class _Keys(CamelCaseRecord):
    execution: str
    grader: str
    merge: str
    evaluator: str


class _EvidenceBundle(CamelCaseRecord):
    schema_: Literal[
        "chainlesschain.pm-exploration-evidence-bundle/v1",
        "chainlesschain.pm-exploration-evidence-bundle/v2",
    ] = Field(alias="schema")
    plan_digest: Digest
    environment_digest: Digest
    execution_manifest_digest: Digest
    snapshot_digest: Digest
    execution_receipts: list[Json]
    grader_receipts: list[Json]
    merge_receipt: Json | None
    evaluator_receipt: Json | None
    evidence_digest: Digest
    authenticated: Yes
    snapshot_authenticated: Yes
    qualifies_for_promotion: No


class _BilledBundle(_EvidenceBundle):
    provider_settlements: list[Any]


class _Envelope(CamelCaseRecord):
    schema_: Any = Field(alias="schema")
    role: Any
    authenticated: Any
    authority: Any
    payload: Any
    receipt_digest: Any
    signature: Any


class _Named(CamelCaseRecord):
    receipt_digest: Digest


def verify_case(document: object) -> Case:
    """Return the case that the unverified ``document`` proves, given the keys that it holds.

    Those keys are trusted by nothing: anyone can make a valid case with keys of their own.

    Raises:
        EvidenceError: Its one finding is the first rule broken, or says that a schema is
            unsupported.
    """
    refuse(rules.UNSUPPORTED, "the case", _later_schemas(document))
    file = parse(_CaseFile, document, "the case")
    try:
        canonical(document)
    except InputError as error:
        fail(rules.MALFORMED, f"the case: {error}")
    billed = file.bundle.get("schema") == PREFIX + "evidence-bundle/v2"
    bundle = parse(_BilledBundle if billed else _EvidenceBundle, file.bundle, "bundle")

    plan = parse(ExplorationPlan, file.plan, "plan")
    _refuse_terms(plan_faults(plan))
    manifest = parse(RoleManifest, file.manifest, "manifest")
    pems = parse(_Keys, file.public_keys, "publicKeys").plain()
    keys: dict[Role, bytes] = {role: _raw_key(pems[role]) for role in ROLES}
    _refuse_terms(manifest_faults(manifest, plan, keys))

    journal = restore(plan, file.snapshot)
    case = _Verifier(plan, manifest, keys, journal).case(bundle)
    rebuilt = case.bundle()
    if differing := [name for name in rebuilt if not same(rebuilt[name], file.bundle[name])]:
        fail(rules.BUNDLE_DIGEST, f"bundle: rebuilding it gives another {', '.join(differing)}")
    return case


@dataclass(frozen=True)
class _Verifier:
    """Checks a bundle's receipts against a restored journal."""

    plan: ExplorationPlan
    manifest: RoleManifest
    keys: Mapping[Role, bytes]
    journal: ExplorationJournal

    def case(self, bundle: _EvidenceBundle) -> Case:
        unused_runs = self._index(bundle.execution_receipts, "bundle.executionReceipts")
        unused_grades = self._index(bundle.grader_receipts, "bundle.graderReceipts")
        rounds = [
            self._round(checkpoint, unused_runs, unused_grades)
            for checkpoint in self.journal.checkpoints
        ]
        for checkpoint in self.journal.checkpoints:
            del unused_runs[checkpoint.result.execution_receipt_digest]
            del unused_grades[checkpoint.result.grader_receipt_digest]
        for digest in unused_runs | unused_grades:
            fail(rules.RECEIPT_EXTRA, f"no checkpoint names the receipt {digest}")
        executions = tuple(execution for execution, _, _ in rounds)
        bills = None
        if isinstance(bundle, _BilledBundle):
            bills = _bills(bundle.provider_settlements, executions)
        return Case(
            self.plan,
            self.manifest,
            self.keys,
            self.journal,
            executions,
            grades=tuple(grade for _, grade, _ in rounds),
            bills=bills,
            merge=self._merge(bundle.merge_receipt),
            evaluation=self._evaluation(bundle.evaluator_receipt),
            legacy_rounds=tuple(grade.payload.round_id for _, grade, old in rounds if old),
        )

    def _index(self, receipts: list[Json], place: str) -> dict[str, Json]:
        if len(receipts) > self.plan.max_rounds:
            fail(rules.MALFORMED, f"{place}: more receipts than the plan has rounds")
        index: dict[str, Json] = {}
        for number, receipt in enumerate(receipts):
            digest = pick(_Named, receipt, f"{place}[{number}]", rules.MALFORMED).receipt_digest
            if digest in index:
                fail(rules.RECEIPT_EXTRA, f"{place}[{number}] is listed twice")
            index[digest] = receipt
        return index

    def _round(
        self, checkpoint: RoundCheckpoint, runs: Mapping[str, Json], grades: Mapping[str, Json]
    ) -> tuple[RoleReceipt[ExecutionPayload], RoleReceipt[GradePayload], bool]:
        """Return a round's receipts, and whether the grade answers the legacy request."""
        round_, result = checkpoint.round, checkpoint.result
        place = f"round {round_.round_id}"
        if result.execution_receipt_digest not in runs:
            fail(rules.RECEIPT_MISSING, f"{place}: the bundle lacks its execution receipt")
        if result.grader_receipt_digest not in grades:
            fail(rules.RECEIPT_MISSING, f"{place}: the bundle lacks its grader receipt")

        run = self._verify_receipt(
            "execution", ExecutionPayload, runs[result.execution_receipt_digest], place
        )
        request = run_request(self.manifest, self.plan, round_)
        _check_binding(run, request, place, outputMemoryDigest=result.output_memory_digest)

        grade = self._verify_receipt(
            "grader", GradePayload, grades[result.grader_receipt_digest], place
        )
        old = grade_request(self.manifest, run.payload, run.digest, legacy=True)
        legacy = grade.payload.request_digest == old["requestDigest"]
        request = old if legacy else grade_request(self.manifest, run.payload, run.digest)
        _check_binding(grade, request, place, decision=result.decision)

        signed = run.payload.metrics + grade.payload.metrics
        if signed != result.metrics:
            fail(rules.METRICS, f"{place}: states {result.metrics}; its receipts give {signed}")
        if result.decision == "accept":
            memories = round_.input_memory_digest, result.output_memory_digest
            refuse(rules.ACCEPTED_FAILURE, place, why_not_accept(run.payload.status, *memories))
        return run, grade, legacy

    def _merge(self, given: Json | None) -> RoleReceipt[MergePayload] | None:
        record = self.journal.merge
        _require_together(record, given, "merge")
        if record is None or given is None:
            return None
        receipt = self._verify_receipt("merge", MergePayload, given, "the merge")
        request = merge_request(self.manifest, self.journal, record["mergeId"])
        memory = record["outputMemoryDigest"]
        _check_binding(receipt, request, "the merge", outputMemoryDigest=memory, status="succeeded")
        if receipt.digest != self.journal.merge_receipt_digest:
            fail(rules.BINDING, "the merge names another receipt than the bundle's")
        return receipt

    def _evaluation(self, given: Json | None) -> RoleReceipt[EvaluationPayload] | None:
        record = self.journal.frozen
        _require_together(record, given, "freeze")
        if record is None or given is None:
            return None
        receipt = self._verify_receipt("evaluator", EvaluationPayload, given, "the freeze")
        request = evaluation_request(self.manifest, self.journal)
        _check_binding(receipt, request, "the freeze", decision="accept")
        if receipt.digest != record["evaluatorReceiptDigest"]:
            fail(rules.BINDING, "the freeze names another receipt than the bundle's")
        return receipt

    def _verify_receipt(self, role: Role, model: type[P], given: Json, step: str) -> RoleReceipt[P]:
        place = f"{step}, {role} receipt"
        authority = self.manifest.authorities[role]
        envelope = parse(_Envelope, given, place)
        stated = [envelope.schema_, envelope.role, envelope.authenticated, envelope.authority]
        if not same(stated, [f"{PREFIX}{role}-receipt/v1", role, True, authority.plain()]):
            fail(rules.AUTHORITY, f"{place}: not issued as {authority.authority_id}'s")
        payload = parse(model, envelope.payload, f"{place}, payload")
        receipt = unsigned_receipt(authority, payload)
        if receipt["receiptDigest"] != envelope.receipt_digest:
            fail(rules.RECEIPT_DIGEST, f"{place}: its fields do not give its receiptDigest")
        if not signature_holds(receipt, envelope.signature, self.keys[role]):
            fail(rules.SIGNATURE, f"{place}: not signed by the {role} key")
        return RoleReceipt(payload, receipt | {"signature": envelope.signature})


def _check_binding(
    receipt: RoleReceipt[ReceiptPayload], request: Json, step: str, **recorded: object
) -> None:
    role: Role = receipt.envelope["role"]
    if names := list(unbound_fields(receipt.payload, binding(role, request) | recorded)):
        fail(rules.BINDING, f"{step}, {role} receipt: the step needs another {', '.join(names)}")


def _require_together(record: Json | None, receipt: Json | None, step: str) -> None:
    if record is not None and receipt is None:
        fail(rules.RECEIPT_MISSING, f"the bundle lacks the receipt of the {step}")
    if record is None and receipt is not None:
        fail(rules.RECEIPT_EXTRA, f"the bundle has a receipt for a {step} that never happened")


def _bills(
    given: list[Any], executions: Iterable[RoleReceipt[ExecutionPayload]]
) -> tuple[Bill, ...]:
    unused: dict[str, Bill] = {}
    for number, each in enumerate(given):
        place = f"bundle.providerSettlements[{number}]"
        bill = parse(Bill, each, place, rules.SETTLEMENT)
        if unused.setdefault(bill.settlement.settlement_digest, bill) is not bill:
            fail(rules.SETTLEMENT, f"{place} is listed twice")
    bills: list[Bill] = []
    for execution in (receipt.payload for receipt in executions):
        place = f"round {execution.round_id}"
        if execution.trace_digest not in unused:
            fail(rules.SETTLEMENT, f"{place}: its traceDigest names no settlement of its own")
        bills.append(unused.pop(execution.trace_digest))
        faults = bills[-1].faults(execution.trace_digest, execution.request_digest)
        refuse(rules.SETTLEMENT, place, faults)
    for digest in unused:
        fail(rules.SETTLEMENT, f"no execution names the settlement {digest}")
    return tuple(bills)


def _later_schemas(value: object) -> Iterator[str]:
    if isinstance(value, dict):
        record = cast("Json", value)
        schema = record.get("schema")
        match = _SCHEMA.fullmatch(schema) if isinstance(schema, str) else None
        if match and match[1] in _VERSIONS and int(match[2]) not in _VERSIONS[match[1]]:
            yield f"{schema} is not supported, so nothing was checked. This is no sign of tampering"
        value = list(record.values())
    if isinstance(value, list):
        for item in cast("list[object]", value):
            yield from _later_schemas(item)


def _raw_key(pem: str) -> bytes:
    """Return the 32 bytes of an Ed25519 key. Anything else gives none, which match no manifest."""
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
    from cryptography.hazmat.primitives.serialization import load_pem_public_key

    try:
        key = load_pem_public_key(pem.encode())
    except (ValueError, UnsupportedAlgorithm):
        return b""
    return key.public_bytes_raw() if isinstance(key, Ed25519PublicKey) else b""


def _refuse_terms(faults: Iterable[Fault]) -> None:
    for code, message in faults:
        fail(rules.TERMS[code], message)
