"""How one runner tells whether another still lives, before it takes over an attempt.

A runner holds a lock for as long as it runs: on a file beside the ledger, or an advisory lock in
PostgreSQL. The system lets go of it however the process ends, so no clock is involved.
"""

import re
import secrets
import threading
from collections.abc import Generator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from filelock import FileLock, Timeout

from ....ledger.store.postgres_url import Address, is_url
from ...operations.locations import file_at

if TYPE_CHECKING:
    from ....ledger.store.postgres_session import PostgresSession

_NAME = re.compile("[0-9a-f]{16}")


class RunnerLiveness(Protocol):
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
        if worker is None or not _NAME.fullmatch(worker):
            return False
        if not (path := self.path(worker)).exists():
            return False
        try:
            with FileLock(path, timeout=0), suppress(OSError):
                path.unlink()
        except (Timeout, PermissionError):
            return True
        return False


class _SessionPresence:
    def __init__(self, session: "PostgresSession") -> None:
        self.name = secrets.token_hex(8)
        self._session, self._lock = session, threading.Lock()
        self._call("pg_advisory_lock", self.name)

    def alive(self, worker: str | None) -> bool:
        if worker is None or not _NAME.fullmatch(worker):
            return False
        # A session may always take its own lock again. Shared, so that two who ask agree.
        return worker == self.name or not self._call("pg_try_advisory_xact_lock_shared", worker)

    def _call(self, function: str, worker: str) -> object:
        key = int.from_bytes(bytes.fromhex(worker), signed=True)
        with self._lock:
            return self._session.value(f"SELECT {function}(%s::int8)", (key,))


@contextmanager
def present(location: str) -> Generator[RunnerLiveness]:
    if is_url(location):
        from ....ledger.store.postgres_session import PostgresSession

        with closing(PostgresSession(Address.parse(location), read_only=True)) as session:
            yield _SessionPresence(session)
        return
    presence = _FilePresence(file_at(location))
    path = presence.path(presence.name)
    try:
        with FileLock(path):
            yield presence
    finally:
        with suppress(OSError):
            path.unlink()
