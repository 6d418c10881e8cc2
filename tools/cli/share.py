"""``evalledger seal`` and ``export``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ...ledger.errors import InputError
from ...ledger.findings import verdict_of
from ...ledger.store.files import write_output
from ...ledger.write.writer import Writer
from ...projections.common.document import counted, finding_lines
from ...projections.report.assurance import identity
from ..operations.export import export_archive
from ..operations.home import Home
from ..operations.ledgers import writing
from ..operations.locations import locate
from .options import JsonOption, LedgerOption, SampleSizeOption, SinceOption, TrustOption
from .output import finish
from .reading import audited_ledger

if TYPE_CHECKING:
    from ..operations.anchors.anchoring import Anchoring


def seal(
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Also write the seal to this file.")
    ] = None,
    anchor: Annotated[
        bool, typer.Option("--anchor", help="Show the seal to those that `anchor set` named.")
    ] = False,
    ledger: LedgerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Verify what is new, and seal the ledger.

    A seal that is kept elsewhere shows later that nothing before it was rewritten.

    Example: evalledger seal -o plan.seal
    """
    with writing(locate(ledger), Home()) as writer:
        sealed, fingerprint = writer.seal(), writer.fingerprint
        anchoring = _anchor(writer) if anchor else None
    sealed = anchoring.seal if anchoring else sealed
    by, findings = (anchoring.by, anchoring.findings) if anchoring else ((), ())
    verdict = verdict_of(findings)
    lines = [f"Sealed {counted(sealed.size, 'event')} under the root {sealed.root.hex()}."]
    lines.append("That verified only what was new; `evalledger audit` checks everything.")
    if by:
        lines.append(f"Recorded an anchor from {', '.join(by)}.")
    # A seal that a witness refused must not take the place of one that was kept.
    if output is not None and verdict != "failed":
        write_output(output, bytes(sealed))
        lines.append(f"Wrote {output}. Check against it with: evalledger audit --since {output}")
    data = {
        "fingerprint": fingerprint,
        "size": sealed.size,
        "root": sealed.root.hex(),
        "seal": bytes(sealed).decode(),
        "anchored_by": list(by),
        "verdict": verdict,
        "findings": [each.as_json() for each in findings],
    }
    finish(data, [*lines, *finding_lines(findings)], as_json=as_json, verdict=verdict)


def _anchor(writer: Writer) -> "Anchoring":
    from ..operations.anchors.anchoring import anchor
    from ..operations.anchors.settings import load_settings

    settings = load_settings(Home(), writer.fingerprint)
    if settings is None:
        raise InputError("sealed, but nobody is named to anchor it; see: evalledger anchor set -h")
    return anchor(writer, settings)


def export(
    destination: Annotated[Path, typer.Argument(metavar="DEST", help="A new folder, or a .zip.")],
    only: Annotated[
        str | None,
        typer.Option(metavar="ID", help="Write an excerpt: this work, and what it rests on."),
    ] = None,
    withhold: Annotated[
        bool, typer.Option("--withhold-erasable", help="Leave users' text out.")
    ] = False,
    seed: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help="Keep the text of the cells that this seed draws."),
    ] = None,
    size: SampleSizeOption = None,
    since: SinceOption = None,
    trust: TrustOption = None,
    ledger: LedgerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write the sealed events and their attachments as an archive, or one result as an excerpt.

    Example: evalledger export results.zip
    """
    if seed is not None and (only is None or not withhold):
        raise InputError("--seed keeps the text of a sample; add --only ID and --withhold-erasable")
    if seed is None and size is not None:
        raise InputError("--sample goes with the reviewer's seed; add --seed TEXT")
    if only is not None:
        from .share_excerpt import export_only

        export_only(
            destination,
            only,
            ledger,
            trust,
            since,
            withhold=withhold,
            seed=seed,
            size=size,
            as_json=as_json,
        )
    with audited_ledger(ledger, trust, since=since) as audited:
        withheld = export_archive(audited, destination, withhold=withhold)
    unsealed = audited.count - audited.size
    lines = [
        f"Wrote {counted(audited.size, 'event')} to {destination}. Anyone can check it with:",
        f"  evalledger audit {destination} --trust {audited.fingerprint}",
    ]
    if unsealed:
        lines.append(f"Left out, as not yet sealed: {unsealed:,}. To take them in: evalledger seal")
    if audited.verdict() == "failed":
        lines.append("That audit will fail, as this ledger's does.")
    elif withheld:
        lines.append(
            f"Withheld {counted(withheld, 'erasable attachment')}, so that audit will be "
            "inconclusive: it cannot apply the checks that need them."
        )
    data = {"path": str(destination), **identity(audited), "unsealed": unsealed}
    data["withheld"] = withheld
    finish(data, lines, as_json=as_json)
