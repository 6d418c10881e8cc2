"""Gates: an operator asks, with evidence, and approvers answer for one exact scope.

    gate/<scope>            gate.requested
    gate/<scope>/<key id>   gate.approved, gate.rejected, gate.revoked

The scope is one target of one whole plan, so any change to either needs a new approval.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Annotated

from pydantic import Field

from ...ledger.findings import Finding, Rulebook
from ...ledger.format.model import Frozen
from ...ledger.rules.aggregate import Aggregate, Context, Event, Fact
from ...ledger.rules.keys import KEYS
from ...ledger.rules.keys import STREAM as KEYS_STREAM
from ..common.canonical import digest
from ..formats.agentinputlab.types import Sha
from .plan import CampaignPlan, read_plan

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

_Twice = Annotated[list[Sha], Field(min_length=2, max_length=2)]


class Probe(Frozen):
    """One task, built and run twice, with a treatment's run in between."""

    unit: str
    model_slot: str
    checkpoints: _Twice
    baselines: _Twice
    """The consistency digest of each run of the baseline."""


class GateRequested(Fact):
    TYPE = "gate.requested"
    ROLE = "operator"

    study_id: str
    target: str
    probes: list[Probe]
    failure: str | None
    """Why the probes could not be finished."""

    def summary(self) -> str:
        return f"asked for approval of {self.target} in {self.study_id}"

    def shortcomings(self, plan: CampaignPlan) -> list[str]:
        """Say why this evidence is not good enough to approve."""
        found = [f"the checks failed: {self.failure}"] if self.failure else []
        if {probe.model_slot for probe in self.probes} != set(plan.manifest.model_slots):
            found.append("not every model was probed")
        for probe in self.probes:
            if probe.checkpoints[0] != probe.checkpoints[1]:
                found.append(f"task {probe.unit} did not reset to the same checkpoint")
            if probe.baselines[0] != probe.baselines[1] and plan.conditions.parity == "exact":
                found.append(f"on task {probe.unit} the baseline did not repeat itself")
        return found


class _GateAnswer(Fact):
    ROLE = "approver"

    reason: str

    def summary(self) -> str:
        verb = self.TYPE.removeprefix("gate.")
        return f"{verb} the gate" + (f": {self.reason}" if self.reason else "")


class GateApproved(_GateAnswer):
    TYPE = "gate.approved"


class GateRejected(_GateAnswer):
    TYPE = "gate.rejected"


class GateRevoked(_GateAnswer):
    TYPE = "gate.revoked"


GateAnswer = GateApproved | GateRejected | GateRevoked


@dataclass(frozen=True)
class Requests:
    plan: str | None = None
    by_id: Mapping[str, GateRequested] = field(default_factory=dict[str, GateRequested])


Standing = Event[GateAnswer] | None
"""An approver's latest answer."""


def scope_of(plan: CampaignPlan, target: str) -> str:
    return digest({"plan_sha256": plan.sha256, "target": target})


def live_approvals(context: Context, plan: CampaignPlan, target: str) -> list[str]:
    """Return the ids of the approvals in force. One standing rejection outweighs them all."""
    grants = context.state(KEYS, KEYS_STREAM).grants
    answers = [
        answer
        for answer in context.under(ANSWERS, f"gate/{scope_of(plan, target)}/").values()
        if answer and plan.counts_approver(answer.key) and grants[answer.key].revoked_at is None
    ]
    if any(isinstance(answer.fact, GateRejected) for answer in answers):
        return []
    return [answer.id for answer in answers if isinstance(answer.fact, GateApproved)]


def cites_approval(event: Event[Fact], context: Context, plan: CampaignPlan, target: str) -> bool:
    return any(event.cites("approval", each) for each in live_approvals(context, plan, target))


def admit_request(event: Event[GateRequested], _: Requests, context: Context) -> Iterator[Finding]:
    fact, plan = event.fact, read_plan(context, event.attachments.get("plan"))
    if event.stream != f"gate/{scope_of(plan, fact.target)}":
        yield SCOPE.broken("the stream is not named for this plan and target")
    if fact.target not in plan.gated or fact.study_id != plan.manifest.study_id or plan.imported:
        yield SCOPE.broken(f"{fact.target} is not a gated target of a live plan of {fact.study_id}")
    yield from map(SCOPE.broken, plan.problems())
    units = plan.cells.inventories.get(fact.target, ())
    for probe in fact.probes:
        if probe.unit not in units:
            yield SCOPE.broken(f"the probed task {probe.unit} is not in the plan")


def evolve_request(requests: Requests, event: Event[GateRequested]) -> Requests:
    plan = requests.plan or event.attachments.get("plan")
    return Requests(plan, {**requests.by_id, event.id: event.fact})


def admit_answer(event: Event[GateAnswer], last: Standing, context: Context) -> Iterator[Finding]:
    gate, _, key_id = event.stream.rpartition("/")
    requests = context.state(REQUESTS, gate)
    cited = [fact for each, fact in requests.by_id.items() if event.cites("request", each)]
    if not cited:
        yield REQUESTED.broken("it cites no request for this scope")
        return
    plan = read_plan(context, requests.plan)
    if key_id != event.key:
        yield APPROVER.broken(f"key {event.key[:8]} answers on another key's stream")
    if not plan.counts_approver(event.key):
        yield APPROVER.broken(f"the plan names its approvers, and key {event.key[:8]} is not one")
    approved = last is not None and isinstance(last.fact, GateApproved)
    if isinstance(event.fact, GateApproved):
        yield from map(EVIDENCE.broken, cited[-1].shortcomings(plan))
        if approved:
            yield ORDER.broken("this key's approval stands already")
    elif isinstance(event.fact, GateRevoked) and not approved:
        yield ORDER.broken("this key has no standing approval to revoke")


def evolve_answer(_: Standing, event: Event[GateAnswer]) -> Standing:
    return event


REQUESTS = Aggregate(
    "gate requests",
    "gate/[0-9a-f]{64}",
    (GateRequested,),
    Requests(),
    admit_request,
    evolve_request,
    RULES,
)
ANSWERS = Aggregate[Standing](
    "gate answers",
    "gate/[0-9a-f]{64}/[0-9a-f]{64}",
    (GateApproved, GateRejected, GateRevoked),
    None,
    admit_answer,
    evolve_answer,
    RULES,
)
