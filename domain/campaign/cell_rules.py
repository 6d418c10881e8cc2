"""What each step of a cell must meet, given its campaign's plan."""

from collections.abc import Iterator, Mapping
from typing import Any, cast

from ...ledger.anchors.recorded import anchors_over
from ...ledger.findings import Finding, Rulebook, Weight
from ...ledger.rules.aggregate import Context, Event, Fact
from ..common.arithmetic import mean
from ..formats.agentinputlab.cell import CellTerms
from ..formats.agentinputlab.compact import PairRecord
from ..formats.agentinputlab.plan import PlannedCell
from . import cell_text, trial_rules
from .campaign_state import Campaign
from .cell_events import (
    AnyCell,
    AttemptStep,
    CellAborted,
    CellCompleted,
    CellCompletedV2,
    CellFact,
    CellStarted,
    CheckpointBuilt,
    PairRecorded,
    PayloadsLocked,
)
from .cell_state import Cell, Start
from .criteria_evidence import arm_values_of
from .gate_rules import cites_approval
from .plan import AnyPlan, CampaignPlan, read_any_plan
from .preflight_rules import cites_pass
from .systems_plan import SystemsPlan
from .trial_events import TrialFact, TrialStarted

RULES = Rulebook("Cells")
_add = RULES.add
OPEN = _add("cell.campaign", "A cell's campaign is registered and open, and its start cites that.")
PLANNED = _add("cell.planned", "A cell is one that the plan calls for, under that cell's id.")
DESIGN = _add("cell.design", "A cell has the steps of its plan's design: pairs, or one output.")
PREFLIGHT = _add(
    "cell.preflight", "A start cites a pass of its plan that no block has followed.", live_only=True
)
APPROVED = _add("cell.approval", "A start on a gated target cites a live approval.", live_only=True)
ANCHOR = _add("cell.anchor", "An anchor that a start cites covers its campaign's registration.")
RUNNER = _add("cell.runner", "If the plan names its runners, no other key signs.", live_only=True)
ATTEMPT = _add(
    "cell.attempt", "Attempts count up from 1, one at a time, and none follows a result."
)
LIMIT = _add("cell.attempt_limit", "A cell takes no more attempts than planned.", live_only=True)
ORDER = _add(
    "cell.order", "An attempt builds its checkpoint, locks every payload, then runs pairs."
)
RETRY = _add("cell.retry", "A retry repeats the first attempt's checkpoint and payload digests.")
GROUP = _add("cell.group", "A checkpoint is in the task group that the plan gives its task.")
PAYLOADS = _add("cell.payloads", "Each planned arm has one payload, which its checkpoint allows.")
TEXT = _add("cell.text", "Digests and features recompute from the text that is kept with them.")
PAIR = _add("cell.pair", "A pair ran the locked request in two instances, with sound metrics.")
PAIR_ONCE = _add("cell.pair_once", "A treatment has one pair in a cell, over all attempts.")
PARITY = _add(
    "cell.parity", "The baseline is the same in every pair, unless the plan only measures that."
)
SCORES = _add("cell.scores", "A completed cell has every pair, and its scores recompute from them.")
LATE = _add("cell.late", "No pair arrives after its attempt was aborted.", Weight.WARNS)


def planned_cell(plan: CampaignPlan, started: CellStarted | Start) -> PlannedCell | None:
    """Return the cell of the plan that a start names, or None if there is none."""
    return plan.cells.find(started.target, started.unit, started.model_slot, int(started.seed))


def _terms(plan: CampaignPlan, started: Start) -> CellTerms | None:
    return plan.terms_at(started.target, started.unit, started.model_slot, started.seed)


def scores_of(
    plan: CampaignPlan, terms: CellTerms, pairs: Mapping[str, PairRecord]
) -> dict[str, float]:
    """Compose each arm's ``valid_success``. A baseline that may vary gets the mean of its runs."""
    treatments = terms.treatments
    runs = [terms.valid_success(pairs[arm].baseline.metrics) for arm in treatments]
    scores = {arm: terms.valid_success(pairs[arm].treatment.metrics) for arm in treatments}
    if plan.conditions.parity == "exact":
        scores[terms.baseline_arm_id] = runs[0]
    else:
        scores[terms.baseline_arm_id] = mean(runs)
    return {arm: scores[arm] for arm in terms.arms}


def completion_of(
    plan: CampaignPlan, terms: CellTerms, pairs: Mapping[str, PairRecord], attempt: int
) -> CellCompleted:
    """Return the completion of a paired cell that has all its pairs."""
    fields: dict[str, Any] = {"attempt": attempt, "scores": scores_of(plan, terms, pairs)}
    completed = plan.fact_class(CellCompleted)
    if issubclass(completed, CellCompletedV2):
        fields["values"] = arm_values_of(plan, terms, pairs)
    return completed(**fields)


