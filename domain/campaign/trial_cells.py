"""The cells of a campaign that compares systems, and the order in which systems take turns.

Every task has its first trial before any has its second. All systems run on one task before the
next task begins, and the system that goes first rotates, from a start that the plan's digest
gives. So a service that slows down or changes during the run meets every system alike.
"""

from collections.abc import Iterator, Sequence
from copy import copy
from hashlib import sha256
from typing import NamedTuple

from ..common.shards import shard_positions

TARGET = "evaluation"
"""The key of this design's one target, which its gate and its close name."""


class PlannedTrial(NamedTuple):
    """One cell: a task, a system and a trial. Trials count from 0."""

    task: str
    system: str
    trial: int
    cell_id: str

    @property
    def target_key(self) -> str:
        """The key of the cell's target."""
        return TARGET


class TrialCells:
    """The cells of a plan, or of one shard of it. They are made on demand."""

    def __init__(
        self, plan_sha256: str, tasks: Sequence[str], systems: Sequence[str], trials: int
    ) -> None:
        self.tasks, self.systems, self.trials = tasks, systems, trials
        self.inventories = {TARGET: list(tasks)}
        """The ids of the tasks, by target key."""
        self.positions = range(len(tasks) * len(systems) * trials)
        """Where these cells stand in the whole plan."""
        self._plan_sha256 = plan_sha256
        self._first_turn = int(plan_sha256, 16) % len(systems)
        self._known_tasks = frozenset(tasks)

    def __len__(self) -> int:
        return len(self.positions)

    def __iter__(self) -> Iterator[PlannedTrial]:
        return map(self.cell_at, self.positions)

    def cell_at(self, position: int) -> PlannedTrial:
        """Return the cell at this position of the whole plan."""
        rounds, turn = divmod(position, len(self.systems))
        trial, task = divmod(rounds, len(self.tasks))
        system = (self._first_turn + task + trial + turn) % len(self.systems)
        return self._cell(self.tasks[task], self.systems[system], trial)

    def find(self, task: str, system: str, trial: int) -> PlannedTrial | None:
        """Return the cell of the whole plan that has these coordinates, or None."""
        if task in self._known_tasks and system in self.systems and 0 <= trial < self.trials:
            return self._cell(task, system, trial)
        return None

    def shard(self, index: int, count: int) -> "TrialCells":
        """Return every ``count``-th cell, from position ``index``, or raise InputError."""
        shard = copy(self)
        shard.positions = shard_positions(self.positions, index, count)
        return shard

    def _cell(self, task: str, system: str, trial: int) -> PlannedTrial:
        # Only the task, which comes last, can hold a line feed, so no two cells share this text.
        text = f"{self._plan_sha256}\n{system}\n{trial}\n{task}"
        return PlannedTrial(task, system, trial, sha256(text.encode()).hexdigest())
