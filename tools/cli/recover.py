"""``evalledger recover``."""

from pathlib import Path
from typing import Annotated

import typer

from ..operations.anchors.settings import load_settings
from ..operations.home import Home, read_seal
from ..operations.keys import stated, unsealed_advice
from ..operations.locations import locate, shown
from ..operations.recovery import recover_ledger
from .options import JsonOption, LedgerOption
from .output import finish, progress


def recover(
    reason: Annotated[str, typer.Option(help="What happened; every later audit shows it.")],
    backup: Annotated[
        str | None,
        typer.Argument(metavar="[BACKUP]", help="Make the ledger from this archive or copy first."),
    ] = None,
    lost: Annotated[
        list[Path] | None,
        typer.Option(metavar="SEAL_FILE", help="A lost seal besides the one that you remember."),
    ] = None,
    ledger: LedgerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Go on from a backup that lacks sealed events, and record that they are lost.

    This cannot be undone. Every later audit warns of it, and an audit against the lost seal still
    fails. Look for a newer copy first.

    Example: evalledger recover monday.zip --reason "the disk failed on Tuesday"
    """
    reason, location, home = stated(reason, "--reason"), locate(ledger), Home()
    named = [read_seal(path) for path in lost or ()]
    if backup is not None:
        backup = locate(backup)
    with progress("Copying") as update:
        done = recover_ledger(location, backup, named, reason, home, update)
    sizes = " and ".join(f"{seal.size:,}" for seal in done.lost)
    if done.events:
        lines = [f"Recorded that the seal of {sizes} events is lost. Every later audit says so."]
    else:
        lines = [f"The loss of the seal of {sizes} events was recorded already."]
    lines += [
        f"You can write to {shown(location)} again.",
        "Repeat any revocation, retraction or erasure that was among the lost events.",
        *unsealed_advice(done.sealed),
    ]
    settings = load_settings(home, done.fingerprint)
    if settings is not None and settings.policy is not None:
        lines.append(
            "A witness that saw the lost events will refuse this ledger from now on. "
            "Choose others with: evalledger anchor set"
        )
    data = {
        "fingerprint": done.fingerprint,
        "lost": [{"size": seal.size, "root": seal.root.hex()} for seal in done.lost],
        "events": done.events,
        "sealed": done.sealed,
    }
    finish(data, lines, as_json=as_json)
