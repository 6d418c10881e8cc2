"""A released path to the reading of audited events."""

from .operations.read import Event, EvidenceError, InputError, Ledger, open_ledger

__all__ = ["Event", "EvidenceError", "InputError", "Ledger", "open_ledger"]
