"""Limits that keep the work of reading a zip in proportion to its size on disk.

A few megabytes of zip can claim gigabytes of content. An honest archive cannot come near these
limits by its events, because each line holds a signature or a hash, and those do not compress.
"""

import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from ..errors import EvalledgerError, InputError

_MOST_GROWTH = 200
"""How many times its packed size a file of lines, or a whole zip, may grow."""
_SPARE_FOR_LINES = 16 << 20
_SPARE_FOR_ATTACHMENTS = 1 << 30
_LEAST_PACKED_LINE = 16
"""Half of the 32 random bytes that even a line of withheld events holds."""
_SPARE_LINES = 1000
_MOST_REREADS = 4
"""Rules may read an attachment many times, up to this multiple of what the zip may unpack to."""
_MOST_REVISITS = 100
_SPARE_REVISITS = 100_000
"""Rules that go over all earlier events may visit each so often, and make so many visits more."""


class WorkLimitError(EvalledgerError):
    """A zip asks too much of a rule. It is no InputError, which would count as a broken rule."""


class ZipLimits:
    """Refuses a zip that would cost far more to read than its size suggests.

    The constructor and every method raise InputError past a limit, unless they name another.
    """

    def __init__(self, path: Path, size: int, entries: Sequence[zipfile.ZipInfo]) -> None:
        self._path = path
        self._entries = {entry.filename: entry for entry in entries}
        most_unpacked = _MOST_GROWTH * size + _SPARE_FOR_ATTACHMENTS
        self._left_to_read = _MOST_REREADS * most_unpacked
        self._revisited = 0
        # Python's reader limits how much it unpacks at once only for these two methods.
        if any(e.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for e in entries):
            self._refuse("it is packed by another method than Deflate")
        if sum(entry.compress_size for entry in entries) > size:
            self._refuse("its entries overlap, or claim more bytes than it has")
        unpacked = sum(entry.file_size for entry in entries)
        if unpacked > most_unpacked:
            self._refuse(f"its {size:,} bytes would unpack to {unpacked:,}")

    def check_lines_file(self, name: str) -> None:
        """Refuse a file of lines that is packed more tightly than signed events can be."""
        entry = self._entries[name]
        if entry.file_size > _MOST_GROWTH * entry.compress_size + _SPARE_FOR_LINES:
            self._refuse(
                f"the {entry.compress_size:,} bytes of {name} would unpack to {entry.file_size:,}"
            )

    def count_line(self, name: str, number: int) -> None:
        """Refuse the line of this number if the packed file is too small to hold so many."""
        packed = self._entries[name].compress_size
        if number > packed // _LEAST_PACKED_LINE + _SPARE_LINES:
            self._refuse(f"{name} has more lines than {packed:,} bytes of signed events can give")

    def count_read(self, name: str, limit: int) -> None:
        """Count one reading of an entry, of which no more than ``limit`` bytes are unpacked."""
        self._left_to_read -= min(self._entries[name].file_size, limit)
        if self._left_to_read < 0:
            self._refuse("its events make the audit unpack the same attachments over and over")

    def count_revisit(self, events: int) -> None:
        """Count one pass of a rule over the first ``events`` events, or raise WorkLimitError."""
        self._revisited += events
        if self._revisited > _MOST_REVISITS * events + _SPARE_REVISITS:
            cause = "it records so many excerpts that to recompute them all would take very long"
            self._refuse(cause, WorkLimitError)

    def _refuse(self, cause: str, error: type[EvalledgerError] = InputError) -> NoReturn:
        raise error(
            f"{self._path} is past the limits for a zip: {cause}. Ask for the archive again or, "
            "if you trust its sender, unpack it and name the folder"
        )
