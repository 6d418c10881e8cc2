"""The rules on what the host writes once an exploration is open."""

from collections.abc import Iterator
from typing import Any, cast

from ...ledger.findings import Finding
from ...ledger.format import strictjson
from ...ledger.rules.aggregate import Context, Event
from ..formats.chainlesschain.values import is_id
from . import rules
from .events import (
    Activity,
    Closing,
    DeepEntered,
    EvaluationStarted,
    MemoryEvaluated,
    MemoryFrozen,
    MergeStarted,
    RoundCompleted,
    RoundStarted,
    Start,
    ToolCalled,
    ToolRefused,
    ToolReturned,
    UsageRecorded,
    payer,
)
from .state import ExplorationStep, LiveExploration
from .view import ExplorationView


def admit_host(event: Event[Any], standing: ExplorationView) -> Iterator[Finding]:
    fact, live = event.fact, standing.live
    match fact:
        case RoundStarted() | MergeStarted() | EvaluationStarted():
            yield from map(rules.ORDER.broken, _why_not_start(fact, standing))
            yield from map(rules.RESERVATION.broken, _reservation_faults(fact, live))
        case Activity():
            yield from _admit_activity(fact, standing)
        case Closing():
            yield from _admit_closing(event, standing)
        case DeepEntered():
            reasons = [*live.journal.why_not_enter_deep(fact.merge_digest), *_own_stop(live)]
            yield from map(rules.ORDER.broken, reasons)
        case _:
            yield from map(rules.FREEZE.broken, _why_not_freeze(event, standing))


def check_tool_texts(event: Event[Any], context: Context) -> Iterator[Finding]:
    """A tool's input and reply may be erased, which is on record, but not left out."""
    fact = event.fact
    if isinstance(fact, ToolCalled | ToolRefused):
        call = context.read_if_kept(event.attachments.get("call"), _members)
        if call is not None and fact.tool != (call["tool"] if is_id(call.get("tool")) else None):
            yield rules.CONTENT.broken("the attached call is to another tool than it states")
    elif isinstance(fact, ToolReturned):
        reply = context.read_if_kept(event.attachments.get("reply"), _members)
        if reply is not None and reply.keys() != {"error" if fact.failed else "output"}:
            yield rules.CONTENT.broken("the attached reply has another outcome than it states")


def _members(content: bytes) -> dict[str, Any]:
    value = strictjson.loads(content, "the attachment")
    return cast("dict[str, Any]", value) if isinstance(value, dict) else {}


def _own_stop(live: LiveExploration) -> Iterator[str]:
    """The journal reports its own stop, but knows only of completed rounds."""
    if live.stop and not live.journal.stop:
        yield f"the exploration has stopped: {live.stop}"


def _why_not_start(fact: Start, standing: ExplorationView) -> Iterator[str]:
    live, journal = standing.live, standing.live.journal
    if fact.step in live.steps:
        yield f"the name {fact.step} is already used"
    if live.acceptance:
        yield "the evaluator has accepted the memory, which ends the exploration"
    for step in live.open_steps:
        if not _may_overlap(fact, step.start):
            yield f"{step.name} is still open"
    if isinstance(fact, RoundStarted):
        yield from _own_stop(live)
        yield from journal.why_not_start(fact.round, standing.plan.training_task_ids)
    elif isinstance(fact, MergeStarted):
        yield from journal.why_not_merge()
    else:
        yield from journal.why_not_freeze(fact.memory)


def _may_overlap(first: Start, second: Start) -> bool:
    if isinstance(first, RoundStarted) and isinstance(second, RoundStarted):
        return first.round.branch_id != second.round.branch_id
    return False


