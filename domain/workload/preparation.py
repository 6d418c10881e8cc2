"""The rules on a workload's definition and plan, and on the preflight and lease for its work."""

from collections.abc import Iterator
from datetime import datetime

from ...ledger.findings import Finding
from ...ledger.rules.aggregate import Context, Event
from ..formats.agent_evolve.schedule import CadenceError, budget_shortfalls
from . import events as e
from . import rules
from .state import WorkloadState, evolve

OBJECTIONS = frozenset(
    rule.id
    for rule in (
        rules.PREFLIGHT,
        rules.LEASE,
        rules.SCHEDULE,
        rules.BUDGET,
        rules.CAP,
        rules.SEED_COUNT,
        rules.RUNTIME,
    )
)
"""The rules for which a plan's refusal is recorded."""


def admit_definition(event: Event[e.WorkloadConfigured], context: Context) -> Iterator[Finding]:
    """Check that the seeds are distinct, and that the attached inputs match."""
    definition = event.fact.definition
    seeds = definition.seeds
    for what, values in (
        ("id", {seed.seed_id for seed in seeds}),
        ("configuration", {seed.candidate for seed in seeds}),
        ("phenotype", {seed.phenotype for seed in seeds}),
    ):
        if len(values) < len(seeds):
            yield rules.SEEDS.broken(f"two seeds have the same {what}; drop or change one")
            break
    if definition.code.phenotype is None and any(s.phenotype != s.candidate for s in seeds):
        yield rules.PHENOTYPE.broken("a seed's phenotype is not its configuration's digest")
    prompt = definition.prompt
    if prompt and (prompt.provenance_sha256, prompt.view_sha256) != (
        prompt.provenance.digest(),
        prompt.digest(),
    ):
        yield rules.CONTENT.broken("the prompt extension's digests do not recompute")
    for part in evolve(WorkloadState(), event).inputs(context).mismatches(definition):
        yield rules.CONTENT.broken(f"the attached inputs differ from the definition in: {part}")


def admit_plan(event: Event[e.WorkloadPrepared], state: WorkloadState) -> Iterator[Finding]:
    """Check that nothing stands against the plan, and that its schedule recomputes."""
    objections = list(_objections(event.fact, event.time, state))
    yield from objections
    if all(each.rule is not rules.SCHEDULE for each in objections):
        schedule = event.fact.plan.schedule(state.definition)
        if schedule.digest() != event.fact.schedule:
            yield rules.SCHEDULE.broken("the stated schedule is not the one that the plan yields")


def admit_refusal(event: Event[e.PreparationRefused], state: WorkloadState) -> Iterator[Finding]:
    """Check that a refusal names exactly the rules that its plan breaks."""
    broken = sorted({each.rule.id for each in _objections(event.fact, event.time, state)})
    if not broken or broken != event.fact.rules:
        yield rules.REFUSAL.broken(f"the plan breaks {', '.join(broken) or 'no rule'}")


def obstacles(state: WorkloadState, time: str, slots: int) -> Iterator[Finding]:
    """Say why the preflight or the lease does not allow ``slots`` evaluations at ``time``."""
    preflight, lease = state.preflight, state.lease
    if preflight is None:
        yield rules.PREFLIGHT.broken("the evaluator has had no preflight")
    elif not preflight.fact.passed:
        yield rules.PREFLIGHT.broken(f"the evaluator's preflight failed: {preflight.fact.detail}")
    elif _seconds(preflight.time, time) > preflight.fact.valid_seconds:
        yield rules.PREFLIGHT.broken("the evaluator's preflight has expired; renew it")
    if lease is None:
        yield rules.LEASE.broken("no lease is held; renew it")
    elif _seconds(lease.time, time) > lease.fact.valid_seconds:
        yield rules.LEASE.broken("the lease has expired; renew it")
    elif slots > lease.fact.slots:
        yield rules.LEASE.broken(f"{slots} slots are needed, and the lease has {lease.fact.slots}")


def _seconds(start: str, end: str) -> float:
    return (datetime.fromisoformat(end) - datetime.fromisoformat(start)).total_seconds()


def _objections(
    fact: e.WorkloadPrepared | e.PreparationRefused, time: str, state: WorkloadState
) -> Iterator[Finding]:
    plan, definition = fact.plan, state.definition
    yield from obstacles(state, time, plan.concurrency)
    try:
        schedule = plan.schedule(definition)
    except CadenceError as error:
        yield rules.SCHEDULE.broken(f"{error}: set reflection_block=1, terminal_reflections=False")
    else:
        shortfalls = budget_shortfalls(plan.protocol(definition), schedule, plan.budget())
        yield from map(rules.BUDGET.broken, shortfalls)
    if plan.concurrency > (cap := definition.concurrency_cap):
        yield rules.CAP.broken(f"the plan asks for {plan.concurrency} at once; the cap is {cap}")
    if plan.seeds != (count := len(definition.seeds)):
        yield rules.SEED_COUNT.broken(f"the plan requires {plan.seeds} seeds; there are {count}")
    if answer := fact.runtime:
        if answer.request != plan.request(definition):
            yield rules.RUNTIME.broken(f"the runtime {answer.runtime} answered another request")
        elif not answer.accepted:
            yield rules.RUNTIME.broken(f"the runtime {answer.runtime} did not accept the plan")
