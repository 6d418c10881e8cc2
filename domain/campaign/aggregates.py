"""The campaign and cell aggregates, whose rules read each other's state."""

from collections.abc import Iterator, Mapping
from typing import Any, cast

from ...ledger.findings import Finding
from ...ledger.format.names import StreamName
from ...ledger.rules.aggregate import Aggregate, Context, Event
from . import campaign_rules, campaign_state, cell_rules, cell_state, preflight_rules
from .campaign_events import (
    CampaignAbandoned,
    CampaignClosed,
    CampaignClosedV2,
    CampaignFact,
    CampaignRegistered,
    CampaignRegisteredV2,
    CellCounts,
    campaign_stream,
)
from .campaign_state import Campaign
from .cell_events import (
    AttemptStep,
    CellAborted,
    CellCompleted,
    CellCompletedV2,
    CellStarted,
    CheckpointBuilt,
    PairRecorded,
    PayloadsLocked,
    cells_prefix,
)
from .cell_state import Cell
from .plan import AnyPlan, CampaignPlan, read_any_plan, read_plan
from .trial_events import OutputGraded, OutputRecorded, TrialStarted

_ID = "[a-z0-9][a-z0-9_.:-]*"


def campaign_of(context: Context, campaign_id: str) -> Campaign:
    """Return a campaign's state, which is ``unregistered`` for an unknown id."""
    return context.state(CAMPAIGNS, campaign_stream(campaign_id))


def any_plan_of(context: Context, campaign_id: str) -> AnyPlan:
    """Return the plan of a registered campaign, whichever design it has."""
    return read_any_plan(context, campaign_of(context, campaign_id).plan)


def plan_of(context: Context, campaign_id: str) -> CampaignPlan:
    """Return the plan of a registered paired campaign. Raise InputError for the other design."""
    return read_plan(context, campaign_of(context, campaign_id).plan)


def cells_of(context: Context, campaign_id: str) -> Mapping[str, Cell]:
    """Return the state of each cell of a campaign that has been started, by stream."""
    return context.under(CELLS, cells_prefix(campaign_id))


def id_in(stream: str) -> str:
    """Return the campaign id in the name of a campaign's or a cell's stream."""
    return StreamName(stream).subject


def _admit_campaign(
    event: Event[CampaignFact], campaign: Campaign, context: Context
) -> Iterator[Finding]:
    registering = isinstance(event.fact, CampaignRegistered)
    required = "unregistered" if registering else "open"
    if campaign.status != required:
        yield campaign_rules.ORDER.broken(f"the campaign is {campaign.status}")
    elif registering:
        open_now = [c for c in context.under(CAMPAIGNS, "campaign/").values() if c.status == "open"]
        yield from campaign_rules.admit_registration(cast("Event[Any]", event), open_now, context)
    elif isinstance(event.fact, CampaignClosed):
        plan = read_any_plan(context, campaign.plan)
        cells = cells_of(context, event.stream.subject)
        yield from campaign_rules.admit_close(cast("Event[Any]", event), plan, cells.values())


def _review(stream: str, campaign: Campaign, context: Context) -> Iterator[Finding]:
    if campaign.registration is None:
        return
    plan = read_any_plan(context, campaign.plan)
    counts = CellCounts.of(plan, cells_of(context, id_in(stream)).values())
    progress = f"{counts.completed:,} of {counts.planned:,} cells have a result"
    ran = counts.missing < counts.planned
    if campaign.status == "open":
        yield campaign_rules.UNFINISHED.broken(f"it is still open; {progress}")
    elif campaign.status == "abandoned":
        yield campaign_rules.ABANDONED.broken(f"it was abandoned ({campaign.reason}); {progress}")
    if campaign.status != "open" and ran and counts.completed < counts.planned:
        message = f"only {progress}; its means leave out the rest"
        yield campaign_rules.LOST_CELLS.broken(message, counts.planned - counts.completed)
    if campaign.imported:
        rulebooks = (preflight_rules.RULES, campaign_rules.RULES, cell_rules.RULES)
        live = ", ".join(
            rule.id for rulebook in rulebooks for rule in rulebook.rules if rule.live_only
        )
        yield campaign_rules.UNCHECKED.broken(
            "it is an import: the signatures show when it was taken in, not that its plan came "
            f"first. Unchecked: {live}; and the digests of checkpoints, payloads, requests and "
            "traces, whose content the source does not keep"
        )


def _admit_cell(event: Event[AttemptStep], cell: Cell, context: Context) -> Iterator[Finding]:
    return cell_rules.admit_step(event, cell, campaign_of(context, event.stream.subject), context)


CAMPAIGNS = Aggregate(
    "campaigns",
    f"campaign/{_ID}",
    (CampaignRegistered, CampaignRegisteredV2, CampaignClosed, CampaignClosedV2, CampaignAbandoned),
    Campaign(),
    _admit_campaign,
    campaign_state.evolve,
    campaign_rules.RULES,
    _review,
)
CELLS = Aggregate(
    "cells",
    f"cell/{_ID}/[0-9a-f]{{64}}",
    (
        CellStarted,
        CheckpointBuilt,
        PayloadsLocked,
        PairRecorded,
        CellCompleted,
        CellCompletedV2,
        CellAborted,
        TrialStarted,
        OutputRecorded,
        OutputGraded,
    ),
    Cell(),
    _admit_cell,
    cell_state.evolve,
    cell_rules.RULES,
)
