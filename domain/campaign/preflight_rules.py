"""What a preflight pass must meet, and whether an event cites one that is in force."""

from collections.abc import Iterator

from ...ledger.findings import Finding, Rulebook
from ...ledger.rules.aggregate import Aggregate, Context, Event, Fact
from .gate_rules import cites_approval
from .plan import AnyPlan, read_any_plan
from .preflight_events import (
    PreflightBlocked,
    PreflightFact,
    PreflightPassed,
    PreflightPassedV2,
    stream_of,
)
from .preflight_state import Passes, evolve

RULES = Rulebook("Preflight")
READY = RULES.add(
    "preflight.plan", "A pass is for a plan of that manifest, which fits its locks and arenas."
)
APPROVED = RULES.add(
    "preflight.approval", "A pass cites a live approval for each gated target.", live_only=True
)


def cites_pass(event: Event[Fact], context: Context, plan: AnyPlan) -> bool:
    """Say whether an event cites a pass of this plan that no block has followed."""
    passes = context.state(PREFLIGHTS, stream_of(plan.preflight_id))
    return any(passes.get(each) == plan.attachment.name for each in event.refs.get("preflight", ()))


def admit(event: Event[PreflightFact], _: Passes, context: Context) -> Iterator[Finding]:
    """Name the rules that a pass breaks. A block breaks none."""
    if isinstance(event.fact, PreflightBlocked):
        return
    plan = read_any_plan(context, event.attachments.get("plan"))
    if (event.stream, event.fact.study_id) != (stream_of(plan.preflight_id), plan.study_id):
        yield READY.broken("its plan has another manifest, or belongs on another stream")
    if plan.imported:
        yield READY.broken("an import has no preflight")
    yield from map(READY.broken, plan.problems())
    for target in plan.gated:
        if not cites_approval(event, context, plan, target):
            yield APPROVED.broken(f"it cites no live approval for {target}")


PREFLIGHTS = Aggregate[Passes](
    "preflights",
    "preflight/[0-9a-f]{64}",
    (PreflightPassed, PreflightPassedV2, PreflightBlocked),
    {},
    admit,
    evolve,
    RULES,
)
