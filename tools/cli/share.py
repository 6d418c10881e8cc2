"""``evalledger seal`` and ``export``."""

from pathlib import Path
from typing import Annotated

import typer

from ...ledger.files import write_file
from ...projections.document import counted
from ...projections.standing import identity
from ..export import export_archive
from ..home import Home
from ..ledgers import writing
from ..locations import locate
from .options import JsonOption, LedgerOption, TrustOption
from .output import finish
from .reading import audited_ledger


def seal(
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Also write the seal to this file.")
    ] = None,
    ledger: LedgerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Verify what is new, and seal the ledger.

    A seal that is kept elsewhere shows later that nothing before it was rewritten.

    Example: evalledger seal -o plan.seal
    """
    with writing(locate(ledger), Home()) as writer:
        sealed, fingerprint = writer.seal(), writer.fingerprint
    lines = [f"Sealed {counted(sealed.size, 'event')} under the root {sealed.root.hex()}."]
    if output is not None:
        write_file(output, bytes(sealed))
        lines.append(f"Wrote {output}. Check against it with: evalledger audit --since {output}")
    data = {
        "fingerprint": fingerprint,
        "size": sealed.size,
        "root": sealed.root.hex(),
        "seal": bytes(sealed).decode(),
    }
    finish(data, lines, as_json=as_json)


def export(
    destination: Annotated[Path, typer.Argument(metavar="DEST", help="A new folder, or a .zip.")],
    trust: TrustOption = None,
    ledger: LedgerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write the sealed events and their attachments as an archive.

    Example: evalledger export results.zip
    """
    with audited_ledger(ledger, trust) as audited:
        export_archive(audited, destination)
    unsealed = audited.count - audited.size
    lines = [
        f"Wrote {counted(audited.size, 'event')} to {destination}. Anyone can check it with:",
        f"  evalledger audit {destination} --trust {audited.fingerprint}",
    ]
    if unsealed:
        lines.append(f"Left out, as not yet sealed: {unsealed:,}. To take them in: evalledger seal")
    if audited.verdict() == "failed":
        lines.append("That audit will fail, as this ledger's does.")
    data = {"path": str(destination), **identity(audited), "unsealed": unsealed}
    finish(data, lines, as_json=as_json)
