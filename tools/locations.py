"""From what the user typed to the database or archive that is there."""

import os
from pathlib import Path

from ..ledger.errors import InputError
from ..ledger.source import Source, Store
from ..ledger.store.sqlite_reader import MAGIC, SqliteReader, first_bytes

DEFAULT = "evalledger.db"


def locate(typed: str | os.PathLike[str] | None) -> str:
    return os.fspath(typed or os.environ.get("EVALLEDGER_LEDGER") or DEFAULT)


def file_at(location: str) -> Path:
    if "://" in location:
        # The rest of a URL may hold a password.
        raise InputError(f"{location.partition('://')[0]}:// is not supported; name a file")
    return Path(location).expanduser()


def exists(location: str) -> bool:
    return file_at(location).exists()


def open_source(location: str) -> Source:
    """Open a database or an archive for reading, or raise InputError."""
    path = file_at(location)
    if _is_archive(path):
        from ..ledger.archive import Archive

        return Archive(path)
    return SqliteReader(path)


def open_store(location: str) -> Store:
    """Open a database for writing, or raise InputError."""
    path = file_at(location)
    if _is_archive(path):
        raise InputError(
            f"{path} is a folder or an archive, which is only read; name a ledger file"
        )
    # A file that is not ours must be refused before anything opens it for writing.
    SqliteReader(path).close()
    from ..ledger.store.sqlite import SqliteStore

    return SqliteStore(path)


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
    if start == MAGIC or start.startswith(b"PK"):
        return start != MAGIC
    raise InputError(f"{path} is neither a ledger, nor an archive's folder or zip; check the path")
