"""Calls in both directions between two processes, as lines of JSON on a pair of pipes.

A call is ``{"id", "op", "args"}``. Its reply is ``{"id", "value"}`` or ``{"id", "error"}``.
This module is imported by every handler's process, so it uses the standard library only.
"""

import itertools
import json
import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any

from .background import in_background, settled
from .lines import Lines, NoAnswer

Ask = Callable[[str, dict[str, Any]], Future[Any]]
"""Makes a call, given its name and its arguments."""


class PeerError(Exception):
    """The other side answered a call with an error."""


class PeerGoneError(PeerError):
    """The other side has ended, or wrote something that is not a message."""


class Link:
    """Makes calls of another process, and serves its calls.

    ``answer`` is given the other side's calls, in their order.
    """

    def __init__(self, lines: Lines, answer: Ask) -> None:
        self._lines, self._answer = lines, answer
        self._ids = itertools.count()
        self._waiting: dict[int, Future[Any]] = {}
        self._waiting_lock = threading.Lock()
        self.gone = threading.Event()

    def start(self) -> None:
        """Begin to listen. ``gone`` is set once the other side can say no more."""
        in_background(self._listen)

    def ask(self, op: str, args: dict[str, Any]) -> Future[Any]:
        """Call the other side, and return the future of its reply."""
        future: Future[Any] = Future()
        with self._waiting_lock:
            if self.gone.is_set():
                return settled(error=PeerGoneError("its process has ended"))
            number = next(self._ids)
            self._waiting[number] = future
        self._send({"id": number, "op": op, "args": args})
        return future

    def _send(self, message: dict[str, Any]) -> None:
        self._lines.send(json.dumps(message).encode())

    def _listen(self) -> None:
        cause = "its process has ended"
        try:
            while True:
                self._receive(json.loads(self._lines.receive()))
        except NoAnswer as no_answer:
            if no_answer.cause == "line_too_long":
                cause = f"its process wrote a line of over {self._lines.longest:,} bytes"
        except (ValueError, KeyError, TypeError, RecursionError):
            cause = "its process wrote something else than a message on standard output"
        finally:
            with self._waiting_lock:
                self.gone.set()
            for future in self._waiting.values():
                future.set_exception(PeerGoneError(cause))

    def _receive(self, message: dict[str, Any]) -> None:
        number = message["id"]
        if "op" in message:
            reply = self._answer(message["op"], message["args"])
            reply.add_done_callback(partial(self._reply, number))
            return
        with self._waiting_lock:
            future = self._waiting.pop(number)
        if "error" in message:
            future.set_exception(PeerError(message["error"]))
        else:
            future.set_result(message.get("value"))

    def _reply(self, number: int, reply: Future[Any]) -> None:
        if (error := reply.exception()) is None:
            self._send({"id": number, "value": reply.result()})
        else:
            self._send({"id": number, "error": str(error) or type(error).__name__})
