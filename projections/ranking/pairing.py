"""Choosing the tasks on which several results are ranked, as ``compare`` does for two."""

from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import replace
from itertools import combinations

from ...domain.notices.retractions import COMPARED
from ...domain.run import assessment
from ...domain.run.assessment import abbreviate_list
from ...ledger.errors import InputError, RefusedError
from ...ledger.findings import Finding
from ..common.document import counted
from ..run.comparison import (
    Policy,
    altered_tasks,
    differences_between,
    scale_differences,
    unnamed_tasks,
)
from .entrants import Entrant
from .models import Ranking
from .ranks import PairedEntrant, rank

_MOST_FINDINGS = 20


def rank_together(entrants: Sequence[Entrant], policy: Policy) -> tuple[Ranking, list[Finding]]:
    """Rank the results that a user named, and return the warnings about that.

    Raises:
        RefusedError: They did not take the same test and the policy is "same", or they share
            no task.
        InputError: In some a higher score is better, and in others a lower one.
    """
    if len({each.better for each in entrants}) > 1:
        raise InputError("higher is better in some of these, and lower in others; use --metric")
    standing = [each for each in entrants if not each.unranked]
    dropped = retracted_tasks(entrants)
    findings = list(_differences(standing, dropped))[:_MOST_FINDINGS]
    if findings and policy == "same":
        raise RefusedError(
            "these did not all take the same test. Rank them on the tasks that they share with "
            "--common, or count a task without a score as 0 with --missing-as-zero",
            findings,
        )
    choose = _with_zeros if policy == "missing-as-zero" else _in_common
    values = choose(standing, dropped)
    if standing and not values[0]:
        raise RefusedError("these have no scored task in common", findings)
    paired = [PairedEntrant(*each) for each in zip(standing, values, strict=True)]
    paired += (unranked(each, each.unranked, dropped) for each in entrants if each.unranked)
    findings = [assessment.ALLOWED.broken(f"{each.message} (--{policy})") for each in findings]
    findings += _same_files(entrants)
    findings += scale_differences(
        [(_named(each), own.values()) for each, own in zip(standing, values, strict=True)]
    )
    if dropped:
        findings.append(COMPARED.broken(left_out(dropped)))
    return rank(paired), findings


def retracted_tasks(entrants: Sequence[Entrant]) -> set[str]:
    """Return the tasks that no result is ranked on, since one that stands retracted them."""
    return {task for each in entrants if not each.unranked for task in each.retracted}


def left_out(dropped: Set[str]) -> str:
    """Say that some retracted tasks count for no result."""
    tasks = counted(len(dropped), "retracted task")
    return f"left out of every result: {tasks} ({abbreviate_list(sorted(dropped))})"


def unranked(entrant: Entrant, reason: str, dropped: Set[str]) -> PairedEntrant:
    """Return a result that is listed without a rank. What was retracted gives it no value."""
    if entrant.unranked == "retracted":
        return PairedEntrant(entrant, {}, reason)
    values = entrant.scores.values({*dropped, *entrant.retracted}, zeros=False)
    return PairedEntrant(entrant, values, reason)


def _differences(entrants: Sequence[Entrant], dropped: Set[str]) -> Iterator[Finding]:
    for a, b in combinations(entrants, 2):
        for each in differences_between(a.scores, b.scores, dropped):
            sides = f"A is {_named(a)} and B is {_named(b)}"
            yield replace(each, message=f"{each.message} ({sides})")


def _named(entrant: Entrant) -> str:
    if entrant.system == entrant.source:
        return entrant.source
    return f"{entrant.system} in {entrant.source}"


def _in_common(entrants: Sequence[Entrant], dropped: Set[str]) -> list[Mapping[str, float]]:
    altered = {
        task
        for a, b in combinations(entrants, 2)
        for task in altered_tasks(a.scores, b.scores, dropped)
    }
    values = [each.scores.values({*dropped, *altered}, zeros=False) for each in entrants]
    return [{t: v for t, v in own.items() if all(t in each for each in values)} for own in values]


def _with_zeros(entrants: Sequence[Entrant], dropped: Set[str]) -> list[Mapping[str, float]]:
    sides = [each.scores for each in entrants]
    named = {task: None for side in sides for task, _ in side.named()}
    # No task's id is empty or holds a line feed, so these stand for the tasks without a name.
    absent = [f"\n{number}" for number in range(unnamed_tasks(sides, len(named)))]
    tasks = [task for task in (*named, *absent) if task not in dropped]
    values = [side.values(dropped, zeros=True) for side in sides]
    return [{task: own.get(task, 0.0) for task in tasks} for own in values]


def _same_files(entrants: Sequence[Entrant]) -> Iterator[Finding]:
    for a, b in combinations((each.scores for each in entrants), 2):
        if a.content is not None and (a.content, a.figure) == (b.content, b.figure):
            yield assessment.SAME_FILE.broken(f"{a.name} and {b.name} have the same content")
