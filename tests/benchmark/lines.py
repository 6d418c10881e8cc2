"""One line of the benchmark: a figure beside its baseline."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median
from typing import Literal

Pair = tuple[float, float]
"""Our figure and the baseline's, from one round."""


@dataclass(frozen=True)
class Line:
    name: str
    baseline: str
    unit: str
    rounds: Sequence[Pair]
    bound: Literal["at least", "at most"]
    target: float
    """For our figure divided by the baseline's."""

    @property
    def ratio(self) -> float:
        return median(ours / theirs for ours, theirs in self.rounds)

    @property
    def met(self) -> bool:
        return self.ratio >= self.target if self.bound == "at least" else self.ratio <= self.target

    def medians(self) -> Pair:
        return median(each[0] for each in self.rounds), median(each[1] for each in self.rounds)

    def as_json(self) -> dict[str, object]:
        return {**vars(self), "ratio": self.ratio, "met": self.met}

    def cells(self) -> list[str]:
        ours, theirs = (f"{each:,.0f}" if each >= 100 else f"{each:.3g}" for each in self.medians())
        target = f"{'≥' if self.bound == 'at least' else '≤'} {self.target:g}"
        return [
            self.name,
            f"{ours} {self.unit}",
            f"{theirs}: {self.baseline}",
            f"{self.ratio:.2f}",
            target if self.met else f"{target}, missed",
        ]


def alternate(rounds: int, ours: Callable[[], float], theirs: Callable[[], float]) -> list[Pair]:
    """Measure in turns, so that a machine which slows down slows both."""
    return [(ours(), theirs()) for _ in range(rounds)]


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start
