"""``evalledger copy``."""

from typing import Annotated

import typer

from ...ledger.errors import InputError
from ...projections.common.document import counted
from ...projections.report.assurance import identity
from ..operations.copying import Mode, copy_ledger
from ..operations.home import Home
from ..operations.locations import locate, shown
from .options import JsonOption, LedgerOption, TrustOption
from .output import finish, progress
from .reading import audited_ledger


def copy(
    places: Annotated[
        list[str],
        typer.Argument(
            metavar="[SOURCE] DEST",
            help="Each a database file, a postgresql:// URL, a .zip or a folder. "
            "SOURCE is by default --ledger; DEST must be new.",
        ),
    ],
    move: Annotated[
        bool, typer.Option("--move", help="Go on in DEST; SOURCE then takes no more events.")
    ] = False,
    restore: Annotated[
        bool, typer.Option("--restore", help="Go on in DEST, from the copy of a ledger now lost.")
    ] = False,
    trust: TrustOption = None,
    ledger: LedgerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Audit a ledger, then copy it with every byte and its fingerprint unchanged.

    It is safe while others write. A copy takes no new events, since two ledgers that grew apart
    would be a fork; --move and --restore make DEST the live one. If the newest backup lacks
    sealed events, see: evalledger recover --help

    Example: evalledger copy evalledger.db postgresql://db.example.org/evals --move
    """
    if len(places) > 2 or not all(places) or (move and restore):
        raise InputError("name one source and one destination, and not both --move and --restore")
    source, destination = locate(places[0] if len(places) == 2 else ledger), places[-1]
    mode: Mode = "copy"
    if move:
        mode = "move"
    elif restore:
        mode = "restore"
    there = shown(destination)
    with audited_ledger(source, trust) as audited, progress("Copying") as update:
        copied = copy_ledger(audited, source, destination, mode, Home(), update)
    left = audited.count - copied.events
    lines = [
        f"Copied {counted(copied.events, 'event')} to {there}, under the same fingerprint:",
        f"  {audited.fingerprint}",
        {
            "copy": "The copy can be read and audited, and takes no new events.",
            "move": f"That is now the live ledger; {shown(source)} takes no more events.",
            "restore": "That is now the live ledger. If the old one turns up, never write to it.",
        }[mode],
    ]
    if restore and Home().remembered(audited.fingerprint or "") is None:
        lines.append(
            "You remember no seal of this ledger, so nothing shows that this was its newest copy. "
            "Before anyone writes, check it against the newest seal kept: evalledger audit --since"
        )
    if left:
        lines.append(f"Left out, as not yet sealed: {left:,}. To take them in: evalledger seal")
    if copied.anchors_left:
        files = counted(copied.anchors_left, "file")
        lines.append(f"Left out: {files} of anchors/ that no event records. Keep the archive.")
    if audited.verdict() == "failed":
        lines.append("Its audit will fail, as the source's does.")
    data = {
        **identity(audited),
        "source": shown(source),
        "destination": there,
        "events": copied.events,
        "live": mode != "copy",
        "unsealed_left_out": left,
        "anchors_left_out": copied.anchors_left,
    }
    finish(data, lines, as_json=as_json)
