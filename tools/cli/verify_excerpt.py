"""What ``evalledger verify`` does with an excerpt: it audits it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...ledger.anchors.check import AnchorTrust
from ...ledger.audit.run import Trust
from ...ledger.findings import verdict_of
from ...ledger.receipts.verify import Histories, VerifiedReceipt
from ...projections.common.cautions import cautions_json
from ...projections.common.document import Block, Text, finding_lines
from ...projections.report import assurance
from ..operations.ledgers import auditing_excerpt


@dataclass(frozen=True)
class VerifiedExcerpt:
    """The audit of one excerpt, in the forms that ``verify`` prints."""

    data: dict[str, Any]
    about: list[Block]
    """What it is and what it shows, for when it is the only file."""
    outcome: list[Block]


def is_zip_or_folder(path: Path) -> bool:
    """Say whether a file is packed as an excerpt is. If it cannot be read, it is not."""
    try:
        if not path.is_file():
            return path.is_dir()
        with path.open("rb") as file:
            return file.read(2) == b"PK"
    except OSError:
        return False


def verify_excerpt(
    path: Path, trust: Trust, anchors: AnchorTrust, histories: Histories, *, strict: bool
) -> VerifiedExcerpt:
    """Audit an excerpt, and compare its history with those of the files before it.

    Raises:
        InputError: It cannot be read, or it is the archive of a whole ledger.
    """
    with auditing_excerpt(path, trust, anchors) as audited:
        findings = list(audited.findings)
        if audited.intact and audited.seal is not None:
            shown = (size for i in audited.indexes() for size in (i, i + 1) if size <= audited.size)
            roots = {size: audited.replay.tree.root(size) for size in (*shown, audited.size)}
            sealed = VerifiedReceipt([], audited.fingerprint, audited.seal, roots=roots)
            if fork := histories.compare(sealed, str(path)):
                findings.append(fork)
        verdict = verdict_of(findings, strict=strict)
        statements = assurance.statements(audited, kept_seal=True)
        data = {
            "file": str(path),
            "verdict": verdict,
            "findings": [each.as_json() | {"file": str(path)} for each in findings],
            "cautions": cautions_json(findings),
            **assurance.identity(audited),
            "standing": statements,
        }
        about = [assurance.identity_block(audited), *map(Text, statements)]
    outcome: list[Block] = [*finding_lines(findings), assurance.verdict_line(verdict, findings)]
    return VerifiedExcerpt(data, about, outcome)
