"""The other attempts at a subject's tasks, so that a best of many shows."""

from collections.abc import Iterator, Set
from typing import Any

from ...ledger.audit.audited import Audited
from ...ledger.errors import InputError
from ...ledger.rules.aggregate import Undecidable
from ..common.document import Heading, Note, Table, Text, counted
from ..common.links import events_of_streams, linked
from ..common.subjects import Figures, ReportType, Subject
from .kinds import all_subjects
from .withholding import figures_of, withheld


def related_to(kind: ReportType, subject: Subject, audited: Audited) -> Figures:
    """List the other campaigns and runs that share task ids with a subject."""
    if kind.tasks is None:
        return Figures({}, [])
    own = kind.tasks(subject, audited)
    found = list(_sharing(own, subject, audited))
    data = {"related": [row for row, _ in found]}
    if not found:
        alone = "No other campaign or run in this ledger has a task with the same id."
        return Figures(data, [Text(alone)])
    rows = [
        [
            row["id"],
            f"{row['status']} {row['kind']}",
            "unknown" if row["shared_tasks"] is None else f"{row['shared_tasks']:,}",
            linked(row["result"], events_of_streams(audited, other.id, other.streams)),
        ]
        for row, other in found
    ]
    blocks = [
        Heading("Other work on the same tasks"),
        Text(
            f"This ledger holds {counted(len(rows), 'other attempt')} at some of these "
            f"{counted(len(own), 'task')}. If this one was picked for its result, its figures "
            "flatter it."
        ),
        Table(("Id", "Status", "Shared tasks", "Result"), rows),
        Note(
            "Tasks are matched by id alone, so that a renamed arena cannot hide an attempt. "
            "Another benchmark that numbers its tasks alike is listed too."
        ),
    ]
    return Figures(data, blocks)


def _sharing(
    own: Set[str], subject: Subject, audited: Audited
) -> Iterator[tuple[dict[str, Any], Subject]]:
    for kind, other in all_subjects(audited):
        if kind.tasks is None or other == subject:
            continue
        # What cannot be read is listed too: spoiling an attempt must not hide it.
        try:
            shared = None if withheld(other, audited) else len(own & kind.tasks(other, audited))
        except (Undecidable, InputError):
            shared = None
        if shared != 0:
            result = figures_of(kind, other, audited).headline
            named = {"id": other.id, "kind": other.kind, "status": other.status}
            yield {**named, "shared_tasks": shared, "result": result}, other
