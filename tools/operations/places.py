"""Telling a ledger from a stray copy of it, such as ``cp`` or ``pg_dump`` makes.

Both would take events, and the first write to the copy would make the original look rolled back.
So the home keeps, in ``places/<fingerprint>``, the path of the file that this user last wrote to.
That path is relative to the home. A folder that is copied or moved together with its home
therefore finds its own ledger there, and not the one that it came from.

For PostgreSQL, ``places/<fingerprint>.postgres`` holds the names of the schema and the database.
The original is looked for only on the server that the user named now, so that no other is ever
sent a password.
"""

import os
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ...ledger.errors import EvalledgerError, EvidenceError, StorageError
from ...ledger.format import merkle
from ...ledger.format.seal import Seal
from ...ledger.store.files import read_file, write_file
from ...ledger.store.postgres_url import Address, is_schema_name
from ...ledger.store.source import Database, Place, SchemaPlace
from ...ledger.store.sqlite_reader import SqliteReader
from .locations import DEFAULT, open_postgres_reader, schema_at

_MAX_RECORD = 1 << 16


@dataclass(frozen=True)
class _Original:
    """Another place in which a ledger may be."""

    name: str
    open: Callable[[], Database]


class Places:
    """Where one user's ledgers are."""

    def __init__(self, home_folder: Path) -> None:
        self._home = home_folder.resolve()

    def refuse_a_stray_copy(self, fingerprint: str, place: Place, kept: Seal | None) -> None:
        """Raise EvidenceError if this ledger is alive and well elsewhere than in ``place``.

        One that is gone, closed to events, or short of the ``kept`` seal does not count.
        """
        if isinstance(place, Path):
            original = self._other_file(fingerprint, place, kept)
        else:
            original = self._other_schema(fingerprint, place)
        if original is not None and _is_live(original, fingerprint, kept):
            raise EvidenceError(
                f"{place} is a copy of {original.name}, so writing to it would fork the ledger. "
                "Nothing was written. Name the original with --ledger or, to try things out, "
                "start another ledger with: evalledger init. To go on in this copy instead, "
                f"first rename {original.name}"
            )

    def record(self, fingerprint: str, place: Place) -> None:
        """Note that the ledger is now in this place. A home that is read-only notes nothing."""
        with suppress(StorageError):
            if isinstance(place, Path):
                self._record_file(fingerprint, place.resolve())
            else:
                self._record_schema(fingerprint, place)

    def _other_file(self, fingerprint: str, path: Path, kept: Seal | None) -> _Original | None:
        original = self._recorded_file(fingerprint)
        if original is None and kept is not None:
            # Version 0.1.0 recorded no place, so the usual name is the best evidence.
            original = path.with_name(DEFAULT)
        elif original is not None and original.name and not original.exists():
            # Its folder may have been renamed since the last write, or the home moved.
            original = path.with_name(original.name)
        if original is None or not original.is_file():
            return None
        if path.exists() and original.samefile(path):
            return None
        return _Original(str(original), partial(SqliteReader, original, check_hosts=False))

    def _record_file(self, fingerprint: str, path: Path) -> None:
        if self._recorded_file(fingerprint) == path:
            return
        with suppress(ValueError):  # On Windows, no relative path leads to another drive.
            path = Path(os.path.relpath(path, self._home))
        write_file(self._home / "places" / fingerprint, os.fsencode(path))

    def _recorded_file(self, fingerprint: str) -> Path | None:
        try:
            name = os.fsdecode(read_file(self._home / "places" / fingerprint, _MAX_RECORD))
            place = (self._home / name).resolve()
            place.exists()  # This raises if its folder is now closed to us.
        except (EvalledgerError, OSError, ValueError):
            return None
        return place

    def _other_schema(self, fingerprint: str, place: SchemaPlace) -> _Original | None:
        recorded = self._recorded_schema(fingerprint)
        if recorded is None or recorded == (place.address.schema, place.database):
            return None
        schema, database = recorded
        if database == place.database:
            original = place.address.on_the_same_server(schema)
        else:
            original = place.address.on_the_same_server(schema, database)
            # A pool may not know that name, or may use it for the very database that we are in.
            if not _leads_to(original, database):
                return None
        name = f"the schema {schema} of the database {database}"
        return _Original(name, partial(open_postgres_reader, original))

    def _record_schema(self, fingerprint: str, place: SchemaPlace) -> None:
        names = (place.address.schema, place.database)
        if self._recorded_schema(fingerprint) != names:
            write_file(self._home / "places" / f"{fingerprint}.postgres", " ".join(names).encode())

    def _recorded_schema(self, fingerprint: str) -> tuple[str, str] | None:
        try:
            data = read_file(self._home / "places" / f"{fingerprint}.postgres", _MAX_RECORD)
            schema, database = data.decode().split(" ", 1)
        except (EvalledgerError, ValueError):
            return None
        if not is_schema_name(schema):
            return None
        return schema, database


def _leads_to(address: Address, database: str) -> bool:
    try:
        return schema_at(address).database == database
    except EvalledgerError:
        return False


def _is_live(original: _Original, fingerprint: str, kept: Seal | None) -> bool:
    try:
        with closing(original.open()) as other:
            if not other.takes_events() or other.node(0, 1).hex() != fingerprint:
                return False
            if kept is None:
                return True
            return kept.size <= other.size() and merkle.root(other.node, kept.size) == kept.root
    except EvalledgerError:  # It is damaged, or no ledger at all.
        return False
