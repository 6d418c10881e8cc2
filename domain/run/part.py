"""The records of one part of a run, held by column so that a million of them stay small."""

import math
from array import array
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from itertools import chain, groupby, repeat

from .values import PartPlan

_FEW = 32
_MOST_SHARED = 1000


class Part:
    """The records of one part. Row ``i`` of every column describes one trial of one task."""

    def __init__(self, plan: PartPlan | None = None) -> None:
        self.plan = plan or PartPlan()
        self.listed: dict[str, None] = {}
        """The ids of the planned tasks, in order; empty if only their number is known."""
        self.tasks: list[str] = []
        self.trials: list[str] = []
        self.errors: set[int] = set()
        self.contents: dict[int, str] = {}
        """Digests of what was asked."""
        self.graders: dict[int, str] = {}
        """How a row was graded, where that varies within a run."""
        self.tags: dict[str, dict[str, str]] = {}
        """By name, the tag of each task that has one."""
        self.skipped: set[tuple[str, str]] = set()
        """The tasks and trials that the harness chose not to run."""
        self.excluded: dict[str, set[tuple[str, str]]] = {}
        """By score, the tasks and trials that lack it without having abstained."""
        self.tried: dict[str, tuple[str, ...] | set[str]] = {}
        """The trials of each task that has a row. Tasks with the same few share one tuple."""
        self._shared: dict[tuple[str, ...], tuple[str, ...]] = {}
        self._scores: dict[str, array[float]] = {}
        """NaN stands for no score."""

    def __len__(self) -> int:
        return len(self.tasks)

    def holds(self, task: str, trial: str) -> bool:
        """Whether this trial of this task has a record."""
        return trial in self.tried.get(task, ())

    def tries(self, task: str) -> int:
        """Return the number of trials of a task that have a record."""
        return len(self.tried.get(task, ()))

    @property
    def most_tries(self) -> int:
        """The largest number of recorded trials that any task has."""
        return max(map(len, self.tried.values()), default=0)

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
        """Append the record of one trial. The caller checks that it is not there already."""
        row = len(self.tasks)
        self.tasks.append(task)
        self.trials.append(trial)
        earlier = self.tried.get(task, ())
        if isinstance(earlier, set):
            earlier.add(trial)
        elif len(trials := (*earlier, trial)) > _FEW:
            self.tried[task] = set(trials)
        else:
            if len(self._shared) > _MOST_SHARED:
                self._shared.clear()
            self.tried[task] = self._shared.setdefault(trials, trials)
        for name, score in scores.items():
            if (column := self._scores.get(name)) is None:
                column = self._scores[name] = array("d")
            if len(column) < row:
                column.extend(repeat(math.nan, row - len(column)))
            column.append(math.nan if score is None else score)
        if error:
            self.errors.add(row)
        if content is not None:
            self.contents[row] = content
        if grader is not None:
            self.graders[row] = grader

    def extend(self, tasks: Iterable[str]) -> None:
        """Add tasks to a plan that lists its tasks."""
        self.listed.update(dict.fromkeys(tasks))
        self.plan = self.plan.model_copy(update={"tasks": len(self.listed)})

    def without(self, dropped: Callable[[str], bool]) -> "Part":
        """Return the part as it would be if some tasks had been neither planned nor tried."""
        gone = set(filter(dropped, self.listed | self.tried))
        planned = self.plan.tasks and max(0, self.plan.tasks - len(gone))
        rest = Part(self.plan.model_copy(update={"tasks": planned}))
        rest.tags, rest.excluded = self.tags, self.excluded
        rest.skipped = {key for key in self.skipped if key[0] not in gone}
        rest.listed = {task: None for task in self.listed if task not in gone}
        self._copy_rows(rest, lambda key: key[0] not in gone)
        return rest

    def only(self, keys: Container[tuple[str, str]]) -> "Part":
        """Return a part that has just the records of these tasks and trials, and no plan."""
        chosen = Part()
        self._copy_rows(chosen, lambda key: key in keys)
        return chosen

    def unscored(self, name: str) -> set[tuple[str, str]]:
        """Return the task and trial of each record that lacks this score."""
        rows = zip(self.tasks, self.trials, self.column(name), strict=True)
        return {(task, trial) for task, trial, score in rows if score is None}

    def _copy_rows(self, other: "Part", is_wanted: Callable[[tuple[str, str]], bool]) -> None:
        for row, key in enumerate(zip(self.tasks, self.trials, strict=True)):
            if is_wanted(key):
                other.add(
                    *key,
                    {name: self.score(name, row) for name in self._scores},
                    error=row in self.errors,
                    content=self.contents.get(row),
                    grader=self.graders.get(row),
                )

    @property
    def score_names(self) -> list[str]:
        """The names of the scores, in the order in which they first came."""
        return list(self._scores)

    @property
    def planned(self) -> int | None:
        """The number of records that the plan calls for."""
        return None if self.plan.tasks is None else self.plan.tasks * self.plan.trials

    def score(self, name: str, row: int) -> float | None:
        """Return one score of one row, or None if the row has none."""
        column = self._scores.get(name, ())
        return None if row >= len(column) or math.isnan(column[row]) else column[row]

    def column(self, name: str) -> Iterable[float | None]:
        """Return one score of every row."""
        column = self._scores.get(name, ())
        scores = (None if math.isnan(score) else score for score in column)
        return chain(scores, repeat(None, len(self) - len(column)))

    def by_task(self, name: str) -> Iterator[tuple[str, list[float], int]]:
        """Yield each task, its scores in order of trial, and how often the scorer abstained."""
        column, task_of, trials = self._scores.get(name, ()), self.tasks.__getitem__, self.trials
        excluded = self.excluded.get(name, ())
        # Sorting takes less room than a list for each task would.
        for task, group in groupby(sorted(range(len(self)), key=task_of), task_of):
            # Shorter names go first, so that trial 2 comes before trial 10.
            rows = sorted(group, key=lambda row: (len(trials[row]), trials[row]))
            values = [column[row] if row < len(column) else math.nan for row in rows]
            scores = [value for value in values if not math.isnan(value)]
            abstentions = 0
            if len(scores) < len(rows):
                gaps = (row for row, value in zip(rows, values, strict=True) if math.isnan(value))
                abstentions = sum(
                    row not in self.errors and (task, trials[row]) not in excluded for row in gaps
                )
            yield task, scores, abstentions
