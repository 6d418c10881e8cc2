"""A signed ledger for AI evaluations, with an audit that replays the rules.

This module gathers the names that most programs need; ``docs/api.md`` lists every public name.
Each is imported when it is first used, so that ``import evalledger`` costs next to nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .domain.workload.inputs import WorkloadPlan
    from .ledger.errors import (
        EvalledgerError,
        EvidenceError,
        InconclusiveError,
        InputError,
        RefusedError,
        StorageError,
    )
    from .tools.importers.live import LiveRun, record
    from .tools.operations.read import Event, Ledger, open_ledger
    from .tools.runners.exploration.api import Budget, Exploration, explore, hosting
    from .tools.runners.workload import ExhaustedError, Variation, Workload, open_workload
    from .tools.usercode.arena import Arena, Arm, Outcome, Task
    from .tools.usercode.evaluation import Answer, Evaluation, System

__version__ = "0.2.0"

__all__ = [
    "Answer",
    "Arena",
    "Arm",
    "Budget",
    "EvalledgerError",
    "Evaluation",
    "Event",
    "EvidenceError",
    "ExhaustedError",
    "Exploration",
    "InconclusiveError",
    "InputError",
    "Ledger",
    "LiveRun",
    "Outcome",
    "RefusedError",
    "StorageError",
    "System",
    "Task",
    "Variation",
    "Workload",
    "WorkloadPlan",
    "explore",
    "hosting",
    "open_ledger",
    "open_workload",
    "record",
]

_MODULE_OF = {
    "EvalledgerError": ".ledger.errors",
    "EvidenceError": ".ledger.errors",
    "InconclusiveError": ".ledger.errors",
    "InputError": ".ledger.errors",
    "RefusedError": ".ledger.errors",
    "StorageError": ".ledger.errors",
    "LiveRun": ".tools.importers.live",
    "record": ".tools.importers.live",
    "Event": ".tools.operations.read",
    "Ledger": ".tools.operations.read",
    "open_ledger": ".tools.operations.read",
    "Budget": ".tools.runners.exploration.api",
    "Exploration": ".tools.runners.exploration.api",
    "explore": ".tools.runners.exploration.api",
    "hosting": ".tools.runners.exploration.api",
    "ExhaustedError": ".tools.runners.workload",
    "Variation": ".tools.runners.workload",
    "Workload": ".tools.runners.workload",
    "WorkloadPlan": ".domain.workload.inputs",
    "open_workload": ".tools.runners.workload",
    "Arena": ".tools.usercode.arena",
    "Arm": ".tools.usercode.arena",
    "Outcome": ".tools.usercode.arena",
    "Task": ".tools.usercode.arena",
    "Answer": ".tools.usercode.evaluation",
    "Evaluation": ".tools.usercode.evaluation",
    "System": ".tools.usercode.evaluation",
}

# Type checkers are not shown this function, so that they still report a misspelt name.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Import a public name on its first use."""
        if name not in _MODULE_OF:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        value = getattr(import_module(_MODULE_OF[name], __name__), name)
        globals()[name] = value
        return value


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
