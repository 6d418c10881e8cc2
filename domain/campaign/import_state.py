"""The state of an import: every reading of a run directory, in order."""

from ...ledger.rules.aggregate import Event
from .import_events import SourceRead

Sources = tuple[SourceRead, ...]


def evolve(sources: Sources, event: Event[SourceRead]) -> Sources:
    """Add a reading of a run directory."""
    return (*sources, event.fact)
