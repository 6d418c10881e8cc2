"""Printing: one JSON value or text on standard output, and progress on a terminal's error."""

import json
import sys
from collections.abc import Callable, Generator, Iterable
from contextlib import contextmanager, suppress
from datetime import timedelta
from time import monotonic
from typing import NoReturn, TextIO

import typer

from ...ledger.findings import Verdict
from ...projections.common.document import Block, Fields, Heading, Table, Text, printable
from .exit_codes import exit_code

_COLOUR = {"plain": "", "passed": "green", "failed": "bold red", "inconclusive": "yellow"}
_WHOLE_WORD = 14  # Longer ones are ids and digests, which may be cut.


def finish(
    data: object,
    blocks: Iterable[Block | str],
    *,
    as_json: bool,
    verdict: Verdict = "passed",
    outcomes: Iterable[str] = (),
) -> NoReturn:
    """End a command: print one of its two forms, and exit as the verdict and outcomes say."""
    # A reader that leaves early, as `head` does, changes no verdict.
    with suppress(BrokenPipeError):
        if as_json:
            print_json(data)
        else:
            show(blocks)
    raise typer.Exit(exit_code(verdict, outcomes))


def print_json(data: object) -> None:
    """Print data as indented JSON."""
    # ASCII only, so that no user's text can reach a terminal as an escape.
    print(json.dumps(data, indent=2, allow_nan=False).replace("\x7f", "\\u007f"))


def show(blocks: Iterable[Block | str], file: TextIO | None = None) -> None:
    """Print blocks for a terminal, on standard output by default."""
    out: TextIO = sys.stdout if file is None else file
    for position, block in enumerate(blocks):
        match block:
            case str():
                print(printable(block), file=out)
            case Heading():
                _line(("\n" if position else "") + printable(block.text), "bold", out)
            case Text():
                _line(printable(block.text), _COLOUR[block.tone], out)
            case Fields():
                _table(Table((), block.pairs), out)
            case Table():
                _table(block, out)
            case _:
                pass  # A picture, which only a page can show.


def _line(text: str, style: str, file: TextIO) -> None:
    if style and file.isatty():
        from rich.console import Console

        Console(file=file).print(text, style=style, markup=False, emoji=False, highlight=False)
    else:
        print(text, file=file)


def _table(table: Table, file: TextIO) -> None:
    from rich.cells import cell_len

    rows = [[printable(cell) for cell in row] for row in (table.columns, *table.rows) if row]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    if file.isatty() and _folded(rows, widths, bool(table.columns), file):
        return
    for row in rows:
        padded = (cell + " " * (w - cell_len(cell)) for cell, w in zip(row, widths, strict=True))
        print("  " + "  ".join(padded).rstrip(), file=file)


def _folded(rows: list[list[str]], widths: list[int], header: bool, file: TextIO) -> bool:
    """Fold a table that is wider than the terminal, or else list each row by itself.

    A pipe gets whole lines.
    """
    from rich import table, text
    from rich.console import Console

    console = Console(file=file)
    if sum(widths) + 2 * len(widths) <= console.width:
        return False
    narrowed = _narrowed(rows, widths, console.width - 2 * len(widths))
    if narrowed is None and header and len(widths) > 2:
        for row in rows[1:]:
            print(file=file)
            _table(Table((), [pair for pair in zip(rows[0], row, strict=True) if pair[1]]), file)
        return True
    columns = (table.Column(overflow="fold", width=w) for w in narrowed or [None] * len(widths))
    grid = table.Table(*columns, box=None, show_header=False)
    for position, row in enumerate(rows):
        grid.add_row(*map(text.Text, row), style="bold" if header and not position else None)
    console.print(grid)
    return True


def _narrowed(rows: list[list[str]], widths: list[int], room: int) -> list[int] | None:
    """Take from the widest columns until all fit, unless a figure or a word would be cut in two."""
    from rich.cells import cell_len

    words = (" ".join(column).split() for column in zip(*rows, strict=True))
    least = [min(max(map(cell_len, each), default=0), _WHOLE_WORD) for each in words]
    if sum(least) > room:
        return None
    narrowed = [min(width, room) for width in widths]
    while sum(narrowed) > room:
        wide = (place for place, width in enumerate(narrowed) if width > least[place])
        narrowed[max(wide, key=narrowed.__getitem__)] -= 1
    return narrowed


class TimeLeftEstimate:
    """Estimates the time left from all the work since the first report.

    rich's own estimate looks back 30 seconds, less than one cell may take, and would count the
    cells of an earlier run as done in an instant.
    """

    def __init__(self) -> None:
        self._first: tuple[int, float] | None = None

    def left(self, done: int, total: int | None, now: float) -> str:
        """Say how long the rest should take. Empty while that cannot be estimated."""
        before, began = self._first = self._first or (done, now)
        if total is None or not before < done < total:
            return ""
        seconds = (now - began) / (done - before) * (total - done)
        return f"about {timedelta(seconds=round(seconds))} left"


@contextmanager
def progress(label: str) -> Generator[Callable[..., None]]:
    """Yield ``update(done, total=None, note="")``, which draws a bar if stderr is a terminal."""
    if not sys.stderr.isatty():

        def ignore(done: int, total: int | None = None, note: str = "") -> None:
            pass

        yield ignore
        return

    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress

    columns = ("{task.description}", BarColumn(), MofNCompleteColumn(), "{task.fields[left]}")
    with Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
    ) as bar:
        task = bar.add_task(label, total=None, left="")
        pace = TimeLeftEstimate()

        def update(done: int, total: int | None = None, note: str = "") -> None:
            left = ", ".join(filter(None, (note, pace.left(done, total, monotonic()))))
            bar.update(task, completed=done, total=total, left=left)

        yield update
