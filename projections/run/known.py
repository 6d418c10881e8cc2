"""The tasks of many runs, by which related work is found, without reading every run again.

A closed run's state has one digest of its task ids, and one of what they asked. Runs that agree in
both have the same tasks, so only one of them is read, and the stored view keeps what was read.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from ...domain.run.aggregate import PREFIX, RUN, Run
from ...domain.run.events import ResultsRecorded, RunExtended, RunListed
from ...domain.run.totals import task_ids_of
from ...ledger.audit.audited import Audited
from ...ledger.rules.aggregate import Undecidable
from ..cautions.runs import run_name
from ..common.known_tasks import KnownTasks
from ..common.subjects import Subject, TasksOfSome

# The runs quiz, quiz2 and quiz-retry are likely to be of one benchmark.
_SAYS_AGAIN = re.compile(r"(?<=.)(-(v|try|retry|run|rerun|attempt|again|final))?[-.\d]*$")


class _TaskSet(NamedTuple):
    ids: set[str]
    digests: set[str]
    """Of what the tasks asked. Events hold these themselves, so no erasure takes them away."""


def tasks_of_runs(subjects: Sequence[Subject], audited: Audited) -> Iterator[TasksOfSome]:
    """Yield the tasks of runs that passed the audit, once for all runs that have the same."""
    runs: dict[str, Run] = {}
    for subject in subjects:
        with suppress(Undecidable):
            runs[subject.id] = audited.context.state(RUN, PREFIX + subject.id)
    alike: defaultdict[str, list[str]] = defaultdict(list)
    for run_id, run in runs.items():
        if run.totals is None:
            parts = run.facts.contents.parts
            digests = {each for part in parts for each in part.contents.values()}
            yield from _named(_TaskSet(task_ids_of(parts), digests), [run_id], runs)
        else:
            alike[f"tasks {run.totals.task_ids} {run.content}"].append(run_id)
    view, unread = audited.view, dict[str, str]()
    for name, run_ids in alike.items():
        # The name holds the digests of the whole value, so the value needs no other basis.
        if view and (stored := view.get(name, None)) is not None:
            yield from _named(_TaskSet(*stored), run_ids, runs)
        else:
            unread[PREFIX + run_ids[0]] = name
    for stream, tasks in _read(list(unread), audited):
        if view:
            view.put([(unread[stream], None, tuple(tasks))])
        yield from _named(tasks, alike[unread[stream]], runs)


def _read(streams: Sequence[str], audited: Audited) -> Iterator[tuple[str, _TaskSet]]:
    """Read the tasks of some runs in one pass, and let go of each run at its last event."""
    if not streams:
        return
    ends = {audited.newest(stream)[1][-1] for stream in streams}
    reading: defaultdict[str, _TaskSet] = defaultdict(lambda: _TaskSet(set(), set()))
    for event in audited.events(*streams):
        fact, tasks = event.fact, reading[event.stream]
        if isinstance(fact, RunListed | RunExtended | ResultsRecorded):
            tasks.ids.update(fact.tasks)
        if isinstance(fact, ResultsRecorded):
            tasks.digests.update(filter(None, fact.contents or ()))
        if event.index in ends:
            yield event.stream, reading.pop(event.stream)


def _named(
    tasks: _TaskSet, run_ids: Sequence[str], runs: Mapping[str, Run]
) -> Iterator[TasksOfSome]:
    """Add to some runs' tasks the harness and the benchmark, in which those runs may differ."""
    groups: defaultdict[tuple[str, tuple[str, ...]], list[str]] = defaultdict(list)
    for run_id in run_ids:
        groups[_harness_and_mark(run_id, runs[run_id])].append(run_id)
    for (harness, mark), members in groups.items():
        contents = {harness: tasks.digests} if tasks.digests else {}
        yield TasksOfSome(members, KnownTasks(tasks.ids, contents, {mark} if mark else set()))


def _harness_and_mark(run_id: str, run: Run) -> tuple[str, tuple[str, ...]]:
    opened = run.opened
    if opened is None:
        return "", ()
    harness = opened.conditions.get("harness", opened.format)
    if benchmark := opened.settings.get("task") or opened.conditions.get("domain"):
        return harness, ("benchmark", harness, benchmark)
    if opened.mode == "live":
        return harness, ("run", _SAYS_AGAIN.sub("", run_name(run_id)))
    return harness, ()
