"""The process in which one role's handlers run. It is given no key and no ledger."""

import os
import pickle
import sys
import threading
from base64 import b64decode
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any

from ...usercode.background import in_background
from ...usercode.lines import lines_to_parent
from ...usercode.link import Link
from .runtime import Handler, Runtime, call_handler


class _Worker:
    def __init__(self) -> None:
        self._jobs: SimpleQueue[tuple[str, dict[str, Any], Future[Any]]] = SimpleQueue()
        self._link = Link(lines_to_parent(), self._queue)
        self._handlers: dict[str, Handler] = {}

    def serve(self) -> None:
        """Run handlers on the main thread, where signals and most libraries expect them."""
        self._link.start()
        in_background(self._leave_with_parent)
        while True:
            op, args, reply = self._jobs.get()
            try:
                reply.set_result(self._load(args) if op == "load" else self._call(args))
            except Exception as error:
                reply.set_exception(RuntimeError(f"{type(error).__name__}: {error}"))

    def _queue(self, op: str, args: dict[str, Any]) -> Future[Any]:
        reply: Future[Any] = Future()
        self._jobs.put((op, args, reply))
        return reply

    def _load(self, args: dict[str, Any]) -> None:
        sys.path[:] = args["path"]
        # These bytes come from the process that started this one, never from a ledger.
        self._handlers = pickle.loads(b64decode(args["handlers"]))

    def _call(self, args: dict[str, Any]) -> dict[str, Any]:
        runtime = Runtime(self._link.ask, threading.Event())
        name = args["name"]
        try:
            handler = self._handlers[name]
            return call_handler(handler, args["request"], runtime, answers=name == "handler")
        finally:
            runtime.signal.set()
            sys.stdout.flush()

    def _leave_with_parent(self) -> None:
        """Exit when the input ends. Where there are process groups, the watcher does more."""
        self._link.gone.wait()
        os._exit(1)


if __name__ == "__main__":
    _Worker().serve()
