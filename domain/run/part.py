"""The records of one part of a run, held by column so that a million of them stay small."""

import math
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, repeat

from .values import Plan


class Part:
    """Row ``i`` of every column describes one trial of one task."""

    def __init__(self, plan: Plan | None = None) -> None:
        self.plan = plan or Plan()
        self.listed: dict[str, None] = {}
        """The ids of the planned tasks, in order; empty if only their number is known."""
        self.tasks: list[str] = []
        self.trials: list[str] = []
        self.errors: set[int] = set()
        self.contents: dict[int, str] = {}
        """Digests of what was asked."""
        self.graders: dict[int, str] = {}
        """How a row was graded, where that varies within a run."""
        self.tries: dict[str, int] = {}
        """The number of rows of each task."""
        self._scores: dict[str, list[float | None]] = {}
        self._tasks_of: dict[str, set[str]] = {}

    def __len__(self) -> int:
        return len(self.tasks)

    def holds(self, task: str, trial: str) -> bool:
        return task in self._tasks_of.get(trial, ())

    def add(
        self,
        task: str,
        trial: str,
        scores: Mapping[str, float | None],
        *,
        error: bool = False,
        content: str | None = None,
        grader: str | None = None,
    ) -> None:
        row = len(self.tasks)
        self.tasks.append(task)
        self.trials.append(trial)
        self.tries[task] = self.tries.get(task, 0) + 1
        if trial in self._tasks_of:
            self._tasks_of[trial].add(task)
        else:
            self._tasks_of[trial] = {task}
        for name, score in scores.items():
            column = self._scores.setdefault(name, [])
            if len(column) < row:
                column.extend(repeat(None, row - len(column)))
            column.append(None if score is None or math.isnan(score) else score)
        if error:
            self.errors.add(row)
        if content is not None:
            self.contents[row] = content
        if grader is not None:
            self.graders[row] = grader

    @property
    def score_names(self) -> list[str]:
        return list(self._scores)

    @property
    def trial_names(self) -> list[str]:
        return list(self._tasks_of)

    @property
    def planned(self) -> int | None:
        """The number of records that the plan calls for."""
        return None if self.plan.tasks is None else self.plan.tasks * self.plan.trials

    def score(self, name: str, row: int) -> float | None:
        column = self._scores.get(name, ())
        return column[row] if row < len(column) else None

    def column(self, name: str) -> Iterable[float | None]:
        """Return one score of every row."""
        column = self._scores.get(name, ())
        return chain(column, repeat(None, len(self) - len(column)))

    def by_task(self, name: str) -> Iterator[tuple[str, list[float], int]]:
        """Yield each task, its scores in order of trial, and how often the scorer abstained."""
        if len(self.tries) == len(self):
            for row, (task, score) in enumerate(zip(self.tasks, self.column(name), strict=True)):
                yield (task, [], row not in self.errors) if score is None else (task, [score], 0)
            return
        # Shorter names go first, so that trial 2 comes before trial 10.
        names = sorted(self._tasks_of, key=lambda trial: (len(trial), trial))
        rank = {trial: place for place, trial in enumerate(names)}
        scores: dict[str, list[float]] = {task: [] for task in self.tries}
        abstentions: dict[str, int] = {}
        for row in sorted(range(len(self)), key=lambda row: rank[self.trials[row]]):
            task, score = self.tasks[row], self.score(name, row)
            if score is not None:
                scores[task].append(score)
            elif row not in self.errors:
                abstentions[task] = abstentions.get(task, 0) + 1
        for task, values in scores.items():
            yield task, values, abstentions.get(task, 0)
