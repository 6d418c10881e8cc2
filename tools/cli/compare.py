"""``evalledger compare``."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import isfinite
from pathlib import Path
from typing import Annotated, cast

import typer

from ...domain.run.aggregate import PREFIX, RUN
from ...domain.run.assessment import abbreviate_list, assess, remarked
from ...domain.run.part import Part
from ...domain.run.values import Figure
from ...ledger.audit.audited import Audited
from ...ledger.errors import EvidenceError, InputError
from ...ledger.findings import Finding, Weight, verdict_of
from ...projections.campaign.criteria import hold_to_mark
from ...projections.common.document import Text, finding_lines
from ...projections.common.resolver import resolve
from ...projections.common.retracted import Retracted
from ...projections.report.withholding import withheld
from ...projections.run import comparison
from ...projections.run.outline import contents_of
from ...projections.run.report import RUNS
from ..importers import Options
from ..importers.examine import examine
from ..importers.scores.checked import CheckedRun
from ..importers.scores.claims import choose, labelled, selector
from ..importers.scores.listing import UNKNOWN_IDS
from ..operations.locations import locate
from .options import JsonOption, LedgerOption, StrictOption, TrustOption
from .output import finish
from .reading import audited_ledger
from .results import (
    GroupColumn,
    MatchOption,
    PassMark,
    RepeatsOption,
    RowsOption,
    ScoreColumn,
    SystemColumn,
    TaskColumn,
    TasksOption,
    TrialColumn,
    WhereOption,
    options_of,
)


@dataclass(frozen=True)
class _Result:
    name: str
    parts: Sequence[Part]
    figures: Sequence[Figure]
    conditions: Mapping[str, str]
    content: str | None
    retracted: Retracted
    findings: Sequence[Finding]
    """What ``check`` finds in it."""

    def warnings(self) -> list[Finding]:
        """Return the warnings of ``check``. A mismatch is only a warning here."""
        found = (replace(each, message=f"{self.name}: {each.message}") for each in self.findings)
        return [
            remarked("header", each.message) if each.fails else each
            for each in found
            if each.severity != "note"
        ]

    def scores(self, metric: str | None, labels: str | None) -> list[Figure]:
        """Return one figure for each set of scores that fits what the user named."""
        if metric:
            name = ",".join(filter(None, (metric, labels)))
            found = [choose(self.figures, self.parts, name, f"{self.name}: --metric {name}")]
        else:
            found = labelled(self.figures, labels or "")
        distinct: dict[str, Figure] = {}
        for figure in found:
            is_a_mean = figure.formula.statistic == "mean" and figure.formula.method is None
            if figure.unknown is None and is_a_mean:
                distinct.setdefault(f"{figure.formula.pools} {figure.formula.score}", figure)
        return list(distinct.values())

    def side(self, fitting: Sequence[Figure], flag: str) -> comparison.ComparedScores:
        if len(fitting) == 1:
            return comparison.ComparedScores(
                self.name, self.parts, fitting[0], self.conditions, self.content, self.retracted
            )
        choices = abbreviate_list(
            (repr(selector(each)) for each in fitting or self.scores(None, None)), 8
        )
        if not choices:
            raise InputError(f"{self.name}: holds no scores of single tasks to compare")
        raise InputError(
            f"{self.name}: say which scores to compare, by their label with {flag} or in full "
            f"with --metric. It has {choices}"
        )


def compare(
    first: Annotated[str, typer.Argument(metavar="A", help="A result file, or a run's id.")],
    second: Annotated[
        str | None, typer.Argument(metavar="[B]", help="Another; none for two systems in A.")
    ] = None,
    common: Annotated[
        bool, typer.Option("--common", help="Pair only the tasks that both have, unchanged.")
    ] = False,
    missing_as_zero: Annotated[
        bool, typer.Option("--missing-as-zero", help="Count a task without a score as 0.")
    ] = False,
    metric: Annotated[
        str | None, typer.Option(metavar="NAME", help="The figure to compare, as for --claim.")
    ] = None,
    a: Annotated[
        str | None, typer.Option("--a", metavar="LABEL", help="A's system, column or scorer.")
    ] = None,
    b: Annotated[str | None, typer.Option("--b", metavar="LABEL", help="The same for B.")] = None,
    at_least: Annotated[
        float | None,
        typer.Option(metavar="X", help="Exit with 4 unless the interval's lower end reaches X."),
    ] = None,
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
    trust: TrustOption = None,
    strict: StrictOption = False,
    ledger: LedgerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Pair two runs, or two systems in one table, by task. The difference is B - A.

    Example: evalledger compare scores.csv --a baseline --b agent --where split=eval
    """
    if common and missing_as_zero:
        raise InputError("--common and --missing-as-zero exclude each other; choose one")
    if at_least is not None and not isfinite(at_least):
        raise InputError("--at-least takes a number, such as -0.02 for a fall of 2 points")
    options = options_of(
        None,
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
    )
    names = list(dict.fromkeys([first, second or first]))
    results, audit_findings = _load(names, options, ledger, trust)
    left, right = results[0].scores(metric, a), results[-1].scores(metric, b)
    if len(results) == 1 and len(left) == 2 and not (a or b):
        left, right = left[:1], right[1:]
    elif len(results) == 1 and sorted(map(len, (left, right))) == [1, 2]:
        # Of two systems, naming one is enough.
        left, right = (
            [f for f in own if f not in other] or own
            for own, other in ((left, right), (right, left))
        )
    elif second is None and left == right and len(left) == 1:
        raise InputError(f"{first}: that is one set of scores; name a second file, run or label")
    policy: comparison.Policy = "same"
    if common:
        policy = "common"
    elif missing_as_zero:
        policy = "missing-as-zero"
    compared = comparison.compare(
        results[0].side(left, "--a"), results[-1].side(right, "--b"), policy
    )
    warnings = [each for result in results for each in result.warnings()]
    findings = [*compared.findings, *warnings, *audit_findings]
    # The comparison has its own rule for absent scores, so these count only with --strict.
    verdict = verdict_of(
        findings if strict else [*compared.findings, *audit_findings], strict=strict
    )
    data: dict[str, object] = {
        "verdict": verdict,
        **compared.data,
        "findings": [each.as_json() for each in findings],
    }
    blocks = [*compared.blocks, *finding_lines([*warnings, *audit_findings])]
    outcomes: list[str] = []
    if at_least is not None:
        interval = cast("list[float] | None", compared.data["interval"])
        data["criteria"], decision = hold_to_mark(interval, at_least)
        blocks.insert(0, Text(decision.sentence))
        outcomes.append(decision.outcome)
    finish(data, blocks, as_json=as_json, verdict=verdict, outcomes=outcomes)


