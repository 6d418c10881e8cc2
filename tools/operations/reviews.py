"""Checking what a reviewer is about to vouch for, signing it, and opening a signed review."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from hashlib import file_digest, sha256
from pathlib import Path

from ...domain.common.canonical import canonical
from ...ledger.audit.audited import Audited
from ...ledger.errors import EvidenceError, InconclusiveError, InputError
from ...ledger.format.attestation import open_statement, sign_statement
from ...ledger.format.signing import PublicKey, Signer
from ...ledger.format.text import decode_text
from ...ledger.store.files import read_file
from ...projections.cautions.later import later_cautions
from ...projections.cautions.retractions import excerpt_retractions
from ...projections.common.cautions import cautions_of
from ...projections.excerpt.selection import ExcerptSelection
from ...projections.excerpt.statement import issued_for
from ...projections.recheck.models import Recheck
from ...projections.recheck.sample import draw_sample
from ...projections.recheck.sentences import what_is_left_open
from ...projections.report.kinds import find_subject
from ...projections.requirements.models import RequirementResult
from ...projections.review import models
from ...projections.review.models import (
    ReviewDetails,
    ReviewedLedger,
    ReviewedRecheck,
    ReviewStatement,
)
from ...projections.review.vouching import SignedReview

_MAX_REVIEW = 4 << 20
_MAX_RECHECK = 256 << 20
_NOT_SIGNED = "so no review was signed"


def digest_of_file(path: Path) -> str:
    """Return the hex SHA-256 of a file's bytes, or raise InputError."""
    if path.is_dir():
        raise InputError(f"{path} is a folder, and a review is of a zip's bytes; name the .zip")
    try:
        with path.open("rb") as file:
            return file_digest(file, sha256).hexdigest()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}; check the path") from None


def require_passed(audited: Audited, what: str) -> None:
    """Raise EvidenceError or InconclusiveError unless an audit passed."""
    if audited.verdict() == "failed":
        raise EvidenceError(f"{what} failed its audit, {_NOT_SIGNED}", audited.findings)
    if audited.verdict() == "inconclusive":
        raise InconclusiveError(
            f"the audit of {what} is inconclusive, {_NOT_SIGNED}", audited.findings
        )


def read_recheck(path: Path) -> Recheck:
    """Read the file that ``recheck -o`` wrote, or raise InputError."""
    return Recheck.from_json(
        _read_json(path, _MAX_RECHECK), f"{path} is not what recheck -o writes"
    )


def reviewed_recheck(recheck: Recheck, excerpt: Audited) -> ReviewedRecheck:
    """Take in a recheck, if it passed and is of this excerpt's subject and root."""
    subject = _subject_of(excerpt)
    if recheck.id != subject:
        raise InputError(f"the recheck is of {recheck.id}, and the excerpt of {subject}")
    if (recheck.fingerprint, recheck.root) != (excerpt.fingerprint, excerpt.root):
        raise InputError(
            "the recheck was made from evidence with another root; run it again with this excerpt "
            "as --ledger"
        )
    if recheck.verdict == "failed" or recheck.disagreed:
        raise EvidenceError(f"the recheck found a disagreement, {_NOT_SIGNED}")
    if recheck.verdict != "passed" or recheck.inconclusive_because or recheck.unchecked:
        raise InconclusiveError(f"the recheck is inconclusive, {_NOT_SIGNED}")
    drawn = draw_sample(excerpt, subject, recheck.seed, recheck.sampled).streams
    if [each.cell for each in recheck.cells] != drawn or recheck.sampled != len(drawn):
        raise EvidenceError(f"the recheck's cells are not those that its seed draws, {_NOT_SIGNED}")
    return ReviewedRecheck(
        seed=recheck.seed,
        method=recheck.method,
        completed=recheck.completed,
        sampled=recheck.sampled,
        bound=recheck.bound,
        consequences=list(what_is_left_open(recheck)),
    )


