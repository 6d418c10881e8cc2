"""What a launch must meet, and the rules that tie the cells of a command to its launches."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ...ledger.findings import Finding, Rulebook, Weight
from ...ledger.format.names import EventId
from ...ledger.rules.aggregate import Aggregate, Context, Event
from . import cell_rules
from .aggregates import CELLS, campaign_of
from .cell_events import AttemptStep, CellAborted, cell_stream
from .launch_events import (
    RESULTS,
    LaunchBatch,
    LaunchEnded,
    LaunchStarted,
    LaunchStep,
    batches_of,
    parse_results,
)
from .plan import read_any_plan
from .systems_plan import SystemsPlan
from .trial_cells import TARGET
from .trial_events import OutputGraded, OutputRecorded, TrialStarted

RULES = Rulebook("Launches of a command")
_add = RULES.add
PLANNED = _add("launch.planned", "A launch is one that an open campaign's command calls for.")
ORDER = _add("launch.order", "Launches count up from 1, one at a time, and each ends once.")
LIMIT = _add("launch.limit", "A command is launched no more often than planned.")
RESULTS_FIT = _add("launch.results", "A launch gives results only for the cells that it started.")
CELL = _add(
    "launch.cell", "A command's cell starts while its launch runs, and ends after that has ended."
)
FIRST_RESULT = _add(
    "launch.first_result", "A command's cell has the first result that a launch gave for it."
)
UNPLANNED = _add("launch.unplanned", "A launch gave no result outside the plan.", Weight.WARNS)
UNREAD = _add("launch.unread", "All that a launch wrote was read.", Weight.WARNS)


class Launches(NamedTuple):
    """The launches of one batch so far."""

    started: LaunchStarted | None = None
    """The latest start."""
    start_id: EventId | None = None
    end_id: EventId | None = None
    results: str | None = None
    """The name of the attachment that holds the latest launch's results, once it has ended."""
    endings: tuple[LaunchEnded, ...] = ()

    @property
    def number(self) -> int:
        """The number of the latest launch, or 0 if there is none."""
        return self.started.launch if self.started else 0

    @property
    def running(self) -> bool:
        """Whether the latest launch has yet to end."""
        return self.started is not None and self.end_id is None


def _command_plan(context: Context, campaign_id: str) -> SystemsPlan | None:
    """Return the plan of a campaign, if it is registered and launches a command."""
    campaign = campaign_of(context, campaign_id)
    if campaign.registration is None:
        return None
    plan = read_any_plan(context, campaign.plan)
    if isinstance(plan, SystemsPlan) and plan.evaluation.command:
        return plan
    return None


def _admit(event: Event[LaunchStep], launches: Launches, context: Context) -> Iterator[Finding]:
    fact, campaign = event.fact, campaign_of(context, event.stream.subject)
    plan = _command_plan(context, event.stream.subject)
    if plan is None:
        yield PLANNED.broken("no campaign with a command is registered under its id")
        return
    may_still_end = isinstance(fact, LaunchEnded) and campaign.status == "abandoned"
    if campaign.status != "open" and not may_still_end:
        yield PLANNED.broken(f"its campaign is {campaign.status}")
    yield from cell_rules.admit_runner(event, plan)
    if isinstance(fact, LaunchStarted):
        if fact.batch not in batches_of(plan) or event.stream != fact.batch.stream(
            plan.campaign_id
        ):
            yield PLANNED.broken(f"the plan has no launch for {fact.batch.in_words()} by this id")
        if launches.running:
            yield ORDER.broken(f"launch {launches.number} has not ended")
        elif fact.launch != launches.number + 1:
            yield ORDER.broken(f"it is launch {fact.launch} where {launches.number + 1} is due")
        if fact.launch > plan.conditions.max_attempts:
            yield LIMIT.broken(f"the plan allows {plan.conditions.max_attempts} launches")
        yield from cell_rules.admit_plan_citations(event, campaign, context)
        yield from cell_rules.admit_permission(event, plan, TARGET, context)
    elif launches.started is None or not launches.running or fact.launch != launches.number:
        yield ORDER.broken(f"launch {fact.launch} is not running")
    elif isinstance(fact, LaunchEnded):
        results = context.read(event.attachments.get(RESULTS), parse_results)
        yield from _admit_end(fact, results, launches.started.batch, plan, context)


