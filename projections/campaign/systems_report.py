"""The report of a campaign that compares systems."""

from collections.abc import Iterator

from ...domain.campaign.aggregates import campaign_of, cells_of
from ...domain.campaign.systems_plan import SystemsPlan
from ...domain.campaign.trial_cells import TARGET
from ...ledger.audit.audited import Audited
from ..common.document import Block, Fields, Heading, Lead, Text, counted
from ..common.links import linked
from ..common.retracted import Retracted
from ..common.subjects import Figures, Rows, Subject
from .anchored import anchored_plan
from .finding import approval_sentences, systems_finding
from .launches import launch_blocks
from .outline import campaign_outline
from .parameters import arm_parameters, systems_plan_fields
from .standing import CampaignStanding
from .systems_completeness import TrialOutcomes, bounds_of
from .systems_figures import SystemResults
from .systems_results import metric_blocks, slice_blocks, usage_blocks
from .trials import trial_summaries


def systems_figures(plan: SystemsPlan, subject: Subject, audited: Audited) -> Figures:
    """Compute each system's figures, and the outcome of each criterion."""
    cells = trial_summaries(audited, subject.id)
    retracted = Retracted.of(audited, *subject.streams)
    gone = {cell.stream for cell in cells if retracted.has_cell(cell.stream, TARGET, cell.task)}
    standing = CampaignStanding.of(plan, subject, audited)
    results, outcomes = SystemResults(plan, cells), TrialOutcomes(plan, cells, gone)
    usage, slices = results.usage(), list(results.slices())
    bounds = bounds_of(plan, cells_of(audited.context, subject.id).values())
    left = Figures({"without_retracted": None}, [])
    kept = results
    if retracted.events:
        kept = SystemResults(plan, (cell for cell in cells if cell.stream not in gone))
        left = _without_retracted(kept, standing)
    anchored = anchored_plan(audited, subject.id)
    data = {
        "study": plan.study_id,
        "plan_sha256": plan.sha256,
        "anchored_plan": anchored.as_json() if anchored else None,
        "baseline": results.baseline,
        "parameters": arm_parameters(plan),
        "metrics": [metric.plain() for metric in plan.metrics],
        "cells": standing.counts,
        "systems": results.rows,
        "criteria": standing.criteria,
        "usage": usage,
        "slices": [row for row, _ in slices],
        "bounds": bounds,
        "attempts": outcomes.attempts,
        **left.data,
    }
    recorded = list(metric_blocks(results, bounds))
    if results.completed:
        recorded += [*usage_blocks(results, usage), *slice_blocks(results, slices)]
    blocks = retracted.arranged(recorded, left.blocks)
    if plan.description:
        blocks.insert(0, Text(plan.description))
    registration = campaign_of(audited.context, subject.id).registration
    provenance = list(_plan_blocks(plan, registration and registration.index))
    if anchored:
        provenance.append(Text(anchored.sentence()))
    provenance += launch_blocks(audited, subject.id)
    sheets: dict[str, Rows] = {
        "systems": lambda: (row.as_json() for row in results.rows),
        "cells": outcomes.rows,
        "slices": lambda: (row.as_json() for row, _ in slices),
        "usage": lambda: (row.as_json() for row in usage),
        "attempts": lambda: outcomes.attempts,
        **standing.sheets,
    }
    outline = campaign_outline(subject, audited, standing)
    tasks_done = len({cell.task for cell in cells if cell.completed and cell.stream not in gone})
    finding = systems_finding(plan, kept.rows_of(plan.metrics[0]), tasks_done)
    return Figures(
        data,
        blocks,
        outcomes.blocks(standing.counts, bounds),
        provenance,
        outline.headline,
        sheets,
        standing.cautions,
        standing.decisions,
        finding=standing.concluded(finding),
        context=list(approval_sentences(plan, audited)),
        synthetic=outline.synthetic,
    )


def _without_retracted(kept: SystemResults, standing: CampaignStanding) -> Figures:
    data = {
        "completed": kept.completed,
        "systems": kept.rows,
        "criteria": standing.criteria_without_retracted,
    }
    blocks: list[Block] = [Heading("Without what was retracted")]
    if not kept.completed:
        blocks.append(Lead("No completed cell is left, so none of the figures below stands."))
        return Figures({"without_retracted": data}, blocks)
    blocks.append(Text(f"These figures rest on {counted(kept.completed, 'cell')}."))
    blocks += metric_blocks(kept, note=", without what was retracted")
    return Figures({"without_retracted": data}, blocks)


def _plan_blocks(plan: SystemsPlan, registered_at: int | None) -> Iterator[Block]:
    yield Heading("Plan")
    yield Fields([("Digest", linked(plan.sha256, registered_at)), *systems_plan_fields(plan)])
