"""What a campaign's registration, close and abandonment must meet."""

from collections.abc import Collection, Iterator

from ...ledger.findings import Finding, Rulebook, Scope, Weight
from ...ledger.rules.aggregate import Context, Event
from ..formats.agentinputlab.compare import differences
from .campaign_events import CampaignClosed, CampaignClosedV2, CampaignRegistered, campaign_stream
from .campaign_state import Campaign
from .cell_events import cells_prefix
from .cell_state import Cell
from .criteria import CriterionResult, decide_criterion, recomputes
from .criteria_evidence import evidence_for
from .plan import AnyPlan, CampaignPlan, read_any_plan
from .preflight_rules import cites_pass

RULES = Rulebook("Campaigns")
ORDER = RULES.add("campaign.order", "A campaign is registered once, then closed or abandoned once.")
PLAN = RULES.add("campaign.plan", "A registration's id and counts are those of its sound plan.")
PREFLIGHT = RULES.add(
    "campaign.preflight", "A registration cites a preflight that passed its plan.", live_only=True
)
ONE_OPEN = RULES.add(
    "campaign.one_open", "A study has one open campaign at a time.", live_only=True
)
COMPLETE = RULES.add(
    "campaign.complete", "At the close, every planned cell has a result or has used its attempts."
)
FIGURES = RULES.add(
    "campaign.figures", "The counts and means of the close recompute from its cells."
)
CRITERIA = RULES.add(
    "campaign.criteria", "The value and outcome that a close states for each criterion recompute."
)
UNFINISHED = RULES.add(
    "campaign.unfinished",
    "A campaign is not left open.",
    Weight.WARNS,
    scope=Scope.AUDIT | Scope.VERIFY,
)
ABANDONED = RULES.add("campaign.abandoned", "A campaign was not given up.", Weight.NOTES)
LOST_CELLS = RULES.add(
    "campaign.lost_cells",
    "A campaign that ran and has ended has every cell's result.",
    Weight.WARNS,
    scope=Scope.AUDIT | Scope.VERIFY,
)
UNCHECKED = RULES.add(
    "campaign.unchecked", "A campaign was recorded as it ran, so every rule applies.", Weight.NOTES
)


def admit_registration(
    event: Event[CampaignRegistered], open_now: Collection[Campaign], context: Context
) -> Iterator[Finding]:
    """Name the rules that a registration breaks, given the campaigns that are open."""
    plan = read_any_plan(context, event.attachments.get("plan"))
    if event.stream != campaign_stream(plan.campaign_id):
        yield PLAN.broken(f"the id of this plan is {plan.campaign_id}")
    if not event.fact.agrees_with(CampaignRegistered.of(plan)):
        yield PLAN.broken("its study, count of cells or mark of import is not the plan's")
    locked = f"sha256:{plan.locks.config_sha256}" if isinstance(plan, CampaignPlan) else None
    if event.attachments.get("config") not in (None, locked):
        yield PLAN.broken("its config is not the one that the plan locks")
    yield from map(PLAN.broken, plan.problems())
    if plan.imported:
        return
    if not cites_pass(event, context, plan):
        yield PREFLIGHT.broken("it cites no preflight pass of this plan that is still in force")
    for other in open_now:
        if other.study_id == plan.study_id and not other.imported and other.registration:
            yield ONE_OPEN.broken(f"{other.registration.stream} is still open; abandon it first")


def admit_close(
    event: Event[CampaignClosed], plan: AnyPlan, cells: Collection[Cell]
) -> Iterator[Finding]:
    """Name the rules that a close breaks, by computing it again from the cells."""
    if waiting := unsettled(plan, cells):
        yield COMPLETE.broken(
            f"{waiting:,} of {len(plan.cells):,} cells have no result and attempts left"
        )
    if not event.cites("cells", cells_prefix(plan.campaign_id)):
        yield FIGURES.broken("it does not cite its cells")
    stated, due = event.fact, CampaignClosed.of(plan, cells)
    if stated.cells != due.cells:
        yield FIGURES.broken(f"it counts {stated.cells}, and the cells give {due.cells}")
    if len(stated.arms) != len(due.arms):
        yield FIGURES.broken(f"it lists {len(stated.arms)} arms, and the plan has {len(due.arms)}")
    for stated_arm, due_arm in zip(stated.arms, due.arms, strict=False):
        if differences(stated_arm.plain(), due_arm.plain()):
            yield FIGURES.broken(f"it states {stated_arm}, and the cells give {due_arm}")
    if isinstance(stated, CampaignClosedV2):
        yield from map(CRITERIA.broken, _criteria_problems(stated.criteria, plan, cells))


def _criteria_problems(
    stated: list[CriterionResult], plan: AnyPlan, cells: Collection[Cell]
) -> Iterator[str]:
    if len(stated) != len(plan.criteria):
        yield f"it decides {len(stated)} criteria, and the plan has {len(plan.criteria)}"
        return
    if any(plan.criteria_problems()):
        return  # The registration broke a rule, and nothing can be computed.
    for criterion, result in zip(plan.criteria, stated, strict=True):
        evidence = evidence_for(criterion, plan, cells)
        if not recomputes(criterion, result, evidence):
            due = decide_criterion(criterion, evidence)
            yield (
                f'for "{criterion.claim()}" it states {result.outcome} at {result.value}, '
                f"and the cells give {due.outcome} at {due.value}"
            )


def unsettled(plan: AnyPlan, cells: Collection[Cell]) -> int:
    """Count the planned cells that keep a campaign from closing."""
    if plan.imported:
        return len(plan.cells) - sum(cell.scores is not None for cell in cells)
    return len(plan.cells) - sum(cell.settled(plan.conditions.max_attempts) for cell in cells)
