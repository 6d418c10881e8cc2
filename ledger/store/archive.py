"""An archive: a folder, or a zip of one, that holds a ledger without a database.

    events.jsonl               each leaf, then a line feed
    seal                       the newest seal
    anchors/                   optional: earlier seals, cosignatures, timestamps
    attachments/<kind>/<hex>   kind is sha256 or hmac-sha256

An excerpt has ``excerpt.jsonl`` in place of ``events.jsonl``, so that an older release cannot take
it for a damaged ledger, and a file ``subject`` with the id of the work that it is of.

A zip is read in place and never unpacked. Strangers send these files, so all the work that one
can cause is bounded by its size on disk; see ``zip_limits.py``.
"""

import codecs
import errno
import re
import zipfile
import zlib
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path, PureWindowsPath
from typing import IO

from ..errors import DamagedError, InputError
from ..format.attachments import MAX_STORED
from ..format.excerpt import EXCERPT
from ..format.leaf import MAX_LEAF
from ..format.note import MAX_NOTE
from .files import staged
from .source import StoredLeaf
from .zip_limits import ZipLimits

EVENTS = "events.jsonl"
SEAL = "seal"
SUBJECT = "subject"
_MAX_LABEL = 1000
# A zip that has lost its directory still names each entry in front of that entry's bytes.
_OUR_ENTRY = re.compile(rb"(events|excerpt)\.jsonl|attachments/(hmac-)?sha256/")
_HEAD = 1 << 16
# Git would otherwise convert line ends on some systems, which breaks every signature.
_GIT_ATTRIBUTES = (".gitattributes", b"* -text\n")
_CONVERTED = (
    "its line ends were converted to CRLF, as git does on Windows, which changes the signed "
    "bytes. Get it again as a zip, or check it out with `* -text` in .gitattributes"
)


def attachment_path(name: str) -> str:
    """Return the path of an attachment inside an archive."""
    return "attachments/" + name.replace(":", "/")


class Archive:
    """A ``LedgerSource`` that reads an archive's folder or zip."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._zip: zipfile.ZipFile | None = None
        self._members: set[str] = set()
        self._base = ""
        self._limits: ZipLimits | None = None
        try:
            if not path.is_dir():
                self._open_zip()
            self._lines_file = self._find_lines_file()
        except InputError:
            self.close()
            raise

    @property
    def is_excerpt(self) -> bool:
        """Whether it withholds events. If so, read it with :meth:`lines`, not :meth:`rows`."""
        return self._lines_file == EXCERPT

    def rows(self, start: int = 0) -> Iterator[StoredLeaf]:
        if self.is_excerpt:
            raise InputError(
                f"{self._path} is an excerpt, and that command needs the whole ledger. Read it "
                "with audit, report, why or verify"
            )
        return map(StoredLeaf, islice(self.lines(), start, None))

    def lines(self) -> Iterator[bytes]:
        """Stream the lines of ``events.jsonl`` or ``excerpt.jsonl``, without their line feeds."""
        name = self._lines_file
        with self._reading(), self._open(name) as file:
            number = 0
            for number, line in enumerate(iter(lambda: file.readline(4 * MAX_LEAF), b""), 1):
                if number == 1:
                    self._require_unconverted(line)
                # A zip's `readline` may return somewhat more than its limit.
                if len(line) >= 4 * MAX_LEAF:
                    raise DamagedError(f"{self._path}: line {number} is far too long for an event")
                if self._limits:
                    self._limits.count_line(self._base + name, number)
                # A last line without its line feed was cut, and must not pass as whole.
                if line.endswith(b"\n"):
                    yield line[:-1]
                else:
                    yield line + b" (cut)"
            if number == 0 and not self._has(SEAL):
                raise InputError(f"{self._path}: {name} is empty; ask for the archive again")

    def label(self) -> str | None:
        """Return the id in an excerpt's ``subject`` file, which nobody has signed."""
        data = self.read(SUBJECT, _MAX_LABEL) or b""
        return data.decode(errors="replace").strip() or None

    def seals(self) -> list[bytes]:
        seal = self.read(SEAL, MAX_NOTE)
        if seal is not None and b"\r\n" in seal:
            raise InputError(f"{self._path}: {SEAL}: {_CONVERTED}")
        return [] if seal is None else [seal]

    def attachment(self, name: str) -> bytes | None:
        return self.read(attachment_path(name), MAX_STORED)

    def read(self, member: str, limit: int) -> bytes | None:
        """Return a file's bytes, or None if it is absent. Raise InputError above ``limit``."""
        if not self._has(member):
            return None
        if self._limits:
            self._limits.count_read(self._base + member, limit)
        with self._reading(), self._open(member) as file:
            data = b"".join(islice(iter(lambda: file.read(1 << 20), b""), (limit >> 20) + 1))
        if len(data) > limit:
            raise InputError(f"{self._path}: {member} is larger than the limit of {limit:,} bytes")
        return data

    def members(self, folder: str) -> list[str]:
        """Return the files directly in a folder such as ``anchors``, as :meth:`read` names them."""
        if self._zip is not None:
            return sorted(name for name in self._members if name.rpartition("/")[0] == folder)
        found = (self._path / folder).glob("*")
        return sorted(f"{folder}/{each.name}" for each in found if each.is_file())

    def count_revisit(self, events: int) -> None:
        """Count a rule's pass over the first ``events`` events against the limits for a zip."""
        if self._limits:
            self._limits.count_revisit(events)

    def close(self) -> None:
        if self._zip is not None:
            self._zip.close()

    def _open_zip(self) -> None:
        with self._reading():
            self._zip = zipfile.ZipFile(self._path)
            size = self._path.stat().st_size
        self._index_zip(self._zip.namelist())
        self._limits = ZipLimits(self._path, size, self._zip.infolist())

    def _find_lines_file(self) -> str:
        present = [name for name in (EVENTS, EXCERPT) if self._has(name)]
        if not present and self._has(SEAL):
            raise DamagedError(f"{self._path} has lost its {EVENTS}; ask for the archive again")
        if not present:
            raise InputError(
                f"{self._path} has no {EVENTS} or {EXCERPT}, so it is not an archive; "
                "check the path"
            )
        if len(present) > 1:
            raise InputError(
                f"{self._path} has both {EVENTS} and {EXCERPT}, so two exports were mixed; "
                "unpack each into a folder of its own, or ask for it again"
            )
        if self._limits:
            self._limits.check_lines_file(self._base + present[0])
        return present[0]

    def _require_unconverted(self, first_line: bytes) -> None:
        place = f"{self._path}: {self._lines_file}"
        if first_line.endswith(b"\r\n"):
            raise InputError(f"{place}: {_CONVERTED}")
        if first_line.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise InputError(
                f"{place}: it begins with a byte order mark, so an editor or a shell saved it "
                "anew, which changes the signed bytes. Get it again as a zip"
            )

    def _index_zip(self, names: list[str]) -> None:
        for name in names:
            parts = PureWindowsPath(name)
            if parts.anchor or ".." in parts.parts:
                raise InputError(
                    f"{self._path}: the entry {name} points outside the archive; "
                    "do not unpack it, and ask for the archive again"
                )
        if len(set(names)) != len(names):
            raise InputError(f"{self._path} holds one name twice; ask for the archive again")
        nested = [name for name in names if name.partition("/")[2] in (EVENTS, EXCERPT)]
        if EVENTS not in names and EXCERPT not in names and len(nested) == 1:
            self._base = nested[0].partition("/")[0] + "/"
        inside = (name for name in names if name.startswith(self._base) and name[-1:] != "/")
        self._members = {name.removeprefix(self._base) for name in inside}

    def _has(self, member: str) -> bool:
        with self._reading():
            if self._zip:
                return member in self._members
            return (self._path / member).is_file()

    def _open(self, member: str) -> IO[bytes]:
        if self._zip:
            return self._zip.open(self._base + member)
        return (self._path / member).open("rb")

    @contextmanager
    def _reading(self) -> Generator[None]:
        try:
            yield
        except (OSError, EOFError, RuntimeError, ValueError, zipfile.BadZipFile, zlib.error) as e:
            # A wrong offset in a zip gives EINVAL. The system's other errors are not the file's.
            if isinstance(e, OSError) and e.errno != errno.EINVAL:
                raise InputError(f"cannot read {self._path}: {e}; mend that first") from None
            kind = DamagedError if self._is_our_zip() else InputError
            raise kind(
                f"{self._path} is damaged or cannot be read ({e}); ask for the archive again"
            ) from None

    def _is_our_zip(self) -> bool:
        if self._members & {EVENTS, EXCERPT}:
            return True
        try:
            with self._path.open("rb") as file:
                return _OUR_ENTRY.search(file.read(_HEAD)) is not None
        except OSError:
            return False


