"""A task as a line in a list, and as a side-by-side view.

A task has one or more *rounds*, such as its trials or its seeds. A round has a *column* for each
system or arm. In a run of only one system, the trials are the columns of a single round.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ...ledger.audit.audited import Audited
from ...ledger.rules.aggregate import Event, Fact
from ..common.pictures import State

ByStream = Mapping[str, Sequence[Event[Fact]]]
"""Some events, in order, by their stream."""


class TaskPlace(NamedTuple):
    """One round of one task, each by its position."""

    task: int
    round: int = 0


@dataclass(frozen=True, slots=True)
class TaskRow:
    """One task in a list. It holds no erasable text, so it may be kept in memory."""

    number: int
    id: str
    scope: str
    """Its target or its part, if the subject has several."""
    tags: Mapping[str, str]
    scores: Sequence[float | None]
    """For each system, its mean of the primary metric."""
    changes: Sequence[float]
    """For each system, how much better it did than the baseline. Below 0 is a harm."""
    disagree: bool
    state: State
    """The worst state among its cells."""
    notable_round: int = 0
    """The round that a reader should see first."""

    @property
    def name(self) -> str:
        """What tells it from the subject's other tasks."""
        if self.scope:
            return f"{self.scope}/{self.id}"
        return self.id

    @property
    def harmed(self) -> bool:
        """Whether some system did worse than the baseline."""
        return any(change < 0 for change in self.changes)


@dataclass(frozen=True)
class TextSection:
    """Some of users' text under a title, or the reason why it cannot be shown."""

    title: str
    value: object = None
    lacking: str | None = None


@dataclass(frozen=True)
class TaskColumn:
    """What one system did in one round."""

    system: str
    state: State
    scores: Mapping[str, float] = field(default_factory=dict[str, float])
    """The primary metric comes first."""
    usage: Mapping[str, float] = field(default_factory=dict[str, float])
    is_baseline: bool = False
    change: float | None = None
    """How much better it did than the baseline, if both have a result."""
    asked: Sequence[TextSection] = ()
    """The input. A finished view keeps it here only if it is not that of the whole task."""
    text: Sequence[TextSection] = ()
    event: int | None = None
    """The event that holds its result."""

    @property
    def standing(self) -> str:
        """How it compares with the baseline: "baseline", "worse", "better", "same" or ""."""
        if self.is_baseline:
            return "baseline"
        if self.change is None:
            return ""
        if self.change == 0:
            return "same"
        return "worse" if self.change < 0 else "better"


@dataclass(frozen=True)
class FailedAttempt:
    """An attempt that gave no result."""

    sentence: str
    event: int
    detail: Sequence[TextSection] = ()


@dataclass(frozen=True)
class TaskRound:
    """The systems side by side, on one trial or seed of a task."""

    number: int
    label: str
    columns: Sequence[TaskColumn]
    failures: Sequence[FailedAttempt]
    events: Sequence[Event[Fact]]


@dataclass(frozen=True)
class TaskView:
    """A task's input, and some of its rounds."""

    row: TaskRow
    asked: Sequence[TextSection]
    rounds: Sequence[TaskRound]

    @classmethod
    def of(cls, row: TaskRow, rounds: Sequence[TaskRound]) -> "TaskView":
        """Make the view, in which an input that the columns share is given once."""
        inputs = [column.asked for each in rounds for column in each.columns if column.asked]
        asked = next(filter(_is_readable, inputs), inputs[0] if inputs else ())

        def own(column: TaskColumn) -> TaskColumn:
            if column.asked != asked and _is_readable(column.asked):
                return column
            return replace(column, asked=())

        return cls(row, asked, [replace(r, columns=list(map(own, r.columns))) for r in rounds])

    def as_json(self) -> dict[str, object]:
        """Return the view as ``show --task`` prints it."""
        return {
            "task": self.row.id,
            "scope": self.row.scope or None,
            "tags": dict(self.row.tags),
            "state": self.row.state,
            "input": [vars(each) for each in self.asked],
            "rounds": [_round_json(each) for each in self.rounds],
        }


def _is_readable(sections: Sequence[TextSection]) -> bool:
    return any(each.lacking is None for each in sections)


def _round_json(each: TaskRound) -> dict[str, object]:
    return {
        "label": each.label,
        "columns": [
            {
                "system": column.system,
                "state": column.state,
                "standing": column.standing or None,
                "scores": dict(column.scores),
                "usage": dict(column.usage),
                "text": [vars(section) for section in (*column.asked, *column.text)],
                "event": column.event,
            }
            for column in each.columns
        ],
        "failures": [
            {"event": f.event, "message": f.sentence, "text": [vars(s) for s in f.detail]}
            for f in each.failures
        ],
        "events": [event.index for event in each.events],
    }


class ViewRequest(NamedTuple):
    """A task, and which of its rounds to show."""

    row: TaskRow
    rounds: Sequence[int]


class TaskSet(ABC):
    """All the tasks of a subject that passed the audit."""

    audited: Audited
    systems: Sequence[str]
    """The systems or arms. The baseline, if there is one, is the first."""
    has_baseline: bool
    metric: str
    """The primary metric, which the rows' scores are of."""
    rows: Sequence[TaskRow]

    @abstractmethod
    def round_count(self, row: TaskRow) -> int:
        """Return how many rounds a task has."""

    @abstractmethod
    def _indexes(self, requests: Sequence[ViewRequest]) -> Iterable[int]:
        """Return the indexes of the events that some views are made from."""

    @abstractmethod
    def _round(self, row: TaskRow, number: int, events: ByStream, with_text: bool) -> TaskRound:
        """Make one round from those events."""

    def views(self, requests: Sequence[ViewRequest], *, with_text: bool) -> Iterator[TaskView]:
        """Yield a view for each request. The events of all are read in one pass."""
        events: dict[str, list[Event[Fact]]] = {}
        for event in self.audited.events_at(self._indexes(requests)):
            events.setdefault(event.stream, []).append(event)
        for row, rounds in requests:
            yield TaskView.of(row, [self._round(row, n, events, with_text) for n in rounds])
