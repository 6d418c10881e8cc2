"""``evalledger trust``."""

from typing import Annotated

import typer

from ...projections.common.document import Table
from ...projections.common.resolver import resolve
from ..operations.home import Home, parse_fingerprint
from .options import JsonOption
from .output import finish

app = typer.Typer(
    help="The ledgers that count as yours to expect when --trust is not given.\n\n"
    "Example: evalledger trust list",
    rich_markup_mode=None,
)


@app.command()
def add(
    fingerprint: Annotated[str, typer.Argument(help="From its owner, not from the evidence.")],
    label: Annotated[str, typer.Option(help="Whose it is, for `trust list`.")] = "",
    as_json: JsonOption = False,
) -> None:
    """Remember a ledger's fingerprint.

    Example: evalledger trust add FINGERPRINT --label "vendor's evaluations"
    """
    home, fingerprint = Home(), parse_fingerprint(fingerprint)
    label = label or _labels(home).get(fingerprint, "")
    home.trust(fingerprint, label)
    lines = [f"Trusting {fingerprint}. Its receipts and archives no longer need --trust."]
    finish({"fingerprint": fingerprint, "label": label}, lines, as_json=as_json)


@app.command("list")
def list_trusted(as_json: JsonOption = False) -> None:
    """List the ledgers that you opened or chose to trust.

    Example: evalledger trust list
    """
    rows = list(_labels(Home()).items())
    shown = Table(("Fingerprint", "Label"), rows) if rows else "You trust no ledger yet."
    finish([{"fingerprint": f, "label": label} for f, label in rows], [shown], as_json=as_json)


@app.command()
def remove(
    fingerprint: Annotated[str, typer.Argument(help="A fingerprint, or its start.")],
    as_json: JsonOption = False,
) -> None:
    """Forget a fingerprint.

    Example: evalledger trust remove 3fa9c2d1
    """
    home, listing = Home(), "evalledger trust list"
    found = resolve(fingerprint.strip().lower(), home.trusted(), "trusted fingerprint", listing)
    home.trust_path(found).unlink()
    finish({"fingerprint": found}, [f"No longer trusting {found}."], as_json=as_json)


def _labels(home: Home) -> dict[str, str]:
    return {
        each: home.trust_path(each).read_text("utf-8", "replace").strip()
        for each in sorted(home.trusted())
    }
