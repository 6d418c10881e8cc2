"""``evalledger verifier``."""

from hashlib import sha256
from pathlib import Path
from typing import Annotated

import typer

from ...domain.catalog import CATALOG
from ...ledger.store.files import write_output
from ..web.verifier import render_page, type_table
from .options import JsonOption
from .output import finish


def verifier(
    output: Annotated[Path, typer.Option("--output", "-o", help="The file to write.")] = Path(
        "verify.html"
    ),
    as_json: JsonOption = False,
) -> None:
    """Write one HTML file on which anyone can verify a receipt, with no network.

    Example: evalledger verifier -o verify.html
    """
    page = render_page(CATALOG).encode()
    write_output(output, page)
    digest = sha256(page).hexdigest()
    lines = [
        f"Wrote {output}. Open it in a browser, drop a receipt on it and paste the fingerprint.",
        f"Its SHA-256 is {digest}.",
    ]
    data = {"path": str(output), "sha256": digest, "types": type_table(CATALOG)}
    finish(data, lines, as_json=as_json)
