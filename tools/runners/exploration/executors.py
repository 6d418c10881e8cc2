"""Where a role's handlers run: in a process that can be killed, or in a thread."""

import sys
import threading
from base64 import b64encode
from collections.abc import Mapping
from concurrent.futures import Future
from typing import Any, Protocol

from ....domain.formats.chainlesschain.digests import Json
from ....ledger.errors import InputError
from ...usercode.background import in_background, settled
from ...usercode.link import Ask, Link, PeerError
from ...usercode.process import LineChild
from .runtime import Handler, Runtime, call_handler

_START_SECONDS = 300
_OVER = PeerError("the handler's call is over")


class HandlerExecutor(Protocol):
    """Runs a role's handlers, one call at a time."""

    def ready(self) -> None:
        """Prepare for a call, so that starting up does not count against its budget."""

    def call(self, name: str, request: Json, ask: Ask) -> Future[Json]:
        """Start a handler whose runtime is served by ``ask``."""
        ...

    def end(self) -> None:
        """Stop whatever is running. The executor can be made ready again."""


class ProcessExecutor:
    """Runs handlers in a process, which is reused until a handler has to be stopped."""

    def __init__(self, handlers: Mapping[str, Handler], place: str) -> None:
        self._handlers, self._place = dict(handlers), place
        self._child: LineChild | None = None
        self._link: Link | None = None
        self._ask: Ask = lambda op, args: settled(error=_OVER)

    def ready(self) -> None:
        """Start the process and send it the handlers, unless it is running.

        Raises:
            InputError: The handlers cannot be pickled, or do not load there.
        """
        if self._child and self._link and not self._link.gone.is_set():
            return
        self.end()
        import cloudpickle  # pyright: ignore[reportMissingTypeStubs]

        advice = "Define it in a module that can be imported, or pass isolate=False"
        try:
            packed: bytes = cloudpickle.dumps(self._handlers)  # pyright: ignore[reportUnknownMemberType]
        except Exception as error:
            raise InputError(
                f"{self._place} cannot be sent to a process of its own: {error}. {advice}"
            ) from error
        self._child = LineChild([sys.executable, "-P", "-m", f"{__package__}.worker"])
        self._link = Link(self._child.lines, self._serve)
        self._link.start()
        load = {"path": list(map(str, sys.path)), "handlers": b64encode(packed).decode()}
        try:
            self._link.ask("load", load).result(_START_SECONDS)
        except (PeerError, TimeoutError) as error:
            self.end()
            raise InputError(
                f"{self._place} does not load in a process of its own: {error}. {advice}"
            ) from error

    def call(self, name: str, request: Json, ask: Ask) -> Future[Json]:
        """Start a handler in the process, and pass its runtime's calls to ``ask``."""
        self._ask = ask
        if self._child is None or self._link is None:
            return settled(error=_OVER)
        return self._link.ask("call", {"name": name, "request": request})

    def end(self) -> None:
        """Kill the process, with all that it started."""
        child, self._child = self._child, None
        if child:
            child.kill()

    def _serve(self, op: str, args: Json) -> Future[Any]:
        return self._ask(op, args)


class ThreadExecutor:
    """Runs handlers in a thread of this process, where they cannot be killed."""

    def __init__(self, handlers: Mapping[str, Handler]) -> None:
        self._handlers = handlers
        self._signal = threading.Event()

    def ready(self) -> None:
        """Do nothing, since a thread needs no preparation."""

    def call(self, name: str, request: Json, ask: Ask) -> Future[Json]:
        """Start a handler in a new thread, and pass its runtime's calls to ``ask``."""
        self._signal = threading.Event()
        handler, runtime = self._handlers[name], Runtime(ask, self._signal)
        return in_background(
            lambda: call_handler(handler, request, runtime, answers=name == "handler")
        )

    def end(self) -> None:
        """Cancel an async handler. A plain one runs on, but its runtime refuses every call."""
        self._signal.set()
