"""Find, open or create the database or archive at a location that the user typed."""

import os
import re
from contextlib import AbstractContextManager, closing
from pathlib import Path
from typing import TYPE_CHECKING, cast

from ...ledger.errors import InputError
from ...ledger.store.postgres_url import Address, is_url, may_hold_password
from ...ledger.store.source import Database, LedgerSource, Place, SchemaPlace, Store
from ...ledger.store.sqlite_reader import MAGIC, SqliteReader, first_bytes

if TYPE_CHECKING:
    from ...ledger.store.postgres_session import PostgresSession

DEFAULT = "evalledger.db"

_ADDRESS = re.compile(r"://|^postgres(ql)?:|(^|\s)dbname\s*=", re.IGNORECASE)


def locate(typed: str | os.PathLike[str] | None) -> str:
    """Return the ledger's location: as typed, from EVALLEDGER_LEDGER, or the default."""
    if typed == "":  # Such as "$URL" when that is not set; the default would be another ledger.
        raise InputError("the ledger's name is empty; give a file or a URL, or leave it out")
    return os.fspath(typed or os.environ.get("EVALLEDGER_LEDGER") or DEFAULT)


def shown(location: str) -> str:
    """Return the only form of a location that may be printed or stored: it has no password."""
    return Address.parse(location).shown if is_url(location) else location


def file_at(location: str) -> Path:
    """Return a location as a path, or raise InputError if it looks like an address."""
    # None of this is quoted, since it may hold a password.
    if may_hold_password(location) or _ADDRESS.search(location):
        raise InputError(
            "that kind of address is not supported; name a file, "
            "or a URL such as postgresql://USER@HOST/DATABASE?schema=NAME"
        )
    return Path(location).expanduser()


def place_of(location: str) -> Place:
    """Return the file or the schema that a location names."""
    if is_url(location):
        return schema_at(Address.parse(location))
    return file_at(location)


def schema_at(address: Address) -> SchemaPlace:
    """Connect, to learn which database an address leads to."""
    from ...ledger.store.postgres_reader import schema_place

    with closing(_session(address, read_only=True)) as session:
        return schema_place(session)


def exists(location: str) -> bool:
    """Say whether the file is there, or the PostgreSQL schema has any table."""
    if is_url(location):
        from ...ledger.store.postgres_reader import is_in_use

        with closing(_session(Address.parse(location), read_only=True)) as session:
            return is_in_use(session)
    return file_at(location).exists()


def creating(location: str) -> AbstractContextManager[Store]:
    """Make an empty database, which appears whole when the block ends, or not at all."""
    if is_url(location):
        from ...ledger.store import postgres

        return postgres.created(Address.parse(location))
    from ...ledger.store import sqlite

    return sqlite.created(file_at(location))


def open_source(location: str) -> LedgerSource:
    """Open a database or an archive for reading, or raise InputError."""
    if is_url(location):
        return open_postgres_reader(Address.parse(location))
    path = file_at(location)
    if _is_archive(path):
        from ...ledger.store.archive import Archive

        return Archive(path)
    return SqliteReader(path)


def open_postgres_reader(address: Address) -> Database:
    """Open a ledger in PostgreSQL for reading, or raise InputError."""
    from ...ledger.store.postgres_reader import PostgresReader

    return PostgresReader(_session(address, read_only=True))


def takes_events(source: LedgerSource) -> bool:
    """Say whether an open source is a live ledger, and neither an archive nor a closed copy."""
    from ...ledger.store.archive import Archive

    return not isinstance(source, Archive) and cast("Database", source).takes_events()


def open_store(location: str) -> Store:
    """Open a database for writing, or raise InputError."""
    if is_url(location):
        from ...ledger.store.postgres import PostgresStore

        return PostgresStore(_session(Address.parse(location), read_only=False))
    path = file_at(location)
    if _is_archive(path):
        raise InputError(
            f"{path} is a folder or an archive, which is only read; name a ledger file"
        )
    # A file that is not ours must be refused before anything opens it for writing.
    SqliteReader(path).close()
    from ...ledger.store.sqlite import SqliteStore

    return SqliteStore(path)


def _session(address: Address, *, read_only: bool) -> "PostgresSession":
    from ...ledger.store.postgres_session import PostgresSession

    return PostgresSession(address, read_only=read_only)


def _is_archive(path: Path) -> bool:
    """Tell by content, and refuse what is neither an archive nor a database."""
    try:
        if path.is_dir():
            return True
        if not path.exists():
            raise InputError(
                f"there is no ledger at {path}. Name one with --ledger, "
                "or start one with: evalledger init"
            )
        if path.is_file() and path.stat().st_size == 0:
            raise InputError(
                f"{path} is empty; get it again, or remove it and run: evalledger init"
            )
        start = first_bytes(path, len(MAGIC)) if path.is_file() else b""
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}; check the path") from None
    if start == MAGIC:
        return False
    if start.startswith(b"PK"):
        return True
    hint = "for a receipt, run: evalledger verify" if start.startswith(b"{") else "check the path"
    raise InputError(f"{path} is neither a ledger, nor an archive's folder or zip; {hint}")
