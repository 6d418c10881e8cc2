"""Reading a ledger from its SQLite file. This never changes the file, and runs nothing in it."""

import os
import sqlite3
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path, PurePath
from typing import Any, ClassVar, NoReturn
from urllib.parse import quote
from weakref import WeakSet

from ..errors import DamagedError, InputError, StorageError
from ..format.attachments import MAX_STORED
from ..format.leaf import MAX_LEAF
from .compression import ContentColumn
from .hosts import refuse_a_second_host
from .rows import CLOSED, PAGE, node_in, paged
from .source import SMALL_ATTACHMENT, StoredLeaf, closed_copy

APPLICATION_ID = int.from_bytes(b"evld")
TABLES = {"events", "attachments", "seals"}
MAGIC = b"SQLite format 3\x00"
LOCK_SECONDS = 60.0

# Casts, because SQLite lets anyone put any type in any column.
_LEAF = f"coalesce(substr(CAST(state AS BLOB), 1, {MAX_LEAF + 1}), x'')"


# SQLite's message may quote a damaged schema, which Python then cannot decode.
_ERRORS = (sqlite3.Error, UnicodeDecodeError)
_SIGNS_OF_DAMAGE = ("no such column", "no such table", "unsupported file format", "malformed")


def failure(path: Path, error: Exception) -> NoReturn:
    """Raise our own error for one of SQLite's, with the next step for the user."""
    name = getattr(error, "sqlite_errorname", "SQLITE_ERROR")
    if str(error) == CLOSED:
        raise closed_copy(path) from None
    if name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR")):
        # Any other plain error may come from this machine's SQLite, and not from the file.
        is_the_file = name != "SQLITE_ERROR" or isinstance(error, UnicodeDecodeError)
        if not is_the_file and not str(error).startswith(_SIGNS_OF_DAMAGE):
            raise InputError(
                f"SQLite {sqlite3.sqlite_version} cannot read {path} ({error}). That says nothing "
                "about the evidence; try a newer Python, or ask for an archive"
            ) from None
        kind = DamagedError if _is_a_ledger(path) else InputError
        advice = "get it again, or restore its newest backup"
        if log := unfolded_log(path):
            advice += (
                f" under another name, since SQLite applies {log.name} to any file that takes "
                "this one's place"
            )
        raise kind(f"{path} is cut short or damaged ({error}); {advice}") from None
    raise StorageError(
        f"{path}: {error}. All that was recorded before is kept. "
        "Check the free space and the permissions, then run the same command again"
    ) from None


def unfolded_log(path: Path) -> Path | None:
    """Return a database's write-ahead log, if that holds anything, as after a writer was killed."""
    log = Path(f"{path.resolve()}-wal")
    if log.exists() and log.stat().st_size:
        return log
    return None


def sqlite_uri(absolute: PurePath, query: str) -> str:
    """Return the URI by which SQLite opens a file, with the parameters in ``query``."""
    # SQLite refuses a host in a URI, so the server of a Windows UNC path goes in the path.
    name = absolute.as_posix()
    if not name.startswith("/"):  # A Windows drive.
        name = f"/{name}"
    return f"file://{quote(os.fsencode(name), safe='/:')}?{query}"


def connect(path: Path, query: str) -> sqlite3.Connection:
    """Open a database with the URI parameters in ``query``, without trusting its schema."""
    connection = sqlite3.connect(
        sqlite_uri(path.absolute(), query),
        uri=True,
        timeout=LOCK_SECONDS,
        isolation_level=None,
        check_same_thread=False,
    )
    connection.text_factory = partial(str, encoding="utf-8", errors="replace")
    try:
        connection.execute("PRAGMA trusted_schema = OFF")
        connection.execute("SELECT count(*) FROM sqlite_master")
    except _ERRORS:
        connection.close()
        raise
    return connection


def begins_a_ledger(head: bytes) -> bool:
    """Say whether these are the first bytes of a ledger, and not of some other database."""
    return head.startswith(MAGIC) and int.from_bytes(head[68:72]) == APPLICATION_ID


def _is_a_ledger(path: Path) -> bool:
    try:
        return SqliteReader.is_open(path) or begins_a_ledger(first_bytes(path, 100))
    except OSError:
        return False


def first_bytes(path: Path, count: int) -> bytes:
    """Return the start of any file, to tell what it is."""
    # Closing any descriptor of a file drops this process's POSIX locks on it, SQLite's included.
    if SqliteReader.is_open(path):
        return MAGIC
    with path.open("rb") as file:
        return file.read(count)


