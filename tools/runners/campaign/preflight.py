"""Preflight: make the plan, find every blocker, and record either. Nothing is built or run."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from hashlib import sha256

from ....domain.campaign.gate_rules import live_approvals
from ....domain.campaign.plan import AnyPlan, CampaignPlan
from ....domain.campaign.preflight_events import PreflightBlocked, PreflightPassed, stream_of
from ....domain.campaign.systems_plan import SystemsPlan
from ....domain.campaign.task_content import ByTask, copies_among
from ....domain.campaign.trial_cells import TARGET
from ....domain.common.canonical import canonical, digest
from ....domain.common.redaction import redact, screen
from ....domain.formats.agentinputlab.preflight import manifest_blockers
from ....domain.formats.agentinputlab.types import group_hash
from ....domain.selector.training_content import trained_on
from ....ledger.errors import InputError
from ....ledger.format.attachments import Attachment
from ....ledger.format.signing import Signer
from ....ledger.rules.aggregate import Context, Event, Fact
from ....ledger.write.writer import EventDraft, Writer
from .policy_blockers import group_blockers, ledger_blockers
from .runtime import ArenaFailure
from .study import AnyStudy, Study, SystemsStudy

# `payloads.locked` and `campaign.closed` list every arm, and a body holds 32 KiB.
_BODY_ROOM = 28_000
_BLOCKERS_IN_BODY = 10

_Groups = dict[str, dict[str, str]]


@dataclass(frozen=True)
class PreparedStudy:
    """A study with its plan, and the blockers that were found without a ledger."""

    study: AnyStudy
    plan: AnyPlan | None
    """None if the study is too far from sound to make one."""
    blockers: Sequence[str]
    digests: ByTask = field(default_factory=_Groups)
    """The digest of each task's content, where the arena gives it."""


@dataclass(frozen=True)
class PreflightResult:
    """The recorded outcome of a preflight, and all of its blockers."""

    event: Event[Fact]
    blockers: Sequence[str]


def prepare(study: AnyStudy) -> PreparedStudy:
    """Do all of preflight that needs no ledger.

    Raises:
        InputError: A criterion names what the plan does not have.
    """
    if isinstance(study, SystemsStudy):
        blockers = [*study.blockers, *_systems_size_blockers(study.plan), *_secrets(study.plan)]
        digests = {TARGET: study.digests}
        prepared = PreparedStudy(study, study.plan, [redact(each) for each in blockers], digests)
    else:
        prepared = _prepare_paired(study)
    if prepared.plan and (problems := list(prepared.plan.criteria_problems())):
        raise InputError(f"{'; '.join(problems[:5])}. Mend [[criteria]] in the campaign file")
    return prepared


def _prepare_paired(study: Study) -> PreparedStudy:
    """Make the plan and check it. Each step runs only if it can mean something."""
    bound, manifest = study.bindings, study.manifest
    try:
        unfit = manifest_blockers(manifest, study.config, study.conditions.arenas)
        blockers = unfit or [*study.runtime.blockers(), *bound.file_blockers]
        if blockers := [*blockers, *bound.blockers]:
            return PreparedStudy(study, None, [redact(each) for each in blockers])
        plan = _plan_of(study, {}, {})
        blockers = [*plan.problems(), *_size_blockers(plan), *_secrets(plan)]
        unit_blockers, groups, digests = _check_units(study, plan)
        plan, blockers = _plan_of(study, groups, digests), blockers + unit_blockers
    except ArenaFailure as failure:
        return PreparedStudy(study, None, [redact(failure.message)])
    except InputError as error:
        return PreparedStudy(study, None, [redact(str(error))])
    return PreparedStudy(study, plan, [redact(each) for each in blockers], digests)


def _plan_of(study: Study, groups: _Groups, digests: ByTask) -> CampaignPlan:
    copies: _Groups = {}
    if study.criteria:
        copies = {key: found for key, own in digests.items() if (found := copies_among(own))}
    bound = study.bindings
    locks = study.config.fingerprint(
        sha256(study.config_file).hexdigest(),
        policy_bindings=bound.policies,
        gate_bindings=bound.gates,
    )
    return CampaignPlan(
        manifest=study.manifest,
        locks=locks,
        inventories={key: sorted(units) for key, units in bound.inventories.items()},
        groups=groups,
        conditions=study.conditions,
        sources=dict(bound.sources),
        prerequisites=dict(bound.prerequisites),
        copies=copies,
        criteria=list(study.criteria),
    )