def _admit_end(
    fact: LaunchEnded,
    results: Mapping[str, Mapping[str, float]],
    batch: LaunchBatch,
    plan: SystemsPlan,
    context: Context,
) -> Iterator[Finding]:
    started = {
        cell.cell_id
        for cell in batch.cells(plan)
        if context.state(CELLS, cell_stream(plan.campaign_id, cell)).runs(fact.launch)
    }
    if others := results.keys() - started:
        yield RESULTS_FIT.broken(f"{len(others):,} result(s) are for cells that it did not start")
    if fact.results != len(results):
        yield RESULTS_FIT.broken(f"it counts {fact.results:,}, and carries {len(results):,}")
    launch = f"launch {fact.launch} for {batch.in_words()}"
    if fact.refused:
        message = f"{launch} gave {fact.refused:,} result(s) outside the plan, which were refused"
        yield UNPLANNED.broken(message, fact.refused)
    if fact.unread:
        yield UNREAD.broken(f"{launch} may have had results that do not count: {fact.unread}")


def _evolve(launches: Launches, event: Event[LaunchStep]) -> Launches:
    fact = event.fact
    if isinstance(fact, LaunchStarted):
        return Launches(fact, event.id, endings=launches.endings)
    if isinstance(fact, LaunchEnded) and launches.running:
        results, endings = event.attachments.get(RESULTS), (*launches.endings, fact)
        return launches._replace(end_id=event.id, results=results, endings=endings)
    return launches


def _guard_cell(event: Event[AttemptStep], context: Context) -> Iterator[Finding]:
    """Hold one step of a command's cell to the launch that has its attempt's number."""
    fact, campaign_id = event.fact, event.stream.subject
    if (plan := _command_plan(context, campaign_id)) is None:
        return
    cell = context.state(CELLS, event.stream)
    if isinstance(fact, TrialStarted):
        batch = LaunchBatch.of(plan, fact.system, fact.trial)
    elif cell.started is not None:
        batch = LaunchBatch.of(plan, cell.started.model_slot, cell.started.seed)
    else:
        return  # The cell's own rules report a step that has no start.
    launches = context.state(LAUNCHES, batch.stream(campaign_id))
    if fact.attempt != launches.number:
        yield CELL.broken(f"it is attempt {fact.attempt}, and the launch is {launches.number}")
    elif isinstance(fact, TrialStarted):
        if not launches.running or not event.cites("launch", launches.start_id):
            yield CELL.broken("it cites no launch that is running")
    elif launches.running or not event.cites("launch", launches.end_id):
        yield CELL.broken("it does not cite the end of its launch")
    else:
        given = context.read(launches.results, parse_results).get(event.stream.last)
        if isinstance(fact, CellAborted):
            if given is not None and campaign_of(context, campaign_id).status == "open":
                yield FIRST_RESULT.broken("it drops the result that its launch gave")
        elif given is None:
            yield FIRST_RESULT.broken("its launch gave no result for this cell")
        elif isinstance(fact, OutputGraded) and cell.output is not None:
            stated = cell.output.values_with(fact.scores)
            if stated != given:
                yield FIRST_RESULT.broken(f"it states {stated}, and its launch gave {given}")


LAUNCHES: Aggregate[Launches] = Aggregate(
    "launches",
    "launch/[a-z0-9][a-z0-9_.:-]*/[0-9a-f]{16}",
    (LaunchStarted, LaunchEnded),
    Launches(),
    _admit,
    _evolve,
    RULES,
    guards={
        fact.TYPE: _guard_cell for fact in (TrialStarted, OutputRecorded, OutputGraded, CellAborted)
    },
)
