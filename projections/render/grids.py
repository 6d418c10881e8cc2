"""A grid of any size as a bounded number of tiles."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import get_args

from ..common.links import RunRecords, SourceEvents
from ..common.pictures import Grid, Square, State

MOST_TILES = 1000
"""For all the grids of a page together, since each tile brings an event with it."""
_FEWEST_TILES = 10
_RANK: dict[State, int] = {state: rank for rank, state in enumerate(get_args(State))}


@dataclass(frozen=True)
class Tile:
    """One drawn square, which may stand for several pieces of work."""

    state: State
    behind: SourceEvents


@dataclass(frozen=True)
class Tiling:
    """A grid as it is drawn, with a count of each state."""

    tiles: Sequence[Tile]
    each: int
    """How many squares a tile stands for. It shows the worst, so one lost cell still shows."""
    counts: Sequence[tuple[State, int]]


def tiling_of(grid: Grid, grids: int) -> Tiling:
    """Tile one of a page's ``grids``."""
    squares = grid.squares
    each = max(1, -(-len(squares) // max(_FEWEST_TILES, MOST_TILES // grids)))
    starts = range(0, len(squares), each)
    tiles = [_tile(squares[start : start + each], grid.part) for start in starts]
    return Tiling(tiles, each, _counts(squares))


def _tile(squares: Sequence[Square], part: int | None) -> Tile:
    first, last = squares[0], squares[-1]
    worst = sorted(squares, key=lambda square: _RANK[square.state])
    begun = [square for square in worst if square.events]
    records = None
    if part is not None:
        records = RunRecords([part], tasks=[square.label for square in begun])
    if len(squares) == 1:
        about = f"{first.label}: {first.state}"
        return Tile(first.state, SourceEvents(about, first.events, (), records, is_square=True))
    tally = ", ".join(f"{count:,} {state}" for state, count in _counts(squares))
    notes: dict[int, str] = {}
    for square in begun:
        notes.setdefault(square.events[-1], f"{square.label}: {square.state}")
    about = f"{first.label} to {last.label}: {tally}"
    return Tile(worst[0].state, SourceEvents(about, list(notes), list(notes.values()), records))


def _counts(squares: Sequence[Square]) -> list[tuple[State, int]]:
    counts = Counter(square.state for square in squares)
    return [(state, counts[state]) for state in reversed(_RANK) if counts[state]]
