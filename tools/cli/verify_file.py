"""What ``evalledger verify`` does with one file: it verifies a receipt, or audits an excerpt."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from ...domain.receipt_catalog import ReceiptCatalog
from ...ledger.anchors.check import AnchorTrust
from ...ledger.audit.trust import Trust
from ...ledger.errors import DamagedError, InputError
from ...ledger.findings import Finding, Verdict, verdict_of
from ...ledger.format.excerpt import EXCERPT
from ...ledger.format.signing import PublicKey
from ...ledger.receipts.receipt import MAX_RECEIPT, Receipt
from ...ledger.receipts.verify import Histories, VerifiedReceipt, verify_receipt
from ...ledger.rules.checks import READABLE
from ...ledger.store.files import read_file
from ...projections.cautions.receipts import receipt_cautions
from ...projections.common.cautions import cautions_json
from ...projections.common.document import Block, Text
from ...projections.report import assurance
from ...projections.report.receipt import receipt_blocks, receipt_json, retractions
from ...projections.requirements.evidence import Evidence, receipt_evidence
from ...projections.requirements.models import RequirementResult, Requirements
from .claims import TypedClaim

# What only excerpts and options need is imported where it is used, so that receipts are quick.
if TYPE_CHECKING:
    from ...ledger.audit.audited import Audited
    from ...projections.review.vouching import SignedReview
    from .checked_claims import CheckedClaim


@dataclass(frozen=True)
class VerifiedFile:
    """All that ``verify`` has to say of one file."""

    path: Path
    form: Literal["receipt", "excerpt"]
    verdict: Verdict | None
    """None if it could not be read."""
    summary: str
    """One sentence on what it vouches for, or why it could not be read."""
    findings: Sequence[Finding] = ()
    requirements: Sequence[RequirementResult] | None = None
    """None if no requirements were applied."""
    claims: Sequence["CheckedClaim"] = ()
    fields: Mapping[str, object] = field(default_factory=dict[str, object])
    """The JSON fields that only its form has."""
    about: Sequence[Block] = ()
    """What it is and what it shows, for when it is the only file."""
    reviews: Sequence["SignedReview"] = ()

    def as_json(self) -> dict[str, Any]:
        """Return the file's entry in the command's JSON."""
        name = str(self.path)
        if self.verdict is None:
            return {"file": name, "verdict": None, "error": self.summary, "findings": []}
        data = {
            "file": name,
            "verdict": self.verdict,
            "summary": self.summary,
            "findings": [each.as_json() | {"file": name} for each in self.findings],
            "cautions": cautions_json(self.findings),
            **self.fields,
        }
        if self.requirements is not None:
            data["requirements"] = [each.plain() for each in self.requirements]
        if self.claims:
            data["claims"] = [each.as_json() for each in self.claims]
        return data


@dataclass(frozen=True)
class FileVerifier:
    """What a reviewer holds every file to. It also compares each file's history with the others."""

    trust: Trust
    anchors: AnchorTrust
    strict: bool = False
    requirements: Requirements | None = None
    claims: Sequence[TypedClaim] = ()
    histories: Histories = field(default_factory=Histories)

    def verify(self, path: Path, reviews: Sequence["SignedReview"] = ()) -> VerifiedFile:
        """Verify one file. ``reviews`` are those that were verified to be about its bytes.

        Raises:
            InputError: It is no receipt or excerpt, or a claim names no figure of it.
        """
        form = form_of_file(path)
        try:
            if form == "receipt":
                return self._verify_receipt(path)
            return self._verify_excerpt(path, reviews)
        except DamagedError as error:
            summary = f"This {form} is damaged, and vouches for nothing."
            return VerifiedFile(path, form, "failed", summary, [READABLE.broken(str(error))])

    def _verify_excerpt(self, path: Path, reviews: Sequence["SignedReview"]) -> VerifiedFile:
        from ...projections.cautions.retractions import excerpt_retractions
        from ...projections.requirements.audit_evidence import audit_evidence
        from ..operations.ledgers import auditing_excerpt

        with auditing_excerpt(path, self.trust, self.anchors) as audited:
            if fork := self._fork(audited, path):
                audited = replace(audited, findings=[*audited.findings, fork])
            findings = [*audited.findings, *excerpt_retractions(audited)]
            findings += (each for review in reviews for each in review.findings(audited.keys))
            reviewed_by = [each.reviewer for each in reviews]
            verified = self._judge(path, audit_evidence(audited), findings, reviewed_by)
            vouched = [each.as_json(audited.keys) for each in reviews]
            statements = assurance.statements(audited, kept_seal=True)
            return replace(
                verified,
                fields={**assurance.identity(audited), "standing": statements, "reviews": vouched},
                reviews=reviews,
                about=[assurance.identity_block(audited), *map(Text, statements)],
            )

    def _verify_receipt(self, path: Path) -> VerifiedFile:
        if path.name == EXCERPT:
            raise InputError(f"{path} is a part of an excerpt; name its folder, or the zip")
        data = read_file(path, MAX_RECEIPT)
        if data.startswith(b"SQLite"):
            raise InputError(f"{path} is no receipt. For a ledger or an archive: evalledger audit")
        receipt = Receipt.parse(data, str(path))
        checked = verify_receipt(receipt, ReceiptCatalog(), self.trust, self.anchors)
        if fork := self.histories.compare(checked, str(path)):
            checked = VerifiedReceipt([*checked.findings, fork])
        cautions = receipt_cautions(checked.events, checked.keys)
        findings = [*checked.findings, *retractions(checked), *cautions]
        verified = self._judge(path, receipt_evidence(checked, receipt.attachments), findings, ())
        about = receipt_blocks(checked, trusted=checked.fingerprint in self.trust.fingerprints)
        return replace(verified, fields=receipt_json(checked), about=about)

    def _judge(
        self,
        path: Path,
        evidence: Evidence,
        findings: Sequence[Finding],
        reviewed_by: Collection[PublicKey],
    ) -> VerifiedFile:
        claims: Sequence[CheckedClaim] = ()
        if self.claims:
            from .checked_claims import check_claims

            claims = check_claims(self.claims, evidence)
        findings = [*findings, *(finding for each in claims for finding in each.findings())]
        results = None
        if self.requirements is not None:
            from ...projections.requirements.apply import apply_requirements

            results = apply_requirements(self.requirements, evidence, reviewed_by)
        form = "receipt" if evidence.form == "receipt" else "excerpt"
        verdict = verdict_of(findings, strict=self.strict)
        return VerifiedFile(path, form, verdict, evidence.sentence(), findings, results, claims)

    def _fork(self, audited: "Audited", path: Path) -> Finding | None:
        """Return a finding if an excerpt's history is not that of the files before it."""
        if not audited.intact or audited.seal is None:
            return None
        shown = (size for i in audited.indexes() for size in (i, i + 1) if size <= audited.size)
        roots = {size: audited.replay.tree.root(size) for size in (*shown, audited.size)}
        sealed = VerifiedReceipt([], audited.fingerprint, audited.seal, roots=roots)
        return self.histories.compare(sealed, str(path))


def form_of_file(path: Path) -> Literal["receipt", "excerpt"]:
    """Take a zip or a folder for an excerpt, and anything else for a receipt."""
    try:
        if not path.is_file():
            return "excerpt" if path.is_dir() else "receipt"
        with path.open("rb") as file:
            return "excerpt" if file.read(2) == b"PK" else "receipt"
    except OSError:
        return "receipt"
