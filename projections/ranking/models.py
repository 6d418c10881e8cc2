"""A ranking as data. ``evalledger compare`` prints these fields for more than two results."""

from typing import Literal

from pydantic import NonNegativeInt, PositiveInt

from ..common.models import Interval, ReportModel


class RankedSystem(ReportModel):
    """One system's result in one run, campaign or file."""

    rank: PositiveInt | None
    """Equal means share a rank. Null if it is not ranked."""
    unranked: str | None
    """Why it is not ranked, such as "retracted"."""
    name: str
    """The system, with its source where that is needed to tell two rows apart."""
    system: str
    source: str
    """The id of the run or campaign, or the name of the file."""
    kind: Literal["run", "campaign", "file"]
    date: str | None
    tasks: NonNegativeInt
    """How many tasks the mean is over."""
    trials: PositiveInt
    """How often each task was to be tried."""
    tries: PositiveInt
    """How many runs or campaigns this system has had at these tasks, this one included."""
    mean: float | None
    """Null if it was retracted."""
    interval: Interval | None
    tied_with: list[str]
    """The names of those that it was compared with, and cannot be told apart from."""


class RankedPair(ReportModel):
    """Two ranked results, paired by task."""

    a: str
    """The name of the one that stands higher."""
    b: str
    difference: float
    """The mean of ``a`` minus that of ``b``."""
    interval: Interval | None
    """Not corrected for the number of pairs."""
    p: float | None
    p_corrected: float | None
    """Corrected for the number of all pairs."""
    test: str | None
    differs: bool
    """Whether the corrected p is at most 0.05."""


class Ranking(ReportModel):
    """Results on the same tasks, best first. Those that are not ranked come last."""

    metric: str
    better: Literal["higher", "lower"]
    tasks: NonNegativeInt
    """How many tasks every ranked result is paired on."""
    ranking: list[RankedSystem]
    pairs: list[RankedPair]
    """Every pair of ranked results. If these are many, only the pairs with the first."""
    comparisons: NonNegativeInt
    """How many pairs p is corrected for."""
    finding: str
    """The result in a sentence or two."""
    notes: list[str]
    """The method, and its limits."""


class Benchmark(Ranking):
    """All the work in a ledger that ran the same tasks under the same conditions."""

    id: str
    """Twelve hex digits. They stay the same as more work joins."""
    name: str
    conditions: dict[str, str]
    synthetic: bool
    """Whether the tasks are known to be made up."""
