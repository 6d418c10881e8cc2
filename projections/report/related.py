"""The other attempts at a subject's tasks, so that a best of many shows."""

from collections.abc import Iterator
from typing import Any

from ...ledger.audit.audited import Audited
from ...ledger.errors import InputError
from ...ledger.rules.aggregate import Undecidable
from ..common.document import Heading, Note, Table, Text, counted
from ..common.known_tasks import KnownTasks
from ..common.links import events_of_streams, linked
from ..common.subjects import Figures, ReportType, Subject
from .kinds import all_subjects
from .withholding import figures_of, withheld


def related_to(kind: ReportType, subject: Subject, audited: Audited) -> Figures:
    """List the other campaigns and runs that share tasks, a study or an arena with a subject."""
    if kind.tasks is None:
        return Figures({}, [])
    own = kind.tasks(subject, audited)
    found = list(_sharing(own, subject, audited))
    data = {"related": [row for row, _ in found]}
    limits = [Note(own.unchecked)] if own.unchecked else []
    if not found:
        alone = "No other campaign or run in this ledger has the same tasks, study or arena."
        return Figures(data, [Text(alone), *limits])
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
            f"{counted(len(own.ids), 'task')}, or at this study or arena. If this one was picked "
            "for its result, its figures flatter it."
        ),
        Table(("Id", "Status", "Shared tasks", "Result"), rows),
        Note(
            "Work is matched by its tasks' content, and by its study or arena. Where content "
            "was not recorded, tasks are matched by id."
        ),
        *limits,
    ]
    return Figures(data, blocks)


def _sharing(
    own: KnownTasks, subject: Subject, audited: Audited
) -> Iterator[tuple[dict[str, Any], Subject]]:
    for kind, other in all_subjects(audited):
        if kind.tasks is None or other == subject:
            continue
        # What cannot be read is listed too: spoiling an attempt must not hide it.
        shared = None
        try:
            if not withheld(other, audited):
                shared = own.shared_with(kind.tasks(other, audited))
                if shared is None:
                    continue
        except (Undecidable, InputError):
            pass
        result = figures_of(kind, other, audited).headline
        named = {"id": other.id, "kind": other.kind, "status": other.status}
        yield {**named, "shared_tasks": shared, "result": result}, other
