"""The tasks of a campaign that compares systems. A round is one trial."""

import re
from collections.abc import Sequence

from ...domain.campaign.cell_state import Start
from ...domain.campaign.systems_plan import SystemsPlan
from ...domain.campaign.trial_events import TRANSCRIPT, OutputRecorded
from ...ledger.audit.audited import Audited
from ...ledger.rules.aggregate import Event, Fact
from ..common.subjects import Subject
from .campaigns import CampaignTasks, RoundScores, given_fields
from .model import ByStream, FailedAttempt, TaskColumn, TaskPlace, TaskRound, TaskRow, TextSection
from .text import AttachedText, read_text, split_record


class SystemsTasks(CampaignTasks):
    """Each system beside the baseline, for every task and trial."""

    def __init__(self, plan: SystemsPlan, subject: Subject, audited: Audited) -> None:
        self._plan = plan
        self.systems, self.metric = plan.cells.systems, plan.metrics[0].name
        self.has_baseline = len(self.systems) > 1
        self._sign = 1 if plan.metrics[0].better == "higher" else -1
        tasks = sorted(plan.tasks, key=lambda task: _in_counting_order(task.id))
        self._numbers = {task.id: number for number, task in enumerate(tasks)}
        super().__init__(subject, audited)
        cells = plan.trials * len(self.systems)
        self.rows = [
            self._row(number, task.id, "", task.tags, cells) for number, task in enumerate(tasks)
        ]

    def round_count(self, row: TaskRow) -> int:
        return self._plan.trials

    def _place(self, start: Start) -> TaskPlace:
        return TaskPlace(self._numbers[start.unit], start.seed)

    def _scores(self, streams: Sequence[str]) -> RoundScores:
        scores = {
            cell.started.model_slot: cell.scores[self.metric]
            for cell in map(self._cells.__getitem__, streams)
            if cell.started and cell.scores and self.metric in cell.scores
        }
        baseline = scores.get(self.systems[0])
        if baseline is None:
            return {system: (score, None) for system, score in scores.items()}
        return {name: (score, self._sign * (score - baseline)) for name, score in scores.items()}

    def _round(self, row: TaskRow, number: int, events: ByStream, with_text: bool) -> TaskRound:
        streams = self._streams_in(row, number)
        results = self._scores(streams)
        starts = ((stream, self._cells[stream].started) for stream in streams)
        stream_of = {start.model_slot: stream for stream, start in starts if start}
        columns: list[TaskColumn] = []
        failures: list[FailedAttempt] = []
        for system in self.systems:
            if (stream := stream_of.get(system)) is None:
                columns.append(TaskColumn(system, "missing", is_baseline=self._is_baseline(system)))
                continue
            _, change = results.get(system, (None, None))
            columns.append(self._column(system, stream, events[stream], change, with_text))
            failures += self._failures(f" of {system}", events[stream], with_text)
        own = sorted((e for stream in streams for e in events[stream]), key=lambda e: e.index)
        label = f"Trial {number}" if self._plan.trials > 1 else ""
        return TaskRound(number, label, columns, failures, own)

    def _is_baseline(self, system: str) -> bool:
        return self.has_baseline and system == self.systems[0]

    def _column(
        self,
        system: str,
        stream: str,
        events: Sequence[Event[Fact]],
        change: float | None,
        with_text: bool,
    ) -> TaskColumn:
        scores = self._cells[stream].scores or {}
        usage: dict[str, float] = {}
        asked: list[TextSection] = []
        text: list[TextSection] = []
        for event in events:
            if isinstance(event.fact, OutputRecorded):
                usage = dict(event.fact.usage)
                transcript = read_text(self.audited, event.attachments.get(TRANSCRIPT), with_text)
                asked, text = _sections(transcript)
        return TaskColumn(
            system,
            self._state(stream),
            {name: scores[name] for name in self._plan.metrics_by_name if name in scores},
            usage,
            self._is_baseline(system),
            change if self.has_baseline else None,
            asked,
            text,
            events[-1].index,
        )


def _in_counting_order(task_id: str) -> str:
    """Return a key that puts t2 before t10. A plan has its tasks in alphabetical order."""
    return re.sub("[0-9]+", lambda digits: digits[0].zfill(20), task_id)


def _sections(transcript: AttachedText) -> tuple[list[TextSection], list[TextSection]]:
    """Split a cell's transcript into what was asked and what came of it."""
    given, output = transcript.section("Input", "input"), transcript.section("Output", "output")
    if transcript.lacking:
        return [given], [output]
    if not given.value:  # A command's harness wrote it, in a form of its own.
        return split_record(AttachedText(output.value))
    asked, text = [TextSection("Input", given_fields(given.value))], [output]
    if (target := transcript.section("Expected", "target")).value is not None:
        asked.append(target)
    if (trace := transcript.section("Trace", "trace")).value is not None:
        text.append(trace)
    return asked, text
