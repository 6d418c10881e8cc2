"""What a table says plainly enough to be read, but may not have meant. Each gives a warning."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from unicodedata import normalize

from ....domain.run.assessment import abbreviate_list
from ....domain.run.part import Part
from ....domain.run.reducers import total

_FEWEST_OTHERS = 4
_ROWS_TO_A_STRAY = 10
# A similarity that is computed in binary can come out a little above 1.
_ROUNDING = 1e-6
_FAILURE_CODES = (-1, -9, -99, -100, -999, -9999)
_SUMMARY = re.compile(r"total|average|avg|mean|overall|summary|aggregate", re.IGNORECASE)


def alike_systems(systems: Iterable[str]) -> Iterator[str]:
    spellings: dict[str, list[str]] = {}
    for system in dict.fromkeys(systems):
        # Signs and inner points matter: C is not C++, and 3.5 is not 35.
        plain = "".join(normalize("NFKC", system).casefold().split()).rstrip(".")
        spellings.setdefault(plain, []).append(repr(system))
    for alike in (names for names in spellings.values() if len(names) > 1):
        yield f"{abbreviate_list(alike)} count as different systems. If they are one, spell it so"


def unlabelled_total(part: Part) -> Iterator[str]:
    """Warn of a last score that is unlike all others, and is their sum or their mean."""
    *others, last = [score for score in part.column("score") if score is not None] or [0.0]
    if len(others) < _FEWEST_OTHERS:
        return
    named = _SUMMARY.search(part.tasks[-1])
    # Among many different scores, one near the mean is no surprise.
    telling = named or all(score in (0, 0.5, 1) for score in others)
    summed = total(others)
    fits = math.isclose(last, summed) or (telling and abs(last - summed / len(others)) <= 0.005)
    if fits and last not in others:
        yield (
            f"the last row, {part.tasks[-1]!r}, counts as a task, but has the sum or the mean of "
            "the others. If it is a total, label it Total or Mean"
        )


def stray_scores(part: Part) -> Iterator[str]:
    """Warn of a few scores outside 0 to 1: a code such as -1, or 85 for 85%."""
    most = max(1, len(part) // _ROWS_TO_A_STRAY)
    strays: list[str] = []
    inside = 0
    for task, score in zip(part.tasks, part.column("score"), strict=True):
        if score is None or math.isinf(score):
            continue
        if -_ROUNDING <= score <= 1 + _ROUNDING:
            inside += 1
        elif len(strays) == most:
            return
        else:
            strays.append(f"{task[:60]} ({score:g})")
    if strays and inside >= _FEWEST_OTHERS:
        name = f"{part.plan.name}: " if part.plan.name else ""
        yield (
            f"{name}the scores lie between 0 and 1, except in the tasks "
            f"{abbreviate_list(strays)}, which count as written. "
            "Where a number means that there is no score, empty its cell"
        )


def failure_marks(part: Part) -> Iterator[str]:
    """Warn of a code such as -1 among scores that are otherwise never negative, on any scale."""
    rows = [(t, s) for t, s in zip(part.tasks, part.column("score"), strict=True) if s and s < 0]
    codes = {score for _, score in rows}
    if len(codes) == 1 and (code := codes.pop()) in _FAILURE_CODES:
        others = [score for score in part.column("score") if score is not None and score >= 0]
        name = f"{part.plan.name}: " if part.plan.name else ""
        without = (
            f" Without them the rows average {total(others) / len(others):.4g}." if others else ""
        )
        yield (
            f"{name}{code:g} may mark a failure, and counts as written, in the tasks "
            f"{abbreviate_list(dict.fromkeys(task for task, _ in rows))}.{without} "
            "Where a number means that there is no score, empty its cell"
        )


def numbered_rows(column: str, parts: Sequence[Part]) -> Iterator[str]:
    """Warn of a task column in which nothing recurs, though there are several systems or trials."""
    rows = sum(map(len, parts))
    trials = len({trial for part in parts for trial in part.trials})
    grouped = len(parts) > 1 or 1 < trials <= rows // 2
    if grouped and len({task for part in parts for task in part.tried}) == rows:
        yield (
            f"{column!r} differs in every row, so no task has a second system or trial. "
            "If it only numbers the rows, name the task's column with --task-column"
        )
