"""Asking for a gate's approval, and answering, at the ledger or from another machine."""
