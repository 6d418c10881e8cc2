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
    """Empty if it could not be measured."""
    bound: Literal["at least", "at most"]
    target: float | None
    """For our figure divided by the baseline's. None for a line that is only shown."""

    @property
    def ratio(self) -> float:
        return median(ours / theirs for ours, theirs in self.rounds)

    @property
    def met(self) -> bool | None:
        if self.target is None or not self.rounds:
            return None
        return self.ratio >= self.target if self.bound == "at least" else self.ratio <= self.target

    def medians(self) -> Pair:
        return median(each[0] for each in self.rounds), median(each[1] for each in self.rounds)

    def as_json(self) -> dict[str, object]:
        return {**vars(self), "ratio": self.ratio if self.rounds else None, "met": self.met}

    def cells(self) -> list[str]:
        target = ""
        if self.target is not None:
            target = f"{'≥' if self.bound == 'at least' else '≤'} {self.target:g}"
        if not self.rounds:
            return [self.name, "not measured", self.baseline, "", target]
        if self.met is False:
            target += ", missed"
        ours, theirs = (f"{each:,.0f}" if each >= 100 else f"{each:.3g}" for each in self.medians())
        baseline = f"{theirs}: {self.baseline}"
        return [self.name, f"{ours} {self.unit}", baseline, f"{self.ratio:.2f}", target]


def alternate(rounds: int, ours: Callable[[], float], theirs: Callable[[], float]) -> list[Pair]:
    """Measure in turns, so that a machine which slows down slows both."""
    return [(ours(), theirs()) for _ in range(rounds)]


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start
