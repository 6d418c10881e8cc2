"""What a campaign of either design found, and who approved it, in plain words."""

from collections.abc import Iterator, Sequence

from ...domain.campaign.campaign_events import campaign_stream
from ...domain.campaign.cell_events import cells_prefix
from ...domain.campaign.gate_events import GateApproved, scope_of
from ...domain.campaign.gate_rules import ANSWERS
from ...domain.campaign.plan import AnyPlan, CampaignPlan
from ...domain.campaign.systems_plan import PlannedMetric, SystemsPlan
from ...ledger.audit.audited import Audited
from ..common.document import counted
from ..common.holders import plain_holder
from ..common.plain_words import (
    Scale,
    listed,
    score_range,
    sentences,
    task_count,
    uncertainty,
    with_ties,
)
from ..statistics import is_significant
from .effects import ArmObservation
from .metric_models import SystemRow
from .models import ArmRow
from .outline import is_synthetic
from .results import by_target

_MOST_TARGETS = 2
_POINTS = Scale()


def paired_finding(
    plan: CampaignPlan, arms: Sequence[ArmRow], observed: Sequence[ArmObservation]
) -> str:
    """Say what the best change to the agent did, on each of the first few sets of tasks."""
    targets = by_target(arms)
    parts: list[str] = []
    for target, rows in list(targets.items())[:_MOST_TARGETS]:
        done = len({each.unit for each in observed if each.target == target})
        planned = len(plan.cells.inventories[target])
        tasks = task_count(done or planned, synthetic=is_synthetic(plan), planned=planned)
        parts.append(_on_target(rows, f"{tasks} of {target}" if len(targets) > 1 else tasks))
    if len(targets) > _MOST_TARGETS:
        parts.append(
            f"The tables give {counted(len(targets) - _MOST_TARGETS, 'more set')} of tasks."
        )
    return sentences(*parts)


def _on_target(rows: Sequence[ArmRow], tasks: str) -> str:
    changes = [row for row in rows if not row.baseline]
    treated = [row for row in changes if row.effect is not None]
    if not treated:
        changed = counted(len(changes), "change")
        return f"The plan was to try {changed} to an agent on {tasks}, and no result stands."
    best = max(treated, key=lambda row: row.effect or 0)
    if len(changes) == 1:
        tried = f"One change to an agent, {best.arm}, was tried on {tasks}"
    else:
        winner = with_ties(best.arm, {row.arm: row.effect or 0 for row in treated})
        tried = f"Of {len(changes)} changes to an agent, tried on {tasks}, the best was {winner}"
    result = (
        f"{tried}: with it the agent scored {_POINTS.score(best.mean or 0)}, against "
        f"{_POINTS.number(best.baseline_mean or 0)} unchanged, which is "
        f"{_POINTS.difference(best.effect or 0)}."
    )
    worse = [
        r.arm for r in treated if r is not best and is_significant(r.p_holm) and (r.effect or 0) < 0
    ]
    return sentences(result, uncertainty(_POINTS, best.interval, best.p_holm), _clearly(worse))


def _clearly(worse: Sequence[str]) -> str:
    return f"Clearly worse than no change: {listed(worse)}." if worse else ""


def systems_finding(plan: SystemsPlan, rows: Sequence[SystemRow], tasks_done: int) -> str:
    """Say how the best system did against the first one. ``rows`` are of the primary metric."""
    metric, planned = plan.metrics[0], len(plan.tasks)
    scale = _scale_of(metric)
    tasks = task_count(tasks_done or planned, synthetic=is_synthetic(plan), planned=planned)
    baseline, *others = rows
    compared = [row for row in others if row.effect is not None]
    if not compared:
        return _without_a_pair(rows, metric, tasks)
    sign = 1 if scale.higher_is_better else -1
    best = max(compared, key=lambda row: sign * (row.effect or 0))
    if len(others) == 1:
        tried = f"{best.system} was compared with {baseline.system} on {tasks}"
    else:
        winner = with_ties(best.system, {row.system: row.effect or 0 for row in compared})
        tried = (
            f"Of {len(others)} systems that were compared with {baseline.system} on {tasks}, "
            f"the best was {winner}"
        )
    result = (
        f"{tried}: {_its(metric)} was {scale.score(best.paired_mean or 0)}, against "
        f"{scale.number(best.baseline_mean or 0)} for {baseline.system}, which is "
        f"{scale.difference(best.effect or 0)}."
    )
    worse = [
        row.system
        for row in compared
        if row is not best and is_significant(row.p_holm) and sign * (row.effect or 0) < 0
    ]
    clearly = f"Clearly worse than {baseline.system}: {listed(worse)}." if worse else ""
    return sentences(result, uncertainty(scale, best.effect_interval, best.p_holm), clearly)


def _scale_of(metric: PlannedMetric) -> Scale:
    in_points = metric.value_range == (0, 1) and not metric.unit
    return Scale(in_points, metric.unit or "", metric.better == "higher")


def _its(metric: PlannedMetric) -> str:
    return f"its {metric.name}" + (", where less is better," if metric.better == "lower" else "")


def _without_a_pair(rows: Sequence[SystemRow], metric: PlannedMetric, tasks: str) -> str:
    first = next((row for row in rows if row.mean is not None), None)
    if first is None:
        names = listed([row.system for row in rows])
        return f"The plan was to try {names} on {tasks}, and no result stands."
    scale = _scale_of(metric)
    return sentences(
        f"{first.system} was tried on {tasks}: {_its(metric)} was {scale.score(first.mean or 0)}.",
        score_range(scale, first.interval),
        f"No system has a result to set beside one of {rows[0].system}." if len(rows) > 1 else "",
    )


def approval_sentences(plan: AnyPlan, audited: Audited) -> Iterator[str]:
    """Say who approved a campaign, who refused it, or that nobody answered."""
    replay, grants = audited.replay, audited.keys.grants
    approved: dict[str, list[str]] = {}
    refused: dict[str, None] = {}
    for target in plan.gated:
        for stream in filter(ANSWERS.owns, replay.streams_under(f"gate/{scope_of(plan, target)}/")):
            if answer := replay.stream(stream).state(ANSWERS):
                holder = grants[answer.key].holder or f"the holder of key {answer.key[:8]}"
                if isinstance(answer.fact, GateApproved):
                    approved.setdefault(holder, []).append(target)
                else:
                    refused[holder] = None
    if not approved and not refused:
        yield "Nobody signed an approval of it."
    workers = _workers(plan.campaign_id, audited) if approved else set[str]()
    for holder, targets in approved.items():
        what = "It" if set(targets) == set(plan.cells.inventories) else f"Only {listed(targets)}"
        also = ", who also signed its plan or results" if plain_holder(holder) in workers else ""
        yield f"{what} was approved by {holder}{also}."
    if refused:
        yield f"Approval was refused or taken back by {listed(list(refused))}."


def _workers(campaign_id: str, audited: Audited) -> set[str]:
    """Return the holders of the keys that signed a campaign's plan or results."""
    indexes = audited.indexes_in(campaign_stream(campaign_id), cells_prefix(campaign_id))
    outlines = map(audited.outline, indexes)
    grants = (audited.keys.grants[key] for key in {each.key for each in outlines if each})
    return {plain_holder(each.holder) for each in grants if each.holder}
