"""``evalledger init``."""

from pathlib import Path
from typing import Annotated

import typer

from ...ledger.errors import InputError
from ...ledger.store.files import write_file
from ..example import starter_files
from ..example.templates import TemplateName, template_files
from ..operations.home import Home
from ..operations.ledgers import create_ledger, writing
from ..operations.locations import exists, locate, shown
from .options import JsonOption, LedgerOption
from .output import finish


def init(
    example: Annotated[
        bool, typer.Option("--example", help="Also write campaign.toml and arena.py, to edit.")
    ] = False,
    template: Annotated[
        TemplateName | None,
        typer.Option(help="Also write a comparison of systems, to edit."),
    ] = None,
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

    The templates compare systems with a class, an OpenAI-compatible endpoint or any command.

    Example: evalledger init --template class
    """
    location, home = locate(ledger), Home()
    if example and template:
        raise InputError("--example and --template both write campaign.toml; choose one")
    files: dict[str, str] = {}
    if example:
        files = starter_files()
    elif template:
        files = template_files(template)
    if taken := [name for name in files if Path(name).exists()]:
        option = "--example" if example else "--template"
        raise InputError(f"{taken[0]} exists already; move it away, or leave out {option}")
    if files and origin is None and exists(location):
        with writing(location, home) as writer:
            fingerprint = writer.fingerprint
        lines = [f"The ledger {shown(location)} is open already."]
    else:
        fingerprint = create_ledger(location, home, origin, holder)
        lines = [
            f"Opened the ledger {shown(location)}. Give its fingerprint to whoever will audit it:",
            f"  {fingerprint}",
            f"Its private keys are in {home.folder / 'keys'}; back them up.",
        ]
    for name, text in files.items():
        write_file(Path(name), text.encode(), replace=False)
    if files:
        *others, last = files
        step = "Edit them or not, then: evalledger run"
        if template == "openai":
            step = (
                "Name your models in campaign.toml, and set OPENAI_BASE_URL and OPENAI_API_KEY. "
                "Then: evalledger run --concurrency 8"
            )
        lines.append(f"Wrote {', '.join(others)} and {last}. {step}")
    data = {"fingerprint": fingerprint, "ledger": shown(location), "files": list(files)}
    finish(data, lines, as_json=as_json)
