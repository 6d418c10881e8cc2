"""Recording an optimiser's search. This package is public; ``docs/workloads.md`` is its guide.

Start with ``definition.py``, the class that a user writes, and then ``ports.py``. The optimiser
calls those ports, and they reach the ledger through ``repository.py``.
"""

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
