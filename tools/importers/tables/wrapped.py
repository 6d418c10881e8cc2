"""Records inside a JSON object: under a key, keyed by task, by column, or under a model's name."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ....domain.run.assessment import abbreviate_list
from ....domain.run.printed import is_number
from ..scores.foreign import items, members
from ..source import Source
from . import names
from .json_rows import flattened, records_table
from .rows import TextTable, UnclearColumnsError, folded

_DEEPEST = 4
_LOOKED_AT = 20
# A list under such a key holds some of the tasks, groups of them, or the parts of one task.
_NOT_THE_TASKS = re.compile(
    r".*(fail|error|wrong|incorrect|missed|mistake|worst|best|preview|summar|aggregate|breakdown"
    r"|categor|subject|config|leaderboard|history).*|(by|per)(domain|type|level|model|difficulty).*"
    r"|passed|correct|successes|checks|criteria|assertions|steps|turns|messages|metrics|stats"
)
_RATES = {"acc", "accuracy", "pass1", "exactmatch"}
_SUMMARIES = re.compile(r"summary|metrics|stats|statistics|overall|totals?|aggregated?s?|results?")


@dataclass(frozen=True)
class RecordList:
    """Records that were found in a JSON object."""

    path: tuple[str, ...]
    records: list[dict[str, Any]]
    is_keyed: bool = False
    """Whether the keys of an object gave the records their ids."""

    @property
    def columns(self) -> set[str]:
        """The names of the first records' members."""
        return {key for record in self.records[:_LOOKED_AT] for key in flattened(record)}

    @property
    def may_be_the_tasks(self) -> bool:
        """Whether neither their key nor their scores show that they are something else."""
        if self.path and _NOT_THE_TASKS.fullmatch(folded(self.path[-1])):
            return False
        if not self.is_keyed:
            return True
        rates = (v for record in self.records for k, v in record.items() if folded(k) in _RATES)
        return all(rate in (0, 1, None) for rate in rates)

    @property
    def has_scores(self) -> bool:
        """Whether the name of some column says that it is a score."""
        return any(names.says_score(name) or names.is_a_metric(name) for name in self.columns)

    @property
    def ids(self) -> set[str]:
        """The tasks that the records name, if they name any."""
        keys = [key for tier in names.TASKS for key in self.records[0] if folded(key) in tier]
        return {str(record.get(keys[0])) for record in self.records} if keys else set()


def record_lists(source: Source) -> list[RecordList]:
    """Return every list of records in a file's JSON object."""
    return list(_found(source.members, ())) if source.members else []


def holds_records(source: Source) -> bool:
    """Whether a file's JSON object holds records of tasks with their scores."""
    return any(each.may_be_the_tasks and each.has_scores for each in record_lists(source))


def wrapped_table(source: Source, chosen: str | None) -> TextTable:
    """Return the records as a table. Like lists of the same tasks are those of several systems."""
    every = record_lists(source)
    if chosen is not None:
        found = [each for each in every if chosen in (".".join(each.path), *each.path[-1:])]
    else:
        found = [each for each in every if each.may_be_the_tasks]
        found = [each for each in found if each.has_scores] or found
    if len(found) == 1:
        records, beside = found[0].records, _beside(source.members, found[0].path)
    elif (at := _place_of_system(found)) is not None:
        records = [{"system": each.path[at], **row} for each in found for row in each.records]
        beside = {}
    else:
        keys = abbreviate_list((repr(".".join(each.path)) for each in found or every), 12)
        raise UnclearColumnsError(
            f"{source}: which records are the tasks? Choose among {keys} with --rows"
        )
    table = records_table("json", enumerate(records, 1), "record")
    table.beside.update(beside)
    if len(found) == 1 and found[0].path:
        table.notes.append(f"the records are those under {'.'.join(found[0].path)!r}")
    return table


