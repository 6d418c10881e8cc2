"""A campaign of either design in brief, from the states of its cells."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from ...domain.campaign.aggregates import any_plan_of, campaign_of, cells_of
from ...domain.campaign.cell_state import Start
from ...domain.campaign.plan import AnyPlan, CampaignPlan
from ...domain.campaign.systems_plan import SystemsPlan
from ...domain.campaign.task_content import merged_groups, task_copies
from ...domain.common.arithmetic import mean
from ...domain.common.canonical import digest
from ...domain.formats.agentinputlab.locks import VALID_SUCCESS
from ...ledger.audit.audited import Audited
from ..common.document import counted
from ..common.plain_words import Scale
from ..common.retracted import Retracted
from ..common.subjects import Outline, Subject, SystemScore
from ..common.synthetic import described_as_synthetic
from ..statistics import estimate_mean
from .amounts import figure, mean_or_none
from .standing import CampaignStanding

NO_RESULT = "No cell has a result."


class CompletedCell(NamedTuple):
    """What the state of a cell with a result says."""

    stream: str
    start: Start
    group: str | None
    scores: Mapping[str, float]
    """By arm, or by metric where systems are compared."""


class _Result(NamedTuple):
    headline: str
    scores: Sequence[SystemScore]


def completed_cells(campaign_id: str, audited: Audited) -> list[CompletedCell]:
    """Return the cells of a campaign that have a result."""
    return [
        CompletedCell(stream, cell.started, cell.group, cell.scores)
        for stream, cell in cells_of(audited.context, campaign_id).items()
        if cell.started and cell.scores is not None
    ]


def unretracted(cells: Iterable[CompletedCell], retracted: Retracted) -> list[CompletedCell]:
    """Return the cells that were not retracted."""
    if not retracted.events:
        return list(cells)
    return [c for c in cells if not retracted.has_cell(c.stream, c.start.target, c.start.unit)]


def campaign_outline(
    subject: Subject, audited: Audited, standing: CampaignStanding | None = None
) -> Outline:
    """Describe a campaign in brief. Pass its ``standing`` if that is at hand."""
    plan = any_plan_of(audited.context, subject.id)
    standing = standing or CampaignStanding.of(plan, subject, audited)
    retracted = Retracted.of(audited, *subject.streams)
    cells = completed_cells(subject.id, audited)
    recorded = left = _result_of(plan, cells, cells, audited)
    if retracted.events:
        left = _Result("", [])
        if kept := unretracted(cells, retracted):
            left = _result_of(plan, kept, cells, audited)
    registration = campaign_of(audited.context, subject.id).registration
    return Outline(
        retracted.qualified(standing.headed(recorded.headline), left.headline),
        recorded=registration.time if registration else None,
        study=plan.study_id,
        systems=list(dict.fromkeys(a for arms in plan.arms_by_target().values() for a in arms)),
        harness=harness_of(plan),
        harness_version=digest(sorted(plan.sources.values()))[:12] if plan.sources else None,
        tasks=sum(map(len, plan.cells.inventories.values())),
        synthetic=is_synthetic(plan),
        scores=left.scores,
        decisions=standing.decisions,
    )


def is_synthetic(plan: AnyPlan) -> bool:
    """Say whether a plan's description calls its tasks synthetic."""
    if isinstance(plan, CampaignPlan):
        return described_as_synthetic(plan.manifest.metadata.get("description"))
    return described_as_synthetic(plan.description)


def harness_of(plan: AnyPlan) -> str:
    """Name what does a campaign's work: its arenas, its class or its command."""
    if isinstance(plan, CampaignPlan):
        return ", ".join(dict.fromkeys(each.benchmark_id for each in plan.manifest.benchmarks))
    return plan.evaluation.class_name or " ".join(plan.evaluation.command[:2])


