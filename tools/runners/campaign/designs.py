"""Choosing the kind of attempt that a cell's design calls for."""

from ....domain.campaign.cell_events import AnyCell
from ....domain.campaign.trial_cells import PlannedTrial
from .attempt import RunContext
from .paired_attempt import PairedAttempt
from .systems.trial_attempt import TrialAttempt


def attempt_at(run_context: RunContext, cell: AnyCell) -> PairedAttempt | TrialAttempt:
    """Return a new attempt at a cell of either design."""
    if isinstance(cell, PlannedTrial):
        return TrialAttempt(run_context, cell)
    return PairedAttempt(run_context, cell)
