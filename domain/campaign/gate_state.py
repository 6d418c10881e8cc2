"""The state of a gate: its requests, and each approver's latest answer."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from ...ledger.format.names import EventId
from ...ledger.rules.aggregate import Event
from .gate_events import (
    GateAnswer,
    GateRequested,
)


@dataclass(frozen=True)
class Requests:
    """A gate's requests by event id, and the attachment name of the plan that they are for."""

    plan: str | None = None
    by_id: Mapping[EventId, GateRequested] = field(default_factory=dict[EventId, GateRequested])


LatestAnswer = Event[GateAnswer] | None
"""An approver's latest answer."""


def evolve_request(requests: Requests, event: Event[GateRequested]) -> Requests:
    """Add a request to its gate."""
    plan = requests.plan or event.attachments.get("plan")
    return Requests(plan, {**requests.by_id, event.id: event.fact})


def evolve_answer(_: LatestAnswer, event: Event[GateAnswer]) -> LatestAnswer:
    """Let an approver's answer replace their last one."""
    return event