def groups_by_target(
    campaign_id: str, cells: Iterable[CompletedCell], audited: Audited
) -> dict[str, dict[str, str]]:
    """Return the group of each task of a paired campaign. Copies of one task share a group."""
    groups: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for cell in cells:
        own, task = groups[cell.start.target], cell.start.unit
        group = cell.group or task
        own[task] = min(group, own.get(task, group))
    copies = task_copies(audited.context, campaign_of(audited.context, campaign_id).registration)
    return {target: merged_groups(own, copies.get(target, {})) for target, own in groups.items()}


def _result_of(
    plan: AnyPlan, cells: Sequence[CompletedCell], every: Sequence[CompletedCell], audited: Audited
) -> _Result:
    """Sum up ``cells``, which are some or all of ``every`` completed cell."""
    if not cells:
        return _Result(NO_RESULT, [])
    if isinstance(plan, SystemsPlan):
        return _of_systems(plan, cells)
    groups = groups_by_target(plan.campaign_id, every, audited)
    effects = _effects(plan, cells, audited)
    parts: list[str] = []
    scores: list[SystemScore] = []
    for target, arms in plan.arms_by_target().items():
        own = [cell for cell in cells if cell.start.target == target]
        parts += _best_arm(target, arms, own, effects, groups.get(target, {}))
        for arm in arms:
            if values := [cell.scores[arm] for cell in own if arm in cell.scores]:
                scores.append(SystemScore(arm, f"{VALID_SUCCESS} on {target}", mean(values)))
    return _Result("; ".join(parts) or NO_RESULT, scores)


def _of_systems(plan: SystemsPlan, cells: Sequence[CompletedCell]) -> _Result:
    metric = plan.metrics[0].name
    values: dict[str, list[float]] = {each.name: [] for each in plan.systems}
    for cell in cells:
        if metric in cell.scores:
            values[cell.start.model_slot].append(cell.scores[metric])
    means = {system: mean_or_none(own) for system, own in values.items()}
    listed = ", ".join(f"{system} {figure(value)}" for system, value in means.items())
    scores = [SystemScore(name, metric, each) for name, each in means.items() if each is not None]
    return _Result(f"{metric}: {listed}", scores)


def _effects(
    plan: CampaignPlan, cells: Sequence[CompletedCell], audited: Audited
) -> dict[str, dict[str, float]]:
    """Return each treatment's score minus that of the baseline in its pair, by cell and arm."""
    if plan.conditions.parity == "exact":
        baseline = plan.locks.baseline_arm_id
        return {
            cell.stream: {
                arm: score - cell.scores[baseline]
                for arm, score in cell.scores.items()
                if arm != baseline
            }
            for cell in cells
        }
    # Each pair then has a baseline run of its own, which a cell's state does not keep.
    from .summaries import cell_summaries

    return {
        cell.stream: {each.arm: each.effect for each in cell.observed if each.effect is not None}
        for cell in cell_summaries(audited, plan.campaign_id)
    }


def _best_arm(
    target: str,
    arms: Sequence[str],
    cells: Sequence[CompletedCell],
    effects: Mapping[str, Mapping[str, float]],
    group_of: Mapping[str, str],
) -> Iterator[str]:
    """Name a target's largest effect, and how many it is the largest of."""
    grouped: dict[str, defaultdict[str, list[float]]] = {arm: defaultdict(list) for arm in arms}
    for cell in cells:
        for arm, effect in effects[cell.stream].items():
            grouped[arm][group_of[cell.start.unit]].append(effect)
    treated = {arm: [e for group in own.values() for e in group] for arm, own in grouped.items()}
    means = {arm: mean(own) for arm, own in treated.items() if own}
    if not means:
        return
    best = max(means, key=means.__getitem__)
    estimate = estimate_mean(grouped[best].values())
    points = Scale()
    interval = "no interval"
    if estimate:
        interval = "95% interval: " + " to ".join(map(points.difference, estimate.interval))
    among = f", the best of {len(means)} changes" if len(means) > 1 else ""
    tries = counted(len(treated[best]), "result")
    yield f"{target}: with {best}, {points.difference(means[best])} ({interval}){among}, in {tries}"
