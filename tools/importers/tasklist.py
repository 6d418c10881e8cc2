"""The ids of a benchmark's tasks: what ``--tasks`` takes in place of a number."""

from collections import Counter
from pathlib import Path
from typing import Any

from ...domain.run.assessment import abbreviate_list, remarked
from ...domain.run.values import MAX_TASKS
from ...ledger.errors import InputError
from ...ledger.findings import Finding
from .interface import Checked, Format, Options
from .scores.foreign import items, members, name_of
from .source import Source
from .tables.columns import names_a_task
from .tables.delimited import delimited_table, is_delimited
from .tables.json_rows import holds_objects, json_table

_KEYS = ("instance_ids", "task_ids", "sample_ids", "ids")


def tasks_from(given: str) -> int | list[str]:
    """Return the number of tasks, or the ids in the file of that name."""
    if given.lstrip("-").replace(",", "").isdecimal():
        digits = given.replace(",", "")
        if len(digits) > 10 or not digits.isdecimal() or not 0 < int(digits) <= MAX_TASKS:
            raise InputError(f"--tasks {given[:40]}: should lie between 1 and {MAX_TASKS:,}")
        return int(digits)
    source = Source(Path(given))
    ids = [] if source.is_folder else _ids(source)
    if not ids:
        raise InputError(
            f"--tasks {source}: lists no tasks. Give a JSON list of ids, one id on each line, "
            "or a table with a column such as task_id"
        )
    return list(dict.fromkeys(ids))


def _ids(source: Source) -> list[str]:
    if listed := _json_ids(source):
        return [name_of(each) for each in listed]
    if holds_objects(source) or is_delimited(source):
        if holds_objects(source):
            table = json_table(source)
        else:
            table = delimited_table(source, lambda cells: names_a_task(cells, Options()))
        found = [at for at, name in enumerate(table.header) if names_a_task([name], Options())]
        if len(found) == 1:
            return [name_of(row[found[0]].strip()) for _, row in table.rows if row[found[0]]]
        if found or not table.delimiter:
            return []
    if source.start.startswith("{") or source.document is not None:
        source.json()
        return []
    with source.open_text() as text:
        lines = [name_of(line.strip()) for line in text if line.strip()]
    return lines[1:] if names_a_task(lines[:1], Options()) else lines


def _json_ids(source: Source) -> list[Any]:
    lists = (items(members(source.document).get(key)) for key in _KEYS)
    listed = next(filter(None, lists), items(source.document))
    return listed if all(type(each) in (str, int) for each in listed) else []


def _check(source: Source, options: Options) -> Checked:
    counts = Counter(_ids(source))
    repeated = [task for task, count in counts.items() if count > 1]
    findings: list[Finding] = []
    if repeated:
        findings.append(remarked("repeated", f"listed twice: {abbreviate_list(repeated)}"))
    return Checked(
        format="task-list",
        findings=findings,
        fields={"tasks": len(counts)},
        lines=[f"{len(counts):,} task ids, and no scores. Pass it to --tasks with a result file."],
    )


FORMAT = Format(lambda source: bool(_json_ids(source)), _check)
