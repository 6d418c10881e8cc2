"""The lists and the task pages of one subject or benchmark: which there are, and their paths."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from itertools import chain, islice

from ..tasks.model import TaskPlace, TaskRow, TaskSet, ViewRequest

ROWS_ON_A_PAGE = 200
ROUNDS_ON_A_PAGE = 5
_MOST_TAG_VALUES = 100
"""A tag with more values than this is an id rather than a kind of task."""
_MOST_TAG_FILTERS = 300


@dataclass(frozen=True)
class TaskFilter:
    """Some of the tasks, in the order in which they are listed."""

    key: str
    group: str
    """The heading under which it is offered."""
    label: str
    rows: Sequence[TaskRow]


class TaskFolder:
    """Lays out a set of tasks as pages. With a ``limit``, only so many task pages exist."""

    def __init__(self, path: str, tasks: TaskSet, limit: int | None) -> None:
        self.path, self.tasks = path, tasks
        self.kept: dict[tuple[int, int], None] | None = None
        """Each task page that exists, by its task and its number. None if all do."""
        if limit is not None:
            self.kept = dict.fromkeys(islice(self._pages_by_interest(), limit))

    def _pages_by_interest(self) -> Iterator[tuple[int, int]]:
        """Yield one page for each task, harms and mishaps first, and then all the others."""
        rows = sorted(
            self.tasks.rows, key=lambda r: (not r.harmed, r.state == "completed", not r.disagree)
        )
        first = ((row.number, row.notable_round // ROUNDS_ON_A_PAGE) for row in rows)
        others = (
            (row.number, page)
            for row in rows
            for page in range(self.page_count(row))
            if page != row.notable_round // ROUNDS_ON_A_PAGE
        )
        return chain(first, others)

    def page_count(self, row: TaskRow) -> int:
        """Return over how many pages a task's rounds are spread."""
        return -(-self.tasks.round_count(row) // ROUNDS_ON_A_PAGE)

    def request(self, task: int, page: int) -> ViewRequest | None:
        """Return what a task page shows, or None if there is no such page."""
        if self.page_path(task, page) is None:
            return None
        row = self.tasks.rows[task]
        rounds = range(self.tasks.round_count(row))
        return ViewRequest(row, rounds[page * ROUNDS_ON_A_PAGE :][:ROUNDS_ON_A_PAGE])

    def page_path(self, task: int, page: int) -> str | None:
        """Return the path of a task page, or None if there is none."""
        rows = self.tasks.rows
        if not (0 <= task < len(rows) and 0 <= page < self.page_count(rows[task])):
            return None
        if self.kept is not None and (task, page) not in self.kept:
            return None
        if page:
            return f"{self.path}/tasks/{task}-{page}.html"
        return f"{self.path}/tasks/{task}.html"

    def round_path(self, place: TaskPlace) -> str | None:
        """Return the path of the page that has a round, with the round's place on it."""
        page, below = divmod(place.round, ROUNDS_ON_A_PAGE)
        path = self.page_path(place.task, page)
        return f"{path}#round-{place.round}" if path and below else path

    def row_path(self, row: TaskRow) -> str | None:
        """Return the path at which a task is best opened."""
        return self.round_path(TaskPlace(row.number, row.notable_round))

    def next_harm_path(self, row: TaskRow) -> str | None:
        """Return the path of the first harmed task after this one, if it has a page."""
        later = islice(self.tasks.rows, row.number + 1, None)
        harmed = next((each for each in later if each.harmed), None)
        return harmed and self.row_path(harmed)

    def list_path(self, key: str = "all", page: int = 0) -> str:
        """Return the path of one page of a filter's list."""
        return f"{self.path}/lists/{key}-{page}.html"

    def listed(self, chosen: TaskFilter) -> Sequence[TaskRow]:
        """Return those tasks of a filter that have a page."""
        if self.kept is None:
            return chosen.rows
        return [row for row in chosen.rows if row.number in self._kept_tasks]

    @cached_property
    def _kept_tasks(self) -> set[int]:
        return {task for task, _ in self.kept or ()}

    @cached_property
    def filters(self) -> dict[str, TaskFilter]:
        """The filters that leave any task, by key. The first leaves all."""
        every = TaskFilter("all", "Show", "All", self.tasks.rows)
        others = chain(self._by_outcome(), islice(self._by_tag(), _MOST_TAG_FILTERS))
        return {each.key: each for each in (every, *(f for f in others if f.rows))}

    def _by_outcome(self) -> Iterator[TaskFilter]:
        tasks, rows = self.tasks, self.tasks.rows
        harmed = sorted((row for row in rows if row.harmed), key=lambda row: min(row.changes))
        yield TaskFilter("harms", "Show", "Harmed", harmed)
        who = "Systems" if len(tasks.systems) > 1 else "Trials"
        yield TaskFilter("disagree", "Show", f"{who} disagree", [r for r in rows if r.disagree])
        yield TaskFilter("zero", "Show", "Scored 0", [r for r in rows if set(r.scores) == {0}])
        unusual = [row for row in rows if row.state != "completed"]
        yield TaskFilter("mishaps", "Show", "Errors, retries and gaps", unusual)
        if not tasks.has_baseline:
            return
        for place, system in enumerate(tasks.systems):
            worse = [row for row in harmed if row.changes[place] < 0]
            yield TaskFilter(f"harms{place}", "Harmed by", system, worse)
        for place, system in enumerate(tasks.systems):
            better = [row for row in rows if row.changes[place] > 0]
            yield TaskFilter(f"gains{place}", "Helped by", system, better)

    def _by_tag(self) -> Iterator[TaskFilter]:
        tagged: defaultdict[str, dict[str, list[TaskRow]]] = defaultdict(dict)
        for row in self.tasks.rows:
            if row.scope:
                tagged["Part"].setdefault(row.scope, []).append(row)
            for name, value in row.tags.items():
                tagged[f"Tag {name}"].setdefault(value, []).append(row)
        for group, values in tagged.items():
            if len(values) <= _MOST_TAG_VALUES:
                for value, rows in sorted(values.items()):
                    key = sha256(ascii((group, value)).encode()).hexdigest()[:12]
                    yield TaskFilter(f"tag{key}", group, value or "(empty)", rows)
