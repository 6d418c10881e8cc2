"""A released path to the reading of audited events."""

from .operations.read import Event, EvidenceError, FollowedEvent, InputError, Ledger, open_ledger

__all__ = ["Event", "EvidenceError", "FollowedEvent", "InputError", "Ledger", "open_ledger"]
