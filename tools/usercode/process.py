"""Child processes that run users' code, without a shell, without our keys, and never beyond us.

``Child`` supervises any program, ``run_command`` runs one to its end under a time limit, and
``LineChild`` is one that we talk to.

A child runs in a process group that a small watcher leads. The watcher waits on a pipe which only
we hold. However we end, ``kill -9`` included, the pipe closes and the watcher kills the group.
Windows has no such groups, so there only the child itself can be ended.
"""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Container, Iterator, Sequence
from concurrent import futures
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO

from ...ledger.errors import InputError
from .background import in_background
from .lines import Lines, NoAnswer

LONGEST_LINE = 512 << 20
"""The default line limit: twice the largest attachment, as JSON in ASCII takes more room."""
SECONDS_TO_CLOSE = 10
"""How long a child usually gets to finish by itself, once its input has ended."""

_SECONDS_TO_TERMINATE = 2
_SECONDS_TO_DRAIN = 1
_TICK = 0.1
_STANDARD_ERROR = 2
# It is told the child's id too, since a child such as `timeout` moves to a group of its own.
_WATCHER = (
    "trap '' HUP INT TERM; echo; read child; read never; "
    '[ "$child" ] && kill -s KILL -- "-$child" "$child"; kill -s KILL 0'
)


class Child:
    """A supervised process, together with whatever it starts.

    ``keep`` names those of our own environment variables that it is given all the same. By
    default its input is empty, and its output goes to our standard error.

    Raises:
        OSError: The program cannot be started.
    """

    def __init__(
        self,
        command: Sequence[str],
        folder: Path | None = None,
        *,
        keep: Container[str] = (),
        stdin: int = subprocess.DEVNULL,
        stdout: int | IO[bytes] = _STANDARD_ERROR,
    ) -> None:
        self._ending = threading.Lock()
        self._watcher = _start_watcher()
        try:
            self._process = subprocess.Popen(
                command,
                stdin=stdin,
                stdout=stdout,
                cwd=folder,
                env=_without_credentials(keep),
                process_group=self._watcher.pid if self._watcher else None,
            )
        except BaseException:
            self._release_watcher()
            raise
        if self._watcher and self._watcher.stdin:
            with suppress(OSError):
                self._watcher.stdin.write(b"%d\n" % self.pid)

    @property
    def pid(self) -> int:
        """The child's process id."""
        return self._process.pid

    def wait(self, seconds: float | None, stop: threading.Event | None = None) -> int:
        """Wait for the child to exit, and return its exit code.

        Raises:
            NoAnswer: The time ran out, or another thread set ``stop``. The child still runs.
        """
        ticks = _ticks(seconds, stop)
        while self._process.poll() is None:
            self._wait_at_most(next(ticks))
        return self._process.returncode

    def end(self, patience: float = 0) -> int:
        """End the whole group, and return the child's exit code, or minus a signal's number.

        The child has ``patience`` seconds to exit by itself, then gets SIGTERM, then SIGKILL.
        """
        try:
            self._wait_at_most(patience)
            with self._ending:
                self._signal_group(signal.SIGTERM)
                self._process.terminate()
            self._wait_at_most(_SECONDS_TO_TERMINATE)
        finally:
            self.kill()
        return self._process.returncode

    def kill(self) -> None:
        """End the whole group at once. Any thread may call this, any number of times."""
        with self._ending:
            if sys.platform != "win32":
                self._signal_group(signal.SIGKILL)
            self._process.kill()
            self._process.wait()
            self._release_watcher()

    def _wait_at_most(self, seconds: float) -> None:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(seconds)

    def _signal_group(self, number: int) -> None:
        # Until a process is waited for, its id cannot pass to another.
        if self._watcher is None:
            return
        with suppress(OSError):
            if self._process.returncode is None and os.getpgid(self.pid) == self.pid:
                os.killpg(self.pid, number)
        with suppress(OSError):
            os.killpg(self._watcher.pid, number)

    def _release_watcher(self) -> None:
        watcher, self._watcher = self._watcher, None
        if watcher is not None:
            watcher.communicate()


