"""An arena that is a program of its own. ``docs/runtimes.md`` is the protocol's reference."""

import os
import threading
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Self, TypeVar

from pydantic import Field, model_validator

from .....domain.common.canonical import canonical, digest
from .....domain.common.redaction import redact
from .....domain.formats.agentinputlab.exchange import ExitReason
from .....domain.formats.agentinputlab.types import Version1
from .....ledger.errors import InputError
from .....ledger.format import strictjson
from .....ledger.format.model import Frozen
from ....usercode.arena import Arena, Arm, Outcome, Task, task_data
from ....usercode.lines import NoAnswer
from ....usercode.process import SECONDS_TO_CLOSE, LineChild, how_it_ended, require_process_groups
from ....usercode.sources import is_file, module_files, source_files
from ..runtime import ArenaFailure, Json
from .resources import ResourceMeter, SupervisedOutcome

MAX_LINE_BYTES = 64 << 20
_Shape = TypeVar("_Shape", bound=Frozen)


class _ArenaAnswer(Frozen):
    id: int
    result: Any = None
    error: Annotated[str, Field(min_length=1)] | None = None

    @model_validator(mode="after")
    def _result_or_error(self) -> Self:
        if (self.result is None) == (self.error is None):
            raise ValueError("give either a result that is not null, or an error")
        return self


class _Started(Frozen):
    protocol: Version1


class _Task(Frozen):
    id: str
    query: str
    group: str | None = None
    instruction: str = ""
    context: list[str] = []
    tools: list[str] = []
    world: Any = None
    split: str | None = None
    target: Any = None
    tags: dict[str, Any] = {}


class _Tasks(Frozen):
    tasks: list[_Task]


class _Treated(Frozen):
    input: Any


class _Outcome(Frozen):
    """``ArenaRuntime`` checks the numbers, as it does those of an arena in Python."""

    success: Any
    contract_preserved: Any = 1.0
    privileged_leakage: Any = 0.0
    metrics: Json = {}
    usage: Json = {}
    trace: Any = None


@dataclass(frozen=True)
class ArenaCommand:
    """A command line, run in ``folder``. Calling this makes the arena."""

    command: list[str]
    folder: Path
    parameters: Json
    timeout: float
    startup_timeout: float

    def __call__(self) -> Arena:
        require_process_groups("arena.command")
        return _Proxy(self)

    def terms(self) -> Json:
        """Return what the plan says of it. A time limit decides which cells get a result."""
        return {"arena_command": self.command, "arena_limits": self.limits()}

    def limits(self) -> Json:
        """Return the limits on time and on the length of a line, as the plan states them."""
        seconds = {"timeout": self.timeout, "startup_timeout": self.startup_timeout}
        return {**seconds, "max_line_bytes": MAX_LINE_BYTES}

    def files(self) -> dict[str, Path]:
        """Return the files that the command names, and what any in Python imports beside it."""
        files: dict[str, Path] = {}
        for name in self._named():
            path, place = self.folder / name, PurePosixPath(name).parent
            found = {path.name: path}
            if path.suffix == ".py":
                found = source_files(path, path.parent)
            files |= {str(place / each): file for each, file in found.items()}
        for flag, module in zip(self.command, self.command[1:], strict=False):
            if flag == "-m" and module.replace(".", "_").isidentifier():
                for path in module_files(self.folder, [*module.split("."), "__main__"]):
                    files |= source_files(path, self.folder)
        return files

    def _named(self) -> Iterator[str]:
        program, *arguments = self.command
        # A program without a slash is looked for on the PATH, and not in the folder.
        words = [program, *arguments] if os.sep in program else arguments
        for word in words:
            yield from (w for w in (word, word.partition("=")[2]) if is_file(self.folder / w))


