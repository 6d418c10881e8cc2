"""Gates as an approver sees them: what is asked, on what evidence, and how it stands."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ...domain.campaign.gate_events import GateAnswer, GateRejected, GateRequested, GateRevoked
from ...domain.campaign.gate_rules import ANSWERS, REQUESTS, live_approvals
from ...domain.campaign.plan import AnyPlan, CampaignPlan, read_any_plan
from ...domain.campaign.systems_plan import SystemsPlan
from ...ledger.errors import InputError
from ...ledger.format.names import StreamName
from ...ledger.rules.aggregate import Event
from ...ledger.rules.history import History
from ..common.document import Block, Fields, Heading, counted
from ..common.resolver import ambiguous, matching, not_found
from .criteria import criterion_terms
from .parameters import arm_parameters, parameter_fields, systems_plan_fields


@dataclass(frozen=True)
class Gate:
    """A request for approval to run one target, with the answers to it."""

    stream: str
    plan: AnyPlan
    request_id: str
    request: GateRequested
    """The latest request for this scope."""
    index: int
    answers: Sequence[Event[GateAnswer]]
    status: str

    @property
    def scope(self) -> str:
        """The digest of all that an approval covers."""
        return StreamName(self.stream).without_kind

    def as_json(self) -> dict[str, object]:
        """Return it as the ``gate`` commands give it in JSON."""
        return {
            "scope": self.scope,
            "study": self.request.study_id,
            "target": self.request.target,
            "campaign": self.plan.campaign_id,
            "status": self.status,
            "request": self.request_id,
            "parameters": arm_parameters(self.plan),
            "criteria": [criterion.plain() for criterion in self.plan.criteria],
            "probes": [probe.plain() for probe in self.request.probes],
            "shortcomings": self.request.shortcomings(self.plan),
        }


def gates_in(history: History) -> list[Gate]:
    """Return every gate, the one most recently requested last."""
    gates: list[Gate] = []
    for stream, requests in history.under(REQUESTS, "gate/").items():
        if requests.by_id:
            request_id, request = list(requests.by_id.items())[-1]
            plan = read_any_plan(history, requests.plan)
            if request.target not in plan.gated or plan.problems():
                continue  # The audit names the rule that this request broke.
            answers = [each for each in history.under(ANSWERS, f"{stream}/").values() if each]
            status = _status(history, plan, request, answers)
            index = history.index_of(request_id) or 0
            gates.append(Gate(stream, plan, request_id, request, index, answers, status))
    return sorted(gates, key=lambda gate: gate.index)


def _status(
    history: History, plan: AnyPlan, request: GateRequested, answers: list[Event[GateAnswer]]
) -> str:
    if live_approvals(history, plan, request.target):
        return "approved"
    for kind, status in ((GateRejected, "rejected"), (GateRevoked, "revoked")):
        if any(isinstance(answer.fact, kind) for answer in answers):
            return status
    return "failed its checks" if request.shortcomings(plan) else "awaiting approval"


def choose(gates: Sequence[Gate], typed: str | None) -> list[Gate]:
    """Return the gates that a scope, study or target names, of the plan last asked about."""
    if not gates:
        raise InputError("there is no gate to answer; see: evalledger gate list")
    name = (typed or "").removeprefix("gate/")
    named = matching(name, gates, _names_of)
    if not named:
        known = list(dict.fromkeys(gate.request.study_id for gate in gates))
        raise not_found(name, known, "file, scope, study or target", "evalledger gate list")
    if len(studies := sorted({gate.request.study_id for gate in named})) > 1:
        raise ambiguous(typed or "the gate", studies, "say which study's gate you mean")
    return [gate for gate in named if gate.plan.sha256 == named[-1].plan.sha256]


def _names_of(gate: Gate) -> list[str]:
    return [gate.scope, gate.request.study_id, gate.request.target, gate.plan.campaign_id]


def describe(gate: Gate) -> Iterator[Block]:
    """Yield what an approver should read before answering."""
    plan, request = gate.plan, gate.request
    if not isinstance(plan, CampaignPlan):
        yield from _describe_systems(gate, plan)
        return
    manifest, conditions = plan.manifest, plan.conditions
    lock, target = plan.locks.benchmark_targets[request.target], manifest.target(request.target)
    arms = manifest.arms_of(target) if target else []
    tasks = len(plan.cells.inventories[request.target])
    fields = [
        ("Status", gate.status),
        ("Scope", gate.scope),
        ("Campaign", f"{plan.campaign_id}, stage {manifest.stage}"),
        ("Tasks", f"{tasks:,}, at revision {lock.source_revision}"),
        ("Models", ", ".join(manifest.model_slots)),
        ("Seeds", ", ".join(map(str, manifest.seeds))),
        ("Arms", ", ".join(f"{arm.arm_id} ({arm.release_id})" for arm in arms)),
        *parameter_fields(plan),
        ("Scorer", f"{lock.bridge_lock.scorer_id} {lock.bridge_lock.scorer_revision[:12]}"),
        ("Terms", f"{conditions.parity} parity; up to {conditions.max_attempts} attempts a cell"),
        *(("Code", f"{name} {digest[:12]}") for name, digest in plan.sources.items()),
        *(("Criterion", criterion_terms(each)) for each in plan.criteria),
        ("Checks", _checks(gate)),
    ]
    if binding := plan.locks.resolved_gate_bindings.get(request.target):
        named = binding.approval.approver_id
        fields.append(("Gate receipt", f"{binding.file_sha256[:12]}, unsigned; it names {named}"))
    fields += [("Answer", f"key {each.key[:8]} {each.fact.summary()}") for each in gate.answers]
    yield Heading(f"Gate for {request.target} in {request.study_id}")
    yield Fields(fields)


def _describe_systems(gate: Gate, plan: SystemsPlan) -> Iterator[Block]:
    fields = [
        ("Status", gate.status),
        ("Scope", gate.scope),
        ("Campaign", plan.campaign_id),
        *systems_plan_fields(plan),
        *(("Criterion", criterion_terms(each)) for each in plan.criteria),
        *(("Code", f"{name} {digest[:12]}") for name, digest in plan.sources.items()),
        *(("Answer", f"key {each.key[:8]} {each.fact.summary()}") for each in gate.answers),
    ]
    yield Heading(f"Gate for {plan.study_id}")
    yield Fields(fields)


def _checks(gate: Gate) -> str:
    if shortcomings := gate.request.shortcomings(gate.plan):
        return "; ".join(shortcomings)
    probes = gate.request.probes
    same = sum(probe.baselines[0] == probe.baselines[1] for probe in probes)
    return (
        f"on the operator's word, the arena reset in {counted(len(probes), 'probe')}, "
        f"and the baseline repeated itself in {same}"
    )
