"""The tasks of runs: the trials of one system side by side, or several systems side by side."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from heapq import nsmallest

from ...domain.common.arithmetic import mean
from ...domain.run.aggregate import PREFIX, RUN
from ...domain.run.contents import Contents
from ...domain.run.events import ResultsRecorded, RunRetried, RunTranscribed
from ...domain.run.part import Part
from ...ledger.audit.audited import Audited
from ...ledger.rules.aggregate import Event, Fact
from ..common.links import RunRecords
from ..common.pictures import State
from ..common.retracted import Retracted
from ..run.outline import system_of
from .campaigns import WORST_FIRST
from .model import (
    ByStream,
    FailedAttempt,
    TaskColumn,
    TaskPlace,
    TaskRound,
    TaskRow,
    TaskSet,
    ViewRequest,
)
from .text import AttachedText, read_text, split_record

_TRIALS_IN_A_ROUND = 8
_NOT_KEPT = "No text was kept. If the file has transcripts, import it again with --keep-text."

_TaskKey = tuple[int, str]
"""The number of a part, and a task's id."""


class _RunIndex:
    """Where one run holds the records, transcripts and failed attempts of each task."""

    def __init__(self, run_id: str, audited: Audited) -> None:
        self.stream = PREFIX + run_id
        self.contents = Contents()
        opened = audited.context.state(RUN, self.stream).opened
        self._stated_system = opened.system if opened else ""
        self.events: defaultdict[_TaskKey, list[int]] = defaultdict(list)
        self.rows: defaultdict[_TaskKey, list[int]] = defaultdict(list)
        for event in audited.events(self.stream):
            self.contents.apply(fact := event.fact)
            if isinstance(fact, ResultsRecorded | RunTranscribed):
                for task in set(fact.tasks):
                    self.events[fact.part, task].append(event.index)
            elif isinstance(fact, RunRetried):
                self.events[fact.part, fact.task].append(event.index)
        for number, part in enumerate(self.contents.parts):
            # Shorter names go first, so that trial 2 comes before trial 10.
            for row in sorted(range(len(part)), key=lambda r: (len(t := part.trials[r]), t)):
                self.rows[number, part.tasks[row]].append(row)
        self._retracted = Retracted.of(audited, self.stream)
        self._retried = {(each.part, each.task) for each in self.contents.retried}
        self._primary = [self._first_score(n, part) for n, part in enumerate(self.contents.parts)]

    def _first_score(self, number: int, part: Part) -> str:
        formulas = (each.figure.formula for each in self.contents.measures)
        named = (each.score for each in formulas if number in each.parts)
        return next(named, next(iter(part.score_names), "score"))

    def systems(self) -> dict[str, dict[int, str]]:
        """Return the parts of each system, with the names that tell them apart.

        A table may hold several systems. Any other run has one, whose name may be "".
        """
        parts, stated = self.contents.parts, self._stated_system
        last_first = (each.figure for each in reversed(self.contents.measures))
        figures = {number: each for each in last_first for number in each.formula.parts}
        found: dict[str, dict[int, str]] = {}
        for number, part in enumerate(parts):
            system, name = stated, part.plan.name or str(number)
            if figure := figures.get(number):
                system = system_of(figure, stated)
                if "system" in figure.labels:
                    name = figure.labels.get("column", name)
            found.setdefault(system, {})[number] = name
        return {
            system: own if len(own) > 1 else dict.fromkeys(own, "") for system, own in found.items()
        }

    def metric_of(self, key: _TaskKey) -> str:
        """Return the score that the first figure of a task's part is made of."""
        return self._primary[key[0]]

    def scores(self, key: _TaskKey, metric: str = "") -> list[float]:
        """Return a task's scores, in the order of its trials."""
        part, name = self.contents.parts[key[0]], metric or self.metric_of(key)
        scores = (part.score(name, row) for row in self.rows.get(key, ()))
        return [score for score in scores if score is not None]

    def state(self, key: _TaskKey, rows: Sequence[int], planned: int) -> State:
        """Say what became of some of a task's trials, of which ``planned`` were to be made."""
        part = self.contents.parts[key[0]]
        if not part.errors.isdisjoint(rows):
            return "errored"
        if len(rows) < planned:
            return "missing"
        if self._retracted.whole or self._retracted.has_task(part.plan.name, key[1]):
            return "retracted"
        return "retried" if key in self._retried else "completed"


