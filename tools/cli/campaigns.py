"""``evalledger preflight``, ``run`` and ``abandon``."""

import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Annotated

import typer

from ...domain.campaign.cell_events import AnyCell
from ...domain.campaign.plan import CampaignPlan
from ...domain.campaign.trial_cells import PlannedTrial
from ...ledger.errors import InputError
from ...ledger.findings import Finding, Verdict
from ...ledger.write.writer import Writer
from ...projections.campaign.criteria import criteria_json, criterion_sentences
from ...projections.common.cautions import caution_lines, cautions_json
from ...projections.common.document import counted
from ..operations.anchors.settings import load_settings
from ..operations.claims import claim_as_runner
from ..operations.home import Home
from ..operations.keys import unsealed_advice
from ..operations.ledgers import writing
from ..operations.locations import locate
from ..runners.campaign.command.harness import HarnessCommand
from ..runners.campaign.criteria_warnings import criteria_warnings
from ..runners.campaign.parallel.workers import MOST_JOBS, workers
from ..runners.campaign.preflight import prepare, record_preflight
from ..runners.campaign.runner import RunResult, abandon_campaign, run_campaign
from ..runners.campaign.runtime import CellRuntime
from ..runners.campaign.spend import Spend
from ..runners.campaign.study import AnyStudy, Study
from ..runners.campaign.systems.calls import MOST_CONCURRENT
from .options import JsonOption, LedgerOption
from .output import finish, progress, show
from .studies import StudyOptions, loaded_study, with_study_options

_SHOWN = 5


@with_study_options
def preflight(
    named: StudyOptions, ledger: LedgerOption = None, as_json: JsonOption = False
) -> None:
    """Check that a campaign is ready, and record a pass or every blocker. No task is run.

    Example: evalledger preflight campaign.toml
    """
    with writing(locate(ledger), Home()) as writer, loaded_study(named, writer) as study:
        prepared = prepare(study)
        recorded = record_preflight(writer, prepared)
    plan, blockers = prepared.plan, recorded.blockers
    warnings = criteria_warnings(plan) if plan and not prepared.blockers else []
    warned = [f"warning: {each}" for each in warnings]
    verdict: Verdict = "failed" if blockers else "passed"
    data = {
        "verdict": verdict,
        "ready": not blockers,
        "blockers": blockers,
        "warnings": warnings,
        "id": plan.campaign_id if plan else None,
        "manifest_hash": study.manifest.hash if isinstance(study, Study) else None,
        "cells": len(plan.cells) if plan else None,
        "index": recorded.event.index,
    }
    if plan is None or blockers:
        finish(data, [*warned, *_blocked(blockers)], as_json=as_json, verdict=verdict)
    ready = f"Ready: {plan.campaign_id} has {counted(len(plan.cells), 'cell')}."
    finish(data, [*warned, f"{ready} The pass is event {recorded.event.index}."], as_json=as_json)


