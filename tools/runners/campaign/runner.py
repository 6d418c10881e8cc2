"""A campaign from end to end: preflight, registration and a seal, cells, and the close."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

from ....domain.campaign.aggregates import CAMPAIGNS, any_plan_of, campaign_of, cells_of, id_in
from ....domain.campaign.campaign_events import (
    CampaignAbandoned,
    CampaignClosed,
    CampaignRegistered,
    CellCounts,
    campaign_stream,
)
from ....domain.campaign.campaign_rules import ONE_OPEN, ORDER, unsettled
from ....domain.campaign.cell_events import AnyCell, cell_stream, cells_prefix
from ....domain.campaign.criteria import CriterionResult
from ....domain.campaign.criteria_evidence import criteria_results
from ....domain.campaign.plan import AnyPlan
from ....domain.campaign.task_content import ByTask, content_attachments
from ....domain.common.redaction import screen
from ....domain.formats.agentinputlab.compare import differences
from ....domain.selector.guards import policy_citations
from ....ledger.errors import InputError, RefusedError
from ....ledger.format.attachments import Attachment
from ....ledger.rules.aggregate import Context, Event, Fact
from ....ledger.write.writer import EventDraft, Writer
from ....projections.common.resolver import resolve
from ...operations.anchors.plans import PlanAnchors, anchor_plan
from ...operations.anchors.settings import AnchorSettings
from ...operations.claims import Claim
from .attempt import RunContext
from .command.harness import HarnessCommand
from .command.launcher import Launcher, batches_in
from .criteria_warnings import criteria_warnings
from .preflight import prepare, record_preflight, runner_key
from .runtime import CellRuntime
from .scheduler import CellScheduler, Progress, RunTally
from .spend import Spend
from .study import AnyStudy, Study
from .undeclared import guarding_undeclared_files


@dataclass(frozen=True)
class RunResult:
    """Where a campaign stands after a run, and what that run did."""

    plan: AnyPlan | None
    status: str
    """``blocked``, ``open`` or ``closed``."""
    counts: CellCounts | None = None
    blockers: Sequence[str] = ()
    tally: RunTally = field(default_factory=RunTally)
    lacking: int = 0
    """How many cells of the shard, or of the whole plan, have no result."""
    anchors: PlanAnchors = field(default_factory=PlanAnchors)
    elsewhere: int = 0
    """How many cells other runners are working on."""
    criteria: Sequence[CriterionResult] = ()
    """What came of each of the plan's criteria. All are unknown while the campaign is open."""


def _no_progress(done: int, total: int) -> None:
    pass


def run_campaign(
    writer: Writer,
    study: AnyStudy,
    claim: Claim,
    *,
    shard: tuple[int, int] | None = None,
    anchors: AnchorSettings | None = None,
    runtimes: Sequence[CellRuntime] = (),
    progress: Progress = _no_progress,
    spend: Spend | None = None,
    warn: Callable[[str], None] | None = None,
    use_all_attempts: bool = False,
) -> RunResult:
    """Run a study, or resume it. Cells run on ``runtimes``; by default, on the study's own.

    ``spend`` is kept up to date, and ``warn`` is told preflight's warnings before any cell runs,
    and what went wrong with each launch of a command. With ``use_all_attempts``, no failure is
    taken for an outage.

    Raises:
        RefusedError: It may not run, or may not go on. What was recorded stays.
    """
    prepared = prepare(study)
    plan = prepared.plan
    part = plan.cells.shard(*shard) if plan and shard and not prepared.blockers else None
    if plan is not None and not prepared.blockers:
        with writer.view() as context:
            if campaign_of(context, plan.campaign_id).status == "closed":
                return _result_of(context, plan, plan.cells, RunTally(), claim)
            refuse_if_changed(context, plan)
    preflight = record_preflight(writer, prepared)
    if plan is None or preflight.blockers:
        return RunResult(plan, "blocked", blockers=preflight.blockers)

    if warn is not None:
        for warning in criteria_warnings(plan):
            warn(warning)
    signer = runner_key(writer, plan)
    with guarding_undeclared_files(writer, plan.campaign_id, study.watch, signer):
        registration = _register(writer, study, plan, preflight.event.id, prepared.digests)
        anchored = anchor_plan(writer, anchors, registration.index)
        refs: dict[str, Sequence[str]] = {
            "registration": [registration.id],
            "preflight": [preflight.event.id],
        }
        if anchored.ids:
            refs["anchor"] = list(anchored.ids)
        run_context = RunContext(writer, plan, signer, claim, study.watch, refs, spend or Spend())
        if isinstance(harness := study.runtime, HarnessCommand):
            batches = batches_in(harness.plan, shard)
            launcher = Launcher(run_context, harness, batches, progress, warn)
            cells, tally = launcher.cells, launcher.work(jobs=len(runtimes) or 1)
        else:
            cells = part or plan.cells
            if runtimes and study.runtime not in runtimes:
                study.runtime.close()  # It has served preflight, and may hold what others need.
            scheduler = CellScheduler(run_context, cells, progress, use_all_attempts)
            tally = scheduler.work(runtimes or [study.runtime])
    close_if_complete(writer, plan)
    with writer.view() as context:
        return replace(_result_of(context, plan, cells, tally, claim), anchors=anchored)


