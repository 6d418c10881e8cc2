"""The rules that policy arms lay on a campaign's registration and on its cells."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from ...ledger.errors import InputError
from ...ledger.findings import Finding
from ...ledger.rules.aggregate import Aggregate, Context, Event, Undecidable
from ..campaign.aggregates import CELLS, campaign_of, plan_of
from ..campaign.campaign_events import CampaignRegistered
from ..campaign.cell_events import CheckpointBuilt, PayloadsLocked
from ..campaign.plan import AnyPlan, CampaignPlan, read_any_plan
from ..formats.agentinputlab.policy_binding import PolicyBinding
from ..formats.agentinputlab.selector.discovery import Discovery
from . import rules
from .arms import BUILDER, ArmPolicy
from .binding import bind, bound_bundle, bundle_problems, release_problems
from .discoveries import freeze_of, policy_of, revision_at
from .events import PolicyFrozen
from .sources import registrations
from .stages import StageEvent, bundle_of, event_at


def selector_event(context: Context, binding: PolicyBinding) -> StageEvent | None:
    """Return the event that froze a binding's selector, if the ledger holds it."""
    identity = bound_bundle(binding)
    return event_at(context, identity) if identity else None


def policy_event(context: Context, binding: PolicyBinding) -> Event[PolicyFrozen] | None:
    """Return the event that froze a binding's policy manifest, if the ledger holds it."""
    event = revision_at(context, binding.discovery.revision).policy
    return event if event and event.fact.policy_hash == binding.policy_manifest_hash else None


def policy_in(context: Context, binding: PolicyBinding) -> ArmPolicy:
    """Return the policy of a binding, with its selector if the ledger holds that."""
    event = selector_event(context, binding)
    return ArmPolicy(binding, bundle_of(event, context) if event else None)


def policy_citations(context: Context, plan: AnyPlan) -> Mapping[str, Sequence[str]]:
    """Return the ``refs`` that a registration and each decision have besides their own."""
    if not isinstance(plan, CampaignPlan):
        return {}
    bindings = plan.policy_bindings
    cited = {
        name: sorted({event.id for each in bindings.values() if (event := find(context, each))})
        for name, find in (("policy", policy_event), ("selector", selector_event))
    }
    return {name: ids for name, ids in cited.items() if ids}


def check_plan(context: Context, plan: CampaignPlan) -> Iterator[Finding]:
    """Name the rules that the policy arms of ``plan`` would break if it were registered now."""
    bindings, arms = plan.policy_bindings, plan.locks.arms
    planned = {a.arm_id for a in plan.manifest.arms if a.arm_kind == "policy"}
    kinds = {arm_id: arms[arm_id].policy_kind for arm_id in planned & arms.keys()}
    if kinds != {arm_id: binding.policy_kind for arm_id, binding in bindings.items()}:
        yield rules.POLICY_BINDING.broken("the plan does not bind exactly its policy arms")
        return
    for arm_id, binding in bindings.items():
        for finding in _check_binding(context, binding, plan):
            yield finding.rule.broken(f"arm {arm_id}: {finding.message}")


def _check_binding(
    context: Context, binding: PolicyBinding, plan: CampaignPlan
) -> Iterator[Finding]:
    revision, named = binding.discovery.revision, bound_bundle(binding)
    frozen, bundle = policy_event(context, binding), policy_in(context, binding).bundle
    problems = list(release_problems(binding, plan.locks))
    problems += bundle_problems(bundle, binding) if bundle else ()
    if frozen and not problems and (bundle or not named):
        files = binding.selector_bundle.file_sha256 if binding.selector_bundle else None
        due = bind(policy_of(frozen, context), binding.policy_manifest_file_sha256, bundle, files)
        if binding.model_dump(exclude_none=True) != due:
            problems.append(f"its binding is not that of the policy of {revision}")
    yield from map(rules.POLICY_BINDING.broken, problems)

    absent: list[str] = []
    if not frozen:
        absent.append(f"the policy of {revision}")
    if named and not bundle:
        absent.append(str(named))
    if absent and plan.imported:
        yield rules.NOT_REPEATED.broken(
            f"the ledger did not hold {' or '.join(absent)}, so the decisions were checked against "
            "their binding only; import the selector store, then audit with --deep"
        )
    elif absent:
        yield rules.FROZEN_FIRST.broken(
            f"{' and '.join(absent)} must be in the ledger before the campaign is registered; "
            "record the files with: evalledger selector import"
        )
    freeze = _freeze(context, binding)
    if freeze and (others := {t.benchmark_id for t in plan.manifest.benchmarks} - freeze.arenas):
        yield rules.SAME_ARENA.broken(
            f"discovery {revision} did not run on {', '.join(sorted(others))}, and groups cannot "
            "be compared across arenas, so only a task that is the very same would be refused"
        )


