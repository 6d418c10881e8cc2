"""Harnesses of single benchmarks: EvalPlus, BFCL and OpenAI Evals."""

from itertools import islice
from typing import Any

from ....domain.run.values import UNKNOWN_IDS
from ....ledger.errors import InputError
from ..scores.foreign import count_of, dig, items, members, name_of, number, objects, settings_of
from ..scores.listing import NOT_STATED, Entries, Listing, Statement, TrialRecord
from ..source import Source
from ..tables.json_rows import json_lines

_PASSED = ("pass", "success")
_MOST_BFCL_TASKS = 100_000


def is_evalplus(source: Source) -> bool:
    """Whether this is EvalPlus's ``eval_results.json``, in its present or its older layout."""
    first = next(iter(members(source.members.get("eval")).values()), None)
    samples = items(first)
    return "base" in members(first) or (bool(samples) and "base_status" in members(samples[0]))


def read_evalplus(listing: Listing) -> Entries:
    """Read each sample: whether it passes the base tests, and those with the extra ones."""
    samples = [
        (task, base, plus)
        for task, entry in listing.source.members["eval"].items()
        for base, plus in _evalplus_statuses(entry, f"{listing.source}: eval.{task}")
    ]
    has_plus = any(plus is not None for _, _, plus in samples)
    for task, base, plus in samples:
        scores = {"base": float(base in _PASSED)}
        if has_plus and (plus is not None or base not in _PASSED):
            scores["plus"] = float(base in _PASSED and plus in _PASSED)
        yield TrialRecord(task, scores)
    stated = listing.source.members.get("pass_at_k")
    for score in ("base", "plus") if has_plus else ("base",):
        yield Statement(score, score, members(dig(stated, score)).get("pass@1", NOT_STATED))


def _evalplus_statuses(entry: object, place: str) -> list[tuple[Any, Any]]:
    if not members(entry):
        return [
            (each.get("base_status"), each.get("plus_status")) for each in objects(entry, place)
        ]
    base, plus = (
        [next(iter(items(pair)), None) for pair in items(dig(entry, key))]
        for key in ("base", "plus")
    )
    if plus and len(plus) != len(base):
        raise InputError(f"{place}: base and plus differ in length; run EvalPlus again")
    return list(zip(base, plus or [None] * len(base), strict=True))


def is_bfcl(source: Source) -> bool:
    """Whether this is a BFCL score file: a line of totals, and then the failures."""
    totals = source.first_row
    if not {"accuracy", "correct_count", "total_count"} <= totals.keys():
        return False
    if not source.is_json_lines:
        return totals["correct_count"] == totals["total_count"] and len(totals) == 3
    return all("total_count" not in row for _, row in islice(json_lines(source), 1, 2))


def read_bfcl(listing: Listing) -> Entries:
    """Read the failures, and count every other task as a pass."""
    source, draft = listing.source, listing.draft
    totals, *failures = (row for _, row in json_lines(source))
    total = count_of(totals["total_count"])
    if total is None or not len(failures) <= total <= _MOST_BFCL_TASKS:
        raise InputError(
            f"{source}, line 1: total_count should be a whole number from {len(failures):,}, "
            f"the failures that are listed, to {_MOST_BFCL_TASKS:,}"
        )
    listing.note_stated_size()
    passed = total - len(failures)
    for at, row in enumerate(failures, 1):
        draft.system = name_of(row.get("model_name") or draft.system)
        yield TrialRecord(
            row.get("id", f"failure {at}"), {"valid": float(row.get("valid") is True)}
        )
    for at in range(1, passed + 1):
        yield TrialRecord(f"unlisted {at}", {"valid": 1.0})
    draft.settings["task ids"] = UNKNOWN_IDS
    listing.remark(
        "note", f"only failures are listed, so the other {passed:,} tasks count as passes"
    )
    yield Statement("accuracy", "valid", totals["accuracy"], reducer="each")
    yield Statement("correct_count", "valid", totals["correct_count"], is_count=True)


def is_openai_evals(source: Source) -> bool:
    """Whether this is the log of a run of OpenAI Evals."""
    return "eval_name" in members(source.first_row.get("spec")) and source.is_json_lines


def read_openai_evals(listing: Listing) -> Entries:
    """Read the ``match`` events, or the numbers of the ``metrics`` events where there are none."""
    report: dict[str, Any] | None = None
    matches: list[TrialRecord] = []
    measured: list[TrialRecord] = []
    for _, row in json_lines(listing.source):
        data = members(row.get("data"))
        if spec := members(row.get("spec")):
            listing.draft.system = name_of(", ".join(map(str, items(spec.get("completion_fns")))))
            listing.draft.settings = settings_of({"task": spec.get("eval_name")})
        elif "final_report" in row:
            report = members(row["final_report"])
        elif row.get("type") == "match":
            matches.append(
                TrialRecord(row.get("sample_id"), {"accuracy": number(data.get("correct"))})
            )
        elif row.get("type") == "metrics":
            scores = {name: number(each) for name, each in data.items() if number(each) is not None}
            measured.append(TrialRecord(row.get("sample_id"), scores))
    yield from matches or measured
    if report is None:
        listing.draft.ending = "killed"
    for name in dict.fromkeys(name for record in matches or measured for name in record.scores):
        yield Statement(name, name, members(report).get(name, NOT_STATED), reducer="each")