class SqliteReader:
    """A read-only ``Database`` in a SQLite file."""

    _open: ClassVar[WeakSet["SqliteReader"]] = WeakSet()

    @classmethod
    def is_open(cls, path: Path) -> bool:
        """Say whether this process has a connection to that file."""
        return path.resolve() in {each._resolved for each in list(cls._open)}

    def __init__(self, path: Path, *, check_hosts: bool = True) -> None:
        if check_hosts:
            refuse_a_second_host(path)
        self.path = path
        self._resolved = path.resolve()
        try:
            self._connection = self._connect()
        except _ERRORS as error:
            failure(path, error)
        try:
            self._check_format()
        except BaseException:
            self._connection.close()
            raise
        self._open.add(self)

    def _connect(self) -> sqlite3.Connection:
        try:
            return connect(self.path, "mode=ro")
        except sqlite3.OperationalError:
            # On a read-only disk the side files cannot be made. Without a log there is no commit
            # for `immutable` to miss.
            if unfolded_log(self.path):
                raise
            return connect(self.path, "mode=ro&immutable=1")

    def _check_format(self) -> None:
        if self._value("PRAGMA application_id") != APPLICATION_ID:
            raise InputError(f"{self.path} is some other SQLite database; check --ledger")
        self._content = ContentColumn.in_format(self._value("PRAGMA user_version"), self.path)
        plain = "SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0"
        if missing := TABLES - {name for (name,) in self._query(plain)}:
            raise DamagedError(f"{self.path} lacks its {min(missing)} table; restore a backup")

    def size(self) -> int:
        return self._value("SELECT max(rowid) FROM events") or 0

    def rows(self, start: int = 0) -> Iterator[StoredLeaf]:
        stop = self.size()
        query = (
            f"SELECT {_LEAF}, rowid - 1, originator_id, originator_version, topic, event_id, nodes "
            "FROM events WHERE rowid > ? AND rowid <= ? ORDER BY rowid LIMIT ?"
        )
        yield from paged(start, lambda after: self._query(query, (after, stop, PAGE)))

    def seals(self) -> list[bytes]:
        query = "SELECT coalesce(CAST(note AS BLOB), x'') FROM seals ORDER BY size"
        return [note for (note,) in self._query(query)]

    def newest_seal(self) -> bytes | None:
        return self._value("SELECT CAST(note AS BLOB) FROM seals ORDER BY size DESC LIMIT 1")

    def attachment(self, name: str) -> bytes | None:
        query = "SELECT CAST(content AS BLOB) FROM attachments WHERE name = ?"
        content: bytes | None = self._value(query, (name,))
        return content and self._content.unpack(content)[: MAX_STORED + 1]

    def small_attachments(self, names: Sequence[str]) -> list[tuple[str, bytes]]:
        # Old versions of SQLite take 999 parameters.
        some = names[:900]
        rows = self._query(
            f"SELECT name, content FROM attachments WHERE name IN ({', '.join('?' * len(some))}) "
            f"AND typeof(content) = 'blob' AND length(content) <= {SMALL_ATTACHMENT}",
            some,
        )
        return self._content.unpack_small(rows)

    def node(self, height: int, end: int) -> bytes:
        query = "SELECT CAST(event_id AS BLOB), CAST(nodes AS BLOB) FROM events WHERE rowid = ?"
        return node_in(self._query(query, (end,)), height, end)

    def index_of(self, event_id: str) -> int | None:
        query = "SELECT rowid - 1 FROM events WHERE event_id = ?"
        return self._value(query, (bytes.fromhex(event_id),))

    def id_at(self, stream: str, version: int) -> str | None:
        return self._value(
            "SELECT lower(hex(event_id)) FROM events "
            "WHERE originator_id = ? AND originator_version = ?",
            (stream, version),
        )

    def stream_rows(self, stream: str, after_version: int, size: int) -> list[tuple[int, bytes]]:
        return self._query(
            f"SELECT rowid - 1, {_LEAF} FROM events WHERE originator_id = ? "
            "AND originator_version > ? AND +rowid <= ? ORDER BY originator_version",
            (stream, after_version, size),
        )

    def streams_under(self, prefix: str, size: int) -> list[str]:
        # "0" follows "/". The pluses keep SQLite on the index of streams.
        rows = self._query(
            "SELECT originator_id FROM events WHERE originator_id > ? AND originator_id < ? "
            "AND originator_version = 1 AND +rowid <= ? ORDER BY +rowid",
            (prefix, prefix[:-1] + "0", size),
        )
        return [name for (name,) in rows]

    def streams_between(self, start: int, stop: int) -> set[str]:
        query = "SELECT originator_id FROM events WHERE rowid > ? AND rowid <= ?"
        return {name for (name,) in self._query(query, (start, stop))}

    def takes_events(self) -> bool:
        return not self._query("SELECT 1 FROM sqlite_master WHERE name = ?", (CLOSED,))

    def close(self) -> None:
        self._open.discard(self)
        self._connection.close()

    def _query(self, sql: str, parameters: Sequence[object] = ()) -> list[Any]:
        try:
            return self._connection.execute(sql, parameters).fetchall()
        except _ERRORS as error:
            failure(self.path, error)

    def _value(self, sql: str, parameters: Sequence[object] = ()) -> Any:
        rows = self._query(sql, parameters)
        return rows[0][0] if rows else None
