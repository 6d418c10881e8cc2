"""From a ``campaign.toml`` that compares systems, and the code that it names, to a plan."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import cast

from .....domain.campaign.systems_plan import PlannedTask, SystemsPlan
from .....domain.campaign.task_content import content_digest, copies_among, merged_groups
from .....domain.campaign.trial_events import LATENCY
from .....ledger.errors import InputError
from ....usercode.arena import Task
from ....usercode.evaluation import Evaluation
from ....usercode.file_guard import FileChangeGuard
from ....usercode.loading import UserClass
from ....usercode.sources import bind_sources, loaded_files
from ..arenas.arena_runtime import Tasks
from ..command.harness import HarnessCommand, scripts_of
from ..command.results import HarnessReader
from ..study import SystemsStudy
from ..systems.calls import UserCalls
from ..systems.evaluation_runtime import EvaluationRuntime, EvaluationTerms
from .data_files import data_files
from .systems_file import SystemsFile


def systems_study_of(
    file: SystemsFile, folder: Path, watched: list[Path], reader: HarnessReader | None = None
) -> SystemsStudy:
    """Make the study of a parsed file. A run stops if one of the ``watched`` files changes.

    A command needs a ``reader``, for its list of tasks and its output.
    """
    section, watch = file.evaluation, FileChangeGuard(watched)
    if section.class_name is None:
        return _command_study(file, folder, watch, reader)
    make = UserClass(
        Evaluation, "evaluation", section.class_name, folder, section.parameters, ("solve", "grade")
    )
    files = make.files() | data_files(section.files, folder, watch, "evaluation")
    sources = bind_sources(files, watch)
    evaluation = make()
    try:
        tasks = Tasks(evaluation)
        sources |= bind_sources(loaded_files(folder, files), watch)
        if not (listed := [tasks.get(each) for each in tasks.ids(None)]):
            raise InputError("the evaluation has no task; have tasks() yield some")
        content = tasks.digest(None)
        digests = {task.id: content_digest(vars(task)) for task in listed}
        plan = systems_plan_of(file, planned_tasks(listed, digests), sources, content)
    except BaseException:
        UserCalls(None).close(evaluation.close)
        raise
    parameters = {each.name: each.parameters for each in plan.systems}
    latency = plan.metrics_by_name.get(LATENCY)
    # A timing outside a declared range would cost the output, so that case is left to the user.
    timed = latency is not None and latency.unit == "s" and latency.range is None
    terms = EvaluationTerms(parameters, plan.metrics[0].name, content, section.timeout, timed)
    return SystemsStudy(plan, EvaluationRuntime(make, terms, (evaluation, tasks)), watch, digests)


def _command_study(
    file: SystemsFile, folder: Path, watch: FileChangeGuard, reader: HarnessReader | None
) -> SystemsStudy:
    section = file.evaluation
    if reader is None or section.tasks is None:
        raise InputError("a campaign with evaluation.command is run with: evalledger run")
    files = scripts_of(section.command, folder)
    files |= data_files(section.files, folder, watch, "evaluation")
    sources = bind_sources(files, watch)
    watch.add(folder / section.tasks)
    tasks = [
        PlannedTask.parse({"id": task, "group": group}, f"task {task!r:.80}")
        for group, task in enumerate(reader.task_ids(folder / section.tasks))
    ]
    plan = systems_plan_of(file, tasks, sources, None)
    harness = HarnessCommand(plan, folder, reader, section.keep_text)
    return SystemsStudy(plan, harness, watch, blockers=harness.blockers())


def systems_plan_of(
    file: SystemsFile,
    tasks: Sequence[PlannedTask],
    sources: Mapping[str, str],
    tasks_sha256: str | None,
) -> SystemsPlan:
    """Make the plan of a file, for a class or for a command, or raise InputError."""
    section = file.evaluation
    value = {
        "design": "systems",
        "study": file.study,
        "description": file.description,
        "evaluation": {
            # Its file is among the sources, under a name that is the same on any machine.
            "class_name": section.class_name and section.class_name.rpartition(":")[2],
            "command": section.command,
            "parameters": section.parameters,
            "timeout": section.timeout,
            "gated": section.gated,
        },
        "systems": [each.plain() for each in file.systems],
        "metrics": [{"name": name, **each.plain()} for name, each in file.declared_metrics.items()],
        "criteria": file.criteria,
        "trials": file.trials,
        "tasks": list(tasks),
        "tasks_sha256": tasks_sha256,
        "conditions": {
            "max_attempts": file.attempts,
            "approvers": file.approvers,
            "runners": file.runners,
        },
        "sources": dict(sources),
    }
    return SystemsPlan.parse(value, "the plan")


def planned_tasks(tasks: Sequence[Task], digests: Mapping[str, str]) -> list[PlannedTask]:
    """Return what a plan says of each task: its id, the number of its group, and its tags.

    ``digests`` has the digest of each task's content, by its id.
    """
    named = {task.id: task.id if task.group is None else str(task.group) for task in tasks}
    copies = copies_among(digests)
    # Tasks that name the same group, or have the same content, get the same number.
    groups, numbers = merged_groups(named, copies), dict[str, int]()
    planned: list[PlannedTask] = []
    for task in tasks:
        group = numbers.setdefault(groups[task.id], len(numbers))
        fields: dict[str, object] = {"id": task.id, "group": group, "tags": _tags(task)}
        if task.id in copies and named[copies[task.id]] != named[task.id]:
            fields["copy_of"] = copies[task.id]
        planned.append(PlannedTask.parse(fields, f"task {task.id!r:.80}"))
    return planned


def _tags(task: Task) -> dict[str, str]:
    """Return a task's tags as text. A tag whose value is None is left out."""
    given = cast("object", task.tags)
    if not isinstance(given, dict):
        raise InputError(f'task {task.id}: write its tags as a dict, such as {{"topic": "sums"}}')
    tags: dict[str, str] = {}
    for name, value in cast("dict[str, object]", given).items():
        if isinstance(value, str):
            tags[name] = value
        elif isinstance(value, int | float):
            tags[name] = json.dumps(value)
        elif value is not None:
            raise InputError(f"task {task.id}: the tag {name} should be one text or number")
    return tags
