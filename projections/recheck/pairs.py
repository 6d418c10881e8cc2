"""Comparing recorded scores with those of a second run, where the two may honestly differ."""

from collections import defaultdict
from collections.abc import Iterable
from math import fsum
from typing import NamedTuple

from ...domain.campaign.plan import AnyPlan
from ...domain.campaign.systems_plan import MetricTerms, SystemsPlan
from ...domain.common.interval import interval_of
from .models import RerunDifference


class ScorePair(NamedTuple):
    """One cell's value of one metric, as recorded and from the second run."""

    system: str
    metric: str
    task: str
    recorded: float
    rerun: float


def rerun_differences(plan: AnyPlan, pairs: Iterable[ScorePair]) -> list[RerunDifference]:
    """Return recorded minus rerun for each system and metric. A task's pairs are one group."""
    found: defaultdict[tuple[str, str], defaultdict[str, list[float]]] = defaultdict(
        lambda: defaultdict(list)
    )
    for pair in pairs:
        found[pair.system, pair.metric][pair.task].append(pair.recorded - pair.rerun)
    systems = dict.fromkeys(name for names in plan.arms_by_target().values() for name in names)
    metrics = dict.fromkeys(metric for _, metric in found)
    among = len(systems) * len(metrics)
    return [
        _difference(system, metric, _terms(plan, metric), found[system, metric].values(), among)
        for system in systems
        for metric in metrics
    ]


def _terms(plan: AnyPlan, metric: str) -> MetricTerms:
    if isinstance(plan, SystemsPlan):
        return plan.metrics_by_name[metric]
    return MetricTerms(range=[0.0, 1.0])  # Arms are compared by valid_success.


def _difference(
    system: str, metric: str, terms: MetricTerms, tasks: Iterable[list[float]], among: int
) -> RerunDifference:
    value_range = None
    if terms.range is not None:
        width = terms.range[1] - terms.range[0]
        value_range = (-width, width)
    tasks = list(tasks)
    mean = ends = could_hide = None
    try:
        interval = interval_of(
            [(fsum(each), len(each)) for each in tasks], value_range, among=among
        )
    except (ValueError, OverflowError):
        pass  # The sample has no cell of this system, or its values are too large to add up.
    else:
        mean = interval.mean
        if interval.low is not None and interval.high is not None:
            ends = [interval.low, interval.high]
            could_hide = max(0.0, interval.high if terms.better == "higher" else -interval.low)
    count = sum(map(len, tasks))
    return RerunDifference(
        system=system, metric=metric, n=count, mean=mean, interval=ends, could_hide=could_hide
    )