def _freeze(context: Context, binding: PolicyBinding) -> Discovery | None:
    event = revision_at(context, binding.discovery.revision).frozen
    if event is None or event.fact.discovery_hash != binding.discovery.sha256:
        return None
    return freeze_of(event, context)


def _guard_registration(event: Event[Any], context: Context) -> Iterator[Finding]:
    plan = read_any_plan(context, event.attachments.get("plan"))
    if not isinstance(plan, CampaignPlan):
        return
    yield from check_plan(context, plan)
    if not plan.imported:
        yield from _check_cited(event, policy_citations(context, plan))
        yield from _check_fresh(context, plan)
    elif plan.policy_bindings:
        yield rules.NOT_REPEATED.broken(
            f"for an import, {rules.FROZEN_FIRST.id} is unchecked, and a decision need only be "
            "the policy's for some set of eligible families, which the source does not keep"
        )


def _check_fresh(context: Context, plan: CampaignPlan) -> Iterator[Finding]:
    """Warn of tasks whose results could be known before the policy was frozen.

    Whoever has seen a task's results can choose settings, or among selectors, to suit it.
    """
    bindings = plan.policy_bindings.values()
    events = [selector_event(context, each) or policy_event(context, each) for each in bindings]
    if not (frozen := [each.index for each in events if each]):
        return
    tested = _tasks(plan)
    for other in (each for each, index in registrations(context).items() if index < max(frozen)):
        # A plan that cannot be read is reported at its own registration.
        with suppress(InputError, Undecidable):
            earlier = _tasks(plan_of(context, other))
            groups = set(earlier.values()) - {None}
            if shared := sum(task in earlier or each in groups for task, each in tested.items()):
                yield rules.FRESH_TASKS.broken(
                    f"{other} was registered before event {max(frozen)} froze what is tested, and "
                    f"has the task or its group for {shared:,} of these {len(tested):,} tasks; its "
                    "results may have shaped the policy, so test on other groups"
                )


def _tasks(plan: CampaignPlan) -> dict[tuple[str, str], str | None]:
    """Return each task by arena and id, with its group if the plan gives one."""
    return {
        (target.benchmark_id, unit): plan.groups.get(target.key, {}).get(unit)
        for target in plan.manifest.benchmarks
        for unit in plan.cells.inventories[target.key]
    }


def _guard_checkpoint(event: Event[Any], context: Context) -> Iterator[Finding]:
    bindings = _bindings_of_cell(event, context)
    if not bindings:
        return
    started = context.state(CELLS, event.stream).started
    checkpoint = event.fact.checkpoint
    # Arms that follow one freeze bar the same tasks.
    for binding in {each.policy_manifest_hash: each for each in bindings.values()}.values():
        freeze = _freeze(context, binding)
        shown = freeze is not None and checkpoint.pre_action.state_hash in freeze.states
        if started and (shown or checkpoint.group_sha256 in binding.excluded):
            yield rules.UNSEEN_GROUPS.broken(seen_before(started.unit, binding))


def seen_before(task: str, binding: PolicyBinding) -> str:
    """Return the message for a task whose group was used to make the policy."""
    return (
        f"task {task} belongs to a group that discovery {binding.discovery.revision} used for "
        "training or calibration; test on other groups"
    )


def _guard_payloads(event: Event[Any], context: Context) -> Iterator[Finding]:
    bindings = _bindings_of_cell(event, context)
    if not bindings:
        return
    checkpoint = context.state(CELLS, event.stream).checkpoint
    if checkpoint is None:
        return
    plan = plan_of(context, event.stream.subject)
    for payload in event.fact.payloads:
        if binding := bindings.get(payload.arm_id):
            own = plan.locks.arms[payload.arm_id].payload_builder.entrypoint == BUILDER
            policy = policy_in(context, binding)
            yield from policy.check_decision(payload, checkpoint, own_builder=own)
    if not plan.imported:
        yield from _check_cited(event, policy_citations(context, plan))


def _check_cited(event: Event[Any], due: Mapping[str, Sequence[str]]) -> Iterator[Finding]:
    for name, ids in due.items():
        if not all(event.cites(name, each) for each in ids):
            yield rules.FROZEN_FIRST.broken(f"it does not cite the frozen {name} that it follows")


def _bindings_of_cell(event: Event[Any], context: Context) -> Mapping[str, PolicyBinding]:
    name = campaign_of(context, event.stream.subject).plan
    if not name:
        return {}
    plan = read_any_plan(context, name)
    if not isinstance(plan, CampaignPlan):
        return {}
    return plan.policy_bindings


POLICY_ARMS = Aggregate.of_guards(
    "policy arms",
    rules.POLICY_RULES,
    {
        CampaignRegistered.TYPE: _guard_registration,
        CheckpointBuilt.TYPE: _guard_checkpoint,
        PayloadsLocked.TYPE: _guard_payloads,
    },
)
