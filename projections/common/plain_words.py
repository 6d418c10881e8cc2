"""Scores and differences in words that need no training in statistics."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import isclose

from ..statistics import is_significant
from .document import counted

_MOST_NAMED = 3


@dataclass(frozen=True)
class Scale:
    """How the values of one metric are spoken of."""

    in_points: bool = True
    """The values lie between 0 and 1, and are given as points out of 100."""
    unit: str = ""
    higher_is_better: bool = True

    def number(self, value: float) -> str:
        """Write a value without its unit."""
        if not self.in_points:
            return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.4g}"
        # Rounding must not turn a near miss into a perfect score, or a small gain into none.
        points = round(value * 100, 9)
        digits = next(n for n in range(1, 10) if points in (0, 100) or round(points, n) % 100)
        return f"{points:.{digits}f}".rstrip("0").removesuffix(".")

    def amount(self, value: float) -> str:
        """Write a value with its unit, such as "15 points" or "0.3 s"."""
        written = self.number(value)
        if not self.in_points:
            return f"{written} {self.unit}".strip()
        return "1 point" if written == "1" else f"{written} points"

    def score(self, value: float) -> str:
        """Write a score, such as "50 points out of 100"."""
        return f"{self.amount(value)} out of 100" if self.in_points else self.amount(value)

    def difference(self, effect: float) -> str:
        """Write an effect, such as "15 points better"."""
        if round(effect, 11) == 0:
            return "no difference"
        side = "better" if (effect > 0) == self.higher_is_better else "worse"
        return f"{self.amount(abs(effect))} {side}"


def uncertainty(scale: Scale, interval: Sequence[float] | None, p_holm: float | None) -> str:
    """Say how far an effect could be from the truth, and whether it could be chance."""
    if interval is None or p_holm is None:
        return "Too few of the tasks differ to tell whether that is chance."
    low, high = interval if scale.higher_is_better else reversed(interval)
    if is_significant(p_holm):
        conclusion = "so this is unlikely to be chance"
    elif min(interval) > 0 or max(interval) < 0:
        conclusion = "but as several were tried, this could still be chance"
    else:
        conclusion = "so this could be chance"
    return (
        f"The true difference probably lies between {scale.difference(low)} and "
        f"{scale.difference(high)} (this range is the 95% interval), {conclusion}."
    )


def score_range(scale: Scale, interval: Sequence[float] | None) -> str:
    """Say how far a score could be from the truth. Empty without an interval."""
    if interval is None:
        return ""
    return (
        f"On more tasks like these it would probably score between {scale.number(interval[0])} "
        f"and {scale.amount(interval[1])} (this range is the 95% interval)."
    )


def task_count(count: int, *, synthetic: bool, planned: int | None = None) -> str:
    """Write "60 tasks", "60 synthetic (made-up) tasks" or "58 of the 60 planned tasks"."""
    noun = "synthetic (made-up) task" if synthetic else "task"
    if planned is not None and count < planned:
        return f"{count:,} of {counted(planned, f'planned {noun}')}"
    return counted(count, noun)


def listed(names: Sequence[str], most: int = _MOST_NAMED) -> str:
    """Write "a, b and c", and count those after the first few."""
    shown = list(names[:most])
    if len(names) > most:
        shown.append(f"{len(names) - most:,} more")
    return " and ".join(filter(None, (", ".join(shown[:-1]), *shown[-1:])))


def with_ties(best: str, scores: Mapping[str, float]) -> str:
    """Name the best, and any that did just as well, so that a tie does not pass for a win."""
    top = scores[best]
    tied = [n for n, score in scores.items() if n != best and isclose(score, top, abs_tol=1e-12)]
    return f"{best} (tied with {listed(tied)})" if tied else best


def sentences(*parts: str) -> str:
    """Join the sentences that are not empty."""
    return " ".join(filter(None, parts))
