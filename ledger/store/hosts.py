"""Noticing that a second machine uses a SQLite ledger, as on NFS or Lustre.

SQLite's write-ahead log is indexed in shared memory, which two machines do not share, so using
one file from both at once can corrupt it. Taking turns is safe.

Each writer keeps an empty file, ``<ledger>-writer-<host>-<random>``, and touches it every few
seconds. A lock would need no clock, but such file systems often keep locks to one machine.
"""

import os
import re
import secrets
import socket
import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ..errors import StorageError

TOUCH_SECONDS = 10.0
STALE_SECONDS = 120.0


def refuse_a_second_host(ledger: Path, now: float | None = None) -> None:
    """Raise StorageError if a writer on another machine has this ledger open."""
    if now is None:
        now = time.time()
    for _, host, touched in _marks(ledger):
        if host != _this_host() and now - touched < STALE_SECONDS:
            raise StorageError(
                f"{ledger} is being written on the machine {host}, and a SQLite file is not safe "
                "on two machines at once. Wait for that to end; if it was killed, wait "
                f"{STALE_SECONDS:.0f} seconds. To share a ledger, move it to PostgreSQL: "
                f"evalledger copy {ledger} postgresql://HOST/DATABASE --move"
            )


class WriterMark:
    """Shows other machines that this one is writing to a ledger, until it is closed.

    Raises:
        StorageError: Another machine is writing to it, or its folder cannot be written.
    """

    def __init__(self, ledger: Path) -> None:
        path = Path(f"{ledger.resolve()}-writer-{_this_host()}-{secrets.token_hex(4)}")
        try:
            path.touch()
            # The file server's clock dates every mark, so ours is not relied on.
            now = path.stat().st_mtime
        except OSError as error:
            raise StorageError(f"cannot write beside {ledger}: {error.strerror}") from None
        closed = threading.Event()
        self._remove = weakref.finalize(self, _remove, path, closed, os.getpid())
        try:
            # After ours is there, so that of two who start together at least one sees the other.
            refuse_a_second_host(ledger, now)
        except BaseException:
            self.close()
            raise
        for other, _, touched in _marks(ledger):
            if now - touched >= STALE_SECONDS:
                with suppress(OSError):
                    other.unlink()
        threading.Thread(target=_keep_fresh, args=(path, closed), daemon=True).start()

    def close(self) -> None:
        """Remove the mark."""
        self._remove()


def _this_host() -> str:
    return re.sub(r"[^a-z0-9.-]", "_", socket.gethostname().lower())[:64]


def _marks(ledger: Path) -> Iterator[tuple[Path, str, float]]:
    """Yield each writer's file, with its host and the time at which it was last touched."""
    ledger = ledger.resolve()
    pattern = re.compile(re.escape(ledger.name) + r"-writer-(.*)-[0-9a-f]{8}")
    with suppress(OSError):
        for path in ledger.parent.iterdir():
            if match := pattern.fullmatch(path.name):
                # Opening makes NFS ask its server for the time, where `stat` may use a cache.
                with suppress(OSError), path.open("rb") as file:
                    yield path, match[1], os.fstat(file.fileno()).st_mtime


def _keep_fresh(path: Path, closed: threading.Event) -> None:
    while not closed.wait(TOUCH_SECONDS):
        with suppress(OSError):
            path.touch()


def _remove(path: Path, closed: threading.Event, owner: int) -> None:
    if os.getpid() == owner:  # Not a forked child that is ending.
        closed.set()
        with suppress(OSError):
            path.unlink()
