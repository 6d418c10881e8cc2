"""Writing a ledger to one SQLite file, through ``eventsourcing``'s event store.

Row ``n`` of ``events`` is the event of index ``n - 1``. ``state`` is the leaf; the other columns
are an unsigned index, which the audit compares with it.
"""

import sqlite3
import sys
from collections.abc import Generator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from .appending import EventRow, LeafStore, TreeRecorder

# isort: split
from eventsourcing.sqlite import SQLiteApplicationRecorder, SQLiteDatastore

from ..errors import InputError, StorageError
from ..format.attachments import Attachment
from ..format.leaf import Leaf
from ..format.seal import Seal
from .compression import FORMAT, AttachmentRow
from .files import staged
from .hosts import WriterMark
from .leftovers import clear_leftovers
from .rows import CLOSED
from .source import Conflict, ReadSet
from .sqlite_reader import APPLICATION_ID, SqliteReader, connect, failure, sqlite_uri, unfolded_log

if sys.platform != "win32":
    import fcntl

_REFUSE = "BEGIN SELECT RAISE(ABORT, 'a ledger is append-only'); END"
# The triggers stop accidents, not the owner. INSERT OR REPLACE fires no delete trigger.
_SCHEMA = f"""
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT};
PRAGMA journal_mode = WAL;
BEGIN;
CREATE TABLE events (
    rowid INTEGER PRIMARY KEY,
    originator_id TEXT NOT NULL,
    originator_version INTEGER NOT NULL,
    topic TEXT NOT NULL,
    event_id BLOB NOT NULL UNIQUE,
    nodes BLOB NOT NULL,
    state BLOB NOT NULL,
    UNIQUE (originator_id, originator_version)
);
CREATE TABLE attachments (name TEXT PRIMARY KEY, content BLOB NOT NULL);
CREATE TABLE seals (size INTEGER PRIMARY KEY, note BLOB NOT NULL);
CREATE TRIGGER events_update BEFORE UPDATE ON events {_REFUSE};
CREATE TRIGGER events_delete BEFORE DELETE ON events {_REFUSE};
CREATE TRIGGER events_replace BEFORE INSERT ON events
WHEN NEW.rowid != 1 + coalesce((SELECT max(rowid) FROM events), 0)
    OR EXISTS (SELECT 1 FROM events WHERE event_id = NEW.event_id)
    OR EXISTS (SELECT 1 FROM events WHERE originator_id = NEW.originator_id
               AND originator_version = NEW.originator_version) {_REFUSE};
CREATE TRIGGER attachments_update BEFORE UPDATE ON attachments {_REFUSE};
CREATE TRIGGER attachments_delete BEFORE DELETE ON attachments
WHEN OLD.name NOT LIKE 'hmac-sha256:%' {_REFUSE};
CREATE TRIGGER attachments_replace BEFORE INSERT ON attachments
WHEN EXISTS (SELECT 1 FROM attachments WHERE name = NEW.name) {_REFUSE};
CREATE TRIGGER seals_update BEFORE UPDATE ON seals {_REFUSE};
CREATE TRIGGER seals_delete BEFORE DELETE ON seals {_REFUSE};
CREATE TRIGGER seals_replace BEFORE INSERT ON seals
WHEN EXISTS (SELECT 1 FROM seals WHERE size = NEW.size) {_REFUSE};
COMMIT;
"""


def create(path: Path) -> None:
    """Make an empty database at a path that is not in use."""
    try:
        with closing(connect(path, "mode=rwc")) as connection:
            connection.executescript(_SCHEMA)
    except sqlite3.Error as error:
        failure(path, error)


@contextmanager
def created(path: Path) -> Generator["SqliteStore"]:
    """Yield an empty ledger, which appears at ``path`` only once the block has ended well."""
    if path.exists():
        raise InputError(f"{path} exists already; use it, or name another")
    if left := unfolded_log(path):
        raise InputError(
            f"{left} exists already, and holds the last events of a ledger that was here. Keep it "
            "beside that ledger, or remove it if that is lost. Or name another file"
        )
    with staged(path, replace=False) as staging:
        try:
            create(staging)
            with closing(SqliteStore(staging, destination=path)) as store:
                yield store
            # Closing is silent if the disk fills while the log is folded into the file.
            if unfolded_log(staging):
                raise StorageError(f"cannot write all of {path}; check the free space")
        finally:
            for side in (lock_path(staging), Path(f"{staging}-wal"), Path(f"{staging}-shm")):
                side.unlink(missing_ok=True)


def lock_path(path: Path) -> Path:
    """Return the file beside a database on which its writers queue."""
    return Path(f"{path.resolve()}-lock")


