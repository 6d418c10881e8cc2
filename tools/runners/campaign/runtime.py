"""What the runner needs of an arena or an evaluation, wherever that runs.

Arguments and results are plain data or small frozen records, so that any call can cross to
another process. The runner checks every result; a runtime is trusted with nothing.
"""

from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Protocol

from ....domain.campaign.trial_cells import PlannedTrial
from ....domain.formats.agentinputlab.plan import PlannedCell
from ....ledger.errors import EvalledgerError
from ...usercode.loading import UserCodeError, reporting_errors

Json = dict[str, Any]

BEGIN_AN_ATTEMPT = ("checkpoint", "solve", "grade")
"""The calls that rest on no earlier call to the same runtime."""


class ArenaFailure(Exception):
    """The arena could not do what was asked. That aborts one attempt, and nothing more."""

    def __init__(self, message: str, category: str = "arena_error", detail: Any = None) -> None:
        super().__init__(message, category, detail)
        self.message = message
        self.category = category
        self.detail = detail
        """JSON data to keep with the abort, such as a traceback or a resource receipt."""


class RuntimeLost(EvalledgerError):
    """No cell can be run until something is mended. That ends the run, to spare its attempts."""


@dataclass(frozen=True)
class UnitReport:
    blockers: Sequence[str] = ()
    groups: Mapping[str, str] | None = None
    """Each unit's group, if the arena can say so without building a checkpoint."""
    digests: Mapping[str, str] | None = None
    """The digest of each unit's content, likewise."""


@dataclass(frozen=True)
class PairOutput:
    answer: Json
    """A ``BridgeAnswer``."""
    traces: Json | None = None
    """By role, the data whose digest is that role's ``trace_hash``."""


class CellRuntime(Protocol):
    """Runs the steps of cells, in either design.

    Every method but ``close`` may raise ArenaFailure or RuntimeLost, and nothing else.
    """

    @property
    def factory(self) -> "Callable[[], CellRuntime]":
        """Makes an equal runtime in another process. It can be pickled."""
        ...

    def close(self) -> None:
        """End any process. From another thread, this makes a call in flight fail."""
        ...


class SystemsRuntime(CellRuntime, Protocol):
    """Runs the steps of a campaign that compares systems."""

    def solve(self, cell: PlannedTrial) -> Json:
        """Return the cell's ``transcript``, and the ``metrics`` and ``usage`` of its output."""
        ...

    def grade(self, cell: PlannedTrial, output: Any) -> dict[str, float]:
        """Return the values of an output, by metric."""
        ...


class CampaignRuntime(CellRuntime, Protocol):
    """Runs the steps of a paired campaign."""

    @property
    def factory(self) -> "Callable[[], CampaignRuntime]": ...

    def blockers(self) -> Sequence[str]:
        """Say why the arena's code is not ready. This builds and runs nothing."""
        ...

    def units(self, target_key: str, unit_ids: Sequence[str]) -> UnitReport: ...

    def checkpoint(self, cell: PlannedCell) -> Json:
        """Return a ``Checkpoint``. Each attempt begins with this call."""
        ...

    def payload(self, cell: PlannedCell, checkpoint: Json, arm_id: str, pre_action: Json) -> Json:
        """Return a ``Payload``."""
        ...

    def pair(self, cell: PlannedCell, checkpoint: Json, request: Json) -> PairOutput:
        """Run a ``PairRequest``."""
        ...


@contextmanager
def users_code(what: str) -> Generator[None]:
    """Turn whatever a user's code raises into an ArenaFailure: an exit or a cancellation too."""
    try:
        with reporting_errors(what, ArenaFailure):
            yield
    except UserCodeError as error:
        raise ArenaFailure(str(error), detail=error.detail) from None