class LineChild(Child):
    """A child that reads and writes lines, of at most ``longest`` bytes each.

    Use ``ask`` to take turns with it, or put a ``Link`` on ``lines`` for calls in both directions.
    """

    def __init__(
        self,
        command: Sequence[str],
        folder: Path | None = None,
        *,
        keep: Container[str] = (),
        longest: int = LONGEST_LINE,
    ) -> None:
        super().__init__(command, folder, keep=keep, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self._process.stdout and self._process.stdin
        self.lines = Lines(self._process.stdout, self._process.stdin, longest)

    def ask(self, line: bytes, seconds: float | None, stop: threading.Event | None = None) -> bytes:
        """Send a line and return the next one, both without their line feeds.

        Raises:
            NoAnswer: No line came in time, or another thread set ``stop``. Now ``end`` the child.
        """
        # Both pipes can block for ever, so neither is used from this thread.
        in_background(partial(self.lines.send, line))
        answer = in_background(self.lines.receive)
        ticks = _ticks(seconds, stop)
        while not futures.wait([answer], next(ticks)).done:
            # Its own children may keep the pipe open after it has gone.
            gone = self._process.poll() is not None
            if gone and not futures.wait([answer], _SECONDS_TO_DRAIN).done:
                raise NoAnswer("exited")
        return answer.result()

    def end(self, patience: float = 0) -> int:
        """End it as any child. With ``patience``, first close its input, which asks it to exit."""
        if patience:
            in_background(self.lines.hang_up)
        return super().end(patience)

    def kill(self) -> None:
        """End the whole group at once, and close the pipes."""
        super().kill()
        # A daemon that has left the group may hold a pipe, and we must not wait for it.
        in_background(self.lines.close)


def run_command(
    command: Sequence[str],
    folder: Path | None,
    seconds: float | None,
    stop: threading.Event | None = None,
    output: int | IO[bytes] = _STANDARD_ERROR,
) -> int:
    """Run a program that speaks no lines, end all that it started, and return its exit code.

    Raises:
        OSError: The program cannot be started.
        NoAnswer: It was ended, because the time ran out or another thread set ``stop``.
    """
    child = Child(command, folder, stdout=output)
    try:
        return child.wait(seconds, stop)
    finally:
        child.end()


def require_process_groups(what: str) -> None:
    """Raise InputError on a system where a child's own children could not be ended."""
    if os.name != "posix":
        raise InputError(f"{what} needs process groups; use Linux, macOS or WSL")


def how_it_ended(code: int) -> str:
    """Put an exit code in words that can follow the name of the process."""
    if code < 0:
        return f"was ended by signal {-code}"
    return f"exited with code {code}"


def _start_watcher() -> subprocess.Popen[bytes] | None:
    if os.name != "posix":
        return None
    watcher = subprocess.Popen(
        ["/bin/sh", "-c", _WATCHER],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env={},
        process_group=0,
    )
    assert watcher.stdout
    watcher.stdout.readline()  # From here on it ignores our SIGTERM.
    return watcher


def _without_credentials(keep: Container[str]) -> dict[str, str]:
    """Return our environment without the keys' place and passphrase, or what opens the ledger."""
    return {
        name: value
        for name, value in os.environ.items()
        if name in keep or not (name.startswith("EVALLEDGER_") or name == "PGPASSWORD")
    }


def _ticks(seconds: float | None, stop: threading.Event | None) -> Iterator[float]:
    """Yield short times to wait for, and raise NoAnswer once the waiting should end."""
    deadline = float("inf")
    if seconds is not None:
        deadline = time.monotonic() + seconds
    while (left := deadline - time.monotonic()) > 0:
        if stop is not None and stop.is_set():
            raise NoAnswer("interrupted")
        yield min(left, _TICK)
    raise NoAnswer("timed_out")