def require_unused(destination: Path) -> None:
    """Raise InputError unless an archive may be written there: nothing is, or an empty folder."""
    if not destination.exists():
        return
    if _is_zip(destination) or destination.is_file() or any(destination.iterdir()):
        raise InputError(f"{destination} exists already; remove it or choose another name")


def write_archive(
    destination: Path,
    lines: Iterable[bytes],
    files: Iterable[tuple[str, bytes]],
    lines_file: str = EVENTS,
) -> None:
    """Write an archive whole or not at all. ``files`` is read after the last line.

    Raises:
        InputError: The destination is taken.
        StorageError: It could not be written.
    """
    require_unused(destination)
    with staged(destination, replace=False) as staging:
        if _is_zip(destination):
            _write_zip(staging, lines_file, lines, files)
        else:
            _write_folder(staging, lines_file, lines, files)


def _is_zip(destination: Path) -> bool:
    return destination.suffix.lower() == ".zip"


def _write_folder(
    folder: Path, lines_file: str, lines: Iterable[bytes], files: Iterable[tuple[str, bytes]]
) -> None:
    folder.mkdir()
    with (folder / lines_file).open("wb") as events:
        events.writelines(line + b"\n" for line in lines)
    (folder / _GIT_ATTRIBUTES[0]).write_bytes(_GIT_ATTRIBUTES[1])
    for name, data in files:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)


def _write_zip(
    path: Path, lines_file: str, lines: Iterable[bytes], files: Iterable[tuple[str, bytes]]
) -> None:
    def entry(name: str) -> zipfile.ZipInfo:
        # No date of its own, so that the same ledger gives the same zip.
        info = zipfile.ZipInfo(name)
        info.compress_type, info.external_attr = zipfile.ZIP_DEFLATED, 0o100644 << 16
        return info

    with zipfile.ZipFile(path, "x") as archive:
        with archive.open(entry(lines_file), "w", force_zip64=True) as events:
            events.writelines(line + b"\n" for line in lines)
        for name, data in files:
            archive.writestr(entry(name), data)
