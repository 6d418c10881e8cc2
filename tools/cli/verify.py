"""``evalledger verify``. Nothing here opens a ledger or loads a database's library."""

from pathlib import Path
from typing import Annotated, Any

import typer

from ...domain.catalog import CATALOG
from ...ledger.audit.run import Trust
from ...ledger.errors import InputError
from ...ledger.findings import verdict_of
from ...ledger.receipts.receipt import MAX_RECEIPT, Receipt
from ...ledger.receipts.verify import Histories, VerifiedReceipt, verify_receipt
from ...ledger.store.files import read_file
from ...projections.cautions.receipts import receipt_cautions
from ...projections.common.cautions import cautions_json
from ...projections.common.document import Block, Heading, Text, counted, finding_lines
from ...projections.report.assurance import verdict_line
from ...projections.report.receipt import receipt_blocks, receipt_json, retractions
from ..operations.anchors.settings import read_trust
from ..operations.home import Home, read_seal
from ..operations.ledgers import parse_fingerprint
from .options import JsonOption, PolicyOption, SinceOption, StrictOption, TrustOption, TsaRootOption
from .output import print_json, show
from .verify_excerpt import is_zip_or_folder, verify_excerpt
from .wildcards import expand_wildcards

# Worst first. None is a file that could not be read.
_EXIT = {"failed": 1, None: 2, "inconclusive": 3, "passed": 0}


def verify(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Receipts or excerpts.")],
    trust: TrustOption = None,
    since: SinceOption = None,
    policy: PolicyOption = None,
    tsa_root: TsaRootOption = None,
    strict: StrictOption = False,
    as_json: JsonOption = False,
) -> None:
    """Check the signatures, roles, chains, references and proofs of receipts, or audit excerpts.

    Example: evalledger verify helpdesk.receipt.json --trust FINGERPRINT
    """
    files = expand_wildcards(files)
    named = [parse_fingerprint(each) for each in trust or ()]
    kept = read_seal(since) if since else None
    expected = Trust(named or Home().trusted(), insisted=bool(named), since=kept)
    anchor_trust, histories, alone = read_trust(policy, tsa_root), Histories(), len(files) == 1
    results: list[dict[str, Any]] = []
    blocks: list[Block] = []
    for path in files:
        is_excerpt = is_zip_or_folder(path)
        blocks.append(Heading(f"Excerpt {path}" if is_excerpt else f"Receipt {path}"))
        try:
            if is_excerpt:
                excerpt = verify_excerpt(path, expected, anchor_trust, histories, strict=strict)
                results.append(excerpt.data)
                blocks += [*excerpt.about, *excerpt.outcome] if alone else excerpt.outcome
                continue
            receipt = _read(path)
        except InputError as error:
            if alone:
                raise
            results.append(
                {"file": str(path), "verdict": None, "error": str(error), "findings": []}
            )
            blocks.append(Text(f"Unreadable: {error}", "failed"))
            continue
        checked = verify_receipt(receipt, CATALOG, expected, anchor_trust)
        if fork := histories.compare(checked, str(path)):
            checked = VerifiedReceipt([*checked.findings, fork])
        findings = [*checked.findings, *retractions(checked), *receipt_cautions(checked.events)]
        verdict = verdict_of(findings, strict=strict)
        listed = [each.as_json() | {"file": str(path)} for each in findings]
        results.append(
            {
                "file": str(path),
                "verdict": verdict,
                "findings": listed,
                "cautions": cautions_json(findings),
                **receipt_json(checked),
            }
        )
        if alone:
            blocks += receipt_blocks(checked, trusted=checked.fingerprint in expected.fingerprints)
        blocks += [*finding_lines(findings), verdict_line(verdict, findings, "the receipt holds")]

    verdicts = [each["verdict"] for each in results]
    worst = next(each for each in _EXIT if each in verdicts)
    if as_json:
        every = [finding for each in results for finding in each["findings"]]
        cautions = [caution for each in results for caution in each.get("cautions", ())]
        top = results[0] if alone else {"verdict": worst, "findings": every, "cautions": cautions}
        print_json({**top, "receipts": results})
    elif alone:
        show(blocks)
    else:
        tally = f"{verdicts.count('passed'):,} of {counted(len(files), 'receipt')} passed"
        show([*blocks, "", f"{tally}. Verify one alone to read what it shows, and what it cannot."])
    raise typer.Exit(_EXIT[worst])


def _read(path: Path) -> Receipt:
    data = read_file(path, MAX_RECEIPT)
    if data.startswith(b"SQLite"):
        raise InputError(f"{path} is no receipt. For a ledger or an archive: evalledger audit")
    return Receipt.parse(data, str(path))
