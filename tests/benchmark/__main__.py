"""``make bench``: measure each line beside its baseline, and print the ratios."""

import os
import platform
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from evalledger.ledger.errors import EvalledgerError
from evalledger.projections.common.document import Table
from evalledger.tools.cli.failure import report_failure
from evalledger.tools.cli.options import JsonOption
from evalledger.tools.cli.output import finish

from . import (
    audits,
    concurrency,
    intervals,
    pages,
    reading,
    recording,
    related,
    starting,
    storage,
    writing,
)
from .campaign import TASKS
from .lines import Line
from .setting import Setting

_PARTS = {
    "build": reading.build,
    "audit": audits.paired,
    "systems": audits.systems,
    "excerpt": audits.excerpts,
    "growth": reading.growth,
    "appends": writing.appends,
    "writers": writing.writers,
    "single": reading.single,
    "scale": audits.scale,
    "queries": reading.queries,
    "related": related.one_among_many,
    "subjects": pages.many_subjects,
    "cells": pages.many_cells,
    "help": reading.start_up,
    "verify": starting.one_receipt,
    "storage": storage.transcripts,
    "recording": recording.results,
    "interval": intervals.many_groups,
    "concurrency": concurrency.concurrent_cells,
}
Part = StrEnum("Part", list(_PARTS))

app = typer.Typer(rich_markup_mode=None, pretty_exceptions_enable=False, add_completion=False)


@app.command()
def bench(
    parts: Annotated[list[Part] | None, typer.Argument(help="By default, all.")] = None,
    events: Annotated[int, typer.Option(min=1, help="For audit and growth.")] = 100_000,
    small: Annotated[
        int, typer.Option(min=1, help="For single, scale, queries and cells.")
    ] = 100_000,
    large: Annotated[int, typer.Option(min=1, help="What they set beside that.")] = 1_000_000,
    appends: Annotated[int, typer.Option(min=1, help="Events that a writer adds a round.")] = 3000,
    rounds: Annotated[int, typer.Option(min=1, max=50)] = 3,
    tasks: Annotated[int, typer.Option(min=1, help="Tasks that the runner works.")] = TASKS,
    folder: Annotated[Path, typer.Option(help="Ledgers are built here, once.")] = Path(".bench"),
    postgres: Annotated[
        str | None, typer.Option(metavar="URL", help="Also append there, in throw-away schemas.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Measure each line beside its baseline. A missed target is shown, and is not an error."""
    load = os.getloadavg()[0]
    lines: list[Line] = []
    folder.mkdir(parents=True, exist_ok=True)
    sizes = (events, small, large, appends, rounds, tasks)
    setting = Setting(folder.absolute(), *sizes, postgres)
    for part in parts or Part:
        print(f"{part}:", file=sys.stderr)
        for line in _PARTS[part](setting):
            print(f"  {' | '.join(line.cells())}", file=sys.stderr)
            lines.append(line)
    machine = {
        "system": f"{platform.system()} {platform.machine()}",
        "python": platform.python_version(),
        "cores": os.cpu_count(),
        "load_before": round(load, 2),
        "load_after": round(os.getloadavg()[0], 2),
    }
    names = ("events", "small", "large", "appends", "rounds", "tasks")
    settings = dict(zip(names, sizes, strict=True))
    data = {"machine": machine, "settings": settings, "lines": [each.as_json() for each in lines]}
    table = Table(("Work", "Figure", "Baseline", "Ratio", "Target"), [e.cells() for e in lines])
    about = ", ".join(f"{name} {value}" for name, value in (settings | machine).items())
    notes = [about]
    if not postgres and {"appends", "writers"} & set(parts or Part):
        notes.append("PostgreSQL was not measured; name a database with --postgres URL.")
    finish(data, [table, *notes], as_json=as_json)


if __name__ == "__main__":
    try:
        app()
    except (EvalledgerError, OSError) as error:
        sys.exit(report_failure(error, sys.argv[1:]))
