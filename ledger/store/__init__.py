"""Databases that hold a ledger. Only this package imports ``eventsourcing``."""

import os
from importlib import import_module


def load_eventsourcing() -> None:
    """Import the library without letting it import what an environment variable names."""
    named = os.environ.pop("TZINFO_TOPIC", None)
    try:
        import_module("eventsourcing.domain")
    finally:
        if named is not None:
            os.environ["TZINFO_TOPIC"] = named
