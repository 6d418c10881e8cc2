"""SWE-bench: lists of instance ids by outcome, the harness's report, or a map of ids to booleans.

The rate is over the whole split, whose size only the harness's report gives.
"""

from collections import Counter
from collections.abc import Collection, Iterable
from typing import Any

from ....domain.run.assessment import abbreviate_list
from ....domain.run.values import Formula
from ....ledger.errors import InputError
from ..interface import Options
from ..scores import Draft, run_format
from ..scores.foreign import items, members, written
from ..source import Source

_ERRORS = ("install_fail", "reset_failed", "test_errored", "test_timeout", "no_logs", "error")
_STAGES = ("generated", "with_logs", "applied", "submitted", "completed")
_OTHERS = ("resolved", "unresolved", "no_generation", "no_apply", "empty_patch")
_RATE = Formula(score="resolved", zeros="planned")


def _recognises(source: Source) -> bool:
    report = source.members
    if _outcomes(report):
        return True
    # SWE-bench lists ids. A file with rows of its own, or an accuracy, is another harness's.
    lists = (items(value) for key, value in report.items() if not key.startswith("resolved"))
    if any(members(each[0]) for each in lists if each) or "accuracy" in report:
        return False
    if "total_instances" in report and any(f"{n}_instances" in report for n in _OTHERS + _STAGES):
        return True
    return any(isinstance(report.get(key), list) for key in ("resolved", "resolved_ids"))


def _outcomes(report: dict[str, Any]) -> dict[str, bool | None]:
    """Return the outcomes of a map, whose values are booleans or objects that hold one."""
    # The harness leaves such an object for each single instance among its logs.
    if len(report) > 1 and all("resolved" in members(each) for each in report.values()):
        report = {task: each["resolved"] for task, each in report.items()}
    kinds = set(map(type, report.values()))
    return report if bool in kinds and kinds <= {bool, type(None)} else {}


def _read(source: Source, options: Options) -> Draft:
    report = source.members
    if outcomes := _outcomes(report):
        draft = Draft("swe-bench-map", source, options)
        draft.part()
        resolved = {task for task, passed in outcomes.items() if passed}
        _add(draft, outcomes, resolved, {task for task in outcomes if outcomes[task] is None})
    else:
        layout = "swe-bench-report" if "total_instances" in report else "swe-bench-results"
        draft = Draft(layout, source, options)
        _read_lists(draft, report)
    draft.conditions["harness"] = "SWE-bench"
    return draft


def _read_lists(draft: Draft, report: dict[str, Any]) -> None:
    lists = {name: _ids(draft, report, name) for name in (*_STAGES, *_ERRORS, *_OTHERS)}
    listed = sorted({task for ids in lists.values() for task in ids})
    total = report.get("total_instances")
    if total is not None and type(total) is not int:
        raise InputError(f"{draft.place}: total_instances should be a whole number, without quotes")
    draft.check_version("SWE-bench", report.get("schema_version"), 2)
    chosen = {task for name, ids in lists.items() if name != "submitted" for task in ids}
    if total is not None and len(chosen) <= total < len(listed):
        # The harness lists every prediction as submitted, even where it ran only some.
        left_out = f"{len(listed) - len(chosen):,} submitted predictions were not chosen to run"
        draft.remark("note", f"{left_out}, and are left out")
        draft.requests.append("chosen instances")
        listed = sorted(chosen)
    split = sorted({*listed, *_ids(draft, report, "incomplete")})
    draft.part(
        ids=split if len(split) == total else (),
        tasks=total,
        counts={name: len(lists[name]) for name in _STAGES if lists[name]},
    )
    resolved = lists["resolved"]
    if both := sorted(resolved & (lists["unresolved"] | lists["no_generation"] | lists["error"])):
        draft.remark(
            "header", f"listed both as resolved and as not resolved: {abbreviate_list(both)}"
        )
    for name, ids in lists.items():
        count = report.get(f"{name}_instances")
        if name != "resolved" and f"{name}_ids" in report and count not in (None, len(ids)):
            draft.remark("header", f"{name}_instances is {count}; {name}_ids lists {len(ids)}")
    if "no_logs" in report and "generated" not in report:
        draft.remark("note", "this layout does not list ordinary failures, so they count as absent")

    has_ids = any(isinstance(report.get(key), list) for key in ("resolved", "resolved_ids"))
    unknown = None if has_ids else "the report does not list the resolved instances"
    _add(draft, listed, resolved, {task for name in _ERRORS for task in lists[name]}, unknown)
    if stated := written(report.get("resolved_instances")):
        formula = Formula(score="resolved", statistic="sum")
        draft.figure("resolved_instances", formula, stated=stated, unknown=unknown)


def _ids(draft: Draft, report: dict[str, Any], name: str) -> set[str]:
    key = f"{name}_ids" if f"{name}_ids" in report else name
    ids = items(report.get(key))
    if isinstance(report.get(f"{name}_ids"), str | dict) or not all(type(t) is str for t in ids):
        raise InputError(f"{draft.place}: {key} should be a list of instance ids, each a string")
    if repeated := [task for task, count in Counter[str](ids).items() if count > 1]:
        draft.remark(
            "repeated",
            f"{key} has {len(ids):,} entries for {len(set(ids)):,} instances, and each counts "
            f"once. Repeated: {abbreviate_list(repeated)}",
        )
    return set(ids)


def _add(
    draft: Draft,
    listed: Iterable[str],
    resolved: Collection[str],
    errored: Collection[str],
    unknown: str | None = None,
) -> None:
    for task in listed:
        score = None if unknown else float(task in resolved)
        draft.add(0, task, "", {"resolved": score}, error=task in errored)
    draft.figure("resolved_rate", _RATE, unknown=unknown)


FORMAT = run_format(_recognises, _read)
