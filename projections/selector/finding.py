"""What a selector or its training data is, in plain words."""

from collections.abc import Mapping
from contextlib import suppress

from ...domain.campaign.aggregates import any_plan_of, campaign_of, id_in, plan_of
from ...domain.campaign.plan import CampaignPlan
from ...domain.formats.agentinputlab.locks import VALID_SUCCESS
from ...domain.formats.agentinputlab.selector.values import NO_OP
from ...domain.selector.discoveries import revision_at
from ...domain.selector.events import DiscoveryFrozen
from ...domain.selector.guards import selector_event
from ...domain.selector.stages import StageEvent, bundle_of, stage_of
from ...ledger.audit.audited import Audited
from ...ledger.errors import InputError
from ...ledger.rules.aggregate import Context, Event, Undecidable
from ..common.document import counted
from ..common.plain_words import Scale, listed, sentences, with_ties
from ..common.synthetic import described_as_synthetic

_WHAT = "a selector, a rule that picks a change to an agent for each task"
_STAGES = {
    "fitted": "It is not yet tuned or frozen (fixed for good), so it cannot be tested.",
    "calibrated": "It was tuned, but this version is not frozen (fixed for good) for a test.",
    "frozen": "It is frozen: fixed for good, so that a test cannot influence it.",
}


def training_freeze(event: StageEvent, context: Context) -> Event[DiscoveryFrozen] | None:
    """Return the event that fixed a selector's training data, if the ledger holds it."""
    discovery = bundle_of(event, context).discovery
    return revision_at(context, discovery.revision).frozen if discovery else None


def has_synthetic_tasks(frozen: Event[DiscoveryFrozen] | None, context: Context) -> bool:
    """Say whether a campaign behind some training data calls its tasks synthetic."""
    for campaign_id in frozen.fact.campaigns if frozen else ():
        with suppress(InputError, Undecidable):
            description = plan_of(context, campaign_id).manifest.metadata.get("description")
            if described_as_synthetic(description):
                return True
    return False


def selector_finding(event: StageEvent, audited: Audited) -> str:
    """Say what a selector learnt from, how far it has come, and where it was tested."""
    tested = ""
    if stage_of(event) == "frozen":
        tested = "No campaign here has tested it, so nothing shows that it helps."
        if tests := _tests_of(event, audited):
            tested = f"Whether it helps is in the report of its test, {listed(tests)}."
    opening = f"{event.fact.name} is {_WHAT}, and {_training(event, audited)}."
    return sentences(opening, _STAGES[stage_of(event)], tested)


def tested_selector(
    arm: str, event: StageEvent | None, plan: CampaignPlan, audited: Audited
) -> str:
    """Say what the selector of a campaign's arm learnt from, and whether it was fixed first."""
    if event is None:
        return f"The change named {arm} is {_WHAT}. This ledger does not show how it was made."
    registration = campaign_of(audited.context, plan.campaign_id).registration
    order = "Nothing shows that it was frozen (fixed for good) before this test."
    if registration and event.index < registration.index and not plan.imported:
        order = "It was frozen (fixed for good) before this test was planned."
    return f"The change named {arm} is {_WHAT}, and {_training(event, audited)}. {order}"


def freeze_finding(
    frozen: Event[DiscoveryFrozen],
    utilities: Mapping[str, Mapping[str, float | None]],
    metric: str,
    audited: Audited,
) -> str:
    """Say what some training data holds, and which change did best in it."""
    source = _source(frozen, audited)
    opening = f"This is training data for {_WHAT}. It was fixed for good from {source}."
    trained = {family: means["train"] for family, means in utilities.items()}
    unchanged = trained.pop(NO_OP)
    changes = {family: mean for family, mean in trained.items() if mean is not None}
    if not changes or unchanged is None:
        return opening
    best = max(changes, key=changes.__getitem__)
    in_points = metric == VALID_SUCCESS and all(0 <= x <= 1 for x in (changes[best], unchanged))
    scale = Scale(in_points)
    return (
        f"{opening} On the tasks for learning, the best of {counted(len(changes), 'change')} was "
        f"{with_ties(best, changes)}: {scale.score(changes[best])}, against "
        f"{scale.number(unchanged)} unchanged, which is "
        f"{scale.difference(changes[best] - unchanged)}. That is no test of it."
    )


def _training(event: StageEvent, audited: Audited) -> str:
    if frozen := training_freeze(event, audited.context):
        return f"was trained on {_source(frozen, audited)}"
    if bundle_of(event, audited.context).discovery is None:
        return "names no training data of its own"
    return "was trained on data that this ledger does not hold"


def _source(frozen: Event[DiscoveryFrozen], audited: Audited) -> str:
    fact = frozen.fact
    tasks = "synthetic (made-up) tasks" if has_synthetic_tasks(frozen, audited.context) else "tasks"
    return (
        f"the results of {listed(fact.campaigns) or 'work outside this ledger'}: "
        f"{counted(fact.train_groups, 'group')} of related {tasks} for learning, and "
        f"{fact.calibration_groups:,} for tuning"
    )


def _tests_of(event: StageEvent, audited: Audited) -> list[str]:
    tests: list[str] = []
    for campaign_id in map(id_in, audited.replay.streams_under("campaign/")):
        try:
            plan = any_plan_of(audited.context, campaign_id)
            bindings = plan.policy_bindings.values() if isinstance(plan, CampaignPlan) else ()
            used = [selector_event(audited.context, each) for each in bindings]
        except (InputError, Undecidable):
            continue  # The audit reports that at the campaign.
        if any(each and each.id == event.id for each in used):
            tests.append(campaign_id)
    return tests
