"""A ChainlessChain case, and its file: ``{plan, manifest, publicKeys, snapshot, bundle}``."""

from base64 import b64encode
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Generic, TypeVar

from ....ledger.findings import Finding
from . import case_rules as rules
from .digests import Json, with_digest
from .journal import ExplorationJournal
from .plan import SPKI_HEADER, ExplorationPlan, RoleManifest
from .receipts import (
    EvaluationPayload,
    ExecutionPayload,
    GradePayload,
    MergePayload,
    ReceiptPayload,
)
from .settlement import Bill
from .values import Metrics, Role

P = TypeVar("P", bound=ReceiptPayload, covariant=True)


@dataclass(frozen=True)
class RoleReceipt(Generic[P]):
    """A signed receipt, and its payload as a record."""

    payload: P
    envelope: Json

    @property
    def digest(self) -> str:
        """The receipt's own digest, by which other records name it."""
        return self.envelope["receiptDigest"]


@dataclass(frozen=True)
class Case:
    """A journal with the receipts behind it. Those of rounds are in checkpoint order."""

    plan: ExplorationPlan
    manifest: RoleManifest
    keys: Mapping[Role, bytes]
    journal: ExplorationJournal
    executions: tuple[RoleReceipt[ExecutionPayload], ...]
    grades: tuple[RoleReceipt[GradePayload], ...]
    bills: tuple[Bill, ...] | None
    """One for each round, or None for a version 1 bundle."""
    merge: RoleReceipt[MergePayload] | None
    evaluation: RoleReceipt[EvaluationPayload] | None
    legacy_rounds: tuple[str, ...] = ()

    @property
    def receipts(self) -> list[RoleReceipt[ReceiptPayload]]:
        """Every receipt of the case: executions, grades, the merge and the evaluation."""
        every = (*self.executions, *self.grades, self.merge, self.evaluation)
        return [receipt for receipt in every if receipt]

    @property
    def spent(self) -> Metrics:
        """The usage in all receipts. The journal's totals leave out merge and evaluation."""
        return sum((receipt.payload.metrics for receipt in self.receipts), Metrics.of())

    def bundle(self) -> Json:
        """Return the evidence bundle, which holds the receipts and any settlements."""
        fields: Json = {
            "planDigest": self.manifest.plan_digest,
            "environmentDigest": self.manifest.environment_digest,
            "executionManifestDigest": self.manifest.manifest_digest,
            "snapshotDigest": self.journal.snapshot()["snapshotDigest"],
            "executionReceipts": [receipt.envelope for receipt in self.executions],
            "graderReceipts": [receipt.envelope for receipt in self.grades],
            "mergeReceipt": self.merge and self.merge.envelope,
            "evaluatorReceipt": self.evaluation and self.evaluation.envelope,
        }
        if self.bills is not None:
            fields["providerSettlements"] = [bill.plain() for bill in self.bills]
        kind = "evidence-bundle/v1" if self.bills is None else "evidence-bundle/v2"
        return with_digest(kind, "evidenceDigest", fields) | {
            "authenticated": True,
            "snapshotAuthenticated": True,
            "qualifiesForPromotion": False,
        }

    def file(self) -> Json:
        """Return the whole case file as JSON data."""
        return {
            "plan": self.plan.plain(),
            "manifest": self.manifest.plain(),
            "publicKeys": {role: _pem(key) for role, key in self.keys.items()},
            "snapshot": self.journal.snapshot(),
            "bundle": self.bundle(),
        }

    def warnings(self) -> Iterator[Finding]:
        """Report what upstream's verifier lets through."""
        limits = self.plan.limits
        if self.spent.exceeds(limits) and self.journal.stop != "budget-exhausted":
            yield rules.HIDDEN_OVERSPEND.broken(
                f"the receipts add up to {self.spent} against limits of {limits}, "
                "yet the journal records no stop for budget"
            )
        if self.legacy_rounds:
            yield rules.LEGACY_GRADE_REQUEST.broken(
                f"graded on a version 1 request, without the task: {', '.join(self.legacy_rounds)}"
            )
        unrecorded = [
            f"round {execution.payload.round_id}: {message}"
            for bill, execution in zip(self.bills or (), self.executions, strict=False)
            for message in bill.unrecorded(execution.payload.metrics.tokens)
        ]
        if unrecorded:
            yield rules.SETTLEMENT_TOKENS_UNRECORDED.broken("; ".join(unrecorded))
        backwards = [
            f"round {later.round_id} follows {earlier.round_id} but was graded before it"
            for earlier, later in pairwise(grade.payload for grade in self.grades)
            if later.issued_at < earlier.issued_at
        ]
        if backwards:
            yield rules.TIME_GOES_BACKWARDS.broken("; ".join(backwards))


def _pem(public_key: bytes) -> str:
    body = b64encode(SPKI_HEADER + public_key).decode()
    return f"-----BEGIN PUBLIC KEY-----\n{body}\n-----END PUBLIC KEY-----\n"
