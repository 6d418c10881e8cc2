"""The rules on what the four roles sign."""

from collections.abc import Iterator, Mapping

from ...ledger.findings import Finding
from ...ledger.rules.aggregate import Context, Event
from ..formats.chainlesschain.digests import plain_digest
from ..formats.chainlesschain.receipts import signature_holds, unbound_fields
from ..formats.chainlesschain.requests import binding
from ..formats.chainlesschain.values import Metrics
from . import rules
from .answers import CONTENTS, bill_faults, ending, grade_faults
from .events import MAX_AMOUNT, RoleFact, RoundExecuted, RoundGraded, role_of
from .outcomes import Reason
from .state import HandlerUsage
from .view import ExplorationView


def admit_role(
    event: Event[RoleFact], step_name: str, view: ExplorationView, context: Context
) -> Iterator[Finding]:
    """Check a role's receipt: its signer, its turn, its request, its usage and its content."""
    fact, role = event.fact, role_of(event.fact)
    payload, key = fact.payload, view.keys[role]
    if event.key != key.id:
        yield rules.SIGNER.broken(f"key {event.key[:8]} is not the manifest's {role} key")
    elif not signature_holds(view.receipt(fact), fact.signature, key.raw):
        yield rules.SIGNER.broken("the signature on its receipt does not match")
    step = view.live.open_step(step_name)
    if step is None or view.turn(step) != role:
        yield rules.TURN.broken(f"{step_name} does not await the {role} role")
        return
    if not event.cites("step", step.newest):
        yield rules.TURN.broken("it does not cite the host's last event on the step")

    request = view.request(step, role)
    if names := list(unbound_fields(payload, binding(role, request))):
        yield rules.BINDING.broken(f"the request needs another {', '.join(names)}")
    if names := list(unbound_fields(payload, ending(role, request, fact.reason))):
        yield rules.ENDING.broken(f"the ending {fact.reason} needs another {', '.join(names)}")
    usage, limits = step.meter(role), view.limits(step, role)
    yield from map(rules.METERED.broken, _meter_faults(fact.reason, payload.metrics, usage))
    yield from map(rules.BUDGET.broken, _budget_faults(fact.reason, payload.metrics, limits))
    if isinstance(fact, RoundGraded):
        yield from map(rules.ACCEPTABLE.broken, grade_faults(fact.payload.decision, request))
    if isinstance(fact, RoundExecuted) and fact.settlement:
        trace, tokens = fact.payload.trace_digest, payload.metrics.tokens
        faults = bill_faults(fact.settlement, trace, payload.request_digest, tokens)
        yield from map(rules.SETTLEMENT.broken, faults)
    stated = payload.plain()
    digests = {name: stated[field] for name, field in CONTENTS[role].items()}
    yield from check_contents(event.attachments, digests, context)


def check_contents(
    attachments: Mapping[str, str], digests: Mapping[str, str], context: Context
) -> Iterator[Finding]:
    """Check that each attachment that is still kept has the digest stated for it."""
    for name in sorted(attachments.keys() & digests.keys()):
        if context.read_if_kept(attachments[name], plain_digest) not in (None, digests[name]):
            yield rules.CONTENT.broken(f"the attached {name} has another digest than it states")


def _meter_faults(reason: Reason, signed: Metrics, usage: HandlerUsage) -> Iterator[str]:
    counted = (signed.tokens, signed.tool_calls) == (usage.tokens, usage.calls)
    if not (counted and usage.elapsed_ms <= signed.wall_clock_ms <= MAX_AMOUNT):
        yield f"it states {signed}, and the host recorded {usage.used}"
    stated_refusal = None
    if reason in ("tool-not-allowed", "max-tool-calls"):
        stated_refusal = reason
    if usage.refusal != stated_refusal:
        yield f"it ends as {reason}, and the broker's refusal was {usage.refusal or 'none'}"
    if usage.running and reason == "completed":
        yield "it ends as completed while a tool call is running"


def _budget_faults(reason: Reason, used: Metrics, limits: Metrics) -> Iterator[str]:
    late = used.wall_clock_ms > limits.wall_clock_ms or limits.wall_clock_ms == 0
    tokens_agree = (used.tokens > limits.tokens) == (reason == "max-tokens")
    calls_agree = (used.tool_calls > limits.tool_calls) == (reason == "max-tool-calls")
    if late:
        # Another stop may have come first, and the time run out while it was being recorded.
        time_agrees = reason not in ("completed", "operation-failed")
    else:
        time_agrees = reason != "max-wall-clock-ms"
    if not (tokens_agree and calls_agree and time_agrees):
        yield f"it used {used} of {limits}, yet ends as {reason}"
