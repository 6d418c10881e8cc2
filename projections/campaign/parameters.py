"""Each arm's parameters, which may name another model or prompt than the plan's summary does."""

import json
from collections.abc import Iterator
from typing import Any

from ...domain.campaign.plan import AnyPlan, CampaignPlan
from ...domain.campaign.systems_plan import SystemsPlan
from ..common.document import counted


def arm_parameters(plan: AnyPlan) -> dict[str, dict[str, Any]]:
    """Return the parameters of every arm or system, by its name."""
    if not isinstance(plan, CampaignPlan):
        return {system.name: dict(system.parameters) for system in plan.systems}
    return {arm.arm_id: dict(arm.parameters) for arm in plan.manifest.arms}


def parameter_fields(plan: AnyPlan) -> list[tuple[str, str]]:
    """Return a label and the parameters in full, for the command, the arena and each arm."""
    given: dict[str, object] = {}
    if isinstance(plan, CampaignPlan):
        given["Arena parameters"] = plan.manifest.metadata.get("arena_parameters")
    else:
        given["Command"] = plan.evaluation.command
        given["Evaluation parameters"] = plan.evaluation.parameters
    given |= {f"Parameters of {arm}": own for arm, own in arm_parameters(plan).items()}
    return [
        (label, json.dumps(own, ensure_ascii=False, sort_keys=True))
        for label, own in given.items()
        if own
    ]


def systems_plan_fields(plan: SystemsPlan) -> Iterator[tuple[str, str]]:
    """Yield what a comparison runs, on what and how often."""
    if plan.evaluation.class_name:
        yield "Class", plan.evaluation.class_name
    yield "Tasks", f"{len(plan.tasks):,}, with {counted(plan.trials, 'trial')} of each"
    yield "Systems", ", ".join(plan.cells.systems)
    yield from parameter_fields(plan)
    for metric in plan.metrics:
        terms = [metric.name, f"{metric.better} is better"]
        if metric.range is not None:
            terms.append(f"from {metric.range[0]:g} to {metric.range[1]:g}")
        if metric.unit:
            terms.append(f"in {metric.unit}")
        yield "Metric", ", ".join(terms)
    yield "Attempts", f"up to {plan.conditions.max_attempts} for a cell"
