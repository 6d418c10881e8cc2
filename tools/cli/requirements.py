"""``evalledger requirements``, and the ``--require`` option of other commands."""

from pathlib import Path
from typing import Annotated

import typer

from ...ledger.errors import InputError
from ...ledger.store.files import write_output
from ..operations.requirements import STARTER
from .options import JsonOption
from .output import finish

RequireOption = Annotated[
    Path | None,
    typer.Option(
        "--require", metavar="FILE", help="Your requirements; see: evalledger requirements new"
    ),
]

app = typer.Typer(
    help="What you accept as evidence, for `verify --require` and `report --require`.\n\n"
    "Example: evalledger requirements new",
    rich_markup_mode=None,
)


@app.command()
def new(
    file: Annotated[
        Path | None, typer.Argument(help="The file to write; by default requirements.toml.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="The same, as an option.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Write a starter file that explains every requirement.

    Example: evalledger requirements new requirements.toml
    """
    if file and output:
        raise InputError("name the file once, with -o or without")
    path = file or output or Path("requirements.toml")
    if path.exists():
        raise InputError(f"{path} exists already; edit it, or name another file")
    write_output(path, STARTER.encode())
    lines = [f"Wrote {path}. Edit it, then run: evalledger verify FILE --require {path}"]
    finish({"path": str(path)}, lines, as_json=as_json)
