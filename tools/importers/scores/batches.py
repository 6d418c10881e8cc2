"""A run as facts, each small enough for one event's body."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TypeVar

import orjson

from ....domain.common.redaction import scrub
from ....domain.run.events import (
    ResultsRecorded,
    RunExcluded,
    RunListed,
    RunMeasured,
    RunMeasuredWithMethods,
    RunPlanned,
    RunSkipped,
    RunTagged,
    RunTranscribed,
)
from ....domain.run.part import Part
from ....domain.run.values import Measure, MeasureWithMethod, stored
from ....ledger.errors import InputError
from ....ledger.format.attachments import Attachment
from ....ledger.format.leaf import MAX_BODY
from ....ledger.rules.aggregate import Fact

F = TypeVar("F", bound=Fact)

# The rest of a body is its origin, stream, digests and time.
_ROOM = MAX_BODY - 2048
_ATTACHMENT_NAME = 90


def plan_facts(parts: Sequence[Part]) -> Iterator[Fact]:
    """Yield the facts that plan the parts and list their tasks."""
    yield from _batched(len(parts), lambda a, b: RunPlanned(parts=[p.plan for p in parts[a:b]]))
    for index, part in enumerate(parts):
        yield from _listed(index, list(part.listed))


def results_facts(
    index: int, part: Part, kind: type[ResultsRecorded] = ResultsRecorded
) -> Iterator[ResultsRecorded]:
    """Yield the facts that hold the records of the part with this index."""

    def batch(start: int, end: int) -> ResultsRecorded:
        rows = range(start, end)
        contents = [part.contents.get(row) for row in rows] if part.contents else []
        graders = [part.graders.get(row) for row in rows] if part.graders else []
        return kind(
            part=index,
            tasks=part.tasks[start:end],
            trials=part.trials[start:end],
            scores={n: [stored(part.score(n, row)) for row in rows] for n in part.score_names},
            errors=[row - start for row in rows if row in part.errors],
            contents=contents,
            graders=graders,
        )

    return _batched(len(part), batch)


def result_fact(
    task: str,
    trial: str,
    scores: Mapping[str, float | None],
    *,
    error: bool,
    content: str | None,
    grader: str | None,
) -> ResultsRecorded:
    """Return the fact that holds one record of the first part, as a live run writes it."""
    fact = ResultsRecorded(
        part=0,
        tasks=[task],
        trials=[trial],
        scores={name: [stored(score)] for name, score in scores.items()},
        errors=[0] if error else [],
        contents=[] if content is None else [content],
        graders=[] if grader is None else [grader],
    )
    if (size := _size_of(fact)) > _ROOM:
        raise _too_large(fact, size)
    return fact


def transcript_facts(
    index: int, part: Part, transcripts: Sequence[tuple[int, object]]
) -> Iterator[tuple[Fact, dict[str, Attachment]]]:
    """Take rows with their transcripts; yield facts with their attachments."""

    def batch(start: int, end: int) -> RunTranscribed:
        rows = [row for row, _ in transcripts[start:end]]
        return RunTranscribed(
            part=index,
            tasks=[part.tasks[row] for row in rows],
            trials=[part.trials[row] for row in rows],
        )

    texts = (json.dumps(scrub(transcript)).encode() for _, transcript in transcripts)
    for fact in _batched(len(transcripts), batch, _ATTACHMENT_NAME):
        yield fact, {str(at): Attachment.erasable(next(texts)) for at in range(len(fact.tasks))}


def figure_facts(measures: Sequence[Measure]) -> Iterator[Fact]:
    """Yield the facts that hold these figures."""
    if any(each.figure.formula.method for each in measures):
        later = list(map(MeasureWithMethod.of, measures))
        return _batched(len(later), lambda a, b: RunMeasuredWithMethods(measures=later[a:b]))
    return _batched(len(measures), lambda a, b: RunMeasured(measures=list(measures[a:b])))


def tag_facts(index: int, part: Part) -> Iterator[Fact]:
    """Yield the facts that hold the tags of the part with this index."""
    for name, tags in part.tags.items():
        yield from _tagged(index, name, list(tags.items()))


def left_out_facts(index: int, part: Part) -> Iterator[Fact]:
    """Yield the facts that name the skipped and the excluded trials of a part."""
    keys = [list(key) for key in sorted(part.skipped)]
    yield from _batched(len(keys), lambda a, b: RunSkipped(part=index, trials=keys[a:b]))
    for score, excluded in part.excluded.items():
        yield from _excluded(index, score, [list(key) for key in sorted(excluded)])


def _excluded(index: int, score: str, keys: list[list[str]]) -> Iterator[Fact]:
    return _batched(len(keys), lambda a, b: RunExcluded(part=index, score=score, trials=keys[a:b]))


def _tagged(index: int, name: str, tags: list[tuple[str, str]]) -> Iterator[Fact]:
    return _batched(len(tags), lambda a, b: RunTagged(part=index, name=name, tags=dict(tags[a:b])))


def _listed(index: int, tasks: list[str]) -> Iterator[Fact]:
    return _batched(len(tasks), lambda a, b: RunListed(part=index, tasks=tasks[a:b]))


def _batched(count: int, batch: Callable[[int, int], F], extra: int = 0) -> Iterator[F]:
    """Cover ``count`` items with facts, sizing each by the last. ``extra`` is bytes an item."""
    start, step = 0, 256
    while start < count:
        end = min(count, start + step)
        fact = batch(start, end)
        size = _size_of(fact) + extra * (end - start)
        step = max(1, int((end - start) * 0.95 * _ROOM / size))
        if size <= _ROOM:
            start = end
            yield fact
        elif end - start == 1:
            raise _too_large(fact, size)


def _size_of(fact: Fact) -> int:
    return len(orjson.dumps(fact.plain()))


def _too_large(fact: Fact, size: int) -> InputError:
    return InputError(
        f"one entry of {fact.TYPE} takes {size:,} bytes, and an event holds "
        f"{MAX_BODY:,}; record fewer scores for each task, or split the run"
    )
