"""A released path to the recording of an optimiser's search."""

from .runners.workload import (
    Binding,
    Candidate,
    ExhaustedError,
    Lease,
    Option,
    Plan,
    Ports,
    Preflight,
    Prompt,
    RuntimeAnswer,
    Seed,
    Session,
    Variation,
    Workload,
    open_workload,
)

__all__ = [
    "Binding",
    "Candidate",
    "ExhaustedError",
    "Lease",
    "Option",
    "Plan",
    "Ports",
    "Preflight",
    "Prompt",
    "RuntimeAnswer",
    "Seed",
    "Session",
    "Variation",
    "Workload",
    "open_workload",
]
