"""Grading or running the cells of a sample again, and noting what differs from the record."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from math import isclose
from typing import TypeVar, cast

from ....domain.campaign.cell_rules import planned_cell, scores_of
from ....domain.campaign.plan import AnyPlan, CampaignPlan
from ....domain.campaign.systems_plan import SystemsPlan
from ....domain.formats.agentinputlab.compact import CheckpointIdentity, PairRecord
from ....domain.formats.agentinputlab.locks import VALID_SUCCESS
from ....projections.recheck.cells import SampledCell
from ....projections.recheck.conclusion import SecondResults
from ....projections.recheck.models import CellDisagreement
from ....projections.recheck.pairs import ScorePair
from ..campaign.runtime import ArenaFailure, CampaignRuntime, CellRuntime, SystemsRuntime
from ..campaign.steps import Steps

_Result = TypeVar("_Result")
_Values = dict[str, float | str | None]

_MOST_ATTEMPTS = 3
# These depend on the machine, however repeatable an arena is.
_MEASURED_USAGE = ("cpu_seconds", "accelerator_seconds", "compute_cost_usd")


def run_again(
    plan: AnyPlan,
    runtime: CellRuntime,
    cells: Sequence[SampledCell],
    *,
    rerun: bool = False,
    progress: Callable[[int, int], None] | None = None,
) -> SecondResults:
    """Check each cell as its design calls for. A cell on which the code fails stays unchecked."""
    if isinstance(plan, SystemsPlan):
        second = SecondResults("rerun" if rerun else "regrade")
        check = partial(_check_trial, plan, cast("SystemsRuntime", runtime), second)
    else:
        second = SecondResults("repeat" if plan.conditions.parity == "exact" else "rerun")
        check = partial(_check_pairs, plan, cast("CampaignRuntime", runtime), second)
    for done, cell in enumerate(cells):
        if progress:
            progress(done, len(cells))
        try:
            check(cell)
        except ArenaFailure as failure:
            second.failures[cell.stream] = failure.message
    return second


def _retried(plan: AnyPlan, step: Callable[[], _Result]) -> _Result:
    """Take a step again after a failure, as a run would. A result is never taken again."""
    for _ in range(min(plan.conditions.max_attempts, _MOST_ATTEMPTS) - 1):
        try:
            return step()
        except ArenaFailure:
            continue
    return step()


def _check_trial(
    plan: SystemsPlan, runtime: SystemsRuntime, second: SecondResults, cell: SampledCell
) -> None:
    start = cell.start
    planned = plan.cells.find(start.unit, start.model_slot, start.seed)
    assert planned is not None
    if cell.lacking is None:
        grades = _retried(plan, partial(runtime.grade, planned, cell.text["output"]))
        _compare_grades(plan, cell, grades, second)
    if second.method == "rerun":
        output = _retried(plan, partial(runtime.solve, planned))["transcript"]["output"]
        grades = _retried(plan, partial(runtime.grade, planned, output))
        if problem := next(plan.value_problems(grades), None):
            raise ArenaFailure(f"grade(): {problem}")
        second.left_out |= cell.scores.keys() - grades.keys()
        second.pairs += [
            ScorePair(start.model_slot, metric, start.unit, cell.scores[metric], value)
            for metric, value in grades.items()
        ]


def _compare_grades(
    plan: SystemsPlan, cell: SampledCell, grades: Mapping[str, float], second: SecondResults
) -> None:
    """Compare all that the grader gives, even a score that the record calls a measured value."""
    measured = cell.steps.output.metrics if cell.steps.output else dict[str, float]()
    left_out = measured.keys() - grades.keys()
    second.left_out |= left_out
    recorded: _Values = {name: v for name, v in cell.scores.items() if name not in left_out}
    again: _Values = dict(grades)
    for name in cell.scores.keys() & grades.keys():
        tolerance = plan.metrics_by_name[name].tolerance or 0.0
        gap = abs(grades[name] - cell.scores[name])
        # In binary, 0.8 minus 0.7 is a little more than 0.1.
        if gap <= tolerance or isclose(gap, tolerance):
            again[name] = recorded[name]
    _note_differences(cell, recorded, again, second)


def _check_pairs(
    plan: CampaignPlan, runtime: CampaignRuntime, second: SecondResults, cell: SampledCell
) -> None:
    planned = planned_cell(plan, cell.start)
    assert planned is not None
    steps = Steps(runtime, plan.terms(planned))
    pairs: dict[str, PairRecord] = {}

    def run_remaining_pairs() -> None:
        checkpoint = steps.checkpoint()
        identity = CheckpointIdentity.of(checkpoint)
        requests = steps.requests(identity, steps.payloads(checkpoint, identity))
        for arm, request in requests.items():
            if arm not in pairs:
                pairs[arm] = steps.pair(checkpoint, identity, request)[0]

    _retried(plan, run_remaining_pairs)
    if second.method == "repeat":
        recorded, again = _repeatable(cell.steps.pairs), _repeatable(pairs)
        _note_differences(cell, recorded, again, second)
        usages = [pair.treatment.usage for pair in cell.steps.pairs.values()]
        second.left_out |= {n for n in _MEASURED_USAGE if any(getattr(u, n) for u in usages)}
    else:
        second.left_out |= {each.metric for each in plan.criteria} - {VALID_SUCCESS}
        second.pairs += [
            ScorePair(arm, VALID_SUCCESS, cell.start.unit, cell.scores[arm], value)
            for arm, value in scores_of(plan, steps.terms, pairs).items()
        ]


def _repeatable(pairs: Mapping[str, PairRecord]) -> _Values:
    """Return all that a cell's pairs must repeat under exact parity, by a readable name."""
    values: _Values = {}
    for arm, pair in pairs.items():
        for label, run in ((arm, pair.treatment), (f"baseline beside {arm}", pair.baseline)):
            usage = {n: v for n, v in vars(run.usage).items() if n not in _MEASURED_USAGE}
            values |= {f"{label}: {name}": float(value) for name, value in run.metrics.items()}
            values |= {f"{label}: usage.{name}": float(value) for name, value in usage.items()}
            values[f"{label}: trace digest"] = run.trace_hash
        values[f"{arm}: input digest"] = pair.request_sha256
    return values


def _note_differences(
    cell: SampledCell, recorded: _Values, again: _Values, second: SecondResults
) -> None:
    if names := [name for name in recorded | again if recorded.get(name) != again.get(name)]:
        disagreement = CellDisagreement(
            **cell.place().plain(),
            recorded={name: recorded.get(name) for name in names},
            rechecked={name: again.get(name) for name in names},
        )
        second.disagreed.append(disagreement)
