"""A request: really reset and rerun the arena, and record what that showed, good or bad."""

from collections.abc import Iterator

from ....domain.campaign.gate_events import GateRequested, Probe, scope_of
from ....domain.campaign.plan import CampaignPlan
from ....domain.campaign.undeclared_files import FilesProbed
from ....domain.formats.agentinputlab.compact import CheckpointIdentity
from ....domain.formats.agentinputlab.plan import PlannedCell
from ....ledger.errors import InputError, RefusedError
from ....ledger.write.writer import EventDraft, Writer
from .preflight import prepare
from .runtime import ArenaFailure, CampaignRuntime
from .steps import Steps
from .study import AnyStudy, Study
from .undeclared import guarding_undeclared_files


def request_gates(writer: Writer, study: AnyStudy, probes: int = 1) -> list[str]:
    """Record a request for each gated target, and return their streams.

    Raises:
        RefusedError: Something besides an approval blocks the study.
    """
    prepared = prepare(study)
    if (plan := prepared.plan) is None or prepared.blockers:
        raise RefusedError(
            f"nothing was asked, since the study is blocked: {'; '.join(prepared.blockers[:3])}. "
            "See every blocker with: evalledger preflight"
        )
    if not plan.gated:
        section = "arena" if isinstance(study, Study) else "evaluation"
        raise InputError(f"no target of this study is gated; run it, or set {section}.gated = true")
    operator = writer.signer("operator")
    streams: list[str] = []
    with guarding_undeclared_files(writer, plan.campaign_id, study.watch, operator, FilesProbed):
        for target in plan.gated:
            found: list[Probe] = []
            failure = None
            try:
                # Where systems are compared, nothing runs before it is approved.
                if isinstance(study, Study) and isinstance(plan, CampaignPlan):
                    for cell in _sample(plan, target, probes):
                        found.append(_probe(study.runtime, plan, cell))
            except ArenaFailure as error:
                failure = error.message
            fact = plan.fact_class(GateRequested)(
                study_id=plan.study_id, target=target, probes=found, failure=failure
            )
            streams.append(f"gate/{scope_of(plan, target)}")
            writer.append(EventDraft(streams[-1], fact, {}, {"plan": plan.attachment}, operator))
    return streams


def _sample(plan: CampaignPlan, target: str, count: int) -> Iterator[PlannedCell]:
    """Spread the probes over the tasks, under every model."""
    units = plan.cells.inventories[target]
    for unit in dict.fromkeys(units[n * len(units) // count] for n in range(count)):
        for slot in plan.manifest.model_slots:
            if cell := plan.cells.find(target, unit, slot, plan.manifest.seeds[0]):
                yield cell


def _probe(runtime: CampaignRuntime, plan: CampaignPlan, cell: PlannedCell) -> Probe:
    """Run one pair, build the checkpoint again, and run another.

    A real treatment runs in between, since that is what could leave something behind. Its scores
    are dropped unseen: the plan is not registered yet.
    """
    steps = Steps(runtime, plan.terms(cell))
    checkpoints: list[str] = []
    baselines: list[str] = []
    for arm_id in (steps.terms.treatments[0], steps.terms.treatments[-1]):
        checkpoint = steps.checkpoint()
        identity = CheckpointIdentity.of(checkpoint)
        request = steps.requests(identity, steps.payloads(checkpoint, identity))[arm_id]
        pair, *_ = steps.pair(checkpoint, identity, request)
        checkpoints.append(identity.identity_sha256)
        baselines.append(steps.terms.baseline_consistency(identity, pair))
    return Probe(
        unit=cell.unit_id, model_slot=cell.model_slot, checkpoints=checkpoints, baselines=baselines
    )
