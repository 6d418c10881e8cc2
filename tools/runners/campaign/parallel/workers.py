"""A runtime in a process of its own, so that several cells can run at once.

A worker is a new interpreter, never a fork, so it holds no key and no connection to the ledger.
Calls go to it pickled. Answers come back as JSON: we unpickle nothing that an arena could write.
"""

import json
import pickle
import signal
import sys
import threading
from abc import ABC, abstractmethod
from base64 import b64decode, b64encode
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import asdict
from typing import Any

from .....domain.campaign.trial_cells import PlannedTrial
from .....domain.formats.agentinputlab.plan import PlannedCell
from ....usercode.lines import NoAnswer, lines_to_parent
from ....usercode.process import SECONDS_TO_CLOSE, LineChild, how_it_ended, require_process_groups
from ....usercode.reads import notices_to_send, receiving_notices
from ..runtime import ArenaFailure, CellRuntime, Json, PairOutput, UnitReport, users_code

MOST_JOBS = 128
_SERVE = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"


class Forwarding(ABC):
    """The calls of a runtime, of either design, that is somewhere else."""

    def __init__(self, factory: Callable[[], CellRuntime]) -> None:
        self._factory = factory

    @abstractmethod
    def call(self, method: str, *arguments: object) -> Any:
        """Return that method's result as JSON data, or raise ArenaFailure."""

    @property
    def factory(self) -> Callable[[], CellRuntime]:
        return self._factory

    def blockers(self) -> Sequence[str]:
        return self.call("blockers")

    def units(self, target_key: str, unit_ids: Sequence[str]) -> UnitReport:
        return UnitReport(**self.call("units", target_key, unit_ids))

    def checkpoint(self, cell: PlannedCell) -> Json:
        return self.call("checkpoint", cell)

    def payload(self, cell: PlannedCell, checkpoint: Json, arm_id: str, pre_action: Json) -> Json:
        return self.call("payload", cell, checkpoint, arm_id, pre_action)

    def pair(self, cell: PlannedCell, checkpoint: Json, request: Json) -> PairOutput:
        return PairOutput(**self.call("pair", cell, checkpoint, request))

    def solve(self, cell: PlannedTrial) -> Json:
        return self.call("solve", cell)

    def grade(self, cell: PlannedTrial, output: Any) -> dict[str, float]:
        return self.call("grade", cell, output)


class Worker(Forwarding):
    """Implements the runtime of either design.

    If its process dies, that call fails and the next starts another.
    """

    def __init__(self, factory: Callable[[], CellRuntime]) -> None:
        super().__init__(factory)
        self._child: LineChild | None = None
        self._lock, self._closed = threading.Lock(), threading.Event()

    def close(self) -> None:
        self._closed.set()
        with self._lock:
            child, self._child = self._child, None
            if child:
                child.end(patience=SECONDS_TO_CLOSE)

    def call(self, method: str, *arguments: object) -> Any:
        with receiving_notices() as notices:
            answer = self.ask(method, *arguments)
            notices += answer["files"]
        if "failure" in answer:
            raise ArenaFailure(*answer["failure"])
        return answer["result"]

    def ask(self, method: str, *arguments: object) -> Json:
        """Return the worker's answer: its ``result`` or ``failure``, and the ``files`` it used."""
        with self._lock:
            if self._closed.is_set():
                raise ArenaFailure("the run was interrupted", "interrupted")
            # The factory goes with the first call, and is not sent again.
            first = None if self._child else pickle.dumps(self._factory)
            child, self._child = self._child or self._started(), None
            try:
                call = b64encode(pickle.dumps((first, method, arguments)))
                answer = json.loads(child.ask(call, None, self._closed))
            except NoAnswer as silence:
                raise _lost(silence, child) from None
            except BaseException:
                child.end()
                raise
            self._child = child
        return answer

    def _started(self) -> LineChild:
        try:
            return LineChild([sys.executable, "-P", "-c", _SERVE, *sys.path])
        except OSError as error:
            cause = f"cannot start a worker: {error.strerror}; try fewer --jobs"
            raise ArenaFailure(cause, "startup_failed") from None


def _lost(silence: NoAnswer, child: LineChild) -> ArenaFailure:
    """End a worker that gave no answer, and say why the attempt failed."""
    code = child.end(patience=SECONDS_TO_CLOSE if silence.cause == "exited" else 0)
    if silence.cause == "interrupted":
        return ArenaFailure("the run was interrupted", "interrupted")
    if silence.cause == "line_too_long":
        return ArenaFailure("the arena's answer is too large to record; shorten it", "protocol")
    return ArenaFailure(f"its worker {how_it_ended(code)}; see what it wrote to stderr", "crashed")


@contextmanager
def workers(runtime: CellRuntime, jobs: int) -> Generator[Sequence[CellRuntime]]:
    """Yield a worker for each job, or none for a single job. Each starts at its first cell."""
    if jobs > 1:
        require_process_groups("--jobs")
    made = [Worker(runtime.factory) for _ in range(jobs)] if jobs > 1 else []
    try:
        yield made
    finally:
        close_all(made)


def close_all(runtimes: Sequence[CellRuntime]) -> None:
    """Close them side by side, since each may take some seconds."""
    with ThreadPoolExecutor(max(1, len(runtimes))) as pool:
        for runtime in runtimes:
            pool.submit(runtime.close)


def serve() -> None:
    """Be a worker, until the input ends."""
    lines = lines_to_parent()
    sys.stdout = sys.stderr
    # So that the arena is closed when a call is cut short, too.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    factory, runtime = b"", None
    with suppress(KeyboardInterrupt, NoAnswer), ExitStack() as stack:
        while True:
            first, method, arguments = pickle.loads(b64decode(lines.receive()))
            factory = first or factory
            try:
                with users_code("the worker"):
                    runtime = runtime or stack.enter_context(closing(pickle.loads(factory)()))
                    result = getattr(runtime, method)(*arguments)
                    answer = {"result": json.loads(json.dumps(result, default=asdict))}
            except ArenaFailure as failure:
                failed = [failure.message, failure.category, failure.detail]
                answer = {"failure": failed}
            lines.send(json.dumps({**answer, "files": notices_to_send()}).encode())
