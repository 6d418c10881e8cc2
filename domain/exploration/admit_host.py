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


def admit_host(event: Event[Any], view: ExplorationView) -> Iterator[Finding]:
    """Check one of the host's events against the exploration so far."""
    fact, live = event.fact, view.live
    match fact:
        case RoundStarted() | MergeStarted() | EvaluationStarted():
            yield from map(rules.ORDER.broken, _why_not_start(fact, view))
            yield from map(rules.RESERVATION.broken, _reservation_faults(fact, live))
        case Activity():
            yield from _admit_activity(fact, view)
        case Closing():
            yield from _admit_closing(event, view)
        case DeepEntered():
            reasons = [
                *live.journal.why_not_enter_deep(fact.merge_digest),
                *_stop_outside_journal(live),
            ]
            yield from map(rules.ORDER.broken, reasons)
        case _:
            yield from map(rules.FREEZE.broken, _why_not_freeze(event, view))


def check_tool_texts(event: Event[Any], context: Context) -> Iterator[Finding]:
    """Check that an attached tool call or reply agrees with its event.

    The attachment may have been erased, which is on record, but it may not be left out.
    """
    fact = event.fact
    if isinstance(fact, ToolCalled | ToolRefused):
        call = context.read_if_kept(event.attachments.get("call"), _parse_object)
        if call is None:
            return
        attached_tool = call["tool"] if is_id(call.get("tool")) else None
        if fact.tool != attached_tool:
            yield rules.CONTENT.broken("the attached call is to another tool than it states")
    elif isinstance(fact, ToolReturned):
        reply = context.read_if_kept(event.attachments.get("reply"), _parse_object)
        expected_key = "error" if fact.failed else "output"
        if reply is not None and reply.keys() != {expected_key}:
            yield rules.CONTENT.broken("the attached reply has another outcome than it states")


def _parse_object(content: bytes) -> dict[str, Any]:
    value = strictjson.loads(content, "the attachment")
    return cast("dict[str, Any]", value) if isinstance(value, dict) else {}


def _stop_outside_journal(live: LiveExploration) -> Iterator[str]:
    """Report a stop that the journal misses, as it counts only completed rounds."""
    if live.stop and not live.journal.stop:
        yield f"the exploration has stopped: {live.stop}"


def _why_not_start(fact: Start, view: ExplorationView) -> Iterator[str]:
    live, journal = view.live, view.live.journal
    if fact.step in live.steps:
        yield f"the name {fact.step} is already used"
    if live.acceptance:
        yield "the evaluator has accepted the memory, which ends the exploration"
    for step in live.open_steps:
        if not _may_overlap(fact, step.start):
            yield f"{step.name} is still open"
    if isinstance(fact, RoundStarted):
        yield from _stop_outside_journal(live)
        yield from journal.why_not_start(fact.round, view.plan.training_task_ids)
    elif isinstance(fact, MergeStarted):
        yield from journal.why_not_merge()
    else:
        yield from journal.why_not_freeze(fact.memory)


def _may_overlap(first: Start, second: Start) -> bool:
    if isinstance(first, RoundStarted) and isinstance(second, RoundStarted):
        return first.round.branch_id != second.round.branch_id
    return False


def _reservation_faults(fact: Start, live: LiveExploration) -> Iterator[str]:
    expected = live.share(fact.sharing if isinstance(fact, RoundStarted) else 1)
    if fact.reserved != expected:
        yield f"it reserves {fact.reserved}, where {expected} are due"
    if not isinstance(fact, RoundStarted):
        return
    branches = 1
    if fact.round.stage == "broad":
        branches = len(live.journal.plan.broad_branch_ids)
    if fact.sharing > max(1, branches - len(live.open_steps)):
        yield f"it shares the budget among {fact.sharing} rounds, and fewer can start"
    if live.open_steps and live.free_rounds < 1:
        yield "every round of the plan is used or reserved"
    if live.open_steps and not (expected.tokens and expected.wall_clock_ms):
        yield "the open rounds hold all the budget that is left; start rounds together to share it"


def _admit_activity(fact: Activity, view: ExplorationView) -> Iterator[Finding]:
    step, role = view.live.open_step(fact.step), payer(fact.phase)
    if step is None or view.turn(step) != role:
        yield rules.ACTIVITY.broken(f"no {fact.phase} handler is running in {fact.step}")
        return
    usage = step.meter(role)
    if isinstance(fact, ToolReturned) and fact.call not in usage.running:
        yield rules.ACTIVITY.broken(f"tool call {fact.call} is not running")
    if isinstance(fact, UsageRecorded | ToolCalled | ToolRefused):
        if usage.refusal or usage.tokens > view.limits(step, role).tokens:
            yield rules.ACTIVITY.broken("the handler goes on after it was stopped")
        if fact.elapsed_ms < usage.elapsed_ms:
            yield rules.ACTIVITY.broken(f"{usage.elapsed_ms} ms had already passed")
    if isinstance(fact, ToolCalled | ToolRefused):
        expected = view.refusal(step, fact.phase, fact.tool)
        stated = fact.reason if isinstance(fact, ToolRefused) else None
        if stated != expected:
            verdict = f"refused as {expected}" if expected else "allowed"
            yield rules.TOOL.broken(f"the call of {fact.tool} should be {verdict}")


def _admit_closing(event: Event[Closing], view: ExplorationView) -> Iterator[Finding]:
    fact = event.fact
    if (step := view.live.open_step(fact.step)) is None:
        yield rules.CLOSING.broken(f"{fact.step} is not open")
        return
    expected = view.closing(step)
    if fact.charged != expected.charged:
        yield rules.CHARGE.broken(
            f"it charges {fact.charged}, and the step used {expected.charged}"
        )
    if fact.stop != expected.stop:
        yield rules.CHARGE.broken(
            f"it gives the stop as {fact.stop or 'none'}, where {expected.stop or 'none'} follows"
        )
    if fact.model_copy(update={"charged": expected.charged, "stop": expected.stop}) != expected:
        yield rules.CLOSING.broken(f"it differs from what the roles signed: {expected.summary()}")
    for role, role_event in view.role_events(step.name).items():
        if not event.cites("receipts", role_event.id):
            yield rules.CLOSING.broken(f"it does not cite the {role} receipt")
    if isinstance(fact, RoundCompleted):
        yield from _check_dates(step, view)


def _check_dates(step: ExplorationStep, view: ExplorationView) -> Iterator[Finding]:
    """Warn if this round's grade is dated before that of the round before it."""
    for checkpoint in view.live.journal.checkpoints[-1:]:
        before = view.live.steps[checkpoint.round.round_id]
        earlier, later = view.role_fact(before, "grader"), view.role_fact(step, "grader")
        if earlier and later and later.payload.issued_at < earlier.payload.issued_at:
            yield rules.CLOCK.broken(f"{step.name} follows {before.name}, but its grade is older")


def _why_not_freeze(event: Event[MemoryFrozen], view: ExplorationView) -> Iterator[str]:
    yield from view.live.journal.why_not_freeze(event.fact.memory)
    acceptance = view.live.acceptance
    role_event = None
    if acceptance:
        role_event = view.role_events(acceptance.step).get("evaluator")
    verdict = role_event.fact if role_event else None
    if not (
        role_event and isinstance(verdict, MemoryEvaluated) and verdict.payload.decision == "accept"
    ):
        yield "the last step is not an evaluation that accepted the memory"
    elif not event.cites("evaluation", role_event.id):
        yield "it does not cite the evaluator's acceptance"
