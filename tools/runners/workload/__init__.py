"""Put an optimiser on the record. This package is public; ``docs/workloads.md`` is its guide."""

from ....domain.workload.inputs import RuntimeAnswer
from ....domain.workload.inputs import WorkloadPlan as Plan
from .definition import Lease, Preflight, Prompt, Variation, Workload
from .issued import Binding, Candidate, Option, Seed, Session
from .ports import ExhaustedError, Ports, open_workload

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
