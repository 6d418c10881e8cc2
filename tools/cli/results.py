"""``evalledger check`` and ``import``."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import typer

from ...ledger.errors import InputError, RefusedError
from ...ledger.findings import Finding, Verdict, verdict_of
from ...projections.common.document import Block, Heading, Text, finding_lines
from ...projections.run.report import metric_table
from ..importers import Checked, Options
from ..importers.examine import examine
from ..importers.tasklist import tasks_from
from .options import JsonOption, LedgerOption, StrictOption
from .output import finish

PathArgument = Annotated[Path, typer.Argument(metavar="PATH", help="A result file or a folder.")]
ClaimOption = Annotated[
    list[str] | None,
    typer.Option(
        "--claim",
        metavar="NAME=VALUE",
        help="A published figure, with the digits that were printed: resolved_rate=42.70%. "
        "Labels may follow the name: exact_match,strict-match=0.75.",
    ),
]
TasksOption = Annotated[
    str | None,
    typer.Option("--tasks", metavar="N|FILE", help="How many tasks there are, or their ids."),
]
TaskColumn = Annotated[str | None, typer.Option(metavar="NAME", help="A table's task ids.")]
ScoreColumn = Annotated[
    list[str] | None, typer.Option(metavar="NAME", help="Its scores; repeat for a wide table.")
]
TrialColumn = Annotated[str | None, typer.Option(metavar="NAME", help="Its trials or seeds.")]
SystemColumn = Annotated[str | None, typer.Option(metavar="NAME", help="Its models or arms.")]
WhereOption = Annotated[
    list[str] | None, typer.Option("--where", metavar="COLUMN=VALUE", help="Keep only such rows.")
]
GroupColumn = Annotated[
    str | None, typer.Option(metavar="NAME", help="Take the macro average over its groups.")
]
TagColumn = Annotated[
    list[str] | None, typer.Option(metavar="NAME", help="Keep this column with each task.")
]
MatchOption = Annotated[
    str | None,
    typer.Option("--match", metavar="PRED=GOLD", help="Score 1 where two columns are equal."),
]
PassMark = Annotated[
    float | None, typer.Option(metavar="X", help="Count a score as 1 from X on, and else as 0.")
]
RepeatsOption = Annotated[
    Literal["first", "last", "trials"] | None,
    typer.Option("--repeats", help="Which of the rows that repeat a task count."),
]
RowsOption = Annotated[
    str | None,
    typer.Option("--rows", metavar="NAME", help="The sheet, or the JSON key, that has the rows."),
]


def check(
    path: PathArgument,
    claim: ClaimOption = None,
    tasks: TasksOption = None,
    task_column: TaskColumn = None,
    score_column: ScoreColumn = None,
    trial_column: TrialColumn = None,
    system_column: SystemColumn = None,
    where: WhereOption = None,
    match: MatchOption = None,
    pass_mark: PassMark = None,
    repeats: RepeatsOption = None,
    rows: RowsOption = None,
    group_column: GroupColumn = None,
    tag_column: TagColumn = None,
    strict: StrictOption = False,
    ledger: Annotated[str | None, typer.Option("--ledger", hidden=True)] = None,
    as_json: JsonOption = False,
) -> None:
    """Recompute a result's figures, and set them against what is stated. Needs no ledger.

    Reads the results of Inspect, lm-evaluation-harness, lighteval, HELM, OpenAI Evals, SWE-bench,
    Harbor, Terminal-Bench, tau-bench, tau2-bench, BrowserGym, BFCL, human-eval, EvalPlus, MT-Bench,
    AlpacaEval, DeepEval, promptfoo and Ragas; tables in CSV, TSV, JSON, JSON Lines, .xlsx or
    Parquet; zips of these; and the files of the protocols that evalledger knows.

    Example: evalledger check results.json --tasks 730 --claim resolved_rate=42.70%
    """
    options = options_of(
        claim,
        tasks,
        task_column,
        score_column,
        trial_column,
        system_column,
        where,
        match=match,
        pass_mark=pass_mark,
        repeats=repeats,
        rows=rows,
        group_column=group_column,
        tag_columns=tag_column,
    )
    checked = examine(path, options)
    verdict = verdict_of(checked.findings, strict=strict)
    blocks = [*_blocks(path, checked, checked.findings), _verdict_line(verdict)]
    finish(_data(checked, checked.findings, verdict), blocks, as_json=as_json, verdict=verdict)


def import_results(
    path: PathArgument,
    claim: ClaimOption = None,
    tasks: TasksOption = None,
    task_column: TaskColumn = None,
    score_column: ScoreColumn = None,
    trial_column: TrialColumn = None,
    system_column: SystemColumn = None,
    where: WhereOption = None,
    match: MatchOption = None,
    pass_mark: PassMark = None,
    repeats: RepeatsOption = None,
    rows: RowsOption = None,
    group_column: GroupColumn = None,
    tag_column: TagColumn = None,
    keep_text: Annotated[
        bool,
        typer.Option("--keep-text", help="Keep prompts and transcripts, as erasable attachments."),
    ] = False,
    strict: Annotated[
        bool, typer.Option("--strict", help="Refuse what does not pass `check --strict`.")
    ] = False,
    ledger: LedgerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Check a result, and record its scores, settings and digests in the ledger.

    Example: evalledger import logs/popularity.eval
    """
    # `check` needs no ledger, and should not wait for its libraries to load.
    from ..operations.home import Home
    from ..operations.ledgers import writing
    from ..operations.locations import locate

    options = options_of(
        claim,
        tasks,
        task_column,
        score_column,
        trial_column,
        system_column,
        where,
        match=match,
        pass_mark=pass_mark,
        repeats=repeats,
        rows=rows,
        group_column=group_column,
        tag_columns=tag_column,
    )
    checked = examine(path, replace(options, keep_text=keep_text))
    if refusals := checked.refusals():
        raise RefusedError(f"{path} is not valid evidence, so nothing was imported", refusals)
    if strict and verdict_of(checked.findings, strict=True) != "passed":
        message = f"{path} does not pass with --strict, so nothing was imported"
        raise RefusedError(message, checked.findings)
    with writing(locate(ledger), Home()) as writer:
        recorded = checked.record(writer)
    unresolved = [each for each in checked.findings if each.rule not in recorded.resolved]
    findings = [*unresolved, *recorded.findings]
    data = _data(checked, findings, verdict_of(findings))
    data |= {**recorded.fields, "id": recorded.id, "new": recorded.new}
    done = "Recorded" if recorded.new else "Nothing was added; the ledger holds this already"
    last = f"{done}. See: evalledger report {recorded.id}"
    finish(data, [*_blocks(path, checked, findings), *recorded.lines, last], as_json=as_json)


