"""From what the user typed to the retractions that would be signed."""

import json
from collections.abc import Iterator, Sequence

from ...domain.campaign.aggregates import any_plan_of, id_in
from ...domain.notices.retractions import RESULT, RETRACTABLE, ResultRetracted
from ...domain.run.contents import Contents
from ...ledger.audit.audited import Audited
from ...ledger.errors import InputError
from ...ledger.format.names import StreamName
from ...ledger.rules.aggregate import Context
from ...ledger.rules.erasures import NOTICES
from ...ledger.write.writer import EventDraft, Writer
from ...ledger.write.writer_history import WriterHistory
from ...projections.common.resolver import ambiguous, not_found
from ...projections.report.references import find_reference
from .lookup import find_indexed

_ANY = "*/"
# A body holds 32 KiB, of which the reason may take 12.
_TASK_BYTES = 16_000


def indexed_stream(writer: Writer, typed: str) -> str | None:
    """Return the campaign, cell or run that was named, if that takes no audit to tell."""
    match find_indexed(writer.store, typed):
        case [str(stream)] if RETRACTABLE.fullmatch(stream):
            return stream
        case _:
            return None


def find_stream(audited: Audited, typed: str) -> str:
    """Return the campaign, cell or run that was named, or raise InputError."""
    found = find_reference(audited, typed)
    stream = audited.replay.stream_at[found.last] or ""
    if len(found.streams) > 1 or not RETRACTABLE.fullmatch(stream):
        raise InputError(f"{typed} is not one campaign, cell or run; see: evalledger list")
    if not found.streams:
        raise InputError(f"{typed} is one event. To retract all of its stream, name {stream}")
    return stream


def find_tasks(writer: Writer, stream: str, typed: Sequence[str]) -> list[str]:
    """Return tasks as a retraction names them: with their scope, if there are several scopes.

    Raises:
        InputError: One is unknown, or could mean the tasks of several targets or parts.
    """
    if not typed:
        return []
    with writer.view() as view:
        scopes = _scopes(view, stream)
    meanings: dict[str, list[str]] = {}
    for scope, tasks in scopes:
        for task in tasks:
            name = f"{scope}/{task}" if len(scopes) > 1 else task
            for spelling in {task, f"{scope}/{task}", _ANY + task}:
                meanings.setdefault(spelling, []).append(name)
    # A retraction is for good, so a task's name cannot be shortened.
    for each in typed:
        if each not in meanings:
            names = [name for name in meanings if not name.startswith(_ANY)]
            listing = f"evalledger report {stream} -o report.html"
            raise not_found(each, names, "task", listing)
        if len(set(meanings[each])) > 1 and not each.startswith(_ANY):
            raise ambiguous(each, meanings[each], f"name one, or {_ANY}{each} for all")
    return list(dict.fromkeys(name for each in typed for name in meanings[each]))


def drafts(
    context: Context, stream: str, tasks: Sequence[str], reason: str
) -> Iterator[EventDraft]:
    """Yield the events that retract a stream or its tasks: several, if the list is long."""
    for batch in _batches(tasks):
        fact = ResultRetracted(stream=stream, tasks=batch, reason=reason)
        yield EventDraft(NOTICES, fact, {RESULT: [context.first(stream) or ""]})


def _scopes(view: WriterHistory, stream: str) -> list[tuple[str, list[str]]]:
    """Return each target of a campaign, or part of a run, with its tasks."""
    kind = StreamName(stream).kind
    if kind == "run":
        contents = Contents.of(event.fact for event in view.events(stream))
        return [(part.plan.name, list(part.listed | part.tried)) for part in contents.parts]
    if kind == "campaign":
        inventories = any_plan_of(view, id_in(stream)).cells.inventories
        return [(target, list(units)) for target, units in inventories.items()]
    raise InputError("a cell has one task; retract the cell, or name its campaign with --task")


def _batches(tasks: Sequence[str]) -> list[list[str]]:
    batches: list[list[str]] = [[]]
    size = 0
    for task in tasks:
        needed = len(json.dumps(task)) + 1
        if batches[-1] and size + needed > _TASK_BYTES:
            batches.append([])
            size = 0
        batches[-1].append(task)
        size += needed
    return batches
