"""Cautions about gates: a refusal that was got round, and an approval that was taken back."""

from collections.abc import Iterator, Sequence, Set
from typing import NamedTuple

from ...domain.campaign.gate_events import GateAnswer, GateApproved
from ...domain.campaign.gate_rules import ANSWERS, REQUESTS
from ...domain.campaign.plan import AnyPlan, CampaignPlan, read_any_plan
from ...ledger.errors import InputError
from ...ledger.findings import Finding
from ...ledger.rules.aggregate import Event, Undecidable
from ...ledger.rules.history import History
from .campaigns import CampaignView, Mark, marks_of
from .rules import BYPASSED
from .withdrawals import describe_refusals, withdrawal_caution


class StandingAnswer(NamedTuple):
    """An approver's latest answer to one gate, with what the gate was for."""

    event: Event[GateAnswer]
    campaign_id: str
    marks: Set[Mark]
    asked_at: int
    """The index of the request."""


def standing_answers(history: History) -> list[StandingAnswer]:
    """Return each approver's latest answer to each gate, even if their key was revoked since."""
    answers: list[StandingAnswer] = []
    for stream in filter(ANSWERS.owns, history.streams_under("gate/")):
        if event := history.stream(stream).state(ANSWERS):
            try:
                plan = read_any_plan(history, history.state(REQUESTS, event.stream.parent).plan)
            except (InputError, Undecidable):
                continue  # The audit reports that at the request.
            asked_at = history.index_of(history.first(event.stream.parent) or "") or event.index
            answers.append(StandingAnswer(event, plan.campaign_id, _refusable(plan), asked_at))
    return answers


def gate_cautions(
    campaign: CampaignView, answers: Sequence[StandingAnswer], related: Set[str], ended: int | None
) -> Iterator[Finding]:
    """Warn of the refusals that stand against a campaign.

    ``related`` holds the ids of other attempts at its tasks. ``ended`` is the index of its end, or
    None while it is open.
    """
    own = [each.event for each in answers if each.campaign_id == campaign.id]
    approved = {each.key: each.index for each in own if isinstance(each.fact, GateApproved)}
    bypassed: list[Event[GateAnswer]] = []
    withdrawn: list[Event[GateAnswer]] = []
    own_marks = _refusable(campaign.plan) if answers else set[Mark]()
    for event, campaign_id, marks, asked_at in answers:
        if isinstance(event.fact, GateApproved):
            continue
        is_own = campaign_id == campaign.id
        is_alike = campaign_id in related or not marks.isdisjoint(own_marks)
        has_relented = approved.get(event.key, -1) > event.index
        # To run without waiting for the answer gets round it too, unless that approver agreed.
        known_from = event.index if event.key in approved else asked_at
        came_in_time = ended is None or known_from < ended
        if is_own and event.index > campaign.registration.index:
            withdrawn.append(event)
        elif is_own or (is_alike and came_in_time and not has_relented):
            bypassed.append(event)
    if bypassed:
        yield BYPASSED.broken(
            f"an approver refused this study, arena or tasks, and has not approved this campaign "
            f"since: {describe_refusals(bypassed)}",
            len(bypassed),
        )
    if withdrawn:
        yield withdrawal_caution(withdrawn)


def _refusable(plan: AnyPlan) -> set[Mark]:
    """Return what an approver refuses along with a plan: its study, arenas, code and tasks.

    Another split or parameter is no answer to a refusal. A plan that was never registered has no
    digest of each task, but it has one of all its tasks together.
    """
    marks = {mark if mark[0] == "study" else mark[:-1] for mark in marks_of(plan)}
    if not isinstance(plan, CampaignPlan):
        if plan.tasks_sha256:
            marks.add(("tasks", plan.tasks_sha256))
    elif plan.locks.driver_id == "evalledger.arena":
        for target in plan.locks.benchmark_targets.values():
            slots = target.bridge_lock.dependency_hashes_by_model_slot.values()
            marks.update(("tasks", each["corpus"]) for each in slots)
    return marks
