"""``evalledger sample``."""

import json
from io import StringIO
from pathlib import Path
from typing import Annotated

import typer

from ...ledger.errors import InputError
from ...ledger.store.files import write_output
from ...projections.common.document import Block, Heading
from ...projections.recheck.listing import SampleListing, list_sample
from ...projections.recheck.sample import draw_sample
from ...projections.render.sample_page import render_sample_page
from ..operations.locations import locate
from .names import typed_id
from .options import (
    JsonOption,
    LedgerOption,
    SampleSizeOption,
    SeedOption,
    SinceOption,
    TrustOption,
)
from .output import finish, show
from .reading import audited_ledger

_SUFFIXES = (".html", ".htm", ".txt", ".json")


def sample(
    subject: Annotated[str, typer.Argument(metavar="ID", help="A closed campaign.")],
    seed: SeedOption,
    size: SampleSizeOption = None,
    since: SinceOption = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Write it as .html, .txt or .json."),
    ] = None,
    trust: TrustOption = None,
    ledger: LedgerOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the cells that a seed draws, with their inputs, outputs and scores. No code is run.

    Example: evalledger sample launch --seed "a phrase of mine" --sample 10 -o sample.html
    """
    if output is not None and output.suffix.lower() not in _SUFFIXES:
        raise InputError(f"{output} names no form of a sample; end it with .html, .txt or .json")
    require_not_an_input(output, locate(ledger), since)
    with audited_ledger(ledger, trust, since=since) as audited:
        drawn = draw_sample(audited, typed_id(audited, subject), seed, size)
        listing = list_sample(drawn, audited)
    blocks: list[Block | str] = [Heading(listing.title), *listing.opening]
    if output is None:
        blocks += listing.lines()
    else:
        write_output(output, _written(listing, output.suffix.lower()).encode())
        blocks.append(f"Wrote {output}.")
    finish(listing.data, blocks, as_json=as_json, verdict=listing.verdict)


def require_not_an_input(output: Path | None, *inputs: Path | str | None) -> None:
    """Raise InputError if a file would be written over one of the inputs, or into its folder."""
    for each in filter(None, inputs):
        if output is not None and output.resolve().is_relative_to(Path(each).resolve()):
            raise InputError(f"{output} would change the evidence or an input; choose another name")


def _written(listing: SampleListing, suffix: str) -> str:
    if suffix == ".json":
        return json.dumps(listing.data, indent=2) + "\n"
    if suffix == ".txt":
        text = StringIO()
        show([Heading(listing.title), *listing.opening, *listing.lines()], text)
        return text.getvalue()
    return render_sample_page(listing)