class RunTasks(TaskSet):
    """The tasks of some runs, which are matched by their part's name and their id."""

    has_baseline = False

    def __init__(self, runs: Sequence[tuple[str, str]], audited: Audited) -> None:
        """``runs`` has the id of each, and the name under which to show it, or "" for its own."""
        self.audited = audited
        self._sides: list[_RunIndex] = []
        """For each system, the run that holds it."""
        names: list[str] = []
        found: dict[tuple[str, str], dict[int, _TaskKey]] = {}
        for run_id, name in runs:
            run = _RunIndex(run_id, audited)
            systems = run.systems()
            for system, scopes in systems.items():
                for number, scope in scopes.items():
                    part = run.contents.parts[number]
                    for task in part.listed | part.tried:
                        found.setdefault((scope, task), {})[len(names)] = (number, task)
                names.append((len(systems) == 1 and name) or system or run_id)
                self._sides.append(run)
        self.systems = names
        self._keys = list(found.values())
        """For each task, where each system that planned it has it."""
        self._numbers = {
            key: number
            for number, keys in enumerate(self._keys)
            for place, key in keys.items()
            if self._sides[place] is self._sides[0]
        }
        metrics = {self._sides[n].metric_of(key) for keys in self._keys for n, key in keys.items()}
        self.metric = metrics.pop() if len(metrics) == 1 else "score"
        self.rows = [self._row(number, *named) for number, named in enumerate(found)]

    def round_count(self, row: TaskRow) -> int:
        keys = self._keys[row.number].items()
        trials = max(1, *(len(self._sides[place].rows.get(key, ())) for place, key in keys))
        if len(self._sides) > 1:
            return trials
        return -(-trials // _TRIALS_IN_A_ROUND)

    def behind(self, records: RunRecords, most: int) -> tuple[int, list[tuple[TaskPlace, str]]]:
        """Return how many tasks stand behind a figure of the first run, and a line on the first.

        A figure's tasks come with the lowest score first.
        """
        if records.tasks:
            numbers = [self._numbers[records.parts[0], task] for task in records.tasks]
            rows = (self.rows[number] for number in numbers[:most])
            return len(numbers), [(TaskPlace(r.number), f"{r.name}: {r.state}") for r in rows]
        parts = set(records.parts)
        scored = [
            (mean(scores), number)
            for key, number in self._numbers.items()
            if key[0] in parts and (scores := self._sides[0].scores(key, records.score))
        ]
        return len(scored), [
            (TaskPlace(number), f"{self.rows[number].name}: scored {score:.3g}")
            for score, number in nsmallest(most, scored)
        ]

    def _row(self, number: int, scope: str, task: str) -> TaskRow:
        means: list[float | None] = [None] * len(self._sides)
        states: list[State] = []
        tags: dict[str, str] = {}
        scores: list[float] = []
        for place, key in self._keys[number].items():
            run = self._sides[place]
            part, scores = run.contents.parts[key[0]], run.scores(key)
            means[place] = mean(scores) if scores else None
            states.append(run.state(key, run.rows.get(key, ()), part.plan.trials))
            tags.update((name, of[task]) for name, of in part.tags.items() if task in of)
        compared = scores if len(self._sides) == 1 else [m for m in means if m is not None]
        state = min(states, key=WORST_FIRST.index)
        return TaskRow(number, task, scope, tags, means, (), len(set(compared)) > 1, state)

    def _indexes(self, requests: Sequence[ViewRequest]) -> Iterable[int]:
        for row, _ in requests:
            for place, key in self._keys[row.number].items():
                yield from self._sides[place].events.get(key, ())

    def _round(self, row: TaskRow, number: int, events: ByStream, with_text: bool) -> TaskRound:
        columns: list[TaskColumn] = []
        behind: dict[int, Event[Fact]] = {}
        failures: list[FailedAttempt] = []
        for place, key in self._keys[row.number].items():
            run = self._sides[place]
            wanted = set(run.events.get(key, ()))
            own = [event for event in events.get(run.stream, ()) if event.index in wanted]
            behind |= {event.index: event for event in own}
            each = _TRIALS_IN_A_ROUND if len(self._sides) == 1 else 1
            rows = run.rows.get(key, [])[number * each :][:each]
            columns += (self._column(place, key, record, own, with_text) for record in rows)
            if not rows:
                columns.append(TaskColumn(self.systems[place], "missing"))
            if number == 0:
                failures += _failures(self.systems[place], own)
        label = ""
        if len(self._sides) > 1 and self.round_count(row) > 1:
            label = f"Trial {number + 1} of each"
        return TaskRound(number, label, columns, failures, list(behind.values()))

    def _column(
        self, place: int, key: _TaskKey, row: int, events: Sequence[Event[Fact]], with_text: bool
    ) -> TaskColumn:
        run = self._sides[place]
        part = run.contents.parts[key[0]]
        trial = part.trials[row]
        text, recorded_at = AttachedText(lacking=_NOT_KEPT), None
        for event in events:
            if not isinstance(fact := event.fact, ResultsRecorded | RunTranscribed):
                continue
            held = list(zip(fact.tasks, fact.trials, strict=False))
            if (key[1], trial) not in held:
                continue
            if isinstance(fact, ResultsRecorded):
                recorded_at = event.index
            else:
                name = event.attachments.get(str(held.index((key[1], trial))))
                text = read_text(self.audited, name, with_text)
        asked, output = split_record(text)
        scores = {name: part.score(name, row) for name in (run.metric_of(key), *part.score_names)}
        name = self.systems[place]
        if len(self._sides) == 1 and len(run.rows[key]) > 1:
            name = f"Trial {trial}"
        return TaskColumn(
            name,
            run.state(key, [row], 1),
            {metric: score for metric, score in scores.items() if score is not None},
            asked=asked,
            text=output,
            event=recorded_at,
        )


def _failures(system: str, events: Iterable[Event[Fact]]) -> Iterator[FailedAttempt]:
    for event in events:
        if isinstance(event.fact, RunRetried):
            trial = f" at trial {event.fact.trial}" if event.fact.trial else ""
            sentence = f"An attempt of {system}{trial} failed, and the harness made it again."
            yield FailedAttempt(sentence, event.index)