def refuse_if_changed(context: Context, plan: AnyPlan) -> None:
    """Say in words what the rules would refuse later."""
    if campaign_of(context, plan.campaign_id).status == "abandoned":
        finding = ORDER.broken(
            f"this very plan was abandoned as {plan.campaign_id}, and cannot be run again. "
            "Change it, if only its description or study name"
        )
        raise RefusedError(finding.message, [finding])
    for stream, other in context.under(CAMPAIGNS, "campaign/").items():
        same_study = other.study_id == plan.study_id and not other.imported
        if same_study and other.status == "open" and id_in(stream) != plan.campaign_id:
            changes = plan_changes(any_plan_of(context, id_in(stream)), plan)
            finding = ONE_OPEN.broken(
                f"{id_in(stream)} is still open, and since it was registered this has changed: "
                f"{', '.join(changes[:8])}. Undo that to resume it, or first run: "
                f"evalledger abandon {id_in(stream)} --reason WHY"
            )
            raise RefusedError(finding.message, [finding])


def plan_changes(old: AnyPlan, new: AnyPlan) -> list[str]:
    """Name what differs, causes first: a changed source also changes the locks made from it."""
    names = old.sources.keys() | new.sources.keys()
    code = [f"the file {n}" for n in sorted(names) if old.sources.get(n) != new.sources.get(n)]
    rest = differences(new.model_dump(exclude={"sources"}), old.model_dump(exclude={"sources"}))
    causes = code + [path for path in rest if not path.startswith(("locks", "groups"))]
    return causes or sorted(rest, key=lambda path: path == "locks.config_sha256")


def _register(
    writer: Writer, study: AnyStudy, plan: AnyPlan, preflight: str, digests: ByTask
) -> Event[Fact]:
    """Return the registration, once it is under a seal."""
    stream, attachments = campaign_stream(plan.campaign_id), {"plan": plan.attachment}
    attachments |= content_attachments(digests)
    if isinstance(study, Study) and not screen(study.config.plain()):
        attachments["config"] = Attachment.plain(study.config_file)
    with writer.view() as context:
        refs = {"preflight": [preflight], **policy_citations(context, plan)}
    draft = EventDraft(stream, plan.fact_class(CampaignRegistered).of(plan), refs, attachments)
    writer.decide(lambda context: [] if context.head(stream) else [draft])
    with writer.view() as context:
        registration = campaign_of(context, plan.campaign_id).registration
    if registration is None or writer.sealed_size() <= registration.index:
        raise InputError(
            f"{plan.campaign_id} is registered, and no cell runs before that is sealed. Have "
            "whoever holds the log key run `evalledger seal`, then run the same command again"
        )
    return registration


def close_if_complete(writer: Writer, plan: AnyPlan) -> None:
    """Close the campaign if it can close. Without an operator key, leave that to the operator."""
    campaign_id = plan.campaign_id

    def decide(context: Context) -> list[EventDraft]:
        cells = cells_of(context, campaign_id).values()
        if campaign_of(context, campaign_id).status != "open" or unsettled(plan, cells):
            return []
        refs = {"cells": [cells_prefix(campaign_id)]}
        closed = plan.fact_class(CampaignClosed).of(plan, cells)
        return [EventDraft(campaign_stream(campaign_id), closed, refs)]

    if writer.holds("operator"):
        writer.decide(decide)


def abandon_campaign(writer: Writer, typed_id: str, reason: str) -> str:
    """Give up an open campaign, for good, and return its whole id."""
    with writer.view() as context:
        ids = [id_in(stream) for stream in context.under(CAMPAIGNS, "campaign/")]
        still_open = [each for each in ids if campaign_of(context, each).status == "open"]
    campaign_id = resolve(typed_id, ids, "campaign", prefer=still_open)
    writer.append(EventDraft(campaign_stream(campaign_id), CampaignAbandoned(reason=reason)))
    return campaign_id


def _result_of(
    context: Context, plan: AnyPlan, own: Iterable[AnyCell], tally: RunTally, claim: Claim
) -> RunResult:
    campaign_id = plan.campaign_id
    states = cells_of(context, campaign_id)
    done = {stream for stream, state in states.items() if state.scores is not None}
    lacking = sum(cell_stream(campaign_id, cell) not in done for cell in own)
    counts = CellCounts.of(plan, states.values())
    workers = (each.started.worker for each in states.values() if each.running and each.started)
    status, elsewhere = campaign_of(context, campaign_id).status, sum(map(claim.is_held, workers))
    criteria = criteria_results(plan, states.values(), closed=status == "closed")
    return RunResult(
        plan, status, counts, (), tally, lacking, elsewhere=elsewhere, criteria=criteria
    )
