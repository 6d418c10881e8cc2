"""Lines of bytes on a pair of pipes: how every child process and its parent talk.

Every handler's process imports this module, so it uses the standard library only.
"""

import os
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import IO, Literal

Cause = Literal["exited", "timed_out", "line_too_long", "interrupted"]


class NoAnswer(Exception):
    """The other process did not give what was waited for, and is of no more use."""

    def __init__(self, cause: Cause) -> None:
        super().__init__(cause)
        self.cause: Cause = cause


class Lines:
    """One end of the pipes. Any thread may send, and one at a time may receive.

    ``longest`` is the most bytes that a received line may have.
    """

    def __init__(self, reader: IO[bytes], writer: IO[bytes], longest: int) -> None:
        self.longest = longest
        self._reader, self._writer = reader, writer
        self._write_lock = threading.Lock()

    def send(self, line: bytes) -> None:
        """Write a line. If the other side is gone, it is left to ``receive`` to say so."""
        with self._write_lock, suppress(OSError, ValueError):
            self._writer.write(line + b"\n")
            self._writer.flush()

    def receive(self) -> bytes:
        """Wait for the next line, and return it without its line feed.

        Raises:
            NoAnswer: The pipe has closed, or the line is too long.
        """
        try:
            line = self._reader.readline(self.longest + 1)
        except (OSError, ValueError):
            raise NoAnswer("exited") from None
        if line.endswith(b"\n"):
            return line[:-1]
        if len(line) > self.longest:
            raise NoAnswer("line_too_long")
        raise NoAnswer("exited")

    def hang_up(self) -> None:
        """End the other side's input. This waits for a ``send`` that is under way."""
        with self._write_lock, suppress(OSError):
            self._writer.close()

    def close(self) -> None:
        """Close both pipes. This waits for a ``send`` or ``receive`` that is under way."""
        self.hang_up()
        self._reader.close()


def lines_to_parent() -> Lines:
    """In a child, take over standard input and output for talking to the parent.

    From then on users' code reads an empty input, and what it prints goes to standard error.
    """
    sys.stdout.flush()
    reader, writer = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    with Path(os.devnull).open("rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    # The limit protects a parent from its child. The parent's own lines may have any length.
    return Lines(reader, writer, longest=sys.maxsize - 1)
