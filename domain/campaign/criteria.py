"""Criteria: pass marks that are sealed with a plan, and the one function that decides them."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from math import fsum, isclose
from typing import Literal, NamedTuple, Self

from pydantic import model_validator

from ...ledger.format.model import Frozen
from ..common.interval import TOLERANCE, interval_of
from ..formats.agentinputlab.types import Num, Printable

CriterionOutcome = Literal["met", "not_met", "unknown"]
ValueRange = tuple[float, float]
"""The least and the most that a metric can be."""

# A mean that equals the mark in decimals may miss it in binary, by about this share.
_ROUNDING = 1e-12


class Criterion(Frozen):
    """A pass mark for one system's mean, or for its effect against another system."""

    metric: Printable
    system: Printable
    """In a paired campaign, an arm."""
    against: Printable | None = None
    """If given, the mark is for ``system`` minus this one."""
    at_least: Num | None = None
    at_most: Num | None = None
    on: Literal["interval", "estimate"] = "interval"
    """What is held against the mark: the near end of the 95% interval, or the mean itself."""
    split: Printable | None = None
    model: Printable | None = None
    """A paired campaign with several splits or models must say which is meant."""

    @model_validator(mode="after")
    def _has_one_mark(self) -> Self:
        if (self.at_least is None) == (self.at_most is None):
            raise ValueError("give either at_least or at_most; for both, write two criteria")
        if self.system == self.against:
            raise ValueError("system and against are the same; name two, or leave out against")
        return self

    @property
    def mark(self) -> float:
        """The number that the value must reach, or must not pass."""
        if self.at_least is not None:
            return self.at_least
        return self.at_most or 0.0

    def outcome_of(self, value: float | None) -> CriterionOutcome:
        """Hold a value against the mark."""
        if value is None:
            return "unknown"
        on_the_mark = isclose(value, self.mark, rel_tol=_ROUNDING, abs_tol=_ROUNDING)
        if on_the_mark or (value > self.mark) == (self.at_least is not None):
            return "met"
        return "not_met"

    def claim(self) -> str:
        """Say what it asks for, such as "accuracy of b minus a is at least -0.02"."""
        subject = f"{self.metric} of {self.system}"
        if self.against is not None:
            subject += f" minus {self.against}"
        if self.split is not None:
            subject += f" on {self.split}"
        if self.model is not None:
            subject += f" with {self.model}"
        if self.at_least is not None:
            return f"{subject} is at least {self.mark:g}"
        return f"{subject} is at most {self.mark:g}"

    def basis(self) -> str:
        """Name the number that is held against the mark."""
        if self.on == "estimate":
            return "the estimate"
        if self.at_least is not None:
            return "the lower end of the 95% interval"
        return "the upper end of the 95% interval"


class CriterionResult(Frozen):
    """The number that was held against a criterion's mark, and what came of that."""

    value: Num | None
    outcome: CriterionOutcome


class Observation(NamedTuple):
    """What one planned task and trial gave. A value is None where its cell has no result."""

    group: Hashable
    value: float | None
    against: float | None = None
    """The other system's value. It is ignored if the criterion names none."""


@dataclass(frozen=True)
class CriterionEvidence:
    """All that a criterion is decided from: one observation for each planned task and trial."""

    observations: Sequence[Observation]
    value_range: ValueRange | None


UNKNOWN = CriterionResult(value=None, outcome="unknown")


def decide_criterion(criterion: Criterion, evidence: CriterionEvidence) -> CriterionResult:
    """Return a criterion's value and outcome.

    A missing value counts at the end of the range that is worse for the criterion. The outcome is
    unknown if there is then no range, or if a metric without one has too few groups.
    """
    value_range = evidence.value_range
    try:
        groups = _group_totals(criterion, evidence.observations, value_range)
        if not groups:
            return UNKNOWN
        if value_range is not None and criterion.against is not None:
            width = value_range[1] - value_range[0]
            value_range = (-width, width)
        value = _value_of(criterion, groups, value_range)
    except (OverflowError, ValueError):
        return UNKNOWN  # The values are too large to add up.
    return CriterionResult(value=value, outcome=criterion.outcome_of(value))


def best_possible(criterion: Criterion, evidence: CriterionEvidence) -> CriterionResult | None:
    """Decide a criterion as if every result were perfect. None if there is no limit to that."""
    if evidence.value_range is None:
        best, worst = criterion.mark, 0.0
    else:
        worst, best = _worst_and_best(criterion, evidence.value_range)
    perfect = [Observation(each.group, best, worst) for each in evidence.observations]
    result = decide_criterion(criterion, CriterionEvidence(perfect, evidence.value_range))
    if evidence.value_range is None and result.value is not None:
        return None
    return result


def cannot_be_missed(criterion: Criterion, value_range: ValueRange | None) -> bool:
    """Say whether even the worst results that a range allows would meet a criterion."""
    if value_range is None:
        return False
    worst, best = _worst_and_best(criterion, value_range)
    if criterion.against is not None:
        worst -= best
    return criterion.outcome_of(worst) == "met"


def overall_outcome(outcomes: Iterable[CriterionOutcome]) -> CriterionOutcome:
    """Combine outcomes: any that is not met decides, and then any that is unknown."""
    found = set(outcomes)
    if "not_met" in found:
        return "not_met"
    if "unknown" in found:
        return "unknown"
    return "met"


def recomputes(criterion: Criterion, stated: CriterionResult, evidence: CriterionEvidence) -> bool:
    """Say whether a stated result is right, but for the last digits of another machine."""
    due = decide_criterion(criterion, evidence)
    if stated.value is None or due.value is None:
        return stated == due
    tolerance = _ROUNDING
    if criterion.on == "interval":
        tolerance = 2 * TOLERANCE
    low, high = evidence.value_range or (0.0, abs(due.value))
    close = isclose(stated.value, due.value, rel_tol=_ROUNDING, abs_tol=tolerance * (high - low))
    return close and stated.outcome == criterion.outcome_of(stated.value)


def _worst_and_best(criterion: Criterion, value_range: ValueRange) -> tuple[float, float]:
    low, high = value_range
    if criterion.at_least is not None:
        return low, high
    return high, low


def _group_totals(
    criterion: Criterion, observations: Iterable[Observation], value_range: ValueRange | None
) -> list[tuple[float, int]]:
    """Return each group's total and count. Empty if a value is missing and there is no range."""
    worst = best = None
    if value_range is not None:
        worst, best = _worst_and_best(criterion, value_range)
    values: defaultdict[Hashable, list[float]] = defaultdict(list)
    for group, value, against in observations:
        if value is None:
            value = worst
        if criterion.against is None:
            against = 0.0
        elif against is None:
            against = best
        if value is None or against is None:
            return []
        values[group].append(value - against)
    return [(fsum(each), len(each)) for each in values.values()]


def _value_of(
    criterion: Criterion, groups: Sequence[tuple[float, int]], value_range: ValueRange | None
) -> float | None:
    interval = interval_of(groups, value_range)
    if criterion.on == "estimate":
        return interval.mean
    if criterion.at_least is not None:
        return interval.low
    return interval.high
