"""Telling the user how a table was read, and what in it may have been misread."""

from collections.abc import Iterator

from ....domain.run.assessment import abbreviate_list
from ..scores.foreign import settings_of
from . import table_warnings
from .footer import Footer
from .names import OTHER_IDS
from .reading import TableReading
from .rows import Row, folded

_SPLITS = ("split", "subset", "dataset", "benchmark", "domain", "metric")


def warnings_about(reading: TableReading, footer: Footer) -> Iterator[str]:
    """Yield each doubt about the rows that were read."""
    columns, unit, parts = reading.columns, reading.table.unit, reading.draft.parts
    for line, cells in footer.mistaken:
        yield (
            f"{unit} {line} is labelled as a total, but has tasks below it, so "
            f"{cells[reading.task].strip()!r} counts as a task"
        )
    others = {line for line, _ in (*footer.held, *footer.partial)}
    if short := [str(line) for line in reading.table.short if line not in others]:
        yield (
            f"line {abbreviate_list(short)}: fewer cells than the header has. "
            "The last ones were taken to be empty; check that none is left out before them, "
            "and that the file is whole"
        )
    yield from table_warnings.alike_systems(system for system, _ in reading.parts)
    name = reading.table.header[reading.task]
    if columns.unconfirmed:
        reading.draft.unconfirmed = {reading.table.header[at] for at in columns.scores}
        taken = abbreviate_list(repr(reading.table.header[at]) for at in columns.scores)
        yield f"it is a guess that the scores are in {taken}; confirm it with --score-column"
    if (
        folded(name) == "id" or folded(name) in OTHER_IDS
    ) and not reading.draft.options.task_column:
        first = [parts[part] for (_, at), part in reading.parts.items() if at == columns.scores[0]]
        yield from table_warnings.numbered_rows(name, first)
    for part in parts:
        totals = [] if footer.held else list(table_warnings.unlabelled_total(part))
        yield from (
            totals or list(table_warnings.stray_scores(part)) or table_warnings.failure_marks(part)
        )


def describe(reading: TableReading, sample: list[Row]) -> None:
    """Record which column had which role, and name those that were not used."""
    columns, header, draft = reading.columns, reading.table.header, reading.draft
    roles = {"task": columns.task, "trial": columns.trial, "system": columns.system}
    roles |= {"trials": columns.tries, "group": reading.groups.group}
    taken = {role: header[at] for role, at in roles.items() if at is not None}
    taken["score"] = ", ".join(header[at] for at in columns.scores)
    where = ", ".join(sorted(f"{name}={value}" for name, value in draft.options.where))
    draft.fields["columns"] = taken
    draft.settings = settings_of({f"{role} column": name for role, name in taken.items()})
    draft.settings |= settings_of({"where": where})
    draft.lines.append("Columns: " + "; ".join(f"{r}: {name}" for r, name in taken.items()))
    used = {
        *roles.values(),
        *columns.scores,
        *reading.groups.columns,
        *reading.errors,
        reading.task,
    }
    for note in reading.table.notes:
        draft.remark("note", note)
    unused = [at for at, name in enumerate(header) if name and at not in used]
    filtered = {folded(name) for name, _ in draft.options.where}
    filtered.update(map(folded, draft.options.match or ()))
    unused = [at for at in unused if folded(header[at]) not in filtered]
    if unused:
        draft.lines.append(f"Not used: {abbreviate_list((header[at] for at in unused), 8)}")
    for at in (at for at in unused if folded(header[at]) in _SPLITS):
        values = dict.fromkeys(filter(None, (row[at].strip() for _, row in sample)))
        if len(values) > 1:
            draft.remark(
                "note",
                f"the figures mix {abbreviate_list(values)}; "
                f"choose one with --where {header[at]}=VALUE",
            )
    if draft.options.keep_text:
        draft.remark("note", "a table has no transcripts, so --keep-text keeps nothing")
