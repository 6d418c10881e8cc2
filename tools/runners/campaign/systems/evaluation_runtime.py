"""Running a user's ``Evaluation``, and turning what it returns into plain data."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from time import monotonic
from typing import Any, cast

from .....domain.campaign.trial_cells import PlannedTrial
from .....domain.campaign.trial_events import LATENCY, Transcript
from .....ledger.errors import InputError
from ....usercode.evaluation import Answer, Evaluation, System
from ..arenas.arena_runtime import Tasks, json_copy, number_of
from ..runtime import ArenaFailure, Json, SystemsRuntime, users_code
from .calls import UserCalls


@dataclass(frozen=True)
class EvaluationTerms:
    """The parts of a plan that a runtime needs. They can be pickled."""

    parameters: Mapping[str, Json]
    """By system."""
    primary_metric: str
    tasks_sha256: str
    timeout: float | None
    times_solve: bool = False
    """Whether the plan declares a latency in seconds."""


class EvaluationRuntime:
    """Implements ``SystemsRuntime``. Many threads may call it at once."""

    def __init__(
        self,
        make: Callable[[], Evaluation],
        terms: EvaluationTerms,
        made: tuple[Evaluation, Tasks] | None = None,
    ) -> None:
        self._factory = partial(EvaluationRuntime, make, terms)
        self._terms = terms
        self._calls = UserCalls(terms.timeout)
        self._evaluation, self._tasks = made or (evaluation := make(), Tasks(evaluation))
        if made is None and self._tasks.digest(None) != terms.tasks_sha256:
            raise ArenaFailure("tasks() gave other tasks this time; make it repeatable")

    @property
    def factory(self) -> Callable[[], SystemsRuntime]:
        return self._factory

    def solve(self, cell: PlannedTrial) -> Json:
        shown = self._tasks.get(cell.task, world=False)
        system = System(cell.system, json_copy(self._terms.parameters[cell.system]))
        began = monotonic()
        returned = self._calls.call("solve()", self._evaluation.solve, shown, system, cell.trial)
        seconds = round(monotonic() - began, 6)
        answer = returned if isinstance(returned, Answer) else Answer(returned)
        task = self._tasks.get(cell.task)
        context = {"instruction": task.instruction, "context": task.context, "tools": task.tools}
        text = {
            "input": {"query": task.query, **{k: v for k, v in context.items() if v}},
            "target": task.target,
            "output": answer.output,
            "trace": answer.trace,
        }
        with users_code("solve()"):
            metrics = _numbers(answer.metrics, "metrics")
            solved: Json = {
                "transcript": _transcript(text),
                "metrics": metrics,
                "usage": _numbers(answer.usage, "usage"),
            }
        if self._terms.times_solve and LATENCY not in metrics:
            solved |= {"metrics": metrics | {LATENCY: seconds}, "timed": True}
        return solved

    def grade(self, cell: PlannedTrial, output: Any) -> dict[str, float]:
        task = self._tasks.get(cell.task)
        returned = self._calls.call("grade()", self._evaluation.grade, task, output)
        if not isinstance(returned, Mapping):
            returned = {self._terms.primary_metric: returned}
        with users_code("grade()"):
            return _numbers(cast("object", returned), "the grade")

    def close(self) -> None:
        self._calls.close(self._evaluation.close)


def _transcript(text: Json) -> Json:
    try:
        return json_copy(Transcript.parse(text, "what it returned").plain())
    except InputError as error:
        raise InputError(
            f"{error}. Return text, numbers, lists and dicts: await a coroutine, and take the "
            "text out of a client's reply"
        ) from None


def _numbers(given: object, what: str) -> dict[str, float]:
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        raise InputError(f"{what} is a {type(given).__name__}; give a dict of numbers by name")
    values = cast("Mapping[object, object]", given)
    return {str(name): number_of(str(name), value) for name, value in values.items()}