def _reservation_faults(fact: Start, live: LiveExploration) -> Iterator[str]:
    due = live.share(fact.sharing if isinstance(fact, RoundStarted) else 1)
    if fact.reserved != due:
        yield f"it reserves {fact.reserved}, where {due} are due"
    if not isinstance(fact, RoundStarted):
        return
    branches = len(live.journal.plan.broad_branch_ids) if fact.round.stage == "broad" else 1
    if fact.sharing > max(1, branches - len(live.open_steps)):
        yield f"it shares the budget among {fact.sharing} rounds, and fewer can start"
    if live.open_steps and live.free_rounds < 1:
        yield "every round of the plan is used or reserved"
    if live.open_steps and not (due.tokens and due.wall_clock_ms):
        yield "the open rounds hold all the budget that is left; start rounds together to share it"


def _admit_activity(fact: Activity, standing: ExplorationView) -> Iterator[Finding]:
    step, role = standing.live.open_step(fact.step), payer(fact.phase)
    if step is None or standing.turn(step) != role:
        yield rules.ACTIVITY.broken(f"no {fact.phase} handler is running in {fact.step}")
        return
    meter = step.meter(role)
    if isinstance(fact, ToolReturned) and fact.call not in meter.running:
        yield rules.ACTIVITY.broken(f"tool call {fact.call} is not running")
    if isinstance(fact, UsageRecorded | ToolCalled | ToolRefused):
        if meter.refusal or meter.tokens > standing.limits(step, role).tokens:
            yield rules.ACTIVITY.broken("the handler goes on after it was stopped")
        if fact.elapsed_ms < meter.elapsed_ms:
            yield rules.ACTIVITY.broken(f"{meter.elapsed_ms} ms had already passed")
    if isinstance(fact, ToolCalled | ToolRefused):
        due = standing.refusal(step, fact.phase, fact.tool)
        if due != (fact.reason if isinstance(fact, ToolRefused) else None):
            verdict = f"refused as {due}" if due else "allowed"
            yield rules.TOOL.broken(f"the call of {fact.tool} should be {verdict}")


def _admit_closing(event: Event[Closing], standing: ExplorationView) -> Iterator[Finding]:
    fact = event.fact
    if (step := standing.live.open_step(fact.step)) is None:
        yield rules.CLOSING.broken(f"{fact.step} is not open")
        return
    due = standing.closing(step)
    if fact.charged != due.charged:
        yield rules.CHARGE.broken(f"it charges {fact.charged}, and the step used {due.charged}")
    if fact.stop != due.stop:
        yield rules.CHARGE.broken(
            f"it gives the stop as {fact.stop or 'none'}, where {due.stop or 'none'} follows"
        )
    if fact.model_copy(update={"charged": due.charged, "stop": due.stop}) != due:
        yield rules.CLOSING.broken(f"it differs from what the roles signed: {due.summary()}")
    for role, said in standing.role_events(step.name).items():
        if not event.cites("receipts", said.id):
            yield rules.CLOSING.broken(f"it does not cite the {role} receipt")
    if isinstance(fact, RoundCompleted):
        yield from _check_dates(step, standing)


def _check_dates(step: ExplorationStep, standing: ExplorationView) -> Iterator[Finding]:
    for checkpoint in standing.live.journal.checkpoints[-1:]:
        before = standing.live.steps[checkpoint.round.round_id]
        earlier, later = standing.role_fact(before, "grader"), standing.role_fact(step, "grader")
        if earlier and later and later.payload.issued_at < earlier.payload.issued_at:
            yield rules.CLOCK.broken(f"{step.name} follows {before.name}, but its grade is older")


def _why_not_freeze(event: Event[MemoryFrozen], standing: ExplorationView) -> Iterator[str]:
    yield from standing.live.journal.why_not_freeze(event.fact.memory)
    acceptance = standing.live.acceptance
    said = standing.role_events(acceptance.step).get("evaluator") if acceptance else None
    verdict = said.fact if said else None
    if not (said and isinstance(verdict, MemoryEvaluated) and verdict.payload.decision == "accept"):
        yield "the last step is not an evaluation that accepted the memory"
    elif not event.cites("evaluation", said.id):
        yield "it does not cite the evaluator's acceptance"
