"""A ledger's stored view: records in a SQLite file, at a position that ``eventsourcing`` tracks.

Nothing that is read from it is trusted. ``audit/stored_view.py`` checks each record.
"""

import sqlite3
import weakref
from collections.abc import Generator, Iterable
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from . import load_eventsourcing
from .cache import CacheUnusable
from .sqlite_reader import connect, sqlite_uri

load_eventsourcing()

from eventsourcing.persistence import (  # noqa: E402
    IntegrityError,
    OperationalError,
    PersistenceError,
    Tracking,
)
from eventsourcing.sqlite import SQLiteDatastore, SQLiteTrackingRecorder  # noqa: E402

_UPSTREAM = "ledger"


class ViewFile(SQLiteTrackingRecorder):
    """The file of one stored view. Every method but ``discard`` may raise ``CacheUnusable``.

    Reading sees the file as it was when it was opened, whatever other processes write meanwhile.
    """

    def __init__(self, path: Path) -> None:
        super().__init__(SQLiteDatastore(sqlite_uri(path.absolute(), "mode=rwc")))
        self._path = path
        # The snapshot is closed first, so that the writer can empty the write-ahead log.
        connections = ExitStack()
        connections.callback(self.datastore.close)
        self.close = weakref.finalize(self, connections.close)
        """Close the file now. It is closed anyway when nothing refers to it any more."""
        with self._using():
            path.parent.mkdir(parents=True, exist_ok=True)
            # Only if it is absent: closing a descriptor would drop this process's locks on it.
            with suppress(FileExistsError):
                path.touch(0o600, exist_ok=False)
            if not path.stat().st_size:
                self.create_table()
            self.position = self.max_tracking_id(_UPSTREAM) or 0
            """How many of the ledger's events the view covers."""
            self._snapshot = connect(path, "mode=ro")
            connections.callback(self._snapshot.close)
            self._snapshot.execute("BEGIN")
            self._snapshot.execute("SELECT 1 FROM records LIMIT 1").fetchall()

    def construct_create_table_statements(self) -> list[str]:
        """Add the ``records`` table to the library's tracking table."""
        return [
            *super().construct_create_table_statements(),
            "CREATE TABLE IF NOT EXISTS records (name TEXT PRIMARY KEY, content BLOB)",
        ]

    def get(self, name: str) -> bytes | None:
        """Return a record, or None if there is none of that name."""
        query = "SELECT CAST(content AS BLOB) FROM records WHERE name = ?"
        with self._using():
            rows = self._snapshot.execute(query, [name]).fetchall()
        return rows[0][0] if rows else None

    def put(self, records: Iterable[tuple[str, bytes]]) -> None:
        """Add or replace records, all or none."""
        with self._using(), self.datastore.transaction(commit=True) as cursor:
            for record in records:
                cursor.execute("INSERT OR REPLACE INTO records VALUES (?, ?)", record)

    def advance(self, position: int, outdated: Iterable[str]) -> None:
        """Move on to a position whose records are stored, and delete those that it outdates.

        Nothing changes if another process has got further.
        """
        with self._using(), suppress(IntegrityError):
            self.insert_tracking(Tracking(_UPSTREAM, position))
            with self.datastore.transaction(commit=True) as cursor:
                for name in outdated:
                    cursor.execute("DELETE FROM records WHERE name = ?", [name])

    def discard(self) -> None:
        """Remove the file, so that the next audit makes it anew."""
        for suffix in ("", "-wal", "-shm"):
            with suppress(OSError):
                Path(f"{self._path}{suffix}").unlink()

    @contextmanager
    def _using(self) -> Generator[None]:
        try:
            yield
        except (PersistenceError, sqlite3.Error, OSError, UnicodeError) as error:
            busy = isinstance(error, OperationalError | sqlite3.OperationalError)
            if not (busy and "locked" in str(error)):
                self.discard()
            raise CacheUnusable(f"{self._path}: {error}; run the same command again") from None
