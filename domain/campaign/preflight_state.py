"""The state of a preflight stream: the passes that no block has followed."""

from collections.abc import Mapping

from ...ledger.rules.aggregate import Event
from .preflight_events import PreflightBlocked, PreflightFact

Passes = Mapping[str, str | None]
"""Event id → its plan's attachment, for the passes since the last block."""


def evolve(passes: Passes, event: Event[PreflightFact]) -> Passes:
    """Add a pass, or forget every pass when a block follows."""
    if isinstance(event.fact, PreflightBlocked):
        return {}
    return {**passes, event.id: event.attachments.get("plan")}
