"""The figures that a JSON object states beside its records, such as ``n_passed``."""

import re
from collections.abc import Mapping

from ....domain.run.metrics import compute
from ....domain.run.printed import is_number
from ....domain.run.values import MAX_TASKS, Formula, Stated
from ..scores import Draft
from ..scores.claims import as_rate
from ..scores.listing import as_stated
from .rows import folded

_THINGS = "cases|tasks|tests|questions|items|examples|problems|instances"
_OUTCOME = r"(?P<of>pass|correct|resolve|solve|success)(ed|d|es|ful)?"
_TOTAL = re.compile(rf"total(count|samples)?|(n|num|total)({_THINGS}|total)")
_COUNT = re.compile(rf"(n|num|total)?{_OUTCOME}(count|{_THINGS})?")
_RATE = re.compile(rf"(overall)?({_OUTCOME}rate|acc|accuracy)")
_MEAN = re.compile(r"(avg|average|mean)(?P<after>.*)|(?P<before>.+)(avg|average|mean)")


def add_stated(draft: Draft, beside: Mapping[str, str], column: str) -> None:
    """Set what is stated against the scores of a table's only part.

    A figure whose name does not tie it to this column may be about another. If it differs, that
    is a warning and no mismatch.
    """
    part, own = draft.parts[0], folded(column)
    beside = {key: _as_a_count(key, text) for key, text in beside.items()}
    totals = {
        int(text)
        for key, text in beside.items()
        if text.isdecimal() and _TOTAL.fullmatch(folded(key))
    }
    records = None
    if len(totals) == 1 and 0 < (total := totals.pop()) <= MAX_TASKS:
        if part.plan.trials == 1 and total > (part.plan.tasks or 0):
            records, part.listed = total, {}
            draft.replan(0, tasks=total)
        elif total not in (part.plan.tasks, part.planned):
            draft.remark(
                "header", f"the file counts {total:,} tasks, and has {len(part):,} records"
            )
    is_binary = all(score in (None, 0, 1) for score in part.column("score"))
    for key, value in beside.items():
        name, formula = folded(key), Formula(score="score")
        if (found := _COUNT.fullmatch(name)) and is_binary and value.isdecimal():
            formula = Formula(score="score", reducer="each", statistic="sum")
            is_tied = found["of"] in own
        elif (found := _RATE.fullmatch(name)) and is_binary:
            is_tied = found["of"] in own if found["of"] else "correct" in own or "acc" in own
        elif (found := _MEAN.fullmatch(name)) and (found["after"] or found["before"]) in (
            own,
            None,
        ):
            is_tied = name not in ("avg", "average", "mean")
        else:
            continue
        if not is_number(value):
            draft.written(key, value)
            continue
        text = _with_decimals(value) if formula.statistic == "mean" else value
        stated = Stated(text=as_rate(text, formula, draft.parts), by="file", records=records)
        formula = as_stated(draft, formula, stated)
        recomputed, _ = compute(formula, draft.parts)
        if is_tied or (recomputed is not None and stated.printed.agrees(recomputed)):
            draft.figure(key, formula, stated=stated)
        else:
            draft.remark(
                "doubt",
                f"the file states {key} = {value}, which {column!r} does not give. "
                "If another column is the score, name it with --score-column",
            )


def _as_a_count(key: str, text: str) -> str:
    """Drop the decimal of a count, since some programs write 12 as 12.0."""
    if _TOTAL.fullmatch(folded(key)) or _COUNT.fullmatch(folded(key)):
        return text.removesuffix(".0")
    return text


def _with_decimals(text: str) -> str:
    """Print a rate as it was rounded. JSON drops the zero of 0.50, and of 1.00."""
    if re.fullmatch(r"[01](\.[0-9])?", text):
        return f"{float(text):.2f}"
    return text
