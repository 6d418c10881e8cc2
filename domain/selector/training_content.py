"""Find the tasks of a test that a policy was trained on under other names.

Content digests can be erased, so no rule may rest on them. Preflight refuses such a test, and the
audit warns of one that was run anyway.
"""

from ...ledger.rules.aggregate import Context
from ..campaign.aggregates import campaign_of
from ..campaign.plan import AnyPlan, CampaignPlan
from ..campaign.task_content import ByTask, task_digests
from .discoveries import revision_at


def trained_on(context: Context, plan: AnyPlan, digests: ByTask) -> list[str]:
    """Describe each task of ``plan`` that has the content of one that made its policies.

    One that has kept its id too is left to the rule ``policy.unseen_groups``.
    """
    if not isinstance(plan, CampaignPlan):
        return []
    known: dict[str, str] = {}
    unchanged: set[tuple[str, str]] = set()
    for revision in sorted({each.discovery.revision for each in plan.policy_bindings.values()}):
        frozen = revision_at(context, revision).frozen
        for campaign_id in frozen.fact.campaigns if frozen else ():
            used = task_digests(context, campaign_of(context, campaign_id).registration) or {}
            for tasks in used.values():
                unchanged.update(tasks.items())
                known |= {each: f"{task} of discovery {revision}" for task, each in tasks.items()}
    return [
        f"task {task} has the content of task {known[each]}; test on other tasks"
        for tasks in digests.values()
        for task, each in tasks.items()
        if each in known and (task, each) not in unchanged
    ]
