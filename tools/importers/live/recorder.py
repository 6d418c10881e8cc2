"""The few lines by which any harness written in Python records its run."""

import math
import os
from collections import Counter
from collections.abc import Generator, Iterable, Mapping
from contextlib import contextmanager, suppress
from typing import SupportsFloat, cast

from ....domain.run.assessment import abbreviate_list
from ....domain.run.metrics import means
from ....domain.run.values import Ending
from ....ledger.errors import EvalledgerError, InputError
from ...operations.locations import locate
from .. import Options
from ..scores import Draft
from ..scores.foreign import name_of, settings_of
from .stream import LiveStream, Summary

Setting = str | int | float


class LiveRun:
    """A run that is being recorded. Threads may share it.

    Each method returns once its event is durable, and raises RefusedError for a task or a trial
    that was not planned, or that has its result already.
    """

    def __init__(self, stream: LiveStream, trials: int) -> None:
        self._stream, self._trials = stream, trials

    @property
    def id(self) -> str:
        """What ``evalledger report`` and ``compare`` take."""
        return self._stream.id

    def result(
        self, task: str | int, score: SupportsFloat | Mapping[str, SupportsFloat], *, trial: int = 0
    ) -> None:
        """Record a trial's score, or several by name. Trials count from 0."""
        given = cast(
            "Mapping[str, object]", score if isinstance(score, Mapping) else {"score": score}
        )
        scores = {name_of(name): _number(value, task) for name, value in given.items()}
        self._stream.add(task, self._checked(trial), scores, error=False)

    def error(self, task: str | int, *, trial: int = 0, retry: bool = False) -> None:
        """Record that a trial failed without a score; with ``retry``, that it will run again."""
        if retry:
            self._stream.retried(task, self._checked(trial))
        else:
            self._stream.add(task, self._checked(trial), {}, error=True)

    def _checked(self, trial: int) -> int:
        if self._stream.closed:
            raise InputError(f"the run {self.id} is closed; record inside the `with` block")
        if trial not in range(self._trials):
            raise InputError(f"trial {trial!r} is not between 0 and {self._trials - 1}, as planned")
        return int(trial)


@contextmanager
def record(
    name: str,
    tasks: Iterable[str | int],
    *,
    trials: int = 1,
    system: str = "",
    settings: Mapping[str, Setting] | None = None,
    conditions: Mapping[str, Setting] | None = None,
    ledger: str | os.PathLike[str] | None = None,
) -> Generator[LiveRun]:
    """Seal a plan of ``trials`` for each task, and close the run however the block ends.

    ``conditions`` are the settings that two runs must share to be compared, such as the grader.
    """
    ids = Counter(map(name_of, tasks))
    if isinstance(tasks, str) or not ids:
        raise InputError(f"{name}: tasks should be a list of one or more ids")
    if repeated := [task for task, count in ids.items() if count > 1]:
        raise InputError(
            f"{name}: the tasks {abbreviate_list(repeated)} are listed twice; use trials= instead"
        )
    draft = Draft("python", name, Options())
    draft.system = name_of(system)
    draft.settings, draft.conditions = settings_of(settings or {}), settings_of(conditions or {})
    draft.part(ids=ids, trials=trials)
    stream = LiveStream(locate(ledger), name, draft)

    def close(ending: Ending) -> None:
        stream.close(lambda parts: Summary(ending, means(parts)))

    try:
        yield LiveRun(stream, trials)
    except BaseException as error:
        # The harness's own error is the one to report.
        with suppress(EvalledgerError):
            close("cancelled" if isinstance(error, KeyboardInterrupt) else "failed")
        raise
    close("finished")


def _number(value: object, task: object) -> float:
    number = math.nan
    if isinstance(value, float):
        number = float(value)
    # `isinstance` with SupportsFloat asks the same, and takes a hundred times as long.
    elif hasattr(value, "__float__") and not isinstance(value, str):
        with suppress(OverflowError, TypeError, ValueError):
            number = float(cast("SupportsFloat", value))
    if math.isnan(number):
        raise InputError(
            f"task {task}: a score should be a number; record a failure with run.error()"
        )
    return number
