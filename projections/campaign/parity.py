"""How well the baseline repeated itself across the pairs of each cell."""

from dataclasses import dataclass, field
from math import sqrt
from statistics import variance
from typing import NamedTuple

from ...domain.campaign.plan import Parity
from ...domain.common.arithmetic import mean
from ..common.cells import CellRecord
from ..common.document import counted


class Repeats(NamedTuple):
    """The baseline's runs in one completed cell."""

    drifted: bool
    variance: float | None
    """None if it ran only once."""


def repeats_of(record: CellRecord, mode: Parity) -> Repeats | None:
    """Compare the baseline's runs in a cell. None if the cell has no result."""
    if record.result is None:
        return None
    first, *others = pairs = list(record.result.pairs.values())
    if not others:
        return Repeats(drifted=False, variance=None)
    drifted = mode == "measured" and any(pair.baseline_drift(first) for pair in others)
    scores = (record.terms.valid_success(pair.baseline.metrics) for pair in pairs)
    return Repeats(drifted, variance(scores) if drifted else 0.0)


@dataclass
class ParityTally:
    """Counts the cells in which the baseline repeated itself, and those in which it did not."""

    mode: Parity
    untested: int = 0
    differing: int = 0
    variances: list[float] = field(default_factory=list[float])

    def add(self, repeats: Repeats) -> None:
        """Count one completed cell."""
        if repeats.variance is None:
            self.untested += 1
        else:
            self.differing += repeats.drifted
            self.variances.append(repeats.variance)

    @property
    def noise(self) -> float | None:
        """The standard deviation of the baseline's score between runs of one cell."""
        return sqrt(mean(self.variances)) if self.variances else None

    def as_json(self) -> dict[str, object]:
        """Return the report's ``parity`` field."""
        return {
            "mode": self.mode,
            "tested": len(self.variances),
            "untested": self.untested,
            "differing": self.differing,
            "noise": self.noise,
        }

    def sentence(self) -> str:
        """Say whether parity held, and where it was never tested."""
        tested = counted(len(self.variances), "cell")
        if self.noise is None:
            return "No-op parity was never tested: that takes a cell with two or more treatments."
        if self.mode == "exact":
            sentence = f"No-op parity held: the baseline repeated itself exactly in {tested}."
        else:
            sentence = (
                "Parity was measured, not required, so each pair uses its own baseline. That "
                f"differed between runs in {self.differing:,} of {tested}; its score's standard "
                f"deviation within a cell is {self.noise:.3f}."
            )
        if self.untested:
            sentence += f" It was never tested in {counted(self.untested, 'cell')} of one pair."
        return sentence