def admit_step(
    event: Event[AttemptStep], cell: Cell, campaign: Campaign, context: Context
) -> Iterator[Finding]:
    """Name the rules that one event of a cell breaks."""
    fact = event.fact
    if campaign.registration is None:
        yield OPEN.broken("its campaign is not registered")
        return
    ending = isinstance(fact, CellAborted) and campaign.status == "abandoned"
    if campaign.status != "open" and not ending:
        yield OPEN.broken(f"its campaign is {campaign.status}")
    plan = read_any_plan(context, campaign.plan)
    yield from admit_runner(event, plan)
    if not _fits_design(fact, plan):
        yield DESIGN.broken(f"{fact.TYPE} is a step of the other design of campaign")
    elif isinstance(fact, (CellStarted, TrialStarted)):
        yield from admit_plan_citations(event, campaign, context)
        yield from _admit_start(event, Start.of(fact), cell, plan, context)
    elif cell.started is None:
        yield ORDER.broken("the cell was never started")
    elif repeated := trial_rules.repeated_step(fact, cell):
        yield repeated
    elif not cell.runs(fact.attempt):
        yield _step_out_of_attempt(fact, cell)
    elif isinstance(plan, SystemsPlan):
        yield from trial_rules.admit_work(event, cell, plan)
    elif terms := _terms(plan, cell.started):
        yield from _admit_paired_step(cast("Event[CellFact]", event), cell, plan, terms, context)


def admit_runner(event: Event[Fact], plan: AnyPlan) -> Iterator[Finding]:
    """Name the rule that is broken if the plan does not count the key that signed."""
    if not plan.counts_runner(event.key):
        yield RUNNER.broken(f"the plan names its runners, and key {event.key[:8]} is not one")


def admit_plan_citations(
    event: Event[Fact], campaign: Campaign, context: Context
) -> Iterator[Finding]:
    """Name the rules that a start breaks in citing its registration and its anchors."""
    if campaign.registration is None:
        return
    if not event.cites("registration", campaign.registration.id):
        yield OPEN.broken("it does not cite its campaign's registration")
    cited, index = set(event.refs.get("anchor", ())), campaign.registration.index
    if cited and cited - {each.id for each in anchors_over(context, index)}:
        yield ANCHOR.broken("it cites as an anchor an event that is not one over its plan")


def _fits_design(fact: AttemptStep, plan: AnyPlan) -> bool:
    if isinstance(plan, SystemsPlan):
        return isinstance(fact, (TrialFact, CellAborted))
    return not isinstance(fact, TrialFact)


def _admit_paired_step(
    event: Event[CellFact], cell: Cell, plan: CampaignPlan, terms: CellTerms, context: Context
) -> Iterator[Finding]:
    fact = event.fact
    if isinstance(fact, (CellStarted, CellAborted)):
        return
    if cell.due is not None and not _may_come_next(fact, cell.due):
        yield ORDER.broken(f"{cell.due.TYPE} is due")
        return
    yield from _admit_work(fact, cell, plan, terms)
    yield from map(TEXT.broken, cell_text.problems(event, cell, plan, terms, context))


def _may_come_next(fact: CellFact, due: type[AttemptStep]) -> bool:
    if isinstance(fact, CellCompleted):
        return due is PairRecorded
    return isinstance(fact, due)


def _named_cell(plan: AnyPlan, start: Start) -> AnyCell | None:
    if isinstance(plan, SystemsPlan):
        return plan.cells.find(start.unit, start.model_slot, start.seed)
    return planned_cell(plan, start)


def _admit_start(
    event: Event[AttemptStep], fact: Start, cell: Cell, plan: AnyPlan, context: Context
) -> Iterator[Finding]:
    planned = _named_cell(plan, fact)
    if planned is None or not event.stream.endswith(planned.cell_id):
        yield PLANNED.broken(f"the plan has no such cell for {fact.unit} under this id")
    if cell.scores is not None:
        yield ATTEMPT.broken("the cell has its result")
    elif cell.running:
        yield ATTEMPT.broken(f"attempt {cell.attempts} has not ended")
    elif fact.attempt != cell.attempts + 1:
        yield ATTEMPT.broken(f"it is attempt {fact.attempt} where {cell.attempts + 1} is due")
    if plan.imported:
        return
    if fact.attempt > plan.conditions.max_attempts:
        yield LIMIT.broken(f"the plan allows {plan.conditions.max_attempts} attempts")
    yield from admit_permission(event, plan, fact.target, context)


