"""Each arm's parameters, which may name another model or prompt than the plan's summary does."""

import json
from typing import Any

from ...domain.campaign.plan import CampaignPlan


def arm_parameters(plan: CampaignPlan) -> dict[str, dict[str, Any]]:
    """Return the parameters of every arm, by its id."""
    return {arm.arm_id: dict(arm.parameters) for arm in plan.manifest.arms}


def parameter_fields(plan: CampaignPlan) -> list[tuple[str, str]]:
    """Return a label and the parameters in full, for the arena and each arm that has any."""
    given: dict[str, object] = {"Arena parameters": plan.manifest.metadata.get("arena_parameters")}
    given |= {f"Parameters of {arm}": own for arm, own in arm_parameters(plan).items()}
    return [
        (label, json.dumps(own, ensure_ascii=False, sort_keys=True))
        for label, own in given.items()
        if own
    ]
