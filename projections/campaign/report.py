"""A campaign's figures: its cells, its arms, and every attempt that came to nothing."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from ...domain.campaign.aggregates import (
    CAMPAIGNS,
    any_plan_of,
    campaign_of,
    id_in,
    plan_of,
)
from ...domain.campaign.cell_events import cells_prefix
from ...domain.campaign.gate_events import scope_of
from ...domain.campaign.import_events import import_stream
from ...domain.campaign.launch_events import launches_prefix
from ...domain.campaign.plan import CampaignPlan
from ...domain.campaign.preflight_events import stream_of
from ...domain.campaign.task_content import merged_groups, task_copies, task_digests
from ...domain.campaign.undeclared_files import files_stream
from ...ledger.audit.audited import Audited
from ...ledger.errors import InputError
from ...ledger.rules.aggregate import Undecidable
from ..cautions.campaigns import marks_of
from ..common.document import Block, Fields, Heading, Lead, Note, Text, counted
from ..common.known_tasks import KnownTasks
from ..common.links import linked
from ..common.retracted import Retracted
from ..common.subjects import Figures, ReportType, Rows, Subject, TasksOfSome
from ..selector.confirmation import PolicyTally, policy_streams, selector_sentences
from .anchored import anchored_plan
from .outline import campaign_outline
from .parameters import arm_parameters, parameter_fields
from .parity import ParityTally
from .standing import CampaignStanding

if TYPE_CHECKING:
    from .summaries import CellSummary


def subjects(audited: Audited) -> Iterator[Subject]:
    """Yield each registered campaign, with the streams that its figures rest on."""
    for stream in audited.replay.streams_under("campaign/"):
        campaign = audited.replay.stream(stream).state(CAMPAIGNS)
        if campaign.registration is not None:
            own = (stream, cells_prefix(id_in(stream)))
            # What went wrong with a preflight or a gate is then wrong with what rests on it.
            yield Subject(
                id_in(stream), "campaign", campaign.status, (*own, *_rests_on(audited, stream))
            )


def _rests_on(audited: Audited, stream: str) -> Iterator[str]:
    try:
        plan = any_plan_of(audited.context, id_in(stream))
        policies: list[str] = []
        if isinstance(plan, CampaignPlan):
            policies += policy_streams(plan, audited.context)
        gates = [f"gate/{scope_of(plan, target)}" for target in plan.gated]
    except (Undecidable, InputError):
        return
    yield from policies
    if not isinstance(plan, CampaignPlan) and plan.evaluation.command:
        yield launches_prefix(id_in(stream))
    if plan.imported:
        yield import_stream(id_in(stream))
    else:
        yield files_stream(id_in(stream))
        yield from (stream_of(plan.preflight_id), *gates, *(f"{gate}/" for gate in gates))


def figures(subject: Subject, audited: Audited) -> Figures:
    """Compute a campaign's figures from the events of its cells."""
    # These bring in numpy and the report models, and `list` has no use for either.
    from .arm_metrics import arm_metric_rows, extra_metric_blocks
    from .completeness import CellOutcomes, with_bounds
    from .effects import ArmObservation, arm_rows
    from .finding import approval_sentences, paired_finding
    from .results import PairEvents, result_blocks
    from .summaries import cell_summaries
    from .systems_report import systems_figures

    plan = any_plan_of(audited.context, subject.id)
    if not isinstance(plan, CampaignPlan):
        return systems_figures(plan, subject, audited)
    standing = CampaignStanding.of(plan, subject, audited)
    counts = standing.counts
    retracted = Retracted.of(audited, *subject.streams)
    observed: list[ArmObservation] = []
    outcomes, policies = CellOutcomes(plan), PolicyTally(plan)
    parity = ParityTally(plan.conditions.parity)
    cells = _with_copies_grouped(cell_summaries(audited, subject.id), subject, audited)
    for cell in cells:
        observed += cell.observed
        outcomes.add(cell, retracted=retracted.has_cell(cell.stream, cell.target, cell.unit))
        policies.add(cell.target, cell.events[-1], cell.trials)
        if cell.repeats:
            parity.add(cell.repeats)
    arms, pairs = with_bounds(plan, arm_rows(plan, observed)), PairEvents(observed)
    anchored = anchored_plan(audited, subject.id)
    policy = policies.figures(audited.context)
    left = _without_retracted(subject, audited, cells, standing)
    metrics = arm_metric_rows(plan, observed)
    data = {
        "study": plan.manifest.study_id,
        "imported": plan.imported,
        "plan_sha256": plan.sha256,
        "anchored_plan": anchored.as_json() if anchored else None,
        "parameters": arm_parameters(plan),
        "metric": "valid_success",
        "cells": counts,
        "arms": arms,
        "systems": metrics,
        "criteria": standing.criteria,
        "parity": parity.as_json(),
        "attempts": outcomes.attempts,
        **policy.data,
        **left.data,
    }
    campaign = campaign_of(audited.context, subject.id)
    about = plan.manifest.metadata.get("description")
    recorded = [
        *result_blocks(arms, pairs),
        *extra_metric_blocks(plan, metrics, arms, pairs),
        Note(parity.sentence()),
        *policy.blocks,
    ]
    blocks = [
        *([Text(about)] if isinstance(about, str) and about else []),
        *retracted.arranged(recorded, left.blocks),
    ]
    provenance = [
        *_plan_blocks(plan, campaign.registration and campaign.registration.index),
        *([Text(anchored.sentence())] if anchored else []),
        *policy.provenance,
    ]
    sheets: dict[str, Rows] = {
        "arms": lambda: (row.model_dump(exclude={"by_model"}) for row in arms),
        "cells": lambda: outcomes.rows(observed),
        "attempts": lambda: outcomes.attempts,
        "systems": lambda: (row.as_json() for row in metrics),
        **standing.sheets,
    }
    completeness = outcomes.blocks(arms, pairs, counts)
    outline = campaign_outline(subject, audited, standing)
    finding = left.finding or paired_finding(plan, arms, observed)
    imported = ["It was recorded after it ran, so nothing shows that its plan came first."]
    context = [
        *(imported if plan.imported else ()),
        *selector_sentences(plan, audited),
        *approval_sentences(plan, audited),
    ]
    return Figures(
        data,
        blocks,
        completeness,
        provenance,
        outline.headline,
        sheets,
        standing.cautions,
        standing.decisions,
        finding=standing.concluded(finding),
        context=context,
        synthetic=outline.synthetic,
    )


