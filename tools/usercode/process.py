"""A child process that answers each line with a line, and cannot outlive us.

The child runs in a process group that a small shell leads. That shell waits on a pipe which only
we hold. However we end, ``kill -9`` included, the pipe closes and the shell kills the group.
"""

import os
import selectors
import signal
import subprocess
import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, Literal, cast

from ...ledger.errors import InputError
from .environment import without_credentials

# It is told the child's id too, since a child such as `timeout` moves to a group of its own.
_WATCHER = (
    "trap '' HUP INT TERM; echo; read child; read never; "
    '[ "$child" ] && kill -s KILL -- "-$child" "$child"; kill -s KILL 0'
)
_TICK = 0.1
_SECONDS_TO_TERMINATE = 2
_SECONDS_TO_CLOSE = 10

Cause = Literal["exited", "timed_out", "line_too_long", "interrupted"]


class NoAnswer(Exception):
    def __init__(self, cause: Cause) -> None:
        super().__init__(cause)
        self.cause: Cause = cause


def require_process_groups(what: str) -> None:
    if os.name != "posix":
        raise InputError(f"{what} needs process groups; use Linux, macOS or WSL")


class Child:
    """For one thread at a time. Another may set ``stop``, which makes ``ask`` give up.

    Raises:
        OSError: The program cannot be started.
    """

    def __init__(self, command: Sequence[str], folder: Path | None, stop: threading.Event) -> None:
        self._stop, self._unread = stop, bytearray()
        pipe, silent = subprocess.PIPE, subprocess.DEVNULL
        with ExitStack() as stack:
            self._watcher = stack.enter_context(
                subprocess.Popen(
                    ["/bin/sh", "-c", _WATCHER], 0, None, pipe, pipe, silent, process_group=0
                )
            )
            _pipe(self._watcher.stdout).readline()  # From here on it ignores our SIGTERM.
            self._process = subprocess.Popen(
                command,
                bufsize=0,
                stdin=pipe,
                stdout=pipe,
                cwd=folder,
                env=without_credentials(),
                process_group=self._watcher.pid,
            )
            self._held = stack.pop_all()
        self._held.enter_context(self._process)
        self._input, self._output = _pipe(self._process.stdin), _pipe(self._process.stdout)
        os.set_blocking(self._input.fileno(), False)
        with suppress(OSError):
            _pipe(self._watcher.stdin).write(b"%d\n" % self.pid)

    @property
    def pid(self) -> int:
        return self._process.pid

    def ask(self, line: bytes, seconds: float | None, longest: int) -> bytes:
        """Send a line and return the next one, both without their line feeds.

        Raises:
            NoAnswer: The child is of no more use; ``end`` it.
        """
        deadline = time.monotonic() + (float("inf") if seconds is None else seconds)
        unsent, searched = memoryview(line + b"\n"), 0
        with selectors.DefaultSelector() as waiting:
            waiting.register(self._input, selectors.EVENT_WRITE)
            waiting.register(self._output, selectors.EVENT_READ)
            while (end := self._unread.find(b"\n", searched, longest + 1)) < 0:
                if (searched := len(self._unread)) > longest:
                    raise NoAnswer("line_too_long")
                if self._stop.is_set():
                    raise NoAnswer("interrupted")
                if (left := deadline - time.monotonic()) <= 0:
                    raise NoAnswer("timed_out")
                # Its own children may keep the pipe open after it has gone.
                gone = self._process.poll() is not None
                ready = [key.fileobj for key, _ in waiting.select(0 if gone else min(left, _TICK))]
                if self._input in ready and not (unsent := self._send(unsent)):
                    waiting.unregister(self._input)
                chunk = os.read(self._output.fileno(), 1 << 20) if self._output in ready else None
                if chunk == b"" or (gone and chunk is None):
                    raise NoAnswer("exited")
                self._unread += chunk or b""
        answer = bytes(self._unread[:end])
        del self._unread[: end + 1]
        return answer

    def end(self, *, politely: bool = False) -> int:
        """End the whole group, and return the child's exit code; minus a signal's number.

        ``politely`` first closes its input, and gives it time to finish by itself.
        """
        with self._held:
            try:
                if politely:
                    self._input.close()
                    self._wait(_SECONDS_TO_CLOSE)
                self._signal(signal.SIGTERM)
                self._wait(_SECONDS_TO_TERMINATE)
            finally:
                self._signal(signal.SIGKILL)
        return self._process.returncode

    def _send(self, unsent: memoryview) -> memoryview:
        try:
            return unsent[os.write(self._input.fileno(), unsent) :]
        except BlockingIOError:
            return unsent
        except BrokenPipeError:
            return unsent[:0]  # What it wrote before it went, or its going, says more.

    def _wait(self, seconds: float) -> None:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(seconds)

    def _signal(self, number: int) -> None:
        with suppress(OSError):
            if self._process.returncode is None and os.getpgid(self.pid) == self.pid:
                os.killpg(self.pid, number)
        with suppress(OSError):
            os.killpg(self._watcher.pid, number)
        if number == signal.SIGKILL:
            self._process.kill()


def how_it_ended(code: int) -> str:
    return f"was ended by signal {-code}" if code < 0 else f"exited with code {code}"


def _pipe(stream: IO[bytes] | None) -> IO[bytes]:
    return cast("IO[bytes]", stream)
