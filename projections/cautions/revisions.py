"""Runs that look better than a version which they supersede, because results were replaced.

A version that only adds records or scores, as the log of a live run does, draws no caution.
"""

from collections.abc import Container, Iterator, Mapping, Sequence

from ...domain.run.aggregate import PREFIX, Run
from ...domain.run.cautions import SUPERSEDED
from ...domain.run.part import Part
from ...ledger.audit.audited import Audited
from ...ledger.findings import Finding
from ...ledger.format.names import StreamName
from ..common.document import counted
from .retractions import better_mean, recorded_contents
from .rules import REVISED


def revision_cautions(runs: Mapping[str, Run], audited: Audited) -> Iterator[Finding]:
    """Warn of each run's newest version that betters any earlier one. The rest are superseded."""
    earlier_of = {
        stream: PREFIX + run.opened.supersedes
        for stream, run in runs.items()
        if run.opened and run.opened.supersedes and stream not in audited.failed_streams
    }
    superseded = {earlier for stream, earlier in earlier_of.items() if runs[stream].closed}
    for newest in earlier_of:
        if runs[newest].closed and newest not in superseded:
            versions = _versions_before(newest, earlier_of)
            differing = [each for each in versions if _may_differ(runs[each], runs[newest])]
            yield from (each.at(None, newest) for each in _revised(newest, differing, audited))


def names_version_among(finding: Finding, run_ids: Container[str]) -> bool:
    """Say whether a finding is a caution about an earlier or later version among these runs."""
    return (
        finding.rule in (REVISED, SUPERSEDED)
        and finding.other is not None
        and finding.other in run_ids
    )


def _versions_before(stream: str, earlier_of: Mapping[str, str]) -> Iterator[str]:
    # A version that passed the audit cites the one before it, so this cannot go round in a circle.
    while stream in earlier_of:
        stream = earlier_of[stream]
        yield stream


def _may_differ(earlier: Run, later: Run) -> bool:
    """Say, without reading any record, whether a figure that both have could have changed."""
    if earlier.totals is None or later.totals is None:
        return True
    old = {each.figure.title: each.outcome for each in earlier.totals.measures}
    return any(old.get(m.figure.title, m.outcome) != m.outcome for m in later.totals.measures)


def _revised(newest: str, versions: Sequence[str], audited: Audited) -> Iterator[Finding]:
    """Name the latest of these versions that the newest one betters."""
    if not versions:
        return
    parts = recorded_contents(newest, audited).parts
    for stream in versions:
        for count, gain in _gains(recorded_contents(stream, audited).parts, parts):
            earlier = StreamName(stream).subject
            yield REVISED.broken(
                f"it changes or drops {counted(count, 'result')} of its earlier version "
                f"{earlier}, and {gain}",
                count,
            ).naming(earlier)
            return


def _gains(before: Sequence[Part], after: Sequence[Part]) -> Iterator[tuple[int, str]]:
    """Describe each mean that may be better, with the number of results that were replaced."""
    earlier = {part.plan.name: part for part in before}
    for part in (each for each in after if each.plan.name in earlier):
        old_part = earlier[part.plan.name]
        for name in (each for each in part.score_names if each in old_part.score_names):
            old, new = _results(old_part, name), _results(part, name)
            replaced = len(old.items() - new.items())
            if not replaced or not new:
                continue
            # An error counts as 0, so that running only the failed trials again shows too.
            old_scores, new_scores = ([each or 0.0 for each in own.values()] for own in (old, new))
            if gain := better_mean(name, old_scores, new_scores):
                yield replaced, gain


def _results(part: Part, name: str) -> dict[tuple[str, str], float | None]:
    """Return the score of each trial that has one, and None for each that ended in an error."""
    rows = enumerate(zip(part.tasks, part.trials, part.column(name), strict=True))
    return {
        (task, trial): score
        for row, (task, trial, score) in rows
        if score is not None or row in part.errors
    }
