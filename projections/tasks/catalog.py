"""Finding the tasks of a subject, and one task among them."""

from ...domain.campaign.aggregates import any_plan_of, id_in
from ...domain.campaign.plan import CampaignPlan
from ...ledger.audit.audited import Audited
from ...ledger.errors import InputError
from ...ledger.rules.aggregate import Undecidable
from ..common.resolver import ambiguous, matching, not_found
from ..common.subjects import Subject
from ..report.kinds import all_subjects
from ..report.withholding import withheld
from .campaigns import CampaignTasks
from .model import TaskPlace, TaskRow, TaskSet
from .paired import PairedTasks
from .runs import RunTasks
from .systems import SystemsTasks

KINDS_WITH_TASKS = ("campaign", "run")


def tasks_of(subject: Subject, audited: Audited) -> TaskSet | None:
    """Return a subject's tasks, or None if its kind has none or its figures are withheld."""
    if subject.kind not in KINDS_WITH_TASKS or withheld(subject, audited):
        return None
    try:
        if subject.kind == "run":
            return RunTasks([(subject.id, "")], audited)
        plan = any_plan_of(audited.context, subject.id)
        if isinstance(plan, CampaignPlan):
            return PairedTasks(plan, subject, audited)
        return SystemsTasks(plan, subject, audited)
    except Undecidable:
        return None


def find_task(tasks: TaskSet, typed: str, subject_id: str) -> TaskRow:
    """Return the task that a user means by its id, or by its scope and id.

    Raises:
        InputError: There is none, or several.
    """
    if not typed:
        raise InputError("--task is empty; give a task's id")
    found = matching(typed, tasks.rows, lambda row: (row.name, row.id))
    if len(found) > 1:
        raise ambiguous(typed, [row.name for row in found])
    if not found:
        names = [row.name for row in tasks.rows]
        raise not_found(typed, names, f"task in {subject_id} named", "evalledger view")
    return found[0]


class TaskCatalog:
    """The subjects of one audit, whose tasks are listed when they are first asked for."""

    def __init__(self, audited: Audited) -> None:
        self._audited = audited
        self.subjects = {subject.id: subject for _, subject in all_subjects(audited)}
        self._tasks: dict[str, TaskSet | None] = {}

    def tasks(self, subject_id: str) -> TaskSet | None:
        """Return a subject's tasks, as :func:`tasks_of` does. An unknown subject has none."""
        if subject_id not in self._tasks:
            subject = self.subjects.get(subject_id)
            self._tasks[subject_id] = subject and tasks_of(subject, self._audited)
        return self._tasks[subject_id]

    def cell_place(self, stream: str | None) -> tuple[str, TaskPlace] | None:
        """Return the campaign, task and round of a cell's stream. None for any other stream."""
        if stream is None or not stream.startswith("cell/"):
            return None
        campaign_id = id_in(stream)
        tasks = self.tasks(campaign_id)
        if isinstance(tasks, CampaignTasks) and (place := tasks.place_of(stream)):
            return campaign_id, place
        return None
