"""The state of a gate: its requests, and each approver's latest answer."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from ...ledger.rules.aggregate import Event
from .gate_events import (
    GateAnswer,
    GateRequested,
)


@dataclass(frozen=True)
class Requests:
    plan: str | None = None
    by_id: Mapping[str, GateRequested] = field(default_factory=dict[str, GateRequested])


Standing = Event[GateAnswer] | None
"""An approver's latest answer."""


def evolve_request(requests: Requests, event: Event[GateRequested]) -> Requests:
    plan = requests.plan or event.attachments.get("plan")
    return Requests(plan, {**requests.by_id, event.id: event.fact})


def evolve_answer(_: Standing, event: Event[GateAnswer]) -> Standing:
    return event
