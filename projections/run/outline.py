"""A run in brief, from its state."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial

from ...domain.run.aggregate import PREFIX, RUN, Run
from ...domain.run.assessment import REMARKS, STOPPED, abbreviate_list
from ...domain.run.contents import Contents
from ...domain.run.events import RunOpened
from ...domain.run.metrics import means, measure_all
from ...domain.run.part import Part
from ...domain.run.printed import print_like
from ...domain.run.totals import RunTotals
from ...domain.run.values import Figure, Measure
from ...ledger.audit.audited import Audited
from ...ledger.findings import Weight
from ..cautions.runs import run_name
from ..common.retracted import Retracted
from ..common.subjects import Outline, Subject, SystemScore
from ..common.synthetic import set_as_synthetic

# The settings in which importers, and users of ``record``, give a harness's version.
_VERSION_SETTINGS = (
    "harness version",
    "harness_version",
    "inspect_ai",
    "lm_eval_version",
    "git_commit",
)
_SHOWN = 2
# By rule, each warning about a run's results in a few words. Its report has the whole message.
_WARNINGS = {
    "results.skipped": "trials were skipped",
    "results.errored": "some tries ended in an error",
    "results.unscored": "some tries have no score",
    "results.infinite": "some scores are infinite",
    "results.subset": "only part of the data set was run",
    "results.stopped": "it stopped early",
    "results.header": "its header disagrees with its records",
    "results.submission": "its submission describes another run",
    "results.edited": "scores were edited",
    "results.repeated": "a task is listed twice",
    "results.outside": "some tasks were not asked for",
    "results.doubt": "its table may hold a slip",
}


def contents_of(run_id: str, audited: Audited) -> Contents:
    """Fold a run's events. A run without figures, as an open one is, gets each score's mean."""
    return contents_of_all([run_id], audited)[run_id]


def contents_of_all(run_ids: Sequence[str], audited: Audited) -> dict[str, Contents]:
    """Fold the events of several runs, in one pass over the ledger."""
    folded = {PREFIX + run_id: Contents() for run_id in run_ids}
    for event in audited.events(*folded) if folded else ():
        folded[event.stream].apply(event.fact)
    for contents in folded.values():
        if not contents.measures:
            contents.measures = measure_all(means(contents.parts), contents.parts)
    return {stream.removeprefix(PREFIX): contents for stream, contents in folded.items()}


def totals_of(run: Run) -> RunTotals:
    """Return a run's totals: those kept at its close, or those of its records so far."""
    return run.totals or RunTotals.of(run.facts.contents)


def run_outline(subject: Subject, audited: Audited) -> Outline:
    """Describe a run in brief. Its events are read only if some of its tasks were retracted."""
    run = audited.context.state(RUN, PREFIX + subject.id)
    opened = run.opened
    if opened is None:
        return Outline("")
    totals, retracted = totals_of(run), Retracted.of(audited, *subject.streams)
    standing, left = totals.measures, ""
    if retracted.whole:
        standing = []
    elif retracted.events:
        standing = measures_without(retracted, contents_of(subject.id, audited))
        left = _first_figures(standing)
    headline = _first_figures(totals.measures) or "no scores"
    if totals.verdict != "passed":
        headline += f" (these results: {totals.verdict})"
    elif warnings := _warnings(run, totals):
        headline += f" (with warnings: {abbreviate_list(warnings, _SHOWN)})"
    if opened.system:
        headline = f"{opened.system}: {headline}"
    settings = opened.settings | opened.conditions
    systems = (system_of(each.figure, opened.system) for each in totals.measures)
    return Outline(
        retracted.qualified(headline, left),
        recorded=run.opened_at,
        started=_stated_start(opened),
        study=_study_of(subject.id, opened),
        systems=list(filter(None, dict.fromkeys([opened.system, *systems]))),
        harness=opened.conditions.get("harness", opened.format),
        harness_version=next(filter(None, map(settings.get, _VERSION_SETTINGS)), None),
        tasks=totals.tasks,
        synthetic=is_synthetic(opened),
        scores=_first_scores(standing, opened),
    )


def measures_without(retracted: Retracted, contents: Contents) -> list[Measure]:
    """Compute each figure again, as if the retracted tasks had never been planned."""
    figures = (each.figure.model_copy(update={"stated": None}) for each in contents.measures)
    return measure_all(figures, parts_without(retracted, contents))


def parts_without(retracted: Retracted, contents: Contents) -> list[Part]:
    """Return a run's parts without the tasks that were retracted by name."""
    return [part.without(partial(retracted.has_task, part.plan.name)) for part in contents.parts]


def system_of(figure: Figure, stated: str) -> str:
    """Name the system that a figure is of, given the one that its run states. It may be "".

    A table names its systems in a column, or else by the headings of its columns of scores.
    """
    return figure.labels.get("system") or stated or figure.labels.get("column", "")


def _warnings(run: Run, totals: RunTotals) -> list[str]:
    """Give each warning about a run's results in a few words."""
    rules = [REMARKS[each.topic] for each in run.closed.remarks] if run.closed else []
    if run.closed and run.closed.ending != "finished":
        rules.append(STOPPED)
    remarked = (rule.id for rule in rules if rule.weight is Weight.WARNS)
    return [_WARNINGS.get(rule, rule) for rule in dict.fromkeys([*totals.warnings, *remarked])]


def is_synthetic(opened: RunOpened) -> bool:
    """Say whether a run's settings or conditions call its tasks synthetic."""
    return set_as_synthetic(opened.settings | opened.conditions)


def first_measures(measures: Iterable[Measure], opened: RunOpened) -> dict[str, Measure]:
    """Return, by system, its first figure that the records give a finite number for."""
    first: dict[str, Measure] = {}
    for each in measures:
        if isinstance(each.outcome.recomputed, float):
            first.setdefault(system_of(each.figure, opened.system), each)
    return first


def metric_name(measure: Measure, system: str) -> str:
    """Name a figure without the label that names its system."""
    labels = [label for label in measure.figure.labels.values() if label != system]
    return measure.figure.name + (f" ({', '.join(labels)})" if labels else "")


def _first_scores(measures: Iterable[Measure], opened: RunOpened) -> list[SystemScore]:
    return [
        SystemScore(system, metric_name(each, system), float(each.outcome.recomputed or 0))
        for system, each in first_measures(measures, opened).items()
    ]


def _first_figures(measures: Sequence[Measure]) -> str:
    named = [f"{each.figure.title} {_written(each)}" for each in measures[:_SHOWN]]
    return abbreviate_list([*named, *[""] * len(measures[_SHOWN:])], _SHOWN)


def _written(measure: Measure) -> str:
    """Write a recomputed figure with the digits of the stated one, if that was rounded."""
    value, stated = measure.outcome.recomputed, measure.figure.stated
    if not isinstance(value, float):
        return str(value or "unknown")
    return print_like(value, stated.text if stated and stated.rounded else None)


def _study_of(run_id: str, opened: RunOpened) -> str:
    return opened.settings.get("task") or opened.conditions.get("domain") or run_name(run_id)


def _stated_start(opened: RunOpened) -> str | None:
    """Return when an imported file says that its run began, if it does."""
    if opened.mode != "imported":
        return None
    with suppress(KeyError, ValueError):
        return datetime.fromisoformat(opened.settings["started"]).isoformat(timespec="seconds")
    with suppress(KeyError, ValueError, OverflowError, OSError):
        # lm-evaluation-harness gives the seconds since 1970.
        start = datetime.fromtimestamp(float(opened.settings["date"]), UTC)
        return start.isoformat(timespec="seconds")
    return None
