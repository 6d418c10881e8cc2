"""An archive: a folder, or a zip of one, that holds a ledger without a database.

    events.jsonl               each leaf, then a line feed
    seal                       the newest seal
    anchors/                   optional: earlier seals, cosignatures, timestamps
    attachments/<kind>/<hex>   kind is sha256 or hmac-sha256

A zip is read in place and never unpacked.
"""

import zipfile
import zlib
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path, PureWindowsPath
from typing import IO

from ..errors import InputError
from ..format.attachments import MAX_STORED
from ..format.leaf import MAX_LEAF
from ..format.note import MAX_NOTE
from .files import staged
from .source import StoredLeaf

EVENTS = "events.jsonl"
SEAL = "seal"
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
        if not path.is_dir():
            with self._reading():
                self._zip = zipfile.ZipFile(path)
            self._index_zip(self._zip.namelist())
        if not self._has(EVENTS):
            self.close()
            raise InputError(f"{path} has no {EVENTS}, so it is not an archive; check the path")

    def rows(self, start: int = 0) -> Iterator[StoredLeaf]:
        return islice(self._rows(), start, None)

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

    def close(self) -> None:
        if self._zip is not None:
            self._zip.close()

    def _rows(self) -> Iterator[StoredLeaf]:
        with self._reading(), self._open(EVENTS) as file:
            number = 0
            for number, line in enumerate(iter(lambda: file.readline(4 * MAX_LEAF), b""), 1):
                if number == 1 and line.endswith(b"\r\n"):
                    raise InputError(f"{self._path}: {EVENTS}: {_CONVERTED}")
                if len(line) == 4 * MAX_LEAF:
                    raise InputError(f"{self._path}: line {number} is far too long for an event")
                # A last line without its line feed was cut, and must not pass as whole.
                if line.endswith(b"\n"):
                    yield StoredLeaf(line[:-1])
                else:
                    yield StoredLeaf(line + b" (cut)")
            if number == 0 and not self._has(SEAL):
                raise InputError(f"{self._path}: {EVENTS} is empty; ask for the archive again")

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
        nested = [name for name in names if name.partition("/")[2] == EVENTS]
        if EVENTS not in names and len(nested) == 1:
            self._base = nested[0].removesuffix(EVENTS)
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
            raise InputError(
                f"{self._path} is damaged or cannot be read ({e}); ask for the archive again"
            ) from None


def write_archive(
    destination: Path, leaves: Iterable[bytes], files: Iterable[tuple[str, bytes]]
) -> None:
    """Write an archive whole or not at all. ``files`` is read after the last leaf.

    Raises:
        InputError: The destination is taken.
        StorageError: It could not be written.
    """
    zipped = destination.suffix.lower() == ".zip"
    if destination.exists() and (zipped or destination.is_file() or any(destination.iterdir())):
        raise InputError(f"{destination} exists already; remove it or choose another name")
    with staged(destination, replace=False) as staging:
        if zipped:
            _write_zip(staging, leaves, files)
        else:
            _write_folder(staging, leaves, files)


def _write_folder(
    folder: Path, leaves: Iterable[bytes], files: Iterable[tuple[str, bytes]]
) -> None:
    folder.mkdir()
    with (folder / EVENTS).open("wb") as events:
        events.writelines(leaf + b"\n" for leaf in leaves)
    (folder / _GIT_ATTRIBUTES[0]).write_bytes(_GIT_ATTRIBUTES[1])
    for name, data in files:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)


def _write_zip(path: Path, leaves: Iterable[bytes], files: Iterable[tuple[str, bytes]]) -> None:
    def entry(name: str) -> zipfile.ZipInfo:
        # No date of its own, so that the same ledger gives the same zip.
        info = zipfile.ZipInfo(name)
        info.compress_type, info.external_attr = zipfile.ZIP_DEFLATED, 0o100644 << 16
        return info

    with zipfile.ZipFile(path, "x") as archive:
        with archive.open(entry(EVENTS), "w", force_zip64=True) as events:
            events.writelines(leaf + b"\n" for leaf in leaves)
        for name, data in files:
            archive.writestr(entry(name), data)
