"""The other attempts at a subject's tasks, so that a best of many shows."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ...domain.campaign.aggregates import any_plan_of, campaign_of
from ...domain.campaign.plan import AnyPlan
from ...ledger.audit.audited import Audited
from ...ledger.rules.aggregate import Undecidable
from ..campaign.criteria import criterion_terms
from ..common.document import Block, Heading, Note, Table, Text, counted
from ..common.known_tasks import KnownTasks
from ..common.links import events_of_streams, linked
from ..common.subjects import Figures, ReportType, Subject
from .differences import Difference, changes
from .kinds import KINDS, all_subjects
from .withholding import outline_of, withheld


def related_to(kind: ReportType, subject: Subject, audited: Audited) -> Figures:
    """List the other campaigns and runs that share tasks, a study or an arena with a subject."""
    if kind.tasks is None:
        return Figures({}, [])
    own = next((each.tasks for each in kind.tasks([subject], audited)), None)
    if own is None:
        raise Undecidable(f"the tasks of {subject.id} cannot be read")
    found = list(_sharing(own, subject, audited))
    changed = _changed_marks(subject, found, audited)
    data = {"related": [{**row, **_changes_of(row["id"], changed)} for row, _ in found]}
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
    blocks: list[Block] = [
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
    for each in changed:
        blocks += [Heading(f"What changed since {each.id}"), *each.difference.blocks()]
    others = f"This ledger holds {counted(len(rows), 'other attempt')} at these tasks; see below."
    sentences = [others, *(each.sentence for each in changed)]
    return Figures(data, blocks, cautions=[Text(each, "inconclusive") for each in sentences])


class _ChangedMarks(NamedTuple):
    """An earlier campaign that had other criteria."""

    id: str
    sentence: str
    difference: Difference


def _changed_marks(
    subject: Subject, related: Sequence[tuple[dict[str, Any], Subject]], audited: Audited
) -> list[_ChangedMarks]:
    """Find the related campaigns that were registered earlier, with other criteria."""
    if subject.kind != "campaign":
        return []
    context, found = audited.context, list[_ChangedMarks]()
    plan = any_plan_of(context, subject.id)
    for row, other in related:
        if other.kind != "campaign" or row["shared_tasks"] is None:
            continue
        earlier = any_plan_of(context, other.id)
        is_same = set(earlier.criteria) == set(plan.criteria)
        if is_same or _place(other, audited) > _place(subject, audited):
            continue
        sentence = (
            f"The criteria were changed. The earlier campaign {other.id} ({other.status}) had "
            f"{_listed(earlier)}. This one has {_listed(plan)}. The earlier result: {row['result']}"
        )
        difference = Difference(list(changes(earlier.plain(), plan.plain())))
        found.append(_ChangedMarks(other.id, sentence, difference))
    return found


def _listed(plan: AnyPlan) -> str:
    return " and ".join(f'"{criterion_terms(each)}"' for each in plan.criteria) or "none"


def _place(subject: Subject, audited: Audited) -> int:
    """Return the index of the event that registered a campaign."""
    registration = campaign_of(audited.context, subject.id).registration
    return registration.index if registration else 0


def _changes_of(other_id: str, changed: Sequence[_ChangedMarks]) -> dict[str, object]:
    for each in changed:
        if each.id == other_id:
            return {"changes": each.difference.as_json()["changes"]}
    return {}


def _sharing(
    own: KnownTasks, subject: Subject, audited: Audited
) -> Iterator[tuple[dict[str, Any], Subject]]:
    others = [
        (kind, each) for kind, each in all_subjects(audited) if kind.tasks and each != subject
    ]
    compared: dict[tuple[str, str], int | None] = {}
    for kind in KINDS:
        sound = [
            each for _, each in others if each.kind == kind.name and not withheld(each, audited)
        ]
        for ids, tasks in kind.tasks(sound, audited) if kind.tasks else ():
            compared |= dict.fromkeys(((kind.name, each) for each in ids), own.shared_with(tasks))
    for kind, other in others:
        shared = compared.get((other.kind, other.id))
        # What cannot be read is listed too: spoiling an attempt must not hide it.
        if shared is not None or (other.kind, other.id) not in compared:
            result = outline_of(kind, other, audited).headline
            named = {"id": other.id, "kind": other.kind, "status": other.status}
            yield {**named, "shared_tasks": shared, "result": result}, other
