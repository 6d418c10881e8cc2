"""Gathering the evidence for a criterion from a campaign's cells, in either design."""

from collections.abc import Collection, Iterator, Mapping

from ..common.arithmetic import mean
from ..formats.agentinputlab.cell import CellTerms
from ..formats.agentinputlab.compact import PairRecord
from ..formats.agentinputlab.locks import VALID_SUCCESS
from .cell_events import ArmValues
from .cell_state import Cell
from .criteria import (
    UNKNOWN,
    Criterion,
    CriterionEvidence,
    CriterionResult,
    Observation,
    decide_criterion,
)
from .plan import AnyPlan, CampaignPlan
from .systems_plan import SystemsPlan
from .task_content import merged_groups


def criteria_results(
    plan: AnyPlan, cells: Collection[Cell], *, closed: bool
) -> list[CriterionResult]:
    """Decide each criterion of a plan. All are unknown unless the campaign is ``closed``."""
    if not closed:
        return [UNKNOWN for _ in plan.criteria]
    return [decide_criterion(each, evidence_for(each, plan, cells)) for each in plan.criteria]


def evidence_for(criterion: Criterion, plan: AnyPlan, cells: Collection[Cell]) -> CriterionEvidence:
    """Return what the cells show of a criterion in which ``criterion_problems`` finds no fault.

    A planned cell that is not among ``cells`` counts as one without a result.
    """
    if isinstance(plan, SystemsPlan):
        observations = list(_of_systems(criterion, plan, cells))
        return CriterionEvidence(observations, plan.metrics_by_name[criterion.metric].value_range)
    observations = list(_of_arms(criterion, plan, cells))
    return CriterionEvidence(observations, plan.range_of(criterion))


def _of_systems(
    criterion: Criterion, plan: SystemsPlan, cells: Collection[Cell]
) -> Iterator[Observation]:
    values: dict[tuple[str, str | None, int], float | None] = {}
    for cell in cells:
        if (start := cell.started) and cell.scores is not None:
            values[start.unit, start.model_slot, start.seed] = cell.scores.get(criterion.metric)
    for task in plan.tasks:
        for trial in range(plan.trials):
            own = values.get((task.id, criterion.system, trial))
            yield Observation(task.group, own, values.get((task.id, criterion.against, trial)))


def _of_arms(
    criterion: Criterion, plan: CampaignPlan, cells: Collection[Cell]
) -> Iterator[Observation]:
    target, slot = plan.targets_of(criterion)[0].key, plan.slots_of(criterion)[0]
    completed: dict[tuple[str, int], Cell] = {}
    groups = dict(plan.groups.get(target, {}))
    for cell in cells:
        start = cell.started
        if start and cell.scores is not None and (start.target, start.model_slot) == (target, slot):
            completed[start.unit, start.seed] = cell
            if cell.group is not None:
                # Where the plan fixed no group, a task's cells still stay together.
                groups[start.unit] = min(cell.group, groups.get(start.unit, cell.group))
    units = plan.cells.inventories[target]
    own_groups = {unit: groups.get(unit, unit) for unit in units}
    groups = merged_groups(own_groups, plan.copies.get(target, {}))
    for unit in units:
        for seed in plan.manifest.seeds:
            cell = completed.get((unit, seed), Cell())
            yield Observation(groups[unit], *_arm_values(criterion, plan, cell))


def _arm_values(
    criterion: Criterion, plan: CampaignPlan, cell: Cell
) -> tuple[float | None, float | None]:
    """Return the values of both arms. A treatment meets the baseline of its own pair."""
    found = cell.values.get(criterion.metric)
    if found is None:
        # Without criteria, a completed cell keeps only its scores.
        scores = cell.scores if criterion.metric == VALID_SUCCESS else None
        found = ArmValues(arms=dict(scores or {}), baselines={})
    system, against = criterion.system, criterion.against or ""
    own, other = found.arms.get(system), found.arms.get(against)
    if against == plan.locks.baseline_arm_id:
        return own, found.baselines.get(system, other)
    if system == plan.locks.baseline_arm_id:
        return found.baselines.get(against, own), other
    return own, other


def arm_values_of(
    plan: CampaignPlan, terms: CellTerms, pairs: Mapping[str, PairRecord]
) -> dict[str, ArmValues]:
    """Return what a paired cell's completion states: each metric that a criterion names."""
    stated: dict[str, ArmValues] = {}
    for metric in sorted({each.metric for each in plan.criteria}):
        arms: dict[str, float] = {}
        baselines: dict[str, float] = {}
        for arm in terms.treatments:
            pair = pairs[arm]
            for values, run in ((arms, pair.treatment), (baselines, pair.baseline)):
                if metric == VALID_SUCCESS:
                    values[arm] = terms.valid_success(run.metrics)
                elif metric in run.metrics:
                    values[arm] = float(run.metrics[metric])
        if runs := list(baselines.values()):
            arms[terms.baseline_arm_id] = runs[0] if len(set(runs)) == 1 else mean(runs)
        stated[metric] = ArmValues(arms=arms, baselines=baselines)
    return stated