def _load(
    names: Sequence[str], options: Options, ledger: str | None, trust: Sequence[str] | None
) -> tuple[list[_Result], list[Finding]]:
    """Return the results, and whatever keeps the audit of their ledger from passing."""
    ids = [name for name in names if not Path(name).exists()]
    if not ids:
        return [_from_file(name, options) for name in names], []
    if "://" not in (location := locate(ledger)) and not Path(location).expanduser().exists():
        raise InputError(f"{ids[0]}: no such file, and no ledger at {location} to look it up in")
    if len(ids) == len(names) and options != options_of(None, None, None, None, None, None, None):
        raise InputError("--tasks, --where and the columns apply to files; give them to `import`")
    with audited_ledger(ledger, trust) as audited:
        results = [_from_ledger(n, audited) if n in ids else _from_file(n, options) for n in names]
    grave = (Weight.FAILS, Weight.INCONCLUSIVE)
    return results, [each for each in audited.findings if each.rule.weight in grave]


def _from_file(name: str, options: Options) -> _Result:
    checked = examine(Path(name), replace(options, pairs_by_group=True))
    if not isinstance(checked, CheckedRun):
        raise InputError(f"{name}: is a {checked.format}; name one file of scores")
    draft = checked.draft
    _require_ids(name, draft.settings)
    return _Result(
        name,
        draft.parts,
        draft.figures,
        draft.conditions,
        checked.file.content,
        Retracted(()),
        checked.findings,
    )


def _from_ledger(typed: str, audited: Audited) -> _Result:
    subjects = {subject.id: subject for subject in RUNS.subjects(audited)}
    subject = subjects[resolve(typed.removeprefix(PREFIX), subjects, "file or run")]
    run = audited.replay.stream(PREFIX + subject.id).state(RUN)
    if run.opened is None or withheld(subject, audited):
        raise EvidenceError(f"the events of {subject.id} did not pass the audit", audited.findings)
    contents = contents_of(subject.id, audited)
    figures = [each.figure for each in contents.measures]
    content = run.closed.file.content if run.closed and run.closed.file else None
    retracted = Retracted.of(audited, *subject.streams)
    _require_ids(subject.id, run.opened.settings)
    ending, remarks = (run.closed.ending, run.closed.remarks) if run.closed else ("killed", [])
    findings = assess(contents.parts, contents.measures, ending, remarks).findings
    conditions = run.opened.conditions
    return _Result(subject.id, contents.parts, figures, conditions, content, retracted, findings)


def _require_ids(name: str, settings: Mapping[str, str]) -> None:
    if settings.get("task ids") == UNKNOWN_IDS:
        raise InputError(f"{name}: names only the tasks that failed, so its tasks cannot be paired")
