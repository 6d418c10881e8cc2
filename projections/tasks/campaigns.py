"""The tasks of a campaign, in either design.

The list comes from the cells' states, which the audit holds already. Only a view reads events.
"""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import cast, get_args

from ...domain.campaign.aggregates import cells_of
from ...domain.campaign.cell_events import CellAborted
from ...domain.campaign.cell_state import Cell, Start
from ...domain.common.arithmetic import mean
from ...ledger.audit.audited import Audited
from ...ledger.rules.aggregate import Event, Fact
from ..common.pictures import State
from ..common.retracted import Retracted
from ..common.subjects import Subject
from .model import FailedAttempt, TaskPlace, TaskRow, TaskSet, TextSection, ViewRequest
from .text import read_text

WORST_FIRST: Sequence[State] = get_args(State)

RoundScores = Mapping[str, tuple[float, float | None]]
"""By system, its score in one round and how much better that is than the baseline's."""


class CampaignTasks(TaskSet):
    """What the two designs share: cells that are sorted into tasks and rounds."""

    has_baseline = True

    def __init__(self, subject: Subject, audited: Audited) -> None:
        self.audited = audited
        # An audit keeps only some states in memory, and tasks ask for them in any order.
        self._cells = dict(cells_of(audited.context, subject.id).items())
        self._retracted = Retracted.of(audited, *subject.streams)
        self._streams: defaultdict[int, dict[int, list[str]]] = defaultdict(dict)
        """By task and round, the streams of the cells that were started."""
        for stream in self._cells:
            if place := self.place_of(stream):
                self._streams[place.task].setdefault(place.round, []).append(stream)

    def place_of(self, stream: str) -> TaskPlace | None:
        """Return the task and the round of a cell, or None if the stream is no cell of these."""
        cell = self._cells.get(stream)
        if cell is None or cell.started is None:
            return None
        return self._place(cell.started)

    @abstractmethod
    def _place(self, start: Start) -> TaskPlace:
        """Return where a started cell stands."""

    @abstractmethod
    def _scores(self, streams: Sequence[str]) -> RoundScores:
        """Return the results in the cells of one round."""

    def _row(
        self, number: int, task: str, scope: str, tags: Mapping[str, str], planned_cells: int
    ) -> TaskRow:
        scores: dict[str, list[float]] = {name: [] for name in self.systems}
        changes: dict[str, list[float]] = {name: [] for name in self.systems}
        states: list[State] = []
        notable: list[tuple[float, int, int]] = []
        disagree = False
        for round_number, streams in self._streams.get(number, {}).items():
            own_states: list[State] = [self._state(stream) for stream in streams]
            states += own_states
            worst_change = 0.0
            results = self._scores(streams)
            disagree = disagree or _differ(results)
            for system, (score, change) in results.items():
                scores[system].append(score)
                if change is not None:
                    changes[system].append(change)
                    worst_change = min(worst_change, change)
            notable.append((worst_change, min(map(WORST_FIRST.index, own_states)), round_number))
        if len(states) < planned_cells:
            states.append("missing")
        if len(self.systems) == 1:
            disagree = len(set(scores[self.systems[0]])) > 1
        return TaskRow(
            number,
            task,
            scope,
            tags,
            [mean(own) if own else None for own in scores.values()],
            # Rounding keeps gains and losses that cancel out from showing as a harm.
            [round(mean(own), 12) if own else 0.0 for own in changes.values()],
            disagree,
            min(states, key=WORST_FIRST.index),
            min(notable)[-1] if notable else 0,
        )

    def _state(self, stream: str) -> State:
        cell: Cell = self._cells[stream]
        if cell.scores is None or cell.started is None:
            return "running" if cell.running else "aborted"
        if self._retracted.events and self._retracted.has_cell(
            stream, cell.started.target, cell.started.unit
        ):
            return "retracted"
        return "retried" if cell.attempts > 1 else "completed"

    def _streams_in(self, row: TaskRow, number: int) -> Sequence[str]:
        return self._streams.get(row.number, {}).get(number, ())

    def _indexes(self, requests: Sequence[ViewRequest]) -> Iterable[int]:
        streams = [s for row, rounds in requests for n in rounds for s in self._streams_in(row, n)]
        return self.audited.indexes_in(*streams) if streams else ()

    def _failures(
        self, who: str, events: Iterable[Event[Fact]], with_text: bool
    ) -> Iterator[FailedAttempt]:
        for event in events:
            if isinstance(fact := event.fact, CellAborted):
                sentence = f"Attempt {fact.attempt}{who} failed ({fact.category}): {fact.message}"
                detail: list[TextSection] = []
                if name := event.attachments.get("detail"):
                    detail = [read_text(self.audited, name, with_text).section("Detail")]
                yield FailedAttempt(sentence, event.index, detail)


def _differ(results: RoundScores) -> bool:
    """Say whether a system differs from the baseline or, if that has no result, from another."""
    if changes := [change for _, change in results.values() if change is not None]:
        return any(changes)
    return len({score for score, _ in results.values()}) > 1


def given_fields(fields: object) -> object:
    """Return the parts of a task's input that say something, or its query if that is all."""
    if not isinstance(fields, dict):
        return fields
    said = {
        name: value
        for name, value in _filled(cast("dict[str, object]", fields)).items()
        if name not in ("task_id", "budget")
    }
    if isinstance(blocks := said.get("context"), list):
        said["context"] = list(map(_context_block, cast("list[object]", blocks)))
    if said.keys() == {"query"}:
        return said["query"]
    # The stored JSON is sorted by name, but the question should come first.
    return dict(sorted(said.items(), key=lambda each: each[0] not in ("instruction", "query")))


def _filled(fields: Mapping[str, object]) -> dict[str, object]:
    return {name: value for name, value in fields.items() if value not in (None, "", [], {})}


def _context_block(block: object) -> object:
    """Return the fields of a block of context that are set, or its text if that is all."""
    if not isinstance(block, dict):
        return block
    said = _filled(cast("dict[str, object]", block))
    return said["text"] if said.keys() == {"text"} else said
