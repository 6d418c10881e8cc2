"""From a gain per family to one choice. Every kind of selector ends in this step."""

from abc import abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from math import isfinite
from typing import Any

from .....ledger.errors import InputError
from .....ledger.format.model import Frozen
from ..types import BASELINE_RELEASE
from .values import NO_OP, Features

Gains = Mapping[str, float]
Eligible = Collection[str] | None
"""The families that may be chosen. None means all."""


@dataclass(frozen=True, slots=True)
class Choice:
    """What a selector makes of one task. An abstention has the family ``no_op``."""

    family: str
    release_id: str | None
    selection_score: float
    rationale: str
    scores: Gains

    @property
    def abstained(self) -> bool:
        """Whether the selector chose the baseline."""
        return self.family == NO_OP


class Selector(Frozen):
    """A model's payload, which can also decide.

    Deciding has two steps. :meth:`estimate` is the costly one and reads no threshold, so a
    calibration runs it once per task, and only :meth:`choose` once per candidate.
    """

    def decide(self, features: Features, eligible: Eligible = None) -> Choice:
        """Choose a family for a task, or abstain.

        Raises:
            InputError: The model's numbers leave the range of a float on these features.
        """
        return self.choose(self.estimate(features), eligible)

    def estimate(self, features: Features) -> Gains:
        """Return each family's expected gain, or raise InputError if one is not finite."""
        try:
            return finite(self.gains(features))
        except (ArithmeticError, ValueError):
            raise _out_of_range() from None

    @abstractmethod
    def gains(self, features: Features) -> Gains:
        """Return what each family is expected to add to the baseline."""

    @abstractmethod
    def choose(self, gains: Gains, eligible: Eligible) -> Choice:
        """Apply the thresholds to what :meth:`estimate` returned."""

    @abstractmethod
    def hashed(self) -> dict[str, Any]:
        """Return the object whose digest is the model hash."""

    @abstractmethod
    def thresholds(self) -> dict[str, float]:
        """Return all that a calibration may change, in the order in which it breaks ties."""

    def with_thresholds(self, thresholds: Mapping[str, float]) -> "Selector":
        """Return a copy with these thresholds."""
        return self.model_copy(update=thresholds)

    def releases(self) -> Mapping[Any, str] | None:
        """Return the release of each family, if the model names them."""
        return getattr(self, "release_by_family", None)


def rank(gains: Gains, eligible: Eligible) -> tuple[str, float, float] | None:
    """Return the best eligible family, its gain, and its lead over the next and the baseline."""
    order = sorted((-gain, f) for f, gain in gains.items() if eligible is None or f in eligible)
    if not order:
        return None
    best = -order[0][0]
    second = 0.0
    if len(order) > 1:
        second = max(0.0, -order[1][0])
    return order[0][1], best, best - second


def choose_by_gain(
    gains: Gains, eligible: Eligible, releases: Mapping[Any, str], min_gain: float, margin: float
) -> Choice:
    """Choose the best eligible family, or abstain if its gain or its lead is too small."""
    scores = {**gains, NO_OP: 0.0}
    leader = rank(gains, eligible)
    if leader is None:
        return abstain("no family is eligible", scores)
    family, best, lead = leader
    if best <= min_gain:
        return abstain(f"the gain of {family} is not above min_gain", scores)
    if lead <= margin:
        return abstain(f"the lead of {family} is not above the margin", scores)
    return Choice(family, releases[family], best, f"{family} has the highest gain", scores)


def abstain(reason: str, scores: Gains) -> Choice:
    """Return the choice of the baseline, for this reason."""
    return Choice(NO_OP, BASELINE_RELEASE, 0.0, reason, scores)


def finite(gains: Gains) -> Gains:
    """Return ``gains``, or raise InputError if one is NaN or infinite."""
    if not all(map(isfinite, gains.values())):
        raise _out_of_range()
    return gains


def _out_of_range() -> InputError:
    return InputError(
        "the selector's arithmetic leaves the range of a float on these features; "
        "fit it again with smaller weights or a smaller distance_power"
    )