class _Proxy(Arena):
    """An arena that passes each call to the command's process.

    It starts the process when it is needed, and a new one after any failure.
    """

    def __init__(self, spec: ArenaCommand) -> None:
        self._spec = spec
        self._child: LineChild | None = None
        self._lock, self._closed = threading.Lock(), threading.Event()
        self._asked = 0
        self._tasks: list[_Task] = []
        self._tasks_digest: str | None = None

    def tasks(self) -> Iterable[Task]:
        with self._lock:
            self._running()
        return [Task(**each.plain()) for each in self._tasks]

    def treat(self, task: Task, arm: Arm) -> Any:
        shown = {name: value for name, value in task_data(task).items() if name != "world"}
        with self._lock:
            treated, _ = self._ask(self._running(), _Treated, "treat", task=shown, arm=asdict(arm))
        return treated.input

    def run(self, task: Task, agent_input: Any, model: str, seed: int) -> Outcome:
        fields = {"task": task_data(task), "input": agent_input, "model": model, "seed": seed}
        with self._lock:
            outcome, resources = self._ask(self._running(), _Outcome, "run", **fields)
        return SupervisedOutcome(**dict(outcome), resources=resources)

    def close(self) -> None:
        self._closed.set()
        with self._lock:
            self._end(let_finish=True)

    def _running(self) -> LineChild:
        if self._closed.is_set():
            raise ArenaFailure("the run was interrupted", "interrupted")
        if self._child is not None:
            return self._child
        spec = self._spec
        try:
            self._child = child = LineChild(spec.command, spec.folder, longest=MAX_LINE_BYTES)
        except OSError as error:
            cause = f"cannot start {spec.command[0]}: {error.strerror}; check arena.command"
            raise ArenaFailure(cause, "startup_failed") from None
        self._ask(child, _Started, "start", protocol=1, parameters=spec.parameters)
        listed, _ = self._ask(child, _Tasks, "tasks")
        found = digest(sorted(digest(each.plain()) for each in listed.tasks))
        if self._tasks_digest not in (None, found):
            self._end()
            raise ArenaFailure("the arena gave other tasks after a restart; make them repeatable")
        self._tasks, self._tasks_digest = listed.tasks, found
        return child

    def _ask(
        self, child: LineChild, shape: type[_Shape], op: str, **fields: Any
    ) -> tuple[_Shape, Json]:
        """Return the result and a resource receipt. Any failure ends the process."""
        self._asked += 1
        limits = self._spec.limits()
        limit = "timeout" if op in ("treat", "run") else "startup_timeout"
        request = canonical({"id": self._asked, "op": op, **fields})
        meter = ResourceMeter(child.pid, self._spec.command, limits)
        try:
            line = child.ask(request, limits[limit], self._closed)
            receipt = meter.receipt()
            return shape.parse(self._result(line, op), f"the arena's result for {op}"), receipt
        except NoAnswer as no_answer:
            raise self._unanswered(no_answer, meter, op, limit) from None
        except InputError as error:
            self._end()
            raise ArenaFailure(str(error), "protocol") from None
        except BaseException:
            self._end()
            raise

    def _result(self, line: bytes, op: str) -> Any:
        place = f"the arena's answer to {op}"
        if not line.lstrip().startswith(b"{"):
            start = redact(line[:4096].decode(errors="replace"), 80)
            raise InputError(f"{place} is not a JSON object: {start!r}; print logs to stderr")
        answer = _ArenaAnswer.parse(strictjson.loads(line, place), place)
        if answer.id != self._asked:
            raise InputError(f"{place} has the id {answer.id}; repeat the request's, {self._asked}")
        if answer.error is not None:
            raise ArenaFailure(f"the arena failed at {op}: {answer.error}")
        return answer.result

    def _unanswered(
        self, no_answer: NoAnswer, meter: ResourceMeter, op: str, limit: str
    ) -> ArenaFailure:
        reason: ExitReason = "timed_out" if no_answer.cause == "timed_out" else "supervisor_error"
        receipt = meter.receipt(reason)
        receipt["exit_code"] = code = self._end(let_finish=no_answer.cause == "exited")
        match no_answer.cause:
            case "interrupted":
                return ArenaFailure("the run was interrupted", "interrupted")
            case "timed_out":
                seconds = f"{self._spec.limits()[limit]:g} seconds"
                category, what = "timed_out", f"was ended after {seconds} (arena.{limit})"
                advice = "flush each answer, or allow more time"
            case "line_too_long":
                category, what = "protocol", f"wrote a line of over {MAX_LINE_BYTES:,} bytes"
                advice = "keep large data in files"
            case "exited":
                receipt["exit_reason"] = "nonzero_exit" if code else "completed"
                category, what = "crashed", how_it_ended(code or 0)
                advice = "see what it wrote to stderr"
        message = f"the arena did not answer {op}, and {what}; {advice}"
        return ArenaFailure(message, category, {"resources": [receipt]})

    def _end(self, *, let_finish: bool = False) -> int | None:
        child, self._child = self._child, None
        if child is None:
            return None
        if let_finish:
            return child.end(patience=SECONDS_TO_CLOSE)
        return child.end()
