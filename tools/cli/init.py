"""``evalledger init``."""

from typing import Annotated

import typer

from ..home import Home
from ..ledgers import create_ledger
from ..locations import locate
from .options import JsonOption, LedgerOption
from .output import finish


def init(
    origin: Annotated[
        str | None, typer.Option(metavar="NAME", help="The ledger's name; unique by default.")
    ] = None,
    holder: Annotated[
        str | None, typer.Option(metavar="NAME", help="Who holds the keys; by default your login.")
    ] = None,
    ledger: LedgerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Open a new ledger, and make its admin, log, operator and runner keys.

    Example: evalledger init --example
    """
    location, home = locate(ledger), Home()
    fingerprint = create_ledger(location, home, origin, holder)
    lines = [
        f"Opened the ledger {location}. Give its fingerprint to whoever will audit it:",
        f"  {fingerprint}",
        f"Its private keys are in {home.folder / 'keys'}; back them up.",
    ]
    finish({"fingerprint": fingerprint, "ledger": location}, lines, as_json=as_json)
