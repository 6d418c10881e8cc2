"""Which other work in a ledger is an attempt at the same question.

A report lists all work on the same tasks. Only a part of that makes a result the best of several:
the same study again, or the same system or arm on the same tasks.
"""

from collections.abc import Iterator, Sequence

from ...domain.campaign.plan import AnyPlan, CampaignPlan
from ...domain.campaign.task_content import DIGESTS
from ...domain.common.canonical import digest
from ...domain.common.task_ids import are_mere_numbers
from .campaigns import CampaignView, Mark
from .tasks import plain_name, sharing


def other_attempts(campaigns: Sequence[CampaignView]) -> dict[str, list[str]]:
    """Return, by stream, the other campaigns that began work on the same question."""
    return same_question([each for each in campaigns if each.has_begun])


def same_question(campaigns: Sequence[CampaignView]) -> dict[str, list[str]]:
    """Return, by stream, the other campaigns that are planned to answer the same question."""
    tried = {each.stream: each for each in campaigns}
    on_same_tasks = sharing({name: list(_task_marks(each)) for name, each in tried.items()})
    with_same_systems = _sharing_systems(list(tried.values()))
    found: dict[str, list[str]] = {}
    for stream, campaign in tried.items():
        found[stream] = [
            other
            for other in on_same_tasks[stream]
            if other in with_same_systems[stream]
            or tried[other].plan.study_id == campaign.plan.study_id
        ]
    return found


def erased_attempts(campaigns: Sequence[CampaignView]) -> dict[str, list[str]]:
    """Return, by stream, the campaigns with the same system whose tasks' digests were erased.

    They may have had the same tasks, and an erasure must not hide an attempt.
    """
    tried = [each for each in campaigns if each.has_begun]
    erased = {
        each.stream
        for each in tried
        if each.digests is None and DIGESTS in each.registration.attachments
    }
    if not erased:
        return {}
    return {stream: sorted(erased & others) for stream, others in _sharing_systems(tried).items()}


def _sharing_systems(campaigns: Sequence[CampaignView]) -> dict[str, set[str]]:
    shared = sharing({each.stream: list(_system_marks(each.plan)) for each in campaigns})
    return {stream: set(others) for stream, others in shared.items()}


def _task_marks(campaign: CampaignView) -> Iterator[Mark | str]:
    yield from campaign.marks
    yield from campaign.contents
    plan = campaign.plan
    if not isinstance(plan, CampaignPlan) and plan.evaluation.command:
        # A command's tasks are known by id alone.
        ids = sorted(task.id.casefold() for task in plan.tasks)
        if are_mere_numbers(ids):
            yield ("command", digest([plan.evaluation.command, ids]))
        else:
            yield from (("id", each) for each in ids)


def _system_marks(plan: AnyPlan) -> Iterator[Mark]:
    """Yield the names and the parameters of the systems or arms that a plan puts to the test.

    Many honest studies share a baseline. So it counts only if it stands alone, if a criterion is
    about it, or together with another system, so that changing their places hides nothing.
    """
    if isinstance(plan, CampaignPlan):
        systems = {arm.arm_id: arm.parameters for arm in plan.manifest.arms}
        baseline = plan.locks.baseline_arm_id
    else:
        systems = {system.name: system.parameters for system in plan.systems}
        baseline = plan.systems[0].name
    judged = {criterion.system for criterion in plan.criteria}
    for name, parameters in systems.items():
        if name == baseline and len(systems) > 1 and name not in judged:
            continue
        yield ("name", plain_name(name))
        yield ("pair", *sorted((plain_name(name), plain_name(baseline))))
        # A shared setting such as a temperature does not make two models one system.
        if parameters and (isinstance(plan, CampaignPlan) or "model" in parameters):
            yield ("parameters", digest(parameters))
