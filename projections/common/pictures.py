"""Charts, grids and graphs, as what they show and not how they are drawn.

Only a page draws them, so the figures in a picture must also stand in a table or a sentence.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from .links import SourceEvents

State = Literal[
    "aborted", "errored", "missing", "running", "retracted", "retried", "rejected", "completed"
]
"""From the one that a reviewer most needs to see."""


@dataclass(frozen=True)
class Whisker:
    """One row of a forest plot: a value and its interval."""

    label: str
    value: float
    interval: Sequence[float] | None
    behind: SourceEvents
    firm: bool = True
    """Drawn solid. The caption says what that means."""


@dataclass(frozen=True)
class Forest:
    """A forest plot: values with their intervals, one above the other."""

    title: str
    axis: str
    rows: Sequence[Whisker]
    caption: str
    signed: bool = True
    """The values are differences, so which side of 0 they lie on matters."""
    higher_is_better: bool = True


@dataclass(frozen=True)
class Split:
    """One bar: the shares of wins, ties and harms."""

    label: str
    wins: float
    ties: float
    harms: float
    behind: SourceEvents


@dataclass(frozen=True)
class Splits:
    """Bars of the shares of wins, ties and harms."""

    title: str
    rows: Sequence[Split]
    caption: str


@dataclass(frozen=True)
class Point:
    """One point of a plot."""

    x: float
    y: float
    label: str
    behind: SourceEvents | None = None
    name: str = ""
    """Written beside the point."""


@dataclass(frozen=True)
class Series:
    """Points that are drawn alike, and may be joined by a line."""

    name: str
    points: Sequence[Point]
    joined: bool = False


@dataclass(frozen=True)
class Plot:
    """Series of points on two axes."""

    title: str
    x_axis: str
    y_axis: str
    series: Sequence[Series]
    caption: str = ""
    x_origin: datetime | None = None
    """If set, x counts the days since then, and the axis shows dates."""


@dataclass(frozen=True, slots=True)
class Square:
    """One planned piece of work in a grid."""

    label: str
    state: State
    events: Sequence[int]
    """In order; the last one settled its state."""


@dataclass(frozen=True)
class Grid:
    """Every planned piece of work, in the plan's order."""

    title: str
    noun: str
    squares: Sequence[Square]
    part: int | None = None
    """Set where the squares are the tasks of a run's part, and are labelled with their ids."""


@dataclass(frozen=True)
class Node:
    """One box of a graph."""

    name: str
    label: str
    detail: str
    parents: Sequence[str]
    """The names of earlier nodes. Any other name is ignored."""
    behind: SourceEvents | None
    chosen: bool = True
    """False for what was tried and passed over."""


@dataclass(frozen=True)
class Graph:
    """Boxes, each drawn below those that it came from."""

    title: str
    nodes: Sequence[Node]
    caption: str = ""


Picture = Forest | Splits | Plot | Grid | Graph
