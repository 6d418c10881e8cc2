"""Run one handler under a budget: measure it, serve its runtime, and stop it."""

import math
import threading
import time
from concurrent.futures import Future
from dataclasses import dataclass, field
from datetime import UTC, datetime
from queue import Empty, SimpleQueue
from typing import Any

from ....domain.common.canonical import canonical
from ....domain.exploration.outcomes import Reason
from ....domain.formats.chainlesschain.digests import Json, plain_digest
from ....domain.formats.chainlesschain.values import Metrics
from ...usercode.background import settled
from ...usercode.link import Ask, PeerError
from .executors import HandlerExecutor

HEARTBEAT_MS = 10_000
"""How much of a silent handler's time a crash of the host can leave uncharged."""
_POLL_SECONDS = 0.01


class Clock:
    """The time that budgets are measured in and receipts are dated by. Tests pass their own."""

    def monotonic(self) -> float:
        """Return seconds since some fixed moment."""
        return time.monotonic()

    def now(self) -> datetime:
        """Return the date and time, in UTC."""
        return datetime.now(UTC)


@dataclass(frozen=True)
class Ending:
    """How a call ended."""

    reason: Reason
    used: Metrics
    value: Any = None
    error: str | None = None
    kept: dict[str, bytes] = field(default_factory=dict[str, bytes])
    """What the handler asked to keep, by digest."""


class Supervisor:
    """Holds one call of a handler to its limits.

    ``used`` is what an earlier call spent of the same ``limits``.
    """

    def __init__(
        self, limits: Metrics, used: Metrics, broker: Ask, clock: Clock, cancelled: threading.Event
    ) -> None:
        self._limits, self._broker, self._clock, self._cancelled = limits, broker, clock, cancelled
        self._tokens, self._calls, self._earlier_ms = used.amounts
        self._noted_ms = self._earlier_ms
        self._began = 0.0
        self._kept: dict[str, bytes] = {}
        self._inbox: SimpleQueue[tuple[str, Json, Future[Any]]] = SimpleQueue()
        self._unanswered: set[Future[Any]] = set()
        self._lock = threading.Lock()
        self._over = False
        self._tools_running = 0

    def run(self, executor: HandlerExecutor, name: str, request: Json) -> Ending:
        """Run the handler called ``name`` until it returns or must be stopped."""
        if self._limits.wall_clock_ms == 0:
            return Ending("max-wall-clock-ms", Metrics.of())
        executor.ready()
        self._began = self._clock.monotonic()
        ending = None
        try:
            call = executor.call(name, request, self._ask)
            call.add_done_callback(lambda done: self._inbox.put(("returned", {}, done)))
            ending = self._serve_until_ended()
            return ending
        finally:
            if ending is None or ending.reason not in ("completed", "operation-failed"):
                executor.end()
            self._close()

    def _serve_until_ended(self) -> Ending:
        while True:
            try:
                op, args, future = self._inbox.get(timeout=_POLL_SECONDS)
            except Empty:
                op, args, future = "idle", {}, settled()
            if op == "returned":
                return self._returned(future)
            # Tokens that were spent are charged even if the time is up.
            reason = self._serve(op, args, future) if op == "tokens" else None
            reason = reason or self._interruption()
            if reason is None and op != "tokens":
                reason = self._serve(op, args, future)
            if reason:
                return Ending(reason, self._used())

    def _interruption(self) -> Reason | None:
        if self._cancelled.is_set():
            return "parent-aborted"
        elapsed = self._elapsed_ms()
        if elapsed > self._limits.wall_clock_ms:
            return "max-wall-clock-ms"
        if elapsed - self._noted_ms >= HEARTBEAT_MS:
            self._record("usage", tokens=0)
        return None

    def _serve(self, op: str, args: Json, future: Future[Any]) -> Reason | None:
        """Answer one call of the runtime. Return the reason if the handler must now be stopped."""
        match op:
            case "tokens":
                self._record("usage", tokens=args["count"])
                self._tokens += args["count"]
                if self._tokens > self._limits.tokens:
                    return "max-tokens"
                self._answer(future, None)
            case "tool":
                return self._start_tool(args, future)
            case "tool-ended":
                self._tools_running -= 1
                self._answer(args["reply"], future.result())
            case "keep":
                content = canonical(args["value"])
                self._kept[digest := plain_digest(content)] = content
                self._answer(future, digest)
            case "load":
                self._answer(future, self._broker("load", args).result())
            case "snapshot":
                self._answer(future, self._used().plain())
            case _:
                pass
        return None

    def _start_tool(self, args: Json, reply: Future[Any]) -> Reason | None:
        admitted = self._record("admit", **args)
        self._calls = admitted["calls"]
        if admitted["refused"]:
            return admitted["refused"]
        self._tools_running += 1
        self._broker("run", {"call": self._calls}).add_done_callback(
            lambda done: self._inbox.put(("tool-ended", {"reply": reply}, done))
        )
        return None

    def _returned(self, call: Future[Json]) -> Ending:
        used = self._used()
        if self._cancelled.is_set():
            return Ending("parent-aborted", used)
        if used.exceeds(self._limits):
            return Ending("max-wall-clock-ms", used)
        if self._tools_running:
            return Ending("unsettled-tools", used)
        try:
            outcome = call.result()
        except PeerError as error:
            outcome = {"error": f"the handler gave no answer: {error}"}
        if "error" in outcome:
            return Ending("operation-failed", used, error=outcome["error"])
        return Ending("completed", used, outcome["value"], kept=self._kept)

    def _record(self, op: str, **args: Any) -> Any:
        """Have the host record something, before the handler may go on."""
        self._noted_ms = self._elapsed_ms()
        return self._broker(op, {**args, "elapsed_ms": self._noted_ms}).result()

    def _elapsed_ms(self) -> int:
        # Rounded to microseconds first, so that 0.07 s is not 70.00000000000001 ms.
        since = math.ceil(round((self._clock.monotonic() - self._began) * 1000, 3))
        return max(self._earlier_ms + since, self._noted_ms)

    def _used(self) -> Metrics:
        return Metrics.of(self._tokens, self._calls, self._elapsed_ms())

    def _ask(self, op: str, args: Json) -> Future[Any]:
        """Take a call from the handler's runtime, on any thread."""
        future: Future[Any] = Future()
        with self._lock:
            if self._over:
                return settled(error=PeerError("the handler's call is over"))
            self._unanswered.add(future)
        self._inbox.put((op, args, future))
        return future

    def _answer(self, future: Future[Any], value: Any) -> None:
        with self._lock:
            self._unanswered.discard(future)
        future.set_result(value)

    def _close(self) -> None:
        with self._lock:
            self._over = True
        for future in self._unanswered:
            future.set_exception(PeerError("the handler was stopped"))
