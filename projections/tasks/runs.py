"""The tasks of runs: the trials of one run side by side, or several runs side by side."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from heapq import nsmallest

from ...domain.common.arithmetic import mean
from ...domain.run.aggregate import PREFIX
from ...domain.run.contents import Contents
from ...domain.run.events import ResultsRecorded, RunRetried, RunTranscribed
from ...domain.run.part import Part
from ...ledger.audit.audited import Audited
from ...ledger.rules.aggregate import Event, Fact
from ..common.links import RunRecords
from ..common.pictures import State
from ..common.retracted import Retracted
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
_NOT_KEPT = "No text was kept. To add it, import the file again with --keep-text."

_TaskKey = tuple[int, str]
"""The number of a part, and a task's id."""


class _RunIndex:
    """Where one run holds the records, transcripts and failed attempts of each task."""

    def __init__(self, run_id: str, audited: Audited) -> None:
        self.stream = PREFIX + run_id
        self.contents = Contents()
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
        """``runs`` has the id of each, and the name under which to show it."""
        self.audited, self.systems = audited, [name for _, name in runs]
        self._runs = [_RunIndex(run_id, audited) for run_id, _ in runs]
        found: dict[tuple[str, str], dict[int, _TaskKey]] = {}
        for place, run in enumerate(self._runs):
            parts = run.contents.parts
            for number, part in enumerate(parts):
                scope = (part.plan.name or str(number)) if len(parts) > 1 else ""
                for task in part.listed | part.tried:
                    found.setdefault((scope, task), {})[place] = (number, task)
        self._keys = list(found.values())
        """For each task, where each run that planned it has it."""
        self._numbers = {keys[0]: number for number, keys in enumerate(self._keys) if 0 in keys}
        metrics = {self._runs[n].metric_of(key) for keys in self._keys for n, key in keys.items()}
        self.metric = metrics.pop() if len(metrics) == 1 else "score"
        self.rows = [self._row(number, *named) for number, named in enumerate(found)]

    def round_count(self, row: TaskRow) -> int:
        keys = self._keys[row.number].items()
        trials = max(1, *(len(self._runs[place].rows.get(key, ())) for place, key in keys))
        if len(self._runs) > 1:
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
        parts, run = set(records.parts), self._runs[0]
        scored = [
            (mean(scores), number)
            for key, number in self._numbers.items()
            if key[0] in parts and (scores := run.scores(key, records.score))
        ]
        return len(scored), [
            (TaskPlace(number), f"{self.rows[number].name}: scored {score:.3g}")
            for score, number in nsmallest(most, scored)
        ]

    def _row(self, number: int, scope: str, task: str) -> TaskRow:
        means: list[float | None] = [None] * len(self._runs)
        states: list[State] = []
        tags: dict[str, str] = {}
        scores: list[float] = []
        for place, key in self._keys[number].items():
            run = self._runs[place]
            part, scores = run.contents.parts[key[0]], run.scores(key)
            means[place] = mean(scores) if scores else None
            states.append(run.state(key, run.rows.get(key, ()), part.plan.trials))
            tags.update((name, of[task]) for name, of in part.tags.items() if task in of)
        compared = scores if len(self._runs) == 1 else [m for m in means if m is not None]
        state = min(states, key=WORST_FIRST.index)
        return TaskRow(number, task, scope, tags, means, (), len(set(compared)) > 1, state)

    def _indexes(self, requests: Sequence[ViewRequest]) -> Iterable[int]:
        for row, _ in requests:
            for place, key in self._keys[row.number].items():
                yield from self._runs[place].events.get(key, ())

    def _round(self, row: TaskRow, number: int, events: ByStream, with_text: bool) -> TaskRound:
        columns: list[TaskColumn] = []
        behind: list[Event[Fact]] = []
        failures: list[FailedAttempt] = []
        for place, key in self._keys[row.number].items():
            run = self._runs[place]
            wanted = set(run.events.get(key, ()))
            own = [event for event in events.get(run.stream, ()) if event.index in wanted]
            behind += own
            each = _TRIALS_IN_A_ROUND if len(self._runs) == 1 else 1
            rows = run.rows.get(key, [])[number * each :][:each]
            columns += (self._column(place, key, record, own, with_text) for record in rows)
            if not rows:
                columns.append(TaskColumn(self.systems[place], "missing"))
            if number == 0:
                failures += _failures(self.systems[place], own)
        label = f"Trial {number + 1} of each" if len(self._runs) > 1 else ""
        return TaskRound(number, label, columns, failures, behind)

    def _column(
        self, place: int, key: _TaskKey, row: int, events: Sequence[Event[Fact]], with_text: bool
    ) -> TaskColumn:
        run = self._runs[place]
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
        if len(self._runs) == 1 and len(run.rows[key]) > 1:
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
