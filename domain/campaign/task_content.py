"""Knowing a task by what it asks, whatever it is called.

A plan names tasks by id only. So a live registration, of either design, may carry two more
attachments, each a JSON object of targets, and within each of task ids:

    task_digests   erasable   the digest of each task's content
    task_copies    plain      for each task that repeats another, the id of the first

A digest could confirm a guess at erased text, so it is erased with that text. The copies say only
which tasks are equal, and are kept for ever, since intervals rest on them.
"""

from collections.abc import Mapping

from pydantic import TypeAdapter, ValidationError

from ...ledger.errors import InputError
from ...ledger.format.attachments import Attachment
from ...ledger.rules.aggregate import Context, Event, Fact
from ..common.canonical import canonical, digest

DIGESTS = "task_digests"
COPIES = "task_copies"

ByTask = Mapping[str, Mapping[str, str]]
"""One string for each task, by target and then by task id."""

_LABELS = frozenset({"id", "group", "split", "tags"})
_BY_TASK = TypeAdapter(dict[str, dict[str, str]])


def content_digest(fields: Mapping[str, object]) -> str:
    """Return the digest of a task's fields, apart from its id, group, split and tags.

    Unset fields are left out, so that a field which ``Task`` gains later changes no digest.
    """
    unset: tuple[object, ...] = (None, "", [], ())
    content = {k: v for k, v in fields.items() if k not in _LABELS and v not in unset}
    return digest(content)


def content_attachments(digests: ByTask) -> dict[str, Attachment]:
    """Return what a registration carries for tasks with these content digests."""
    if not any(digests.values()):
        return {}
    attachments = {DIGESTS: Attachment.erasable(canonical(digests))}
    copies = {target: found for target, own in digests.items() if (found := copies_among(own))}
    if copies:
        attachments[COPIES] = Attachment.plain(canonical(copies))
    return attachments


def copies_among(digests: Mapping[str, str]) -> dict[str, str]:
    """Return, for each task whose digest repeats another's, the id of the first."""
    first: dict[str, str] = {}
    for task in sorted(digests):
        first.setdefault(digests[task], task)
    return {task: first[each] for task, each in digests.items() if first[each] != task}


def task_digests(context: Context, registration: Event[Fact] | None) -> ByTask | None:
    """Return a campaign's content digests, or None if they were never recorded, or are gone."""
    if registration is None or DIGESTS not in registration.attachments:
        return None
    return context.read_if_kept(registration.attachments[DIGESTS], _parse)


def task_copies(context: Context, registration: Event[Fact] | None) -> ByTask:
    """Return, for each task of a campaign that repeats another, the id of the first."""
    if registration is None or COPIES not in registration.attachments:
        return {}
    return context.read(registration.attachments[COPIES], _parse)


def merged_groups(groups: Mapping[str, str], copies: Mapping[str, str]) -> dict[str, str]:
    """Return each task's group, once all groups that hold copies of one task are joined.

    ``groups`` and ``copies`` are by task id, and of one target. A joined group takes the least of
    its names.
    """
    joined_to: dict[str, str] = {}

    def final(group: str) -> str:
        path: list[str] = []
        while group in joined_to:
            path.append(group)
            group = joined_to[group]
        joined_to.update(dict.fromkeys(path, group))
        return group

    # The first of some copies may have no result, and so no group here.
    group_of_content: dict[str, str] = {}
    for task, group in groups.items():
        other = group_of_content.setdefault(copies.get(task, task), group)
        low, high = sorted((final(group), final(other)))
        if low != high:
            joined_to[high] = low
    return {task: final(group) for task, group in groups.items()}


def _parse(data: bytes) -> ByTask:
    try:
        return _BY_TASK.validate_json(data, strict=True)
    except ValidationError:
        raise InputError("a list of task contents is not an object of targets and tasks") from None
