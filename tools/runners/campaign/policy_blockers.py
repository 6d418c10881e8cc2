"""What policy arms add to a campaign's preflight."""

from collections.abc import Iterator, Mapping, Sequence

from ....domain.campaign.plan import AnyPlan, CampaignPlan
from ....domain.formats.agentinputlab.types import group_hash
from ....domain.selector.guards import check_plan, seen_before
from ....ledger.rules.aggregate import Context


def group_blockers(
    plan: CampaignPlan, key: str, unit_ids: Sequence[str], groups: Mapping[str, str] | None
) -> Iterator[str]:
    """Refuse each task of the target ``key`` that lies in a training or calibration group."""
    bindings, target = plan.policy_bindings.values(), plan.manifest.target(key)
    if not bindings or target is None:
        return
    if groups is None or set(groups) != set(unit_ids):
        yield (
            "a policy arm needs the group of every task before anything runs; have the checkpoint "
            "builder's preflight_group_ids give exactly these tasks"
        )
        return
    for unit in unit_ids:
        group = group_hash(target.benchmark_id, groups[unit])
        if barring := next((each for each in bindings if group in each.excluded), None):
            yield seen_before(unit, barring)


def ledger_blockers(context: Context, plan: AnyPlan) -> list[str]:
    """Say what the ledger would refuse of this plan's policy arms at its registration."""
    if not isinstance(plan, CampaignPlan):
        return []
    return [f"policy binding: {each.message}" for each in check_plan(context, plan) if each.fails]
