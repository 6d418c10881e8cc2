"""Calls in both directions between two processes, as lines of JSON on a pair of pipes.

A call is ``{"id", "op", "args"}``. Its reply is ``{"id", "value"}`` or ``{"id", "error"}``.
This module is imported by every handler's process, so it uses the standard library only.
"""

import contextlib
import itertools
import json
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import partial
from pathlib import Path
from typing import IO, Any

from .environment import without_credentials

Ask = Callable[[str, dict[str, Any]], Future[Any]]
"""Makes a call, given its name and its arguments."""


class PeerError(Exception):
    """The other side answered a call with an error."""


class PeerGoneError(PeerError):
    """The other side has ended, or wrote something that is not a message."""


def settled(value: Any = None, error: BaseException | None = None) -> Future[Any]:
    future: Future[Any] = Future()
    if error is None:
        future.set_result(value)
    else:
        future.set_exception(error)
    return future


def in_background(work: Callable[[], Any]) -> Future[Any]:
    """Run ``work`` in a thread that does not keep the process alive."""
    future: Future[Any] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


class Link:
    """One end of the pipes. ``answer`` is given the other side's calls, in their order."""

    def __init__(self, reader: IO[bytes], writer: IO[bytes], answer: Ask) -> None:
        self._reader, self._writer, self._answer = reader, writer, answer
        self._ids = itertools.count()
        self._waiting: dict[int, Future[Any]] = {}
        self._waiting_lock = threading.Lock()
        self._write_lock = threading.Lock()
        self.gone = threading.Event()

    def start(self) -> None:
        threading.Thread(target=self._listen, daemon=True).start()

    def ask(self, op: str, args: dict[str, Any]) -> Future[Any]:
        future: Future[Any] = Future()
        with self._waiting_lock:
            if self.gone.is_set():
                return settled(error=PeerGoneError("its process has ended"))
            number = next(self._ids)
            self._waiting[number] = future
        self._send({"id": number, "op": op, "args": args})
        return future

    def hang_up(self) -> None:
        with self._write_lock, contextlib.suppress(OSError):
            self._writer.close()

    def _send(self, message: dict[str, Any]) -> None:
        line = json.dumps(message).encode() + b"\n"
        # If the other side is gone, the listener finds out and fails whatever is waiting.
        with self._write_lock, contextlib.suppress(OSError, ValueError):
            self._writer.write(line)
            self._writer.flush()

    def _listen(self) -> None:
        cause = "its process has ended"
        try:
            with self._reader:
                for line in self._reader:
                    self._receive(json.loads(line))
        except (OSError, ValueError, KeyError, TypeError):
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


class Child:
    """A process at the other end of a link, in a process group of its own."""

    def __init__(
        self,
        command: Sequence[str],
        answer: Ask,
        folder: Path | None = None,
        keep: Sequence[str] = (),
    ) -> None:
        """``keep`` names those of our own environment variables that it is given."""
        self._process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd=folder,
            env=without_credentials(keep),
            start_new_session=True,
        )
        assert self._process.stdout and self._process.stdin
        self.link = Link(self._process.stdout, self._process.stdin, answer)
        self.link.start()

    def end(self, patience: float = 0) -> None:
        """End it and whatever it started. With ``patience``, first let it leave by itself."""
        if self._process.returncode is not None:
            return
        if patience:
            self.link.hang_up()
            self.link.gone.wait(patience)
        # Until it is waited for, its id cannot pass to another process.
        with contextlib.suppress(ProcessLookupError, PermissionError):
            if sys.platform == "win32":
                self._process.kill()
            else:
                os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        self.link.hang_up()


def take_standard_streams() -> tuple[IO[bytes], IO[bytes]]:
    """Keep standard input and output for a link. What users' code prints goes to standard error."""
    sys.stdout.flush()
    reader, writer = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    with Path(os.devnull).open("rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    return reader, writer
