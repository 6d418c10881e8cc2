"""A campaign of any length that compares three systems, on synthetic questions.

The runner works the first cell. Every other cell has the same three events, with its own
transcript of some 700 bytes, its own latency, token counts and grade.
"""

import tomllib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from evalledger.domain.campaign.cell_events import cell_stream
from evalledger.domain.campaign.systems_plan import SystemsPlan
from evalledger.domain.campaign.trial_events import (
    TRANSCRIPT,
    OutputGraded,
    OutputRecorded,
    TrialStarted,
)
from evalledger.domain.common.canonical import canonical
from evalledger.ledger.format.attachments import Attachment
from evalledger.ledger.write.writer import EventDraft
from evalledger.tools.operations.claims import claim_as_runner
from evalledger.tools.operations.home import Home
from evalledger.tools.operations.ledgers import create_ledger, writing
from evalledger.tools.runners.campaign.files.from_systems import systems_study_of
from evalledger.tools.runners.campaign.files.systems_file import SystemsFile
from evalledger.tools.runners.campaign.runner import run_campaign

SYSTEMS_STUDY = "quiz"
EVENTS_PER_TRIAL = 3
_SYSTEMS = 3
# The default setting of 40 gives 1,000 tasks.
_TASKS_FOR_EACH = 25

_EVALUATION = """\
from evalledger import Evaluation, Task

class Quiz(Evaluation):
    def __init__(self, tasks):
        self.size = tasks

    def tasks(self):
        return [Task(f"q{n}", f"What is {n} + 1?", target=str(n + 1)) for n in range(self.size)]

    def solve(self, task, system, trial):
        return "1"

    def grade(self, task, output):
        return output == task.target
"""
_CAMPAIGN = """\
study = "{study}"
trials = {trials}
systems = [{{ name = "a" }}, {{ name = "b" }}, {{ name = "c" }}]
[evaluation]
class = "quiz.py:Quiz"
parameters = {{ tasks = {tasks} }}
[metrics]
accuracy = {{ range = [0, 1] }}
latency = {{ better = "lower", unit = "s" }}
"""
_WORDS = ["add", "one", "to", "the", "given", "number", "and", "check", "that", "sum", "again"]


def start_systems(location: str, home: Home, room: int, tasks: int) -> None:
    """Open a ledger, plan a comparison with room for that many events, and run its first cell."""
    create_ledger(location, home)
    tasks *= _TASKS_FOR_EACH
    trials = 1 + room // (tasks * _SYSTEMS * EVENTS_PER_TRIAL)
    text = _CAMPAIGN.format(study=SYSTEMS_STUDY, trials=trials, tasks=tasks)
    with TemporaryDirectory() as scratch, writing(location, home) as writer:
        Path(scratch, "quiz.py").write_text(_EVALUATION, "utf-8")
        file = SystemsFile.parse(tomllib.loads(text), "the benchmark")
        study = systems_study_of(file, Path(scratch), [])
        with claim_as_runner(writer.store) as claim:
            run_campaign(writer, study, claim, shard=(0, tasks * _SYSTEMS * trials))


@dataclass(frozen=True)
class Trials:
    """The cells that a started comparison still lacks."""

    plan: SystemsPlan
    worker: str
    refs: Mapping[str, Sequence[str]]
    """What the runner's own start cited."""
    done: int
    events_per_cell = EVENTS_PER_TRIAL

    def __iter__(self) -> Iterator[list[EventDraft]]:
        return map(self._cell, range(self.done, len(self.plan.cells)))

    def _cell(self, position: int) -> list[EventDraft]:
        cell, random = self.plan.cells.cell_at(position), Random(position)
        stream = cell_stream(self.plan.campaign_id, cell)
        transcript = {
            "input": {"query": " ".join(random.choices(_WORDS, k=40))},
            "target": str(position),
            "output": " ".join(random.choices(_WORDS, k=100)),
            "trace": None,
        }
        output = OutputRecorded(
            attempt=1,
            metrics={"latency": round(random.uniform(0.2, 9), 6)},
            usage={"input_tokens": random.randrange(900), "output_tokens": random.randrange(900)},
            timed=True,
        )
        grade = OutputGraded(attempt=1, scores={"accuracy": float(random.random() < 0.7)})
        return [
            EventDraft(stream, TrialStarted.of(cell, 1, self.worker), self.refs),
            EventDraft(
                stream, output, {}, {TRANSCRIPT: Attachment.erasable(canonical(transcript))}
            ),
            EventDraft(stream, grade),
        ]