@with_study_options
def run(
    named: StudyOptions,
    jobs: Annotated[
        int | None,
        typer.Option(
            min=1,
            max=MOST_JOBS,
            metavar="N",
            help="Work on N cells at once. By default one, or one for each thread of a cluster.",
        ),
    ] = None,
    concurrency: Annotated[
        int | None,
        typer.Option(
            min=1,
            max=MOST_CONCURRENT,
            metavar="N",
            help="For an Evaluation class: work on N cells at once in this one process.",
        ),
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run the arena on this Dask cluster.")
    ] = None,
    shard: Annotated[
        str | None, typer.Option(metavar="I/N", help="Work only on shard I of N, from 0.")
    ] = None,
    shard_index: Annotated[int | None, typer.Option(metavar="I", help="The I of --shard.")] = None,
    shard_count: Annotated[int | None, typer.Option(metavar="N", help="The N of --shard.")] = None,
    use_all_attempts: Annotated[
        bool,
        typer.Option("--use-all-attempts", help="Take no failure for an outage, and go on."),
    ] = False,
    ledger: LedgerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run a campaign: preflight, the plan and its seal, every cell, and the close.

    The same command resumes. It exits with 3 if a cell that it worked on has no result,
    and with 4 if a criterion is not met.

    Example: evalledger run campaign.toml
    """
    location, part = locate(ledger), _parse_shard(shard, shard_index, shard_count)
    spend = Spend()
    with (
        writing(location, Home()) as writer,
        loaded_study(named, writer) as study,
        claim_as_runner(writer.store) as liveness,
        _runtimes(study, jobs, scheduler, concurrency) as runtimes,
        progress("Cells") as update,
    ):
        anchors = load_settings(Home(), writer.fingerprint)
        result = run_campaign(
            writer,
            study,
            liveness,
            shard=part,
            anchors=anchors,
            runtimes=runtimes,
            progress=lambda done, total: update(done, total, spend.in_words()),
            spend=spend,
            warn=lambda warning: show([f"warning: {warning}"], sys.stderr),
            use_all_attempts=use_all_attempts,
        )
        # Also when this run wrote nothing: the last one may have died between its close and seal.
        sealed = writer.seal_if_possible() is not None
        cautions = _cautions(writer, result)
    verdict: Verdict = "passed"
    if result.blockers:
        verdict = "failed"
    elif result.lacking:
        verdict = "inconclusive"
    data: dict[str, object] = {
        "verdict": verdict,
        "id": result.plan.campaign_id if result.plan else None,
        "status": result.status,
        "cells": result.counts.plain() if result.counts else None,
        "completed_now": result.tally.completed,
        "aborted_now": len(result.tally.aborts),
        "running_elsewhere": result.elsewhere,
        "sealed": sealed,
        "blockers": result.blockers,
        "anchors": result.anchors.ids,
        "findings": [each.as_json() for each in result.anchors.warnings],
        "cautions": cautions_json(cautions),
    }
    blocks = [*_result_blocks(result, spend), *unsealed_advice(sealed)]
    if result.plan and result.criteria:
        data["criteria"] = criteria_json(result.plan, result.criteria)
        lacking = result.counts.planned - result.counts.completed if result.counts else 0
        blocks += criterion_sentences(result.plan, result.criteria, result.status, lacking)
    outcomes = [each.outcome for each in result.criteria]
    said = [*blocks, *caution_lines(cautions)]
    finish(data, said, as_json=as_json, verdict=verdict, outcomes=outcomes)


def _cautions(writer: Writer, result: RunResult) -> list[Finding]:
    """Return what could undo a closed campaign's criteria."""
    if result.plan is None or result.status != "closed" or not result.criteria:
        return []
    from ...projections.cautions.gather import cautions_without_an_audit

    with writer.view() as context:
        return cautions_without_an_audit(context, result.plan.campaign_id, context.events)


def _runtimes(
    study: AnyStudy, jobs: int | None, scheduler: str | None, concurrency: int | None
) -> AbstractContextManager[Sequence[CellRuntime]]:
    if isinstance(study.runtime, HarnessCommand):
        if concurrency is not None or scheduler is not None:
            raise InputError(
                "--concurrency and --scheduler are not for a command; use the harness's own "
                "options, or --jobs N for N launches at once"
            )
        return nullcontext([study.runtime] * (jobs or 1))
    if concurrency is not None:
        if isinstance(study, Study):
            raise InputError("--concurrency is for an [evaluation]; with an arena, use --jobs")
        if jobs is not None or scheduler is not None:
            raise InputError(
                "--concurrency works in one process; drop it, or --jobs and --scheduler"
            )
        return nullcontext([study.runtime] * concurrency)
    if scheduler is None:
        return workers(study.runtime, jobs or 1)
    from ..runners.campaign.parallel.cluster import cluster

    return cluster(scheduler, study, jobs, lambda line: show([line], sys.stderr))


def abandon(
    campaign: Annotated[str, typer.Argument(metavar="ID", help="An open campaign's id or start.")],
    reason: Annotated[str, typer.Option(help="Why; it stays on the record.")] = "no reason given",
    ledger: LedgerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Give up an open campaign. Its cells stay on the record, and it cannot be resumed.

    Example: evalledger abandon helpdesk --reason "the grader had a bug"
    """
    with writing(locate(ledger), Home()) as writer:
        campaign_id = abandon_campaign(writer, campaign, reason)
    data = {"id": campaign_id, "status": "abandoned"}
    finish(data, [f"Abandoned {campaign_id}. Its cells stay on the record."], as_json=as_json)


def _parse_shard(typed: str | None, index: int | None, count: int | None) -> tuple[int, int] | None:
    if typed is None and index is not None and count is not None:
        return index, count
    if index is not None or count is not None:
        raise InputError("give either --shard I/N, or both --shard-index and --shard-count")
    if typed is None:
        return None
    if not (found := re.fullmatch("([0-9]{1,9})/([0-9]{1,9})", typed)):
        raise InputError(f"--shard {typed}: write it as I/N, such as 0/4")
    return int(found[1]), int(found[2])


def _blocked(blockers: Sequence[str]) -> list[str]:
    recorded = f"Blocked: recorded {counted(len(blockers), 'blocker')}, and ran nothing."
    return [*(f"blocker: {each}" for each in blockers), recorded]


def _name_of(cell: AnyCell) -> str:
    if isinstance(cell, PlannedTrial):
        return f"task {cell.task} ({cell.system}, trial {cell.trial})"
    return f"task {cell.unit_id} ({cell.model_slot}, seed {cell.seed})"


def _result_blocks(result: RunResult, spend: Spend) -> Iterator[str]:
    if result.plan is None or result.counts is None:
        yield from _blocked(result.blockers)
        return
    campaign_id, counts, tally = result.plan.campaign_id, result.counts, result.tally
    yield from (f"warning [{each.rule.id}]: {each.message}" for each in result.anchors.warnings)
    if result.anchors.ids:
        yield "The plan has an anchor. Anchor the results too with: evalledger seal --anchor"
    elif result.anchors.warnings:
        yield "These cells ran before the plan was anchored, and no later anchor can change that."
    causes = {abort.message: cell for cell, abort in reversed(tally.aborts)}
    for message, cell in list(causes.items())[-_SHOWN:]:
        yield f"aborted: {_name_of(cell)}: {message}"
    if tally.gave_up and tally.asked_wait:
        yield f"Stopped, since the provider asks for a wait of {tally.asked_wait:,.0f} seconds."
    elif tally.probe_error:
        yield f"Stopped to save the last attempts, since a probe failed too: {tally.probe_error}"
    elif tally.gave_up:
        yield "Stopped to save the remaining attempts, since one cell after another failed."
    yield (
        f"This run completed {counted(tally.completed, 'cell')} "
        f"and aborted {counted(len(tally.aborts), 'attempt')}."
    )
    if spent := spend.in_words():
        yield f"It spent {spent}, as the systems reported."
    yield (
        f"{campaign_id} is {result.status}: {counts.planned:,} planned, {counts.completed:,} "
        f"completed, {counts.aborted:,} aborted, {counts.missing:,} missing."
    )
    if result.status == "closed" and counts.aborted:
        yield "Aborted cells have used their attempts. A changed plan starts a new campaign."
    elif result.status == "closed" and counts.missing:
        yield "No launch is left for the missing cells. A changed plan starts a new campaign."
    if result.elsewhere:
        yield f"Other runners are still working on {counted(result.elsewhere, 'cell')}."
    if result.status == "open" and tally.gave_up:
        yield "If the cause lies outside the campaign's files, the same command resumes it."
        if isinstance(result.plan, CampaignPlan) or not result.plan.evaluation.command:
            yield "If these tasks will always fail, add --use-all-attempts to close it."
        yield f"To change the files, first run: evalledger abandon {campaign_id} --reason WHY"
    elif result.status == "open":
        yield "The same command resumes it; run with the operator's key, it closes it when done."
    if counts.completed or not tally.gave_up:
        yield f"See its results with: evalledger report {campaign_id}"