class SqliteStore(SqliteReader):
    """A ``Store`` in a SQLite file. One thread at a time may use it."""

    def __init__(self, path: Path, *, destination: Path | None = None) -> None:
        """Open the file. ``destination`` is where it will go, if it is still being made."""
        self._file = destination or path
        with ExitStack() as stack:
            if destination is None:
                stack.enter_context(closing(WriterMark(path)))
                clear_leftovers(path.parent)
            try:
                self._write_lock = _WriteLock(stack.enter_context(lock_path(path).open("ab")))
            except OSError as error:
                raise StorageError(f"cannot write beside {path}: {error.strerror}") from None
            super().__init__(path, check_hosts=False)
            stack.callback(super().close)
            self.events = LeafStore(_SqliteRecorder(self))
            self._resources = stack.pop_all()

    @property
    def place(self) -> Path:
        return self._file

    def _connect(self) -> sqlite3.Connection:
        connection = connect(self.path, "mode=rw")
        for setting in ("synchronous = FULL", "fullfsync = ON", "secure_delete = ON"):
            connection.execute(f"PRAGMA {setting}")
        return connection

    def append(
        self, leaves: Sequence[Leaf], attachments: Sequence[Attachment], read_set: ReadSet
    ) -> int:
        return self.events.append(leaves, self._content.rows_of(attachments), read_set)

    def add_seal(self, seal: Seal) -> None:
        with self.transaction() as connection:
            connection.execute(
                "INSERT INTO seals SELECT ?1, ?2 "
                "WHERE NOT EXISTS (SELECT 1 FROM seals WHERE size = ?1)",
                (seal.size, bytes(seal)),
            )

    def erase(self, names: Sequence[str]) -> None:
        with self.transaction() as connection:
            connection.executemany("DELETE FROM attachments WHERE name = ?", zip(names))
        # secure_delete clears the row, but not the copies that splitting a page left in its unused
        # space. VACUUM writes every page afresh, and the checkpoint then empties the log.
        try:
            with self._write_lock:
                self._connection.execute("VACUUM")
                busy, *_ = self._connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        except sqlite3.Error as error:
            failure(self.path, error)
        if busy:
            raise StorageError(
                f"another program is reading {self.path}, so its files may still hold the erased "
                "text. Close that program"
            )

    def close_to_events(self, size: int) -> None:
        with self.transaction() as connection:
            if self.size() != size or not self.takes_events():
                raise Conflict
            connection.execute(
                f"CREATE TRIGGER {CLOSED} BEFORE INSERT ON events "
                f"BEGIN SELECT RAISE(ABORT, '{CLOSED}'); END"
            )

    def insert(self, rows: Sequence[EventRow], attachments: Sequence[AttachmentRow]) -> None:
        self._connection.executemany("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?)", rows)
        for attachment in attachments:
            self._connection.execute(
                "INSERT INTO attachments SELECT ?1, ?2 "
                "WHERE NOT EXISTS (SELECT 1 FROM attachments WHERE name = ?1)",
                attachment,
            )

    @contextmanager
    def transaction(self) -> Generator[sqlite3.Connection]:
        """Hold the write lock. All is committed durably at the end, or nothing is."""
        connection = self._connection
        try:
            with self._write_lock:
                try:
                    connection.execute("BEGIN IMMEDIATE")
                    yield connection
                    connection.execute("COMMIT")
                finally:
                    if connection.in_transaction:
                        connection.execute("ROLLBACK")
        except sqlite3.Error as error:
            failure(self.path, error)

    def close(self) -> None:
        # Fold the log into the file even if a reader is about, so that a copy of it is whole.
        with suppress(sqlite3.Error), self._write_lock:
            self._connection.execute("PRAGMA busy_timeout = 200")
            self._connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        self._resources.close()


class _WriteLock:
    """Queues for SQLite's lock, whose own way of waiting starves some writers."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file

    def __enter__(self) -> None:
        if sys.platform != "win32":
            try:
                fcntl.flock(self._file, fcntl.LOCK_EX)
            except BaseException:  # Ctrl-C may come just after the lock was given.
                self.__exit__()
                raise

    def __exit__(self, *_: object) -> None:
        if sys.platform != "win32":
            fcntl.flock(self._file, fcntl.LOCK_UN)


class _SqliteRecorder(TreeRecorder, SQLiteApplicationRecorder):
    def __init__(self, store: SqliteStore) -> None:
        TreeRecorder.__init__(self, store)
        # The pool connects only if one of the library's readers is called.
        uri = sqlite_uri(store.path.absolute(), "mode=rw")
        datastore = SQLiteDatastore(uri, originator_id_type="text")
        SQLiteApplicationRecorder.__init__(self, datastore, "events")