def options_of(
    claims: Sequence[str] | None,
    tasks: str | None,
    task_column: str | None,
    score_columns: Sequence[str] | None,
    trial_column: str | None,
    system_column: str | None,
    where: Sequence[str] | None,
    *,
    match: str | None = None,
    pass_mark: float | None = None,
    repeats: Literal["first", "last", "trials"] | None = None,
    rows: str | None = None,
    group_column: str | None = None,
    tag_columns: Sequence[str] | None = None,
) -> Options:
    """Turn the options that say how to read a result file into the importers' own."""
    if pass_mark is not None and not math.isfinite(pass_mark):
        raise InputError(f"--pass-mark {pass_mark}: should be a number such as 0.5")
    return Options(
        claims=[_pair("--claim", each, each.rpartition("=")) for each in claims or ()],
        tasks=None if tasks is None else tasks_from(tasks),
        task_column=task_column,
        score_columns=score_columns or (),
        trial_column=trial_column,
        system_column=system_column,
        where=[_pair("--where", each, each.partition("=")) for each in where or ()],
        match=None if match is None else _pair("--match", match, match.partition("=")),
        pass_mark=pass_mark,
        repeats=repeats,
        rows=rows,
        group_column=group_column,
        tag_columns=tag_columns or (),
    )


def _pair(flag: str, typed: str, parts: tuple[str, str, str]) -> tuple[str, str]:
    name, equals, value = (part.strip() for part in parts)
    if not (name and equals):
        raise InputError(f"{flag} {typed!r}: write it as NAME=VALUE")
    return name, value


def _data(checked: Checked, findings: Sequence[Finding], verdict: Verdict) -> dict[str, object]:
    return {
        "verdict": verdict,
        "format": checked.format,
        **checked.fields,
        "metrics": checked.metrics,
        "findings": [finding.as_json() for finding in findings],
    }


def _blocks(path: Path, checked: Checked, findings: Sequence[Finding]) -> list[Block | str]:
    has_plan = checked.fields.get("plan_stated") is not False
    table = [metric_table(checked.metrics, has_plan=has_plan)] if checked.metrics else []
    return [Heading(f"{path}: {checked.format}"), *checked.lines, *table, *finding_lines(findings)]


def _verdict_line(verdict: Verdict) -> Text:
    words = {
        "passed": "Passed: nothing that was checked is wrong.",
        "failed": "Failed: see the findings above.",
        "inconclusive": "Inconclusive: nothing wrong was found, but not all could be checked.",
    }
    return Text(words[verdict], verdict)
