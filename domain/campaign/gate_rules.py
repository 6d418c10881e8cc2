"""What gate requests and answers must meet, and which approvals are in force."""

from collections.abc import Iterator

from ...ledger.findings import Finding, Rulebook
from ...ledger.format.names import EventId
from ...ledger.rules.aggregate import Aggregate, Context, Event, Fact
from ...ledger.rules.keys import KEYS
from ...ledger.rules.keys import STREAM as KEYS_STREAM
from .gate_events import (
    GateAnswer,
    GateApproved,
    GateRejected,
    GateRequested,
    GateRequestedV2,
    GateRevoked,
    scope_of,
)
from .gate_state import LatestAnswer, Requests, evolve_answer, evolve_request
from .plan import AnyPlan, read_any_plan

RULES = Rulebook("Gates")
SCOPE = RULES.add(
    "gate.scope", "A request is for a gated target of a sound plan, under the digest of both."
)
EVIDENCE = RULES.add(
    "gate.evidence", "An approved request shows that the arena resets and the baseline repeats."
)
REQUESTED = RULES.add("gate.request", "An answer cites a request for its scope.")
APPROVER = RULES.add(
    "gate.approver", "An answer is on its signer's own stream, and the plan counts that key."
)
ORDER = RULES.add("gate.order", "Only a standing approval is revoked, and none is given twice.")


def live_approvals(context: Context, plan: AnyPlan, target: str) -> list[EventId]:
    """Return the ids of the approvals in force. There are none while anyone rejects."""
    grants = context.state(KEYS, KEYS_STREAM).grants
    answers = [
        answer
        for answer in context.under(ANSWERS, f"gate/{scope_of(plan, target)}/").values()
        if answer and plan.counts_approver(answer.key) and grants[answer.key].revoked_at is None
    ]
    if any(isinstance(answer.fact, GateRejected) for answer in answers):
        return []
    return [answer.id for answer in answers if isinstance(answer.fact, GateApproved)]


def cites_approval(event: Event[Fact], context: Context, plan: AnyPlan, target: str) -> bool:
    """Say whether an event cites an approval of ``target`` that is in force."""
    return any(event.cites("approval", each) for each in live_approvals(context, plan, target))


def admit_request(event: Event[GateRequested], _: Requests, context: Context) -> Iterator[Finding]:
    """Name the rules that a request breaks."""
    fact, plan = event.fact, read_any_plan(context, event.attachments.get("plan"))
    if event.stream != f"gate/{scope_of(plan, fact.target)}":
        yield SCOPE.broken("the stream is not named for this plan and target")
    if fact.target not in plan.gated or fact.study_id != plan.study_id or plan.imported:
        yield SCOPE.broken(f"{fact.target} is not a gated target of a live plan of {fact.study_id}")
    yield from map(SCOPE.broken, plan.problems())
    units = plan.cells.inventories.get(fact.target, ())
    for probe in fact.probes:
        if probe.unit not in units:
            yield SCOPE.broken(f"the probed task {probe.unit} is not in the plan")


def admit_answer(
    event: Event[GateAnswer], last: LatestAnswer, context: Context
) -> Iterator[Finding]:
    """Name the rules that an answer breaks, given the same approver's last one."""
    gate, key_id = event.stream.parent, event.stream.last
    requests = context.state(REQUESTS, gate)
    cited = [fact for each, fact in requests.by_id.items() if event.cites("request", each)]
    if not cited:
        yield REQUESTED.broken("it cites no request for this scope")
        return
    plan = read_any_plan(context, requests.plan)
    if key_id != event.key:
        yield APPROVER.broken(f"key {event.key[:8]} answers on another key's stream")
    if not plan.counts_approver(event.key):
        yield APPROVER.broken(f"the plan names its approvers, and key {event.key[:8]} is not one")
    approved = last is not None and isinstance(last.fact, GateApproved)
    if isinstance(event.fact, GateApproved):
        yield from map(EVIDENCE.broken, cited[-1].shortcomings(plan))
        if approved:
            yield ORDER.broken("this key has approved already")
    elif isinstance(event.fact, GateRevoked) and not approved:
        yield ORDER.broken("this key has no approval in force to revoke")


REQUESTS = Aggregate(
    "gate requests",
    "gate/[0-9a-f]{64}",
    (GateRequested, GateRequestedV2),
    Requests(),
    admit_request,
    evolve_request,
    RULES,
)
ANSWERS = Aggregate[LatestAnswer](
    "gate answers",
    "gate/[0-9a-f]{64}/[0-9a-f]{64}",
    (GateApproved, GateRejected, GateRevoked),
    None,
    admit_answer,
    evolve_answer,
    RULES,
)
