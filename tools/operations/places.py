"""Telling a ledger's file from a stray copy of it, such as ``cp`` makes.

Both would take events, and the first write to the copy would make the original look rolled back.
So the home keeps, in ``places/<fingerprint>``, the path of the file that this user last wrote to.
That path is relative to the home. A folder that is copied or moved together with its home
therefore finds its own ledger there, and not the one that it came from.
"""

import os
from contextlib import closing, suppress
from pathlib import Path

from ...ledger.errors import EvalledgerError, EvidenceError, StorageError
from ...ledger.format import merkle
from ...ledger.format.seal import Seal
from ...ledger.store.files import read_file, write_file
from ...ledger.store.sqlite_reader import SqliteReader
from .locations import DEFAULT

_MAX_PATH = 1 << 16


class Places:
    """Where one user's ledgers are."""

    def __init__(self, home_folder: Path) -> None:
        self._home = home_folder.resolve()

    def refuse_a_stray_copy(self, fingerprint: str, path: Path, kept: Seal | None) -> None:
        """Raise EvidenceError if this ledger is alive and well in another file than ``path``.

        A file that is gone, closed to events, or short of the ``kept`` seal does not count.
        """
        original = self._recorded(fingerprint)
        if original is None and kept is not None:
            # Version 0.1.0 recorded no place, so the usual name is the best evidence.
            original = path.with_name(DEFAULT)
        if original is None or not original.is_file():
            return
        if path.exists() and original.samefile(path):
            return
        if _is_live(original, fingerprint, kept):
            raise EvidenceError(
                f"{path} is a copy of {original}, so writing to it would fork the ledger. "
                "Nothing was written. Name the original with --ledger or, to try things out, "
                "start another ledger with: evalledger init. To go on in this file instead, "
                f"first rename {original}"
            )

    def record(self, fingerprint: str, path: Path) -> None:
        """Note that the ledger is now in this file. A home that is read-only notes nothing."""
        place = path.resolve()
        if self._recorded(fingerprint) == place:
            return
        with suppress(ValueError):  # On Windows, no relative path leads to another drive.
            place = Path(os.path.relpath(place, self._home))
        with suppress(StorageError):
            write_file(self._home / "places" / fingerprint, os.fsencode(place))

    def _recorded(self, fingerprint: str) -> Path | None:
        try:
            name = os.fsdecode(read_file(self._home / "places" / fingerprint, _MAX_PATH))
            place = (self._home / name).resolve()
            place.exists()  # This raises if its folder is now closed to us.
        except (EvalledgerError, OSError, ValueError):
            return None
        return place


def _is_live(path: Path, fingerprint: str, kept: Seal | None) -> bool:
    try:
        with closing(SqliteReader(path, check_hosts=False)) as other:
            if not other.takes_events() or other.node(0, 1).hex() != fingerprint:
                return False
            if kept is None:
                return True
            return kept.size <= other.size() and merkle.root(other.node, kept.size) == kept.root
    except EvalledgerError:  # It is damaged, or no ledger at all.
        return False
