"""Run an exploration from Python.

This module is public; ``docs/explorations.md`` is its guide.
"""

import os
from collections.abc import Generator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from ....projections.exploration.attempts import Attempt, attempt_of
from ...operations.home import Home
from ...operations.ledgers import writing
from ...operations.locations import locate
from .host import Host
from .runtime import Runtime, StoppedError, ToolError
from .schedule import follow
from .spec import Budget, Exploration, RoleProcess, check_schedule, plan_for
from .supervisor import Clock
from .wiring import hosted

__all__ = [
    "Attempt",
    "Budget",
    "Clock",
    "Exploration",
    "Explored",
    "Host",
    "RoleProcess",
    "Runtime",
    "StoppedError",
    "ToolError",
    "explore",
    "hosting",
]

_Location = str | os.PathLike[str] | None


@dataclass(frozen=True)
class Explored:
    """How far an exploration has come, as recorded and not yet audited."""

    id: str
    status: str
    """``frozen``, ``stopped``, or ``open`` if more rounds could follow."""
    attempts: list[Attempt]
    """Every step, those of earlier runs included."""
    memory: Any
    """The frozen memory. None if there is none, or only its digest is known."""


def explore(
    exploration: Exploration,
    ledger: _Location = None,
    *,
    clock: Clock | None = None,
    isolate: bool = True,
) -> Explored:
    """Run or resume an exploration: broad rounds, the merge, deep rounds and the evaluation."""
    plan_for(exploration)
    check_schedule(exploration)
    with hosting(exploration, ledger, clock=clock, isolate=isolate) as host:
        for _ in follow(host, exploration):
            pass
        with host.repository.reading() as view:
            live = view.live
            attempts = [attempt_of(view, step) for step in live.steps.values()]
        return Explored(host.id, live.status, attempts, host.frozen_memory())


@contextmanager
def hosting(
    exploration: Exploration,
    ledger: _Location = None,
    *,
    clock: Clock | None = None,
    isolate: bool = True,
) -> Generator[Host]:
    """Open or resume an exploration, and yield the host with which to take each step yourself.

    Handlers run in processes of their own. Without ``isolate`` they are threads of this one, and
    a plain function that overruns is cut off from its runtime but not ended.
    """
    plan, memory = plan_for(exploration)
    home = Home()
    with (
        writing(locate(ledger), home) as writer,
        hosted(exploration, plan, memory, writer, home, clock=clock, isolate=isolate) as host,
    ):
        yield host