def admit_permission(
    event: Event[Fact], plan: AnyPlan, target: str, context: Context
) -> Iterator[Finding]:
    """Name the rules that a live start breaks if it lacks its preflight or its approval."""
    if not cites_pass(event, context, plan):
        yield PREFLIGHT.broken(
            "it cites no pass of its plan that is still in force; run preflight again"
        )
    if target in plan.gated and not cites_approval(event, context, plan, target):
        yield APPROVED.broken(f"no approval of {target} is in force; see: evalledger gate list")


def _step_out_of_attempt(fact: AttemptStep, cell: Cell) -> Finding:
    """Return the finding for a step whose attempt is not running."""
    last_aborted = cell.attempts - (cell.running or cell.scores is not None)
    if isinstance(fact, PairRecorded) and fact.attempt <= last_aborted:
        return LATE.broken(
            f"a pair for {fact.pair.treatment_arm_id} came after attempt {fact.attempt} was "
            "aborted; it is recorded, and not counted"
        )
    if isinstance(fact, PairRecorded) and cell.scores is not None:
        return PAIR_ONCE.broken(f"arm {fact.pair.treatment_arm_id} comes after the cell's result")
    return ATTEMPT.broken(f"attempt {fact.attempt} is not running")


def _admit_work(
    fact: CheckpointBuilt | PayloadsLocked | PairRecorded | CellCompleted,
    cell: Cell,
    plan: CampaignPlan,
    terms: CellTerms,
) -> Iterator[Finding]:
    match fact:
        case CheckpointBuilt():
            if cell.checkpoint not in (None, fact.checkpoint):
                yield RETRY.broken("the checkpoint differs from that of an earlier attempt")
            groups = plan.groups.get(terms.cell.target_key)
            if groups and groups.get(terms.cell.unit_id) != fact.checkpoint.group_sha256:
                yield GROUP.broken(f"the plan puts task {terms.cell.unit_id} in another group")
            if fact.checkpoint.eligible_families is None and not plan.imported:
                yield PAYLOADS.broken("the checkpoint does not say which families it allows")
        case PayloadsLocked():
            yield from _admit_payloads(fact, cell, terms)
        case PairRecorded():
            yield from _admit_pair(fact.pair, cell, plan, terms)
        case CellCompleted():
            if lacking := [arm for arm in terms.treatments if arm not in cell.pairs]:
                yield SCORES.broken(f"there is no pair for {', '.join(lacking)}")
            elif fact.scores != (due := scores_of(plan, terms, cell.pairs)):
                yield SCORES.broken(f"it states {fact.scores}, and the pairs give {due}")
            elif isinstance(fact, CellCompletedV2) and fact.values != arm_values_of(
                plan, terms, cell.pairs
            ):
                yield SCORES.broken("the values that it states for criteria are not the pairs'")


def _admit_payloads(fact: PayloadsLocked, cell: Cell, terms: CellTerms) -> Iterator[Finding]:
    first = cell.locked
    if first and (first.payloads, first.requests) != (fact.payloads, fact.requests):
        yield RETRY.broken("the payloads differ from those of an earlier attempt")
    arm_ids = [payload.arm_id for payload in fact.payloads]
    if arm_ids != list(terms.arms) or fact.requests.keys() != set(terms.treatments):
        yield PAYLOADS.broken(f"the arms should be {', '.join(terms.arms)}")
    elif checkpoint := cell.checkpoint:
        for payload in fact.payloads:
            yield from map(PAYLOADS.broken, terms.locked_payload_problems(payload, checkpoint))


def _admit_pair(
    pair: PairRecord, cell: Cell, plan: CampaignPlan, terms: CellTerms
) -> Iterator[Finding]:
    arm_id = pair.treatment_arm_id
    if arm_id in cell.pairs:
        yield PAIR_ONCE.broken(f"arm {arm_id} already has a result in this cell")
    yield from map(PAIR.broken, terms.pair_problems(pair))
    if cell.locked is None or cell.locked.requests.get(arm_id) != pair.request_sha256:
        yield PAIR.broken(f"arm {arm_id} ran another request than the one that was locked")
    first = next(iter(cell.pairs.values()), None)
    if first and plan.conditions.parity == "exact" and (drift := pair.baseline_drift(first)):
        yield PARITY.broken(
            f"the baseline's {', '.join(drift[:5])} beside {arm_id} differs from its first run. "
            "Make the arena repeatable, or plan for parity to be measured"
        )
