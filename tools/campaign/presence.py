"""How one runner tells whether another still lives, before it takes over an attempt.

A runner locks a file beside the ledger for as long as it runs. The system lets go of that lock
however the process ends, so no clock or time-out is involved.
"""

import re
import secrets
from collections.abc import Generator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Protocol

from filelock import FileLock, Timeout

from ..locations import file_at


class Presence(Protocol):
    @property
    def name(self) -> str: ...

    def alive(self, worker: str | None) -> bool: ...


class _FilePresence:
    def __init__(self, ledger: Path) -> None:
        self.name = secrets.token_hex(8)
        self._ledger = ledger.resolve()

    def path(self, worker: str) -> Path:
        return Path(f"{self._ledger}-runner-{worker}")

    def alive(self, worker: str | None) -> bool:
        if worker is None or not re.fullmatch("[0-9a-f]{16}", worker):
            return False
        if not (path := self.path(worker)).exists():
            return False
        try:
            with FileLock(path, timeout=0), suppress(OSError):
                path.unlink()
        except (Timeout, PermissionError):
            return True
        return False


@contextmanager
def present(location: str) -> Generator[Presence]:
    presence = _FilePresence(file_at(location))
    path = presence.path(presence.name)
    try:
        with FileLock(path):
            yield presence
    finally:
        with suppress(OSError):
            path.unlink()
