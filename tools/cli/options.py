"""The options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

LedgerOption = Annotated[
    str | None,
    typer.Option(
        "--ledger",
        metavar="PATH|URL",
        help="The ledger. By default $EVALLEDGER_LEDGER, or else evalledger.db.",
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON value and nothing else.")]
StrictOption = Annotated[bool, typer.Option("--strict", help="Exit with 1 if there is a warning.")]
NoCacheOption = Annotated[
    bool, typer.Option("--no-cache", help="Neither use nor keep what an earlier audit found.")
]
TrustOption = Annotated[
    list[str] | None,
    typer.Option(
        "--trust",
        metavar="FINGERPRINT",
        help="The ledger that you expect. By default, those that you opened or chose to trust.",
    ),
]
SinceOption = Annotated[
    Path | None,
    typer.Option(
        "--since", metavar="SEAL_FILE", help="An earlier seal that the ledger must extend."
    ),
]
PolicyOption = Annotated[
    Path | None,
    typer.Option(
        "--policy", metavar="FILE", help="The witnesses that you trust, and their quorum."
    ),
]
TsaRootOption = Annotated[
    list[Path] | None,
    typer.Option(
        "--tsa-root", metavar="FILE", help="The root of a timestamp authority that you trust."
    ),
]
SeedOption = Annotated[
    str,
    typer.Option(
        "--seed", metavar="TEXT", help="Any text that you choose once you hold the evidence."
    ),
]
SampleSizeOption = Annotated[
    int | None,
    typer.Option("--sample", min=1, metavar="N", help="How many cells to draw. By default 59."),
]