def _place_of_system(found: list[RecordList]) -> int | None:
    """Return the one place at which the paths of lists differ, if they have the same tasks."""
    if len(found) < 2 or len({len(each.path) for each in found}) > 1:
        return None
    steps = zip(*(each.path for each in found), strict=True)
    places = [at for at, keys in enumerate(steps) if len(set(keys)) > 1]
    first = found[0].ids
    same_tasks = all(2 * len(first & each.ids) > len(first) for each in found)
    return places[0] if len(places) == 1 and same_tasks else None


def _found(value: object, path: tuple[str, ...]) -> Iterator[RecordList]:
    if (listed := items(value)) and all(type(each) is dict for each in listed):
        yield RecordList(path, listed)
    inner = members(value)
    if not inner or len(path) == _DEEPEST:
        return
    if records := _by_column(inner):
        yield RecordList(path, records)
    elif records := _by_task(inner):
        yield RecordList(path, records, is_keyed=True)
    else:
        for key, each in inner.items():
            yield from _found(each, (*path, key))


def _by_column(inner: dict[str, Any]) -> list[dict[str, Any]]:
    """Read pandas' ``split`` and ``columns`` layouts, and an object of equally long lists."""
    header, rows = items(inner.get("columns")), items(inner.get("data"))
    if header and rows and all(len(items(row)) == len(header) for row in rows):
        if len(set(map(str, header))) == len(header):
            return [dict(zip(map(str, header), row, strict=True)) for row in rows]
        return []
    columns = list(inner.values())
    if not any(folded(name) in names.SCORES for name in inner):
        return []
    keys = list(members(columns[0]))
    if keys and all(map(str.isdecimal, keys)) and all(list(members(c)) == keys for c in columns):
        columns = [list(column.values()) for column in columns]
    lengths = {len(items(column)) for column in columns}
    has_ids = any(folded(name) in tier for name in inner for tier in names.TASKS)
    if len(lengths) > 1 or not (has_ids or keys):
        return []
    return [dict(zip(inner, row, strict=True)) for row in zip(*map(items, columns), strict=True)]


def _by_task(inner: dict[str, Any]) -> list[dict[str, Any]]:
    """Read an object whose keys are the ids of tasks."""
    values = list(inner.values())
    if len(values) < 2:
        return []
    if all(type(each) in (int, float, bool) and each in (0, 1) for each in values):
        are_ids = len(values) > 3 and all(re.search(r"[0-9]", key) for key in inner)
        return [{"task_id": key, "score": each} for key, each in inner.items()] if are_ids else []
    if not all(type(each) is dict for each in values):
        return []
    first = values[0].keys()
    is_alike = 2 * sum(2 * len(first & each.keys()) > len(first) for each in values) > len(values)
    holds_lists = any(each.ids for value in values[:1] for each in _found(value, ("", "")))
    has_a_score = any(folded(key) in names.YES_OR_NO | {"score", "reward"} for key in first)
    if not is_alike or (holds_lists and not has_a_score):
        return []
    if any(folded(key) in names.TASKS[0] for key in first):
        return values
    return [{**each, "task_id": key} for key, each in inner.items()]


def _beside(root: dict[str, Any], path: tuple[str, ...]) -> dict[str, str]:
    """Return the numbers that stand beside the records, or in a summary beside them."""
    holder = root
    for key in path[:-1]:
        holder = members(holder[key])
    scopes = [holder] if path else []
    scopes += [members(v) for k, v in holder.items() if path and _SUMMARIES.fullmatch(folded(k))]
    texts = {
        key: "null" if value is None else str(value).strip()
        for scope in scopes
        for key, value in scope.items()
        if value is None or type(value) in (int, float, str)
    }
    return {key: text for key, text in texts.items() if is_number(text) or text in ("null", "nan")}


def summary_figures(source: Source) -> list[str]:
    """Name the figures of a JSON object that states some."""
    flat = flattened(source.members, _DEEPEST)
    numbers = (key for key, value in flat.items() if type(value) in (int, float))
    usual = re.compile(r"rate$|mean|avg|average|pass@", re.IGNORECASE)
    return [
        key
        for key in numbers
        if names.says_score(key) or names.is_a_metric(key) or usual.search(key)
    ]
