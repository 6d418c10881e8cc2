"""Advisory locks that last as long as a process works, on a connection of their own.

Behind a pool, such a lock would stay on the server's connection after we had gone. There it
belongs to a transaction that is kept open, which also keeps that connection ours.
"""

import threading
from collections.abc import Generator
from contextlib import contextmanager, suppress

from ..errors import StorageError
from .postgres import PostgresStore
from .postgres_session import ConnectionLostError, PostgresSession


class AdvisoryLocks:
    """Holds one lock for a store's writer, and asks about others. Names are 16 hex digits.

    If the connection drops, the lock is taken again before the store's next append.
    """

    def __init__(self, store: PostgresStore) -> None:
        self._store = store
        self._session = PostgresSession(store.address, read_only=True)
        self._session_lock = threading.Lock()

    @contextmanager
    def holding(self, name: str) -> Generator[bool]:
        """Hold a lock until the block ends. Yield False, without waiting, if another has it."""
        session = self._session
        self._store.before_append.append(self._keep)
        try:
            ours = self._take("pg_try_advisory", name)
            session.after_reconnect = lambda: self._take_again(name)
            self._store.require_a_free_connection()
            yield ours
        finally:
            self._store.before_append.remove(self._keep)
            # The server would free it only some time after the connection has closed.
            with self._session_lock, suppress(StorageError):
                session.after_reconnect = None
                session.roll_back()
                if not session.pooled:
                    session.query("SELECT pg_advisory_unlock_all()")

    def is_held(self, name: str) -> bool:
        """Say whether another holds this lock."""
        with self._session_lock:
            try:
                return self._is_held(name)
            except ConnectionLostError:
                self._session.reconnect()
            return self._is_held(name)

    def close(self) -> None:
        """Close the connection."""
        self._session.close()

    def _is_held(self, name: str) -> bool:
        session = self._session
        if session.pooled:
            session.script("SAVEPOINT asking")
        # A shared lock, so that two who ask at the same time get the same answer.
        free = session.value("SELECT pg_try_advisory_xact_lock_shared(%s::int8)", (_key(name),))
        if session.pooled:
            session.script("ROLLBACK TO asking; RELEASE asking")
        return not free

    def _take(self, prefix: str, name: str) -> bool:
        session = self._session
        if not session.pooled:
            return session.value(f"SELECT {prefix}_lock(%s::int8)", (_key(name),))
        session.begin()
        taken = session.value(f"SELECT {prefix}_xact_lock(%s::int8)", (_key(name),))
        # Coming last, this also ends the query's snapshot, which would hold up VACUUM.
        session.script("SET LOCAL idle_in_transaction_session_timeout = 0")
        return taken

    def _take_again(self, name: str) -> None:
        try:
            # This waits, as the server may not yet know that our old connection has gone.
            self._take("pg_advisory", name)
        except ConnectionLostError:
            raise
        except StorageError:
            raise StorageError(
                f"{self._session.address}: the connection was lost, and another process has "
                "taken over this work meanwhile. All that was recorded before is kept"
            ) from None

    def _keep(self) -> None:
        with self._session_lock:
            if self._session.is_dropped():
                self._session.reconnect()


def _key(name: str) -> int:
    return int.from_bytes(bytes.fromhex(name), signed=True)
