"""Holding more threads than a user allows calls to that number of calls."""

import threading
from collections.abc import Callable
from typing import Any

from .....domain.campaign.trial_cells import PlannedTrial
from ..runtime import Json, SystemsRuntime


class CallLimit:
    """Implements ``SystemsRuntime``, with at most ``most`` calls in flight. The others wait.

    A grade counts too, since it may ask a model. Waiting is no part of a call's latency, or of its
    time limit.
    """

    def __init__(self, runtime: SystemsRuntime, most: int) -> None:
        self._runtime = runtime
        self._room = threading.Semaphore(most)

    @property
    def factory(self) -> Callable[[], Any]:
        return self._runtime.factory

    def solve(self, cell: PlannedTrial) -> Json:
        with self._room:
            return self._runtime.solve(cell)

    def grade(self, cell: PlannedTrial, output: Any) -> dict[str, float]:
        with self._room:
            return self._runtime.grade(cell, output)

    def close(self) -> None:
        self._runtime.close()
