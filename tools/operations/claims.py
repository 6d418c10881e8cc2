"""Claiming work on a ledger, so that other processes can tell that someone is doing it.

A claim is a lock: on a file beside a SQLite ledger, or an advisory lock in PostgreSQL. The system
lets go of it however its process ends, so no clock is involved and nothing is ever stale.

``claim_work`` is for work that only one process may do, such as hosting an exploration.
``claim_as_runner`` is for shared work: a runner writes its claim's name into each start, and
another takes that attempt over only once the claim is free.
"""

import os
import re
import secrets
from collections.abc import Generator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Protocol

from filelock import FileLock, Timeout

from ...ledger.errors import RefusedError, StorageError
from ...ledger.store.source import Served, Store

# A name is 64 bits, which is the size of an advisory lock's key.
_NAME = re.compile("[0-9a-f]{16}")


class _Locks(Protocol):
    def holding(self, name: str) -> AbstractContextManager[bool]:
        """Hold a lock until the block ends. Yield False, without waiting, if another has it."""
        ...

    def is_held(self, name: str) -> bool:
        """Say whether another holds this lock."""
        ...


@dataclass(frozen=True)
class Claim:
    """A claim that this process holds, through which it can ask about others."""

    name: str
    _locks: _Locks

    def is_held(self, name: str | None) -> bool:
        """Say whether a living process, this one included, holds the claim of that name."""
        if name is None or not _NAME.fullmatch(name):
            return False
        return name == self.name or self._locks.is_held(name)


def claim_as_runner(store: Store) -> AbstractContextManager[Claim]:
    """Hold a claim with a new, random name until the block or the process ends."""
    return _claim(store, secrets.token_hex(8), "this runner")


def claim_work(store: Store, fingerprint: str, work: str) -> AbstractContextManager[Claim]:
    """Hold the only claim on ``work``, in the ledger of that fingerprint, until the block ends.

    Raises:
        RefusedError: Another process holds it.
    """
    # Hashed twice, so that it is the advisory lock which version 0.1.0 takes.
    subject = sha256(f"{fingerprint} {work}".encode()).hexdigest()
    return _claim(store, sha256(subject.encode()).hexdigest()[:16], work)


@contextmanager
def _claim(store: Store, name: str, work: str) -> Generator[Claim]:
    with _locks_of(store) as locks, locks.holding(name) as ours:
        if not ours:
            raise RefusedError(f"{work} is being run already; wait for that to end")
        yield Claim(name, locks)


@contextmanager
def _locks_of(store: Store) -> Generator[_Locks]:
    if isinstance(store, Served):
        from ...ledger.store.postgres import PostgresStore
        from ...ledger.store.postgres_locks import AdvisoryLocks

        assert isinstance(store, PostgresStore)
        with closing(AdvisoryLocks(store)) as locks:
            yield locks
    else:
        from ...ledger.store.sqlite_reader import SqliteReader

        assert isinstance(store, SqliteReader)
        yield _FileLocks(store.path)


class _FileLocks:
    def __init__(self, ledger: Path) -> None:
        self._ledger = ledger.resolve()

    @contextmanager
    def holding(self, name: str) -> Generator[bool]:
        path = self._path(name)
        lock = FileLock(path, timeout=0, thread_local=False)
        ours = False
        try:
            # A holder that is just leaving removes the file, and a lock on that would be void.
            with suppress(Timeout, FileNotFoundError), path.open("ab") as opened:
                lock.acquire()
                ours = os.path.samestat(os.fstat(opened.fileno()), path.stat())
        except OSError as error:
            raise StorageError(f"cannot lock {path}: {error.strerror}; check who owns it") from None
        if not ours:
            lock.release()
            yield False
            return
        try:
            yield True
        finally:
            # Removed while it is locked, so that it is never the file of the next holder.
            with suppress(OSError):
                path.unlink()
            lock.release()

    def is_held(self, name: str) -> bool:
        path = self._path(name)
        if not path.exists():
            return False
        try:
            with FileLock(path, timeout=0), suppress(OSError):
                path.unlink()
        except (Timeout, PermissionError):
            return True
        return False

    def _path(self, name: str) -> Path:
        return Path(f"{self._ledger}-runner-{name}")
