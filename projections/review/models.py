"""A review: an in-toto statement whose predicate is a simple verification result."""

from typing import Literal

from pydantic import Field

from ...ledger.format.attestation import InTotoRecord
from ...ledger.format.model import Count, Frozen
from ..recheck.models import RecheckMethod
from ..requirements.models import RequirementResult

IN_TOTO = "https://in-toto.io/Statement/v1"
PREDICATE = "https://in-toto.io/attestation/svr/v0.2"
VERIFIER = "urn:evalledger:review:1"

AUDIT_PASSED = "EVALLEDGER_AUDIT_PASSED"
REQUIREMENTS_MET = "EVALLEDGER_REQUIREMENTS_MET"
RECHECK_PASSED = "EVALLEDGER_RECHECK_PASSED"
NOTHING_HIDDEN = "EVALLEDGER_NOTHING_HIDDEN"


class ReviewedRecheck(Frozen):
    """The recheck that a review takes in, with all that it left open."""

    seed: str
    method: RecheckMethod
    completed: Count
    sampled: Count
    bound: float | None
    consequences: list[str]


class ReviewedLedger(Frozen):
    """The whole ledger that a reviewer also audited."""

    size: Count
    root: str | None
    related: dict[str, Count]
    """The other attempts at the subject's tasks, by status."""


class ReviewDetails(Frozen):
    """Our own field in the predicate: what stands behind its properties."""

    id: str | None
    fingerprint: str | None
    root: str | None
    cautions: list[str]
    requirements: list[RequirementResult]
    recheck: ReviewedRecheck | None
    whole: ReviewedLedger | None


class NamedDigest(InTotoRecord):
    """A file, by its digests. Its name is only a label."""

    name: str = ""
    digest: dict[str, str]


class ReviewVerifier(InTotoRecord):
    """The program that checked, and the requirements files that it applied."""

    id: str
    policies: list[NamedDigest]


class ReviewPredicate(InTotoRecord):
    """The names of what held, and when the reviewer's clock says that it was checked."""

    verifier: ReviewVerifier
    time_created: str
    properties: list[str]
    evalledger: ReviewDetails | None = None


class ReviewStatement(InTotoRecord):
    """All that a reviewer signs."""

    statement_type: Literal["https://in-toto.io/Statement/v1"] = Field(alias="_type")
    subject: list[NamedDigest]
    predicate_type: Literal["https://in-toto.io/attestation/svr/v0.2"]
    predicate: ReviewPredicate

    def is_about(self, sha256: str) -> bool:
        """Say whether the file with this digest is its subject."""
        return any(each.digest.get("sha256") == sha256 for each in self.subject)
