"""``events.jsonl``: each attempt at each cell, and where that disagrees with the index.

No digest covers this file. A disagreement therefore shows that something was lost or changed, but
not which side is right.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Literal

from pydantic import ConfigDict

from ....domain.common.redaction import redact
from ....domain.formats.agentinputlab.types import Prose, Sha, Version1
from ....ledger.errors import InputError
from ....ledger.format.model import Frozen
from ..source import Source
from .layout import JOURNAL, member
from .results import Timestamp


class _JournalFailure(Frozen):
    model_config = ConfigDict(extra="ignore")
    category: Prose
    message: Prose


class _Line(Frozen):
    model_config = ConfigDict(extra="ignore")
    schema_version: Version1
    event: Literal["cell_started", "cell_finished", "cell_aborted"]
    timestamp_utc: Timestamp
    cell_id: Sha
    status: str | None = None
    failure: _JournalFailure | None = None


@dataclass
class JournalAttempt:
    """One attempt at a cell, as the run's log tells it."""

    started_at: str | None
    """None if the log lacks the start."""
    end: Literal["finished", "aborted", "interrupted"] = "interrupted"
    category: str = "unknown"
    message: str = "no cause was logged"


@dataclass
class RunJournal:
    """The attempts that a run's log tells of, and the lines that could not be read."""

    attempts: dict[str, list[JournalAttempt]] = field(default_factory=lambda: defaultdict(list))
    """By cell id, oldest first."""
    problems: list[str] = field(default_factory=list[str])

    def disagreements(self, planned: Collection[str], indexed: Collection[str]) -> Iterator[str]:
        """Describe each cell on which the log disagrees with the plan or the index."""
        for cell_id in sorted({*self.attempts, *indexed}):
            attempts = self.attempts.get(cell_id, [])
            finishes = sum(attempt.end == "finished" for attempt in attempts)
            cell = f"cell {cell_id[:12]}"
            if cell_id not in planned:
                yield f"{JOURNAL} names {cell}, which this run does not plan"
            elif finishes > 1:
                yield f"{cell} finished {finishes} times, so a result was dropped and run again"
            elif finishes and cell_id not in indexed:
                yield f"{cell} finished, but the index has no result for it"
            elif cell_id in indexed and not finishes:
                yield f"{cell} has a result, but {JOURNAL} does not say that it finished"
            elif finishes and attempts[-1].end != "finished":
                yield f"{cell} was started again after it had finished"
            elif any(attempt.started_at is None for attempt in attempts):
                yield f"{JOURNAL} lacks the start of an attempt at {cell}"

    def add(self, line: _Line) -> None:
        """Apply one line of the log."""
        attempts = self.attempts[line.cell_id]
        if line.event == "cell_started":
            attempts.append(JournalAttempt(line.timestamp_utc))
            return
        if not attempts or attempts[-1].end != "interrupted":
            attempts.append(JournalAttempt(None))
        attempt, failure = attempts[-1], line.failure
        if line.event == "cell_finished" and line.status == "succeeded":
            attempt.end = "finished"
        else:
            attempt.end = "aborted"
            if failure:
                attempt.category = redact(failure.category, 100)
                attempt.message = redact(failure.message)


def read_journal(run: Source) -> RunJournal:
    """Read the log, if there is one. A run that started no cell has none."""
    journal, file = RunJournal(), member(run, JOURNAL)
    if file is None:
        return journal
    with file.open() as stream:
        for number, text in enumerate(stream, 1):
            try:
                if text.strip():
                    journal.add(_Line.from_json(text, f"{JOURNAL}, line {number}"))
            except InputError as error:
                journal.problems.append(str(error))
    return journal
