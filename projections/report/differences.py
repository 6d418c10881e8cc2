"""What differs between two plans, or between two states of one report."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, Literal, cast

from ...domain.campaign.aggregates import any_plan_of
from ...ledger.audit.audited import Audited
from ...ledger.errors import InputError
from ...ledger.rules.aggregate import Undecidable
from ..common.document import Block, Table, Text, counted
from ..common.events import short_stream
from .kinds import find_subject
from .withholding import FAILED, withheld

# The fields that name a record in a list, so that one added in front does not shift the rest.
_NAMES = (
    ("metric", "system", "against", "split", "model"),
    ("target", "arm"),
    ("cell_id", "split"),
    ("benchmark_id", "split"),
    ("arm_id",),
    ("id",),
    ("step",),
    ("title",),
    ("key",),
    ("model",),
    ("rule", "index", "stream"),
    ("index",),
    ("target", "system", "metric"),
    ("tag", "value", "system"),
    ("system", "metric"),
    ("system",),
)
# These change with every event, or repeat other fields in words.
_ROUTINE = ("size", "root", "events", "standing", "timeline")
_ABSENT = object()
_SHOWN = 100
# Of more than this many changes to one list, only the first few are shown.
_LONG_RUN = 25
_SHOWN_OF_LONG_RUN = 3


@dataclass(frozen=True)
class FieldChange:
    """One value that differs between two JSON documents."""

    path: str
    change: Literal["added", "removed", "changed", "reordered"]
    before: object = None
    after: object = None
    within: str = ""
    """The path of the list or object that holds it."""

    def as_json(self) -> dict[str, object]:
        """Return it as ``diff`` gives it in JSON."""
        return {name: value for name, value in vars(self).items() if name != "within"}


@dataclass(frozen=True)
class Difference:
    """All the changes between two documents, or the reason for giving none."""

    changes: Sequence[FieldChange]
    withheld: str | None = None

    def as_json(self) -> dict[str, object]:
        """Return it as ``diff`` gives it in JSON."""
        changes = None if self.withheld else [each.as_json() for each in self.changes]
        return {"changes": changes, "withheld": self.withheld}

    def blocks(self) -> Iterator[Block]:
        """Yield a table of the first changes, and their number."""
        if self.withheld:
            yield Text(f"No differences are given: {self.withheld}.")
            return
        rows = list(_rows(self.changes))[:_SHOWN]
        if rows:
            yield Table(("What", "Before", "After"), rows)
        more = "; --json lists them all" if len(rows) < len(self.changes) else ""
        yield Text(f"Found {counted(len(self.changes), 'difference')}{more}.")


def between_plans(audited: Audited, first: str, second: str) -> tuple[list[str], Difference]:
    """Return two campaigns' full ids, and how their plans and locks differ.

    Raises:
        InputError: One of them is not a campaign.
    """
    subjects = [find_subject(audited, typed)[1] for typed in (first, second)]
    ids = [subject.id for subject in subjects]
    for subject in subjects:
        if subject.kind != "campaign":
            raise InputError(
                f"{subject.id} is not a campaign, so it has no plan and locks; "
                "to pair two runs' results use: evalledger compare"
            )
    if any(withheld(subject, audited) for subject in subjects):
        return ids, Difference([], FAILED)
    try:
        before, after = (any_plan_of(audited.context, each).plain() for each in ids)
    except Undecidable as missing:
        return ids, Difference([], str(missing))
    return ids, Difference(list(changes(before, after)))


def between_reports(before: Mapping[str, object] | None, after: Mapping[str, object]) -> Difference:
    """Return how a report's JSON changed.

    ``before`` is None if the subject had not yet been recorded.
    """
    for report in (after, before):
        if report is not None and "withheld" in report:
            return Difference([], str(report["withheld"]))
    old, new = _figures_in(before), _figures_in(after)
    for subject in _subjects(new):
        if subject["withheld"]:
            # What it showed before it failed is no longer a result.
            old["subjects"] = [each for each in _subjects(old) if each["id"] != subject["id"]]
    return Difference(list(changes(old, new)))


def _figures_in(report: Mapping[str, object] | None) -> dict[str, object]:
    if report is None:
        return {}
    return {name: value for name, value in report.items() if name not in _ROUTINE}


def _subjects(data: Mapping[str, object]) -> list[dict[str, object]]:
    return cast("list[dict[str, object]]", data.get("subjects", []))


def changes(before: Any, after: Any, path: str = "", within: str = "") -> Iterator[FieldChange]:
    """Compare two JSON values, down to the smallest parts that can be named."""
    if before is _ABSENT:
        yield FieldChange(path, "added", None, after, within)
    elif after is _ABSENT:
        yield FieldChange(path, "removed", before, None, within)
    elif type(before) is type(after) is dict:
        for name in {**before, **after}:
            inner = f"{path}.{name}" if path else name
            yield from changes(before.get(name, _ABSENT), after.get(name, _ABSENT), inner, path)
    elif _canonical(before) != _canonical(after):
        listed = type(before) is type(after) is list and not path.endswith("interval")
        found = list(_list_changes(before, after, path)) if listed else []
        yield from found or [FieldChange(path, "changed", before, after, within)]


def _list_changes(before: list[Any], after: list[Any], path: str) -> Iterator[FieldChange]:
    in_a_plan = [("name",)] if path in ("systems", "metrics") else []
    for fields in (*_NAMES, *in_a_plan, ()):
        if not fields and len(before) == len(after) and isinstance(before[0], dict):
            # Records without a name are paired by their place.
            for place, (old, new) in enumerate(zip(before, after, strict=True)):
                yield from changes(old, new, f"{path}[{place}]")
            return
        old, new = _named(before, fields), _named(after, fields)
        if old is not None and new is not None:
            for name in {**old, **new}:
                inner = f"{path}[{name}]" if fields else path
                yield from changes(old.get(name, _ABSENT), new.get(name, _ABSENT), inner, path)
            kept = [name for name in old if name in new], [name for name in new if name in old]
            if kept[0] != kept[1]:
                yield FieldChange(path, "reordered", *kept)
            return


def _named(items: list[Any], fields: Sequence[str]) -> dict[str, Any] | None:
    """Key items by these fields, or by their whole value. None if that does not tell them apart."""
    try:
        if fields:
            names = [" ".join(str(i[f]) for f in fields if i[f] is not None) for i in items]
        else:
            names = [_canonical(item) for item in items]
    except (KeyError, TypeError):
        return None
    named = dict(zip(names, items, strict=True))
    return named if len(named) == len(items) else None


def _canonical(value: object) -> str:
    return json.dumps(value, sort_keys=True)


def _rows(found: Sequence[FieldChange]) -> Iterator[list[str]]:
    """Cut a long run of changes to one list short, so that new tasks cannot bury a new scorer."""
    for within, each in groupby(found, lambda change: change.within):
        run = list(each)
        shown = len(run)
        if within and len(run) > _LONG_RUN:
            shown = _SHOWN_OF_LONG_RUN
        yield from map(_row, run[:shown])
        if rest := Counter(change.change for change in run[shown:]):
            tally = ", ".join(f"{count:,} more {how}" for how, count in rest.items())
            yield [f"{short_stream(within)}: {tally}", "", ""]


def _row(change: FieldChange) -> list[str]:
    before = "(absent)" if change.change == "added" else _brief(change.before)
    after = "(absent)" if change.change == "removed" else _brief(change.after)
    order = " (order)" if change.change == "reordered" else ""
    return [short_stream(change.path) + order, before, after]


def _brief(value: object) -> str:
    def rounded(digits: str) -> float:
        return float(f"{float(digits):.6g}")

    text = json.dumps(json.loads(json.dumps(value), parse_float=rounded), ensure_ascii=False)
    text = short_stream(text)
    return text if len(text) <= 60 else f"{text[:59]}…"