def reviewed_ledger(whole: Audited, excerpt: Audited) -> ReviewedLedger:
    """Check that an excerpt is of this whole ledger, and hides nothing of its subject."""
    if whole.excerpt is not None:
        raise InputError("--whole takes a whole ledger or its archive, and that is an excerpt")
    require_passed(whole, "the whole ledger")
    size = excerpt.size
    if whole.size < size:
        raise InconclusiveError(
            f"the whole ledger ends before the excerpt does, {_NOT_SIGNED}; ask for a newer copy"
        )
    if whole.replay.tree.root(size).hex() != excerpt.root:
        raise EvidenceError(f"the excerpt is of another history than that ledger, {_NOT_SIGNED}")
    kind, subject = find_subject(whole, _subject_of(excerpt))
    # The audit has recomputed any excerpt.issued. Without one, the selection is made again here.
    if not (excerpt.excerpt and excerpt.excerpt.issued):
        due = ExcerptSelection(whole, subject, size).events.keys()
        if hidden := due - set(excerpt.indexes()):
            raise EvidenceError(
                f"the excerpt withholds event {min(hidden)} of its subject, {_NOT_SIGNED}"
            )
    as_exported = replace(whole, count=size, keys=excerpt.keys)
    for later in later_cautions(as_exported):
        if excerpt.replay.head(later.stream or ""):
            raise EvidenceError(f"the excerpt is out of date, {_NOT_SIGNED}: {later.message}")
    related = issued_for(kind, subject, whole, text_withheld=False).related
    return ReviewedLedger(size=whole.size, root=whole.root, related=dict(related))


def sign_review(
    excerpt: Audited,
    file: models.NamedDigest,
    signer: Signer,
    *,
    policies: Sequence[models.NamedDigest] = (),
    requirements: Sequence[RequirementResult] = (),
    recheck: ReviewedRecheck | None = None,
    whole: ReviewedLedger | None = None,
) -> bytes:
    """Return a signed review of the ``file`` that holds an audited excerpt.

    Other programs take any valid signature for a pass, so nothing that failed is ever signed.
    """
    require_passed(excerpt, file.name)
    if unmet := [each for each in requirements if each.outcome != "met"]:
        raise EvidenceError(f"{unmet[0].sentence()}, {_NOT_SIGNED}")
    held = {
        models.AUDIT_PASSED: True,
        models.REQUIREMENTS_MET: bool(requirements),
        models.RECHECK_PASSED: recheck is not None,
        models.NOTHING_HIDDEN: whole is not None,
    }
    details = ReviewDetails(
        id=excerpt.excerpt and excerpt.excerpt.subject,
        fingerprint=excerpt.fingerprint,
        root=excerpt.root,
        cautions=[
            f"{each.rule.id}: {each.message}"
            for each in cautions_of([*excerpt.findings, *excerpt_retractions(excerpt)])
        ],
        requirements=list(requirements),
        recheck=recheck,
        whole=whole,
    )
    statement = {
        "_type": models.IN_TOTO,
        "subject": [file.plain()],
        "predicateType": models.PREDICATE,
        "predicate": {
            "verifier": {"id": models.VERIFIER, "policies": [each.plain() for each in policies]},
            "timeCreated": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
            "properties": [name for name, holds in held.items() if holds],
            "evalledger": details.plain(),
        },
    }
    return sign_statement(canonical(statement), signer)


def describe_file(path: Path) -> models.NamedDigest:
    """Return a file's name and digest, as a statement holds them."""
    name = path.name.encode(errors="backslashreplace").decode()
    return models.NamedDigest(name=name, digest={"sha256": digest_of_file(path)})


def read_review(path: Path, reviewers: Collection[PublicKey]) -> SignedReview:
    """Like :func:`open_review`, from a file."""
    return open_review(_read_json(path, _MAX_REVIEW), reviewers, str(path))


def open_review(bundle: bytes, reviewers: Collection[PublicKey], place: str) -> SignedReview:
    """Open a review that one of these keys signed. Its subject is yet to be compared.

    Raises:
        InputError: It cannot be read, or it is no review.
        EvidenceError: It was edited, or another key signed it.
    """
    signed, reviewer = open_statement(bundle, reviewers, place)
    statement = ReviewStatement.from_json(signed, f"{place} is not a review")
    if models.AUDIT_PASSED not in statement.predicate.properties:
        raise InputError(f"{place} is signed, but does not say that an evalledger audit passed")
    return SignedReview(statement, reviewer)


def _read_json(path: Path, limit: int) -> bytes:
    return decode_text(read_file(path, limit), "replace").encode()


def _subject_of(excerpt: Audited) -> str:
    if excerpt.excerpt is None or excerpt.excerpt.subject is None:
        raise InputError("this excerpt does not say what its subject is; ask for a new one")
    return excerpt.excerpt.subject
