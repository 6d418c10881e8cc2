"""Means and paired effects by target and arm. Targets are never pooled."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from statistics import median
from typing import NamedTuple

from ...domain.campaign.cell_events import PairRecorded
from ...domain.campaign.plan import CampaignPlan
from ...domain.common.arithmetic import mean
from ...domain.formats.agentinputlab.cell import CellTerms
from ...domain.formats.agentinputlab.locks import (
    CONTRACT_PRESERVED,
    PRIVILEGED_LEAKAGE,
    VALID_SUCCESS,
)
from ..common.cells import CellRecord
from ..statistics import estimate_mean, holm
from .models import ArmMeans, ArmRow, GroupEffects, ModelEffects


class ArmObservation(NamedTuple):
    """One arm in one completed cell."""

    target: str
    arm: str
    unit: str
    group: str
    model_slot: str
    retried: bool
    score: float
    effect: float | None
    """The score minus that of the baseline in the same pair. None for the baseline."""
    cost: float
    tokens: int
    unpriced_calls: int
    seed: int
    event: int
    """The index of the pair."""
    extras: Sequence[tuple[str, float, float | None]] = ()
    """Each of the arena's own metrics: its name, its value, and the baseline's in the same pair."""


def observations(record: CellRecord) -> Iterator[ArmObservation]:
    """Yield each arm's score, effect and cost in a cell. Nothing, if it has no result."""
    terms, result = record.terms, record.result
    if result is None:
        return
    cell = terms.cell
    where = (cell.unit_id, result.checkpoint.group_sha256, cell.model_slot, record.attempts > 1)
    recorded = {id(e.fact.pair): e.index for e in record.events if isinstance(e.fact, PairRecorded)}
    for arm_id, score in result.scores.items():
        if arm_id == terms.baseline_arm_id:
            pair = result.pairs[terms.treatments[0]]
            effect, usage = None, pair.baseline.usage
            extras = _extras(terms, pair.baseline.metrics, {})
        else:
            pair = result.pairs[arm_id]
            effect, usage = score - terms.valid_success(pair.baseline.metrics), pair.treatment.usage
            extras = _extras(terms, pair.treatment.metrics, pair.baseline.metrics)
        tokens = usage.input_tokens + usage.output_tokens
        spent = (usage.total_cost_usd, tokens, usage.unpriced_model_calls)
        event = recorded[id(pair)]
        yield ArmObservation(
            cell.target_key, arm_id, *where, score, effect, *spent, cell.seed, event, extras
        )


def _extras(
    terms: CellTerms, own: Mapping[str, float], baseline: Mapping[str, float]
) -> list[tuple[str, float, float | None]]:
    """Return the metrics other than valid success and the three that it is made of."""
    official = terms.lock.outcome_contract.official_success_metric
    parts = (VALID_SUCCESS, official, CONTRACT_PRESERVED, PRIVILEGED_LEAKAGE)
    return [(name, value, baseline.get(name)) for name, value in own.items() if name not in parts]


def arm_rows(plan: CampaignPlan, observed: Iterable[ArmObservation]) -> list[ArmRow]:
    """Return one row for each arm of each target, in the plan's order."""
    by_arm: defaultdict[tuple[str, str], list[ArmObservation]] = defaultdict(list)
    for each in observed:
        by_arm[each.target, each.arm].append(each)
    rows: list[ArmRow] = []
    for target in plan.manifest.benchmarks:
        family = [
            _arm_row(plan, target.key, arm.arm_id, arm.release_id, by_arm[target.key, arm.arm_id])
            for arm in plan.manifest.arms_of(target)
        ]
        tested = {row.arm: row.p for row in family if row.p is not None}
        adjusted = dict(zip(tested, holm(list(tested.values())), strict=True))
        rows += [row.model_copy(update={"p_holm": adjusted.get(row.arm)}) for row in family]
    return rows


def _arm_row(
    plan: CampaignPlan, target: str, arm: str, release: str, own: Sequence[ArmObservation]
) -> ArmRow:
    """Compute all of an arm's figures but ``p_holm``, which depends on the other arms."""
    groups = _effects_by_group(own)
    estimate = estimate_mean(groups)
    means = _means(own)
    return ArmRow(
        target=target,
        arm=arm,
        release=release,
        baseline=arm == plan.locks.baseline_arm_id,
        n=means.n,
        mean=means.mean,
        baseline_mean=means.baseline_mean,
        effect=means.effect,
        interval=estimate.interval if estimate else None,
        p=estimate.p if estimate else None,
        p_holm=None,
        method=estimate.method if estimate else None,
        groups=len(set(group_of_units(own).values())),
        **_rates([effect for group in groups for effect in group]),
        cost_usd=_mean([each.cost for each in own]),
        tokens=_mean([each.tokens for each in own]),
        unpriced_calls=sum(each.unpriced_calls for each in own),
        first_attempts=_means([each for each in own if not each.retried]),
        by_model=[_of_model(slot, own) for slot in plan.manifest.model_slots],
        by_group=_over_groups(groups),
    )


def _of_model(slot: str, observed: Sequence[ArmObservation]) -> ModelEffects:
    own = [each for each in observed if each.model_slot == slot]
    groups = _effects_by_group(own)
    estimate = estimate_mean(groups)
    return ModelEffects(
        **_means(own).as_json(),
        model=slot,
        interval=estimate.interval if estimate else None,
        by_group=_over_groups(groups),
    )


def _over_groups(groups: Iterable[Sequence[float]]) -> GroupEffects:
    """Count each task group once, however many cells it has."""
    effects = [mean(group) for group in groups]
    middle = median(effects) if effects else None
    return GroupEffects(mean=_mean(effects), median=middle, **_rates(effects))


def group_of_units(own: Iterable[ArmObservation]) -> dict[str, str]:
    """Keep a task's cells together, even where no plan fixed its group and they name several."""
    groups: dict[str, str] = {}
    for each in own:
        groups[each.unit] = min(each.group, groups.get(each.unit, each.group))
    return groups


def _effects_by_group(own: Sequence[ArmObservation]) -> list[list[float]]:
    groups: defaultdict[str, list[float]] = defaultdict(list)
    group_of = group_of_units(own)
    for each in own:
        if each.effect is not None:
            groups[group_of[each.unit]].append(each.effect)
    return [groups[name] for name in sorted(groups)]


def _means(own: Sequence[ArmObservation]) -> ArmMeans:
    effects = [each.effect for each in own if each.effect is not None]
    baselines = [each.score - each.effect for each in own if each.effect is not None]
    return ArmMeans(
        n=len(own),
        mean=_mean([each.score for each in own]),
        baseline_mean=_mean(baselines),
        effect=_mean(effects),
    )


def _rates(effects: Sequence[float]) -> dict[str, float | None]:
    return {
        "win_rate": _mean([effect > 0 for effect in effects]),
        "tie_rate": _mean([effect == 0 for effect in effects]),
        "harm_rate": _mean([effect < 0 for effect in effects]),
    }


def _mean(values: Sequence[float]) -> float | None:
    return mean(values) if values else None
