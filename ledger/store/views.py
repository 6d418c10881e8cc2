"""Pages of views in a SQLite file of their own, committed with ``eventsourcing``'s tracking."""

import sqlite3
from collections.abc import Generator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from . import load_eventsourcing
from .cache import CacheUnusable
from .sqlite_reader import sqlite_uri

load_eventsourcing()

from eventsourcing.persistence import (  # noqa: E402
    OperationalError,
    PersistenceError,
    Tracking,
)
from eventsourcing.sqlite import SQLiteDatastore, SQLiteTrackingRecorder  # noqa: E402


class Page(NamedTuple):
    """What the events from index ``start`` up to ``end`` changed. None of it is trusted."""

    start: int
    end: int
    tag: bytes
    content: bytes


class ViewFile(SQLiteTrackingRecorder):
    """The file that caches a ledger's views. Every method may raise ``CacheUnusable``."""

    def __init__(self, path: Path) -> None:
        super().__init__(SQLiteDatastore(sqlite_uri(path.absolute(), "mode=rwc")))
        self._path = path

    def construct_create_table_statements(self) -> list[str]:
        """Add the ``pages`` table to the library's tracking table."""
        return [
            *super().construct_create_table_statements(),
            "CREATE TABLE IF NOT EXISTS pages (view TEXT, start INTEGER, end INTEGER, "
            "tag BLOB, content BLOB, PRIMARY KEY (view, start))",
        ]

    def pages(self, view: str) -> tuple[int, list[Page]]:
        """Return the position that the view has reached, and its pages in order."""
        with self._using():
            self._path.parent.mkdir(parents=True, exist_ok=True)
            # Only if it is absent: closing a descriptor would drop this process's locks on it.
            with suppress(FileExistsError):
                self._path.touch(0o600, exist_ok=False)
            self.create_table()
            with self.datastore.transaction(commit=False) as cursor:
                position = self._max_tracking_id(view, cursor) or 0
                cursor.execute(
                    "SELECT start, end, CAST(tag AS BLOB), CAST(content AS BLOB) FROM pages "
                    "WHERE view = ? ORDER BY start",
                    [view],
                )
                return position, [Page(*row) for row in cursor.fetchall()]

    def add(self, view: str, page: Page) -> None:
        """Store a page and its position together, unless another process got there first."""
        with self._using(), self.datastore.transaction(commit=True) as cursor:
            # Tracking alone would take any later position, and so a page that overlaps another.
            if (self._max_tracking_id(view, cursor) or 0) == page.start:
                cursor.execute("INSERT INTO pages VALUES (?, ?, ?, ?, ?)", [view, *page])
                self._insert_tracking(cursor, Tracking(view, page.end))

    def drop(self, view: str) -> None:
        """Delete a view's pages and its position."""
        with self._using(), self.datastore.transaction(commit=True) as cursor:
            cursor.execute("DELETE FROM pages WHERE view = ?", [view])
            cursor.execute("DELETE FROM tracking WHERE application_name = ?", [view])

    def close(self) -> None:
        """Close the connections to the file."""
        self.datastore.close()

    @contextmanager
    def _using(self) -> Generator[None]:
        try:
            yield
        except (PersistenceError, sqlite3.Error, OSError, UnicodeError) as error:
            busy = isinstance(error, OperationalError | sqlite3.OperationalError)
            if not (busy and "locked" in str(error)):
                self._discard()
            raise CacheUnusable(f"{self._path}: {error}") from None

    def _discard(self) -> None:
        """Remove a file that is damaged, so that the next report can make it anew."""
        for suffix in ("", "-wal", "-shm"):
            with suppress(OSError):
                Path(f"{self._path}{suffix}").unlink()
