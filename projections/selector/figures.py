"""The figures of a campaign that tests a selector. Each task counts once, whatever its seeds."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from math import fsum
from statistics import median
from typing import Any

from ...domain.common.arithmetic import mean
from ...domain.formats.agentinputlab.selector.values import NO_OP
from ..statistics import estimate_mean

_CURVE_STEPS = 10
_TASKS_PER_BIN = 20


@dataclass(frozen=True, slots=True)
class Trial:
    """One cell: the selector's decision, and the score of each arm."""

    task: str
    group: str
    family: str
    predicted_gain: float
    confidence: float
    baseline: float
    selector: float
    locked: float | None

    @property
    def treated(self) -> bool:
        """Whether the selector chose a treatment."""
        return self.family != NO_OP

    @property
    def effect(self) -> float:
        """The selector's score minus the baseline's."""
        return self.selector - self.baseline


def policy_figures(trials: Iterable[Trial]) -> dict[str, Any]:
    """Return coverage, harm, both contrasts and both curves, from one or more trials."""
    tasks = _by_task(trials)
    locked = [task for task in tasks if task.locked is not None]
    return {
        "tasks": len(tasks),
        "coverage": mean([task.treated for task in tasks]),
        "families": dict(sorted(Counter(task.family for task in tasks).items())),
        "harm_rate": mean([task.effect < 0 for task in tasks]),
        "no_op_mean": mean([task.baseline for task in tasks]),
        "locked_best_mean": mean([task.locked or 0.0 for task in locked]) if locked else None,
        "selector_mean": mean([task.selector for task in tasks]),
        "against_no_op": _contrast(tasks, lambda task: task.effect),
        "against_locked_best": _contrast(locked, lambda task: task.selector - (task.locked or 0.0)),
        "risk_coverage": _risk_coverage(tasks),
        "gain_calibration": _gain_calibration(tasks),
    }


def _by_task(trials: Iterable[Trial]) -> list[Trial]:
    # A task whose visible state varies with the seed can get two decisions; those stay apart.
    alike: defaultdict[tuple[Any, ...], list[Trial]] = defaultdict(list)
    for trial in trials:
        alike[trial.task, trial.family, trial.predicted_gain, trial.confidence].append(trial)
    return [_averaged(alike[key]) for key in sorted(alike)]


def _averaged(trials: Sequence[Trial]) -> Trial:
    locked = [trial.locked for trial in trials if trial.locked is not None]
    return replace(
        trials[0],
        baseline=mean([trial.baseline for trial in trials]),
        selector=mean([trial.selector for trial in trials]),
        locked=mean(locked) if locked else None,
    )


def _contrast(tasks: Sequence[Trial], effect: Callable[[Trial], float]) -> dict[str, Any] | None:
    if not tasks:
        return None
    groups: defaultdict[str, list[float]] = defaultdict(list)
    for task in tasks:
        groups[task.group].append(effect(task))
    estimate = estimate_mean(groups.values())
    return {
        "effect": mean([effect(task) for task in tasks]),
        "interval": estimate.interval if estimate else None,
        "groups": len(groups),
    }


def _risk_coverage(tasks: Sequence[Trial]) -> list[dict[str, float]]:
    """Return what the selector would have scored had it treated only its surest tasks."""
    levels = sorted({task.confidence for task in tasks}, reverse=True)
    places = {round(step * (len(levels) - 1) / _CURVE_STEPS) for step in range(_CURVE_STEPS + 1)}
    return [_at_threshold(tasks, levels[place]) for place in sorted(places)]


def _at_threshold(tasks: Sequence[Trial], threshold: float) -> dict[str, float]:
    rows = [(task, task.treated and task.confidence >= threshold) for task in tasks]
    return {
        "confidence": threshold,
        "coverage": mean([taken for _, taken in rows]),
        "mean": mean([task.selector if taken else task.baseline for task, taken in rows]),
        "effect": mean([task.effect if taken else 0.0 for task, taken in rows]),
        "harm_rate": mean([taken and task.effect < 0 for task, taken in rows]),
    }


def _gain_calibration(tasks: Sequence[Trial]) -> dict[str, Any]:
    """Compare predicted with realised gains, in three to ten bins of nearly equal size."""
    bins = max(3, min(10, len(tasks) // _TASKS_PER_BIN))
    pairs = sorted((task.predicted_gain, task.effect) for task in tasks)
    binned: list[list[tuple[float, float]]] = [[] for _ in range(min(bins, len(pairs)))]
    for place, pair in enumerate(pairs):
        binned[place * len(binned) // len(pairs)].append(pair)
    rows: list[dict[str, float]] = []
    for members in binned:
        predicted, realised = (mean(side) for side in zip(*members, strict=True))
        gap = abs(predicted - realised)
        rows.append(
            {"tasks": len(members), "predicted": predicted, "realised": realised, "gap": gap}
        )
    return {
        "bins": rows,
        "mean_gap": fsum(row["tasks"] * row["gap"] for row in rows) / len(pairs),
        "median_error": median(abs(predicted - realised) for predicted, realised in pairs),
    }
