"""``evalledger compare``."""

from math import isfinite
from typing import Annotated, cast

import typer

from ...ledger.errors import InputError
from ...ledger.findings import verdict_of
from ...projections.campaign.criteria import hold_to_mark
from ...projections.cautions.revisions import names_version_among
from ...projections.common.document import Text, finding_lines
from ...projections.run import comparison
from .compare_inputs import load_entrants, load_results
from .options import JsonOption, LedgerOption, StrictOption, TrustOption
from .output import finish
from .ranking import print_ranking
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
from .wildcards import files_matching


def compare(
    first: Annotated[str, typer.Argument(metavar="A", help="A result file, or a run's id.")],
    second: Annotated[
        str | None, typer.Argument(metavar="[B]", help="Another; none for two systems in A.")
    ] = None,
    more: Annotated[
        list[str] | None,
        typer.Argument(metavar="[C]...", help="More files, runs or campaigns, to rank them all."),
    ] = None,
    rank: Annotated[
        bool, typer.Option("--rank", help="Rank every system, even of one or two sources.")
    ] = False,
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

    More than two are ranked, with those that cannot be told apart.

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
    policy: comparison.Policy = "same"
    if common:
        policy = "common"
    elif missing_as_zero:
        policy = "missing-as-zero"
    typed = filter(None, (first, second, *(more or ())))
    given = [name for each in typed for name in files_matching(each)]
    names = list(dict.fromkeys(given or [first]))
    if len(given) > 2 or rank:
        if a or b or at_least is not None:
            raise InputError(
                "--a, --b and --at-least are for two results; a ranking takes --metric"
            )
        entrants, warnings, grave = load_entrants(names, options, metric, ledger, trust)
        print_ranking(entrants, policy, warnings, grave, strict=strict, as_json=as_json)
    results, audit_findings = load_results(names, options, ledger, trust)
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
    compared = comparison.compare(
        results[0].side(left, "--a"), results[-1].side(right, "--b"), policy
    )
    # Whoever compares two versions of a run knows that one supersedes the other.
    known = {each.name for each in results}
    warnings = [w for each in results for w in each.warnings() if not names_version_among(w, known)]
    warnings += (note for each in results for note in each.notes())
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
        are_passes_and_fails = compared.data["both"] is not None
        if are_passes_and_fails and abs(at_least) > 1:
            raise InputError(
                f"--at-least {at_least:g}: passes and fails differ by -1 to 1, so the results "
                "would not matter. Write a fraction, such as -0.02 for a fall of 2 points"
            )
        interval = cast("list[float] | None", compared.data["interval"])
        data["criteria"], decision = hold_to_mark(interval, at_least)
        blocks.insert(0, Text(decision.sentence))
        outcomes.append(decision.outcome)
    finish(data, blocks, as_json=as_json, verdict=verdict, outcomes=outcomes)
