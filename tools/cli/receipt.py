"""``evalledger receipt``."""

from pathlib import Path
from typing import Annotated

import typer

from ...ledger.findings import verdict_of
from ...ledger.store.files import write_output
from ...projections.common.document import counted, finding_lines
from ...projections.report.receipt import receipt_json, retractions
from ..operations.home import Home, read_seal
from ..operations.locations import locate
from ..operations.receipts import make_receipt
from .options import JsonOption, LedgerOption, SinceOption
from .output import finish


def receipt(
    reference: Annotated[
        str,
        typer.Argument(metavar="REF", help="An index, an event id, a stream or a subject's id."),
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="The file to write.")],
    attachments: Annotated[
        bool, typer.Option("--attachments", help="Add the events' plans, configs and bundles.")
    ] = False,
    erasable: Annotated[
        bool, typer.Option("--erasable", help="Add their users' text, which you cannot take back.")
    ] = False,
    since: SinceOption = None,
    ledger: LedgerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write some events, all that they cite, and the proofs that they are in the ledger.

    Example: evalledger receipt helpdesk -o helpdesk.receipt.json
    """
    kept = read_seal(since) if since else None
    made = make_receipt(
        locate(ledger), Home(), reference, plain=attachments, erasable=erasable, since=kept
    )
    write_output(output, made.data)
    checked = made.checked
    # The notes on anchors speak to a reviewer who named no policy.
    findings = [each for each in checked.findings if each.severity != "note"]
    findings += retractions(checked)
    lines = [
        f"Wrote {counted(made.entries, 'event')} with proofs to {output}. Check it with:",
        f"  evalledger verify {output} --trust {checked.fingerprint}"
        + (f" --since {since}" if since else ""),
    ]
    if made.unsealed:
        lines.append(
            f"It stops at the seal, before the last {counted(made.unsealed, 'event')}. "
            "To take them in: evalledger seal"
        )
    described = receipt_json(checked)
    data = {
        "path": str(output),
        **{key: described[key] for key in ("fingerprint", "origin", "size", "root")},
        "entries": made.entries,
        "unsealed": made.unsealed,
        "verdict": verdict_of(findings),
        "findings": [each.as_json() for each in findings],
    }
    finish(data, [*finding_lines(findings), *lines], as_json=as_json)
