"""The cautions about runs, from an audit's states or from a receipt's events."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from itertools import combinations, product
from typing import Any

from ...domain.run import cautions
from ...domain.run.aggregate import PREFIX, RUN, Run, unfinished
from ...domain.run.events import RunOpened
from ...domain.run.metrics import means
from ...domain.run.totals import sample_of, task_ids_of
from ...domain.run.values import PASS_MARK
from ...ledger.findings import Finding
from ...ledger.format.names import StreamName
from ...ledger.rules.aggregate import Event
from .tasks import plain_name, related_caution, sharing


def run_cautions(runs: Mapping[str, Run]) -> Iterator[Finding]:
    """Yield the cautions about every run of a ledger, given their states by stream."""
    successors = _successors({name: run for name, run in runs.items() if run.closed})
    attempts = other_runs(runs)
    for stream, run in runs.items():
        found = list(run.cautions)
        if stream in successors:
            found.append(cautions.superseded(successors[stream]))
        found += related_caution(attempts[stream])
        yield from (each.at(None, stream) for each in found)


def other_runs(runs: Mapping[str, Run]) -> dict[str, list[str]]:
    """Return, by stream, the other attempts at a run. Its own versions are not among them."""
    related = sharing({name: _marks(name, run) for name, run in runs.items()})
    return {
        stream: [other for other in others if _lineage(runs[other]) != _lineage(runs[stream])]
        for stream, others in related.items()
    }


def run_cautions_in(events: Iterable[Event[Any]]) -> Iterator[Finding]:
    """Yield the cautions about the runs among a receipt's events."""
    runs: defaultdict[str, Run] = defaultdict(Run)
    for event in events:
        if isinstance(event.fact, tuple(RUN.facts)):
            runs[event.stream] = RUN.evolve(runs[event.stream], event)
    successors = _successors(runs)
    for stream, run in runs.items():
        # A receipt holds just the opening of the versions before and after its own.
        if run.closed is None and not run.facts.contents.parts:
            continue
        found = [*run.cautions, *unfinished(stream, run)]
        if stream in successors:
            found.append(cautions.superseded(successors[stream]))
        yield from (each.at(None, stream) for each in found)


def run_name(run_id: str) -> str:
    """Return the name that a run was given: its id without the digits that make it unique."""
    words = run_id.split("-")
    is_numbered = len(words) > 2 and len(words[-1]) < 12
    return "-".join(words[: -2 if is_numbered else -1])


def _successors(runs: Mapping[str, Run]) -> dict[str, str]:
    return {
        PREFIX + run.opened.supersedes: StreamName(stream).subject
        for stream, run in runs.items()
        if run.opened and run.opened.supersedes
    }


def _lineage(run: Run) -> str | None:
    return run.opened.lineage if run.opened else None


def _marks(stream: str, run: Run) -> list[Hashable]:
    """Return what makes two runs attempts at one thing. Runs of other systems are comparisons."""
    opened = run.opened
    if opened is None:
        return []
    system, marks = plain_name(opened.system), list[Hashable]()
    if opened.mode == "live":
        marks.append(("name", system, run_name(StreamName(stream).subject)))
    if run.content is not None and system:
        marks.append(("content", system, run.content))
    # The digest of content is of all tasks together, so leaving one out would change it.
    if system and (benchmark := opened.settings.get("task")):
        marks.append(("benchmark", system, benchmark))
    elif run.content is None:
        marks += _marks_by_id(opened, run)
    return marks


def _marks_by_id(opened: RunOpened, run: Run) -> Iterator[Hashable]:
    """Know a run whose tasks have no content by its systems, conditions, scores and task ids.

    It takes two shared ids, since unrelated benchmarks may have one in common.
    """
    if run.totals is None:  # It may have been killed because it went badly.
        parts = run.facts.contents.parts
        figures, sample = means(parts), sample_of(task_ids_of(parts))
    else:
        figures, sample = [each.figure for each in run.totals.measures], run.totals.sampled_ids
    named = [opened.system] if opened.system else [each.labels.get("system") for each in figures]
    systems = frozenset(map(plain_name, filter(None, named)))
    # A table calls every score "score", and names its column among the settings.
    scores = {(each.formula.score, opened.settings.get("score column")) for each in figures}
    # To try another pass mark on the same scores is to try again.
    conditions = frozenset(each for each in opened.conditions.items() if each[0] != PASS_MARK)
    for score, ids in product(scores, combinations(sample, 2)) if systems else ():
        yield ("ids", systems, conditions, score, ids)