def _size_blockers(plan: CampaignPlan) -> Iterator[str]:
    manifest = plan.manifest
    arms = [(t.key, arm.arm_id) for t in manifest.benchmarks for arm in manifest.arms_of(t)]
    closing = sum(len(target) + len(arm_id) + 70 for target, arm_id in arms)
    locking = sum(2 * len(arm.arm_id) + 270 for arm in manifest.arms)
    metrics = {each.metric for each in plan.criteria}
    completing = (1 + 2 * len(metrics)) * sum(len(arm.arm_id) + 30 for arm in manifest.arms)
    if max(closing + 60 * len(plan.criteria), locking, completing) > _BODY_ROOM:
        yield "there are too many arms and targets for one campaign's events; split the study"
    if any(len(unit) > 1024 for units in plan.cells.inventories.values() for unit in units):
        yield "a task id is longer than 1,024 characters; keep the text in the task, not in its id"


def _systems_size_blockers(plan: SystemsPlan) -> Iterator[str]:
    closing = sum(len(canonical(each.name)) + 90 for each in plan.systems)
    grading = sum(len(canonical(each.name)) + 30 for each in plan.metrics)
    if max(closing + 60 * len(plan.criteria), grading) > _BODY_ROOM:
        yield "the names of the systems or metrics are too long for one event; shorten them"


def _secrets(plan: AnyPlan) -> Iterator[str]:
    for path in screen(plan.plain()):
        yield (
            f"the plan's {path} looks like a credential, and a signed plan cannot be erased; "
            "rename it, or have your code read it from the environment"
        )


def _check_units(study: Study, plan: CampaignPlan) -> tuple[list[str], _Groups, _Groups]:
    """Return the blockers, and the digests of groups and of contents that the arena gives."""
    if not isinstance(plan.manifest.metadata.get("require_driver_unit_preflight", False), bool):
        return ["metadata.require_driver_unit_preflight should be true or false"], {}, {}
    blockers: list[str] = []
    groups: _Groups = {}
    digests: _Groups = {}
    for target in plan.manifest.benchmarks:
        key, unit_ids = target.key, plan.cells.inventories[target.key]
        report = study.runtime.units(key, tuple(unit_ids))
        found = [*report.blockers, *group_blockers(plan, key, unit_ids, report.groups)]
        blockers += (f"benchmark {key}: {each}" for each in found)
        if report.groups is not None:
            named = report.groups.items()
            groups[key] = {unit: group_hash(target.benchmark_id, name) for unit, name in named}
        if report.digests is not None:
            digests[key] = dict(report.digests)
    return blockers, groups, digests


def record_preflight(writer: Writer, prepared: PreparedStudy) -> PreflightResult:
    """Add the blockers that the ledger shows, and record the outcome."""
    study_id, plan = prepared.study.study_id, prepared.plan
    stream, found = stream_of(_preflight_id(prepared)), list(prepared.blockers)
    signer = runner_key(writer, plan)

    def decide(context: Context) -> list[EventDraft]:
        found[:] = [*prepared.blockers, *(ledger_blockers(context, plan) if plan else ())]
        found.extend(trained_on(context, plan, prepared.digests) if plan else ())
        approvals = {t: live_approvals(context, plan, t) for t in plan.gated} if plan else {}
        # The signed approval is asked for only once nothing else is wrong.
        found.extend([] if found else (_unapproved(t) for t, ids in approvals.items() if not ids))
        if found or plan is None:
            first = [each[:400] for each in found[:_BLOCKERS_IN_BODY]]
            fact = PreflightBlocked(study_id=study_id, count=len(found), blockers=first)
            return [
                EventDraft(
                    stream, fact, {}, {"blockers": Attachment.plain(canonical(found))}, signer
                )
            ]
        refs = (
            {"approval": [each for ids in approvals.values() for each in ids]} if approvals else {}
        )
        fact = plan.fact_class(PreflightPassed)(study_id=study_id)
        return [EventDraft(stream, fact, refs, {"plan": plan.attachment}, signer)]

    return PreflightResult(writer.decide(decide)[0], found)


def _preflight_id(prepared: PreparedStudy) -> str:
    study = prepared.study
    if isinstance(study, SystemsStudy):
        return study.plan.preflight_id
    if prepared.plan is not None:
        return prepared.plan.preflight_id
    if study.criteria:
        # There is no plan to name the stream, and the manifest's may be another campaign's.
        return digest([study.manifest.hash, [each.plain() for each in study.criteria]])
    return study.manifest.hash


def runner_key(writer: Writer, plan: AnyPlan | None) -> Signer:
    """Return a runner key that the plan counts, or raise InputError."""
    return writer.signer("runner", among=plan.conditions.runners if plan else ())


def _unapproved(target: str) -> str:
    return (
        f"target {target} is gated, and no approval is in force for this exact plan; "
        "ask for one with: evalledger gate request"
    )