def _with_copies_grouped(
    cells: Sequence["CellSummary"], subject: Subject, audited: Audited
) -> Sequence["CellSummary"]:
    """Put tasks with the same content in one group, so that copies cannot narrow an interval."""
    copies = task_copies(audited.context, campaign_of(audited.context, subject.id).registration)
    if not copies:
        return cells
    groups: dict[str, dict[str, str]] = {}
    for cell in cells:
        groups.setdefault(cell.target, {}).update((o.unit, o.group) for o in cell.observed)
    merged = {target: merged_groups(own, copies.get(target, {})) for target, own in groups.items()}
    return [
        cell._replace(observed=[o._replace(group=merged[o.target][o.unit]) for o in cell.observed])
        for cell in cells
    ]


def _without_retracted(
    subject: Subject, audited: Audited, cells: Sequence["CellSummary"], standing: CampaignStanding
) -> Figures:
    from .arm_metrics import arm_metric_rows
    from .effects import ArmObservation, arm_rows
    from .finding import paired_finding
    from .results import PairEvents, result_blocks

    if not (retracted := Retracted.of(audited, *subject.streams)).events:
        return Figures({"without_retracted": None}, [])
    plan = plan_of(audited.context, subject.id)
    observed: list[ArmObservation] = []
    policies, completed = PolicyTally(plan), 0
    for cell in cells:
        if cell.completed and not retracted.has_cell(cell.stream, cell.target, cell.unit):
            observed += cell.observed
            policies.add(cell.target, cell.events[-1], cell.trials)
            completed += 1
    arms, policy = arm_rows(plan, observed), policies.figures(audited.context)
    blocks: list[Block] = [
        Heading("Without what was retracted"),
        Text(f"These figures rest on {counted(completed, 'cell')}."),
        *result_blocks(arms, PairEvents(observed), ", without what was retracted"),
        *policy.blocks,
    ]
    if not completed:
        blocks[1:] = [Lead("No completed cell is left, so none of the figures below stands.")]
    data = {
        "completed": completed,
        "arms": arms,
        "systems": arm_metric_rows(plan, observed),
        "criteria": standing.criteria_without_retracted,
        **policy.data,
    }
    finding = paired_finding(plan, arms, observed)
    return Figures({"without_retracted": data}, blocks, finding=finding)


def _plan_blocks(plan: CampaignPlan, registered_at: int | None) -> Iterator[Block]:
    manifest = plan.manifest
    yield Heading("Plan")
    yield Fields(
        [
            ("Digest", linked(plan.sha256, registered_at)),
            ("Stage", manifest.stage),
            ("Models", ", ".join(manifest.model_slots)),
            ("Seeds", ", ".join(map(str, manifest.seeds))),
            ("Attempts", f"up to {plan.conditions.max_attempts} for a cell"),
            *parameter_fields(plan),
        ]
    )


def tasks(campaigns: Sequence[Subject], audited: Audited) -> Iterator[TasksOfSome]:
    """Yield the tasks of each campaign whose plan can be read."""
    for subject in campaigns:
        with suppress(Undecidable, InputError):
            yield TasksOfSome([subject.id], _planned_tasks(subject, audited))


def _planned_tasks(subject: Subject, audited: Audited) -> KnownTasks:
    """Return a campaign's planned tasks, on all its targets."""
    plan = any_plan_of(audited.context, subject.id)
    ids = {unit for units in plan.cells.inventories.values() for unit in units}
    digests = task_digests(audited.context, campaign_of(audited.context, subject.id).registration)
    if digests is None:
        unchecked = (
            "Unchecked: the digests of its tasks' content were not recorded, or are gone. "
            "The same tasks under other ids, in this campaign or another, may go unnoticed."
        )
        return KnownTasks(ids, {}, marks_of(plan), unchecked)
    contents = {each for own in digests.values() for each in own.values()}
    return KnownTasks(ids, {"campaign": contents}, marks_of(plan))


CAMPAIGN = ReportType("campaign", subjects, figures, campaign_outline, tasks)
