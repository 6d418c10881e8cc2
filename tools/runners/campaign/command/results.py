"""What the runner needs of a harness's files, and holding their results to the plan."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Protocol

from .....domain.campaign.launch_events import LaunchBatch
from .....domain.campaign.systems_plan import SystemsPlan
from .....domain.run.assessment import abbreviate_list
from .....ledger.errors import InputError

_DEFAULT_METRIC = "score"

_Place = tuple[str, int]
"""A task and a trial."""


class HarnessRow(NamedTuple):
    """One record of a harness: some or all scores of one trial of one task."""

    task: str
    trial: str
    """As the harness calls it. Empty if it has no trials."""
    scores: Mapping[str, float]
    suite: str = ""
    """The set of tasks within which the id counts, such as a task of lm-eval."""
    system: str | None = None
    """Set only if the file holds several systems."""
    transcript: object = None
    usage: dict[str, float] | None = None
    """Its tokens and cost, if the harness gives them."""


@dataclass
class HarnessOutput:
    """All that could be read in a launch's folder."""

    rows: list[HarnessRow] = field(default_factory=list[HarnessRow])
    first_trial: int | None = None
    """The number that the harness gives its first trial, if its format settles that."""
    means: dict[str, set[str]] = field(default_factory=dict[str, set[str]])
    """For each mean that the harness names, such as ``accuracy``, the scores behind it."""
    unreadable: list[str] = field(default_factory=list[str])
    contradicted: list[str] = field(default_factory=list[str])
    """The tasks whose row a table repeats with another score. Only the first is in ``rows``."""


class HarnessReader(Protocol):
    """Reads files as ``check`` does. The command line supplies it."""

    def task_ids(self, path: Path) -> list[str]:
        """Return the ids that a file lists, or raise InputError."""
        ...

    def output(
        self, folder: Path, metrics: Sequence[str], *, keep_text: bool, killed: bool
    ) -> HarnessOutput:
        """Read a folder. If its writer was ``killed``, a file's last line may be cut short."""
        ...


@dataclass
class HeldResults:
    """A launch's output, held to the plan."""

    scores: dict[_Place, dict[str, float]] = field(default_factory=dict[_Place, dict[str, float]])
    transcripts: dict[_Place, object] = field(default_factory=dict[_Place, object])
    usage: dict[_Place, dict[str, float]] = field(default_factory=dict[_Place, dict[str, float]])
    faults: dict[_Place, str] = field(default_factory=dict[_Place, str])
    """Why a record that is there gives its cell no result."""
    refused: list[str] = field(default_factory=list[str])
    """The records that are for no planned cell, or repeat one."""
    misfit: str | None = None
    """Why none of the output can count, if another launch would fare no better."""
    lacks_trials: bool = False
    """The plan has several trials, and neither the command nor its output knows of any."""


def hold_to_plan(output: HarnessOutput, plan: SystemsPlan, batch: LaunchBatch) -> HeldResults:
    """Give each planned cell of a batch its values, and refuse every other record."""
    held = HeldResults()
    try:
        found = _by_cell(output, plan, batch, held)
        names = dict.fromkeys(name for scores in found.values() for name in scores)
        sources = {m: _score_name(m, names, output.means) for m in plan.metrics_by_name if names}
    except InputError as error:
        return HeldResults(refused=held.refused, misfit=str(error))
    if found and batch.trial is None and plan.trials > 1:
        held.lacks_trials = not any(row.trial for row in output.rows)
    for place, scores in found.items():
        values = {metric: scores[name] for metric, name in sources.items() if name in scores}
        finite = {metric: value for metric, value in values.items() if math.isfinite(value)}
        problems = list(plan.value_problems(finite))
        problems += [f"it has no number for {m}" for m in plan.metrics_by_name if m not in finite]
        if problems:
            held.faults[place] = f"the harness's record is no result: {'; '.join(problems[:3])}"
        else:
            held.scores[place] = finite
    return held


def _by_cell(
    output: HarnessOutput, plan: SystemsPlan, batch: LaunchBatch, held: HeldResults
) -> dict[_Place, dict[str, float]]:
    """Gather the scores of each planned cell. Of two with one name, the first counts."""
    planned = {task.id for task in plan.tasks}
    trials = _trial_numbers(output, plan, batch)
    found: dict[_Place, dict[str, float]] = {}
    suites: dict[str, str] = {}
    refused = dict.fromkeys(f"{task[:80]} again" for task in output.contradicted)
    for row in output.rows:
        task = f"{row.suite}/{row.task}"
        if task not in planned:
            task = row.task
        label = f"{task[:80]} (trial {row.trial[:20]})" if row.trial else task[:80]
        if row.system not in (None, batch.system):
            refused[f"{label} of {row.system}"] = None
        elif task not in planned or row.trial not in trials:
            refused[label] = None
        elif suites.setdefault(task, row.suite) != row.suite:
            raise InputError(
                f"both {suites[task]} and {row.suite} have a task {task}; "
                f"write the ids in evaluation.tasks as {row.suite}/{task}"
            )
        else:
            place = task, trials[row.trial]
            scores = found.setdefault(place, {})
            if scores.keys() & row.scores.keys():
                refused[f"{label} again"] = None
                continue
            scores.update(row.scores)
            if row.transcript is not None:
                held.transcripts.setdefault(place, row.transcript)
            if row.usage:
                held.usage.setdefault(place, row.usage)
    held.refused += refused
    if refused and not found:
        raise InputError(
            f"the harness gave results for {abbreviate_list(refused)}, and the plan has "
            f"{abbreviate_list(task.id for task in plan.tasks)} for {batch.system}; "
            "list the harness's own ids in evaluation.tasks"
        )
    return found


def _trial_numbers(output: HarnessOutput, plan: SystemsPlan, batch: LaunchBatch) -> dict[str, int]:
    """Return the planned trial that each of the harness's own stands for."""
    # Shorter names go first, so that trial 2 comes before trial 10.
    labels = sorted({row.trial for row in output.rows}, key=lambda label: (len(label), label))
    if batch.trial is not None:
        return dict.fromkeys(labels[:1], batch.trial)
    numbers = {label: rank for rank, label in enumerate(labels)}
    if labels and all(label.isdecimal() and len(label) < 10 for label in labels):
        # A launch that was cut short may lack a whole trial, which must not shift the others.
        first = output.first_trial
        if first is None and int(labels[0]) <= plan.trials:
            first = min(1, int(labels[0]))
        if first is not None:
            numbers = {label: int(label) - first for label in labels}
    return {label: number for label, number in numbers.items() if 0 <= number < plan.trials}


def _score_name(metric: str, names: Collection[str], means: Mapping[str, set[str]]) -> str:
    """Return the harness's score that a declared metric stands for, or raise InputError."""
    for candidates in (
        [name for name in names if name == metric],
        [name for name in names if name.casefold() == metric.casefold()],
        # lm-eval calls a score "exact_match,strict-match", after its filter.
        [name for name in names if name.partition(",")[0] == metric],
        [name for name in names if name in means.get(metric, ())],
        [name for name in names if metric == _DEFAULT_METRIC],
    ):
        if len(candidates) == 1:
            return candidates[0]
    raise InputError(
        f"the metric {metric!r} matches no single score of the harness, which gave "
        f"{abbreviate_list(map(repr, names), 12)}; use those names under [metrics]"
    )
