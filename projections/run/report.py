"""The report of a run, computed from its events."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, cast

from ...domain.run.aggregate import PREFIX, RUN, successor
from ...domain.run.assessment import abbreviate_list, assess
from ...domain.run.cautions import UNPLANNED
from ...domain.run.contents import Contents
from ...domain.run.events import RunOpened
from ...domain.run.part import Part
from ...domain.run.printed import print_like
from ...ledger.audit.audited import Audited
from ...ledger.findings import Finding, verdict_of
from ...ledger.format.names import StreamName
from ..common.document import (
    Block,
    Fields,
    Heading,
    Table,
    Text,
    counted,
    finding_lines,
    gravest_first,
)
from ..common.links import all_linked
from ..common.retracted import Retracted
from ..common.subjects import Figures, ReportType, Subject
from .finding import run_finding
from .known import tasks_of_runs
from .outline import contents_of, is_synthetic, measures_without, parts_without, run_outline
from .pictures import RunEvents, records, task_figures

_COUNTS = ("planned", "scored", "errored", "missing")
_MOST_CHANGES = 1000


@dataclass(frozen=True)
class RecordChange:
    """A record that differs between two versions of a run."""

    part: str
    """The part of the run that holds it."""
    task: str
    """Its task."""
    trial: str
    """Its trial."""
    kind: str
    """``added``, ``removed``, ``rescored`` or ``changed``."""

    def __str__(self) -> str:
        where = ", ".join(filter(None, (self.part, self.trial and f"trial {self.trial}")))
        return f"{self.task} ({where + ', ' if where else ''}{self.kind})"


def changes(before: Sequence[Part], after: Sequence[Part]) -> Iterator[RecordChange]:
    """Yield each record that was added, removed or changed. Parts are paired by name."""
    old, new = ({part.plan.name: part for part in parts} for parts in (before, after))
    for name in old | new:
        a, b = old.get(name, Part()), new.get(name, Part())
        scores = list(dict.fromkeys(a.score_names + b.score_names))
        rows = {key: row for row, key in enumerate(zip(a.tasks, a.trials, strict=True))}
        for row, key in enumerate(zip(b.tasks, b.trials, strict=True)):
            if (was := rows.pop(key, None)) is None:
                yield RecordChange(name, *key, "added")
            elif any(a.score(score, was) != b.score(score, row) for score in scores):
                yield RecordChange(name, *key, "rescored")
            elif (was in a.errors, a.contents.get(was)) != (row in b.errors, b.contents.get(row)):
                yield RecordChange(name, *key, "changed")
        yield from (RecordChange(name, *key, "removed") for key in rows)


def supersession(earlier: str, changed: Sequence[RecordChange]) -> tuple[dict[str, object], str]:
    """Return the JSON fields and the sentence that say how a run differs from an earlier one."""
    data: dict[str, object] = {
        "supersedes": earlier,
        "changed_count": len(changed),
        "changed": [vars(change) for change in changed[:_MOST_CHANGES]],
    }
    named = f": {abbreviate_list(map(str, changed), 20)}" if changed else ""
    return data, f"It supersedes {earlier}. {counted(len(changed), 'record')} changed{named}."


def metric_table(metrics: Iterable[Mapping[str, object]], *, has_plan: bool = True) -> Table:
    """Show each stated number beside the recomputed one, and the counts behind it.

    Without a stated plan, the planned and missing records are shown as unknown, unless the
    records themselves show a gap.
    """
    if not has_plan:
        unknown = {"planned": None, "missing": None}
        metrics = [each if each.get("missing") else {**each, **unknown} for each in metrics]
    rows = [
        [
            (f"{each['file']}: " if "file" in each else "") + str(each.get("title", each["name"])),
            *_stated_and_recomputed(each),
            str(each["status"]).replace("_", " "),
            *(f"{each[key]:,}" if isinstance(each.get(key), int) else "?" for key in _COUNTS),
        ]
        for each in metrics
    ]
    return Table(["Metric", "Stated", "Recomputed", "Status", *map(str.capitalize, _COUNTS)], rows)


def _stated_and_recomputed(metric: Mapping[str, object]) -> list[str]:
    printed = metric.get("stated_as")
    # What a program wrote with all its digits is shown as briefly as what we computed.
    model = printed if isinstance(printed, str) and metric.get("rounded") else None
    stated, recomputed = (
        print_like(value, model) if isinstance(value, float) else str(value or "-")
        for value in (metric["stated"], metric["recomputed"])
    )
    return [model or stated, recomputed]


def _subjects(audited: Audited) -> Iterator[Subject]:
    replay = audited.replay
    runs = {name: replay.stream(name).state(RUN) for name in replay.streams_under(PREFIX)}
    superseded = {run.opened.supersedes for run in runs.values() if run.opened and run.closed}
    for stream, run in runs.items():
        run_id = StreamName(stream).without_kind
        if run_id in superseded:
            status = "superseded"
        elif run.opened is None or run.closed is None:
            status = "open"
        elif run.opened.mode == "imported":
            status = "imported"
        else:
            status = "incomplete" if run.closed.unrecorded else run.closed.ending
        if RUN.owns(stream):
            yield Subject(run_id, "run", status, [stream])


def _figures(subject: Subject, audited: Audited) -> Figures:
    run = audited.context.state(RUN, PREFIX + subject.id)
    opened, closed, contents = run.opened, run.closed, contents_of(subject.id, audited)
    if opened is None:
        return Figures({"metrics": []}, [], finding="The run was not opened.")
    ending, file = closed.ending if closed else "killed", closed and closed.file
    assessed = assess(contents.parts, contents.measures, ending, closed.remarks if closed else ())
    verdict, settings = verdict_of(assessed.findings), opened.settings | opened.conditions
    later = successor(PREFIX + subject.id, audited.context)
    data: dict[str, object] = {
        "format": opened.format,
        "mode": opened.mode,
        "system": opened.system or None,
        "settings": settings,
        "file": file and file.plain(),
        "ending": closed and closed.ending,
        "retried": len(contents.retried),
        "carried_over": contents.carried,
        "unrecorded": closed and closed.unrecorded,
        "superseded_by": later,
        "supersedes": None,
        "metrics": assessed.metrics,
        "results_verdict": verdict,
        "results_findings": [finding.as_json() for finding in assessed.findings],
    }
    about = {"Format": f"{opened.format}, {opened.mode}", "System": opened.system, **settings}
    about["File"] = f"{file.name}, SHA-256 {file.sha256}" if file else ""
    cautions = list(_result_cautions(assessed.findings))
    blocks: list[Block] = []
    if opened.supersedes:
        before = contents_of(opened.supersedes, audited).parts
        fields, sentence = supersession(opened.supersedes, list(changes(before, contents.parts)))
        data |= fields
        blocks.append(Text(sentence))
    if contents.retried:
        tasks = abbreviate_list(dict.fromkeys(each.task for each in contents.retried))
        attempts = counted(len(contents.retried), "failed attempt")
        blocks.append(Text(f"{attempts} were made again, and count in no figure: tasks {tasks}."))
    events = RunEvents(PREFIX + subject.id, audited)
    retracted = Retracted.of(audited, *subject.streams)
    run = audited.context.state(RUN, PREFIX + subject.id)
    has_plan = all(each.rule != UNPLANNED for each in run.cautions)
    table = metric_table(assessed.metrics, has_plan=has_plan)
    shown = task_figures(contents, events, retracted, has_plan=has_plan)
    rows = [
        [row[0], *all_linked(row[1:], events.behind(each))]
        for row, each in zip(table.rows, contents.measures, strict=True)
    ]
    blocks += [Heading("Figures"), Table(table.columns, rows)]
    blocks += [*finding_lines(assessed.findings), *shown.blocks]
    left = _without(retracted, contents, opened)
    means = cast("list[dict[str, Any]]", shown.data["task_means"])
    finding = left.finding or run_finding(opened, contents.parts, contents.measures, means)
    return Figures(
        {**data, **shown.data, **left.data},
        retracted.arranged(blocks, left.blocks),
        shown.completeness,
        [Heading("Source"), Fields([(label, text) for label, text in about.items() if text])],
        headline=run_outline(subject, audited).headline,
        sheets={
            "metrics": lambda: assessed.metrics,
            "records": lambda: records(contents.parts, events, retracted),
        },
        cautions=cautions,
        finding=f"{finding} There are doubts about these results." if cautions else finding,
        synthetic=is_synthetic(opened),
    )


def _result_cautions(findings: Sequence[Finding]) -> Iterator[Text]:
    """Yield a caution if the results have errors or warnings.

    A sound ledger may hold a cancelled or partial run, and its verdict must not hide that.
    """
    if grave := [each.message for each in gravest_first(findings) if each.severity != "note"]:
        verdict = verdict_of(findings)
        state = "passed, with warnings" if verdict == "passed" else verdict
        more = f"; and {len(grave) - 2:,} more, under the figures" if len(grave) > 2 else ""
        sentence = f"These results: {state} ({'; '.join(grave[:2])}{more})."
        tone = "failed" if verdict == "failed" else "inconclusive"
        yield Text(f"The audit's verdict is of the ledger. {sentence}", tone)


def _without(retracted: Retracted, contents: Contents, opened: RunOpened) -> Figures:
    """Compute each figure again, as if the retracted tasks had never been planned."""
    if not retracted.events:
        return Figures({"without_retracted": None}, [])
    if retracted.whole:
        text = Text("The whole run was retracted, so none of these figures stands.", "inconclusive")
        return Figures({"without_retracted": {"metrics": []}}, [text], finding=text.text)
    measures = measures_without(retracted, contents)
    metrics = [
        {**each.figure.labels, "name": each.figure.name, "title": each.figure.title, "stated": None}
        | each.outcome.plain()
        for each in measures
    ]
    table = metric_table(metrics)
    blocks = [Heading("Figures without what was retracted"), table]
    finding = run_finding(opened, parts_without(retracted, contents), measures)
    return Figures({"without_retracted": {"metrics": metrics}}, blocks, finding=finding)


RUNS = ReportType("run", _subjects, _figures, run_outline, tasks_of_runs)
