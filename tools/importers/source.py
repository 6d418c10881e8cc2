"""A file or folder that a user hands us, read through gzip and within the stated limits."""

import gzip
import hashlib
import io
import zlib
from collections.abc import Generator
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property
from pathlib import Path
from typing import IO, Any, cast

from ...ledger.errors import InputError
from ...ledger.format.text import WINDOWS, encoding_of, sample_of
from .limits import (
    MAX_DOCUMENT,
    MAX_FILE,
    MAX_RATIO,
    MAX_UNPACKED,
    load_json,
    require_bounded,
    require_document,
    require_table,
)

_HEAD = 2**16
_CHUNK = 2**20


class Source:
    """One path. What is read to recognise it is kept, so every format can look at little cost.

    Every method raises InputError, and no other error, for what cannot be read.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._explained():
            path.stat()
            self.is_folder = path.is_dir()
            if not self.is_folder and not path.is_file():
                raise InputError(f"{path}: not a regular file; save it to one and name that")

    def __str__(self) -> str:
        return str(self.path)

    def children(self) -> list["Source"]:
        """Return a folder's files and folders by name, without hidden ones and linked folders."""
        if not self.is_folder:
            return []
        with self._explained():
            return [
                Source(path)
                for path in sorted(self.path.iterdir())
                if not path.name.startswith(".")
                and (path.is_file() or (path.is_dir() and not path.is_symlink()))
            ]

    def child(self, name: str) -> "Source | None":
        """Return what this folder holds as ``name`` or ``name.gz``."""
        with self._explained():
            paths = (self.path / name, self.path / f"{name}.gz") if self.is_folder else ()
            return next((Source(path) for path in paths if path.exists()), None)

    @contextmanager
    def open(self) -> Generator[IO[bytes]]:
        """Open the unpacked bytes."""
        require_bounded(str(self), self.size, self.size, MAX_FILE)
        with self._unpacked() as stream:
            yield stream

    @contextmanager
    def open_text(self, encoding: str | None = None) -> Generator[IO[str]]:
        """Open the text, without its byte order mark and with its line ends as they are."""
        encoding = encoding or self.encoding
        try:
            with self.open() as stream, io.TextIOWrapper(stream, encoding, newline="") as text:
                yield text
        except UnicodeError:
            name = encoding.removesuffix("-sig").upper()
            raise InputError(f"{self}: not {name} text throughout; save it as UTF-8") from None

    def open_json(self) -> AbstractContextManager[IO[str]]:
        """Open the text as :meth:`open_text` does, but only if it is Unicode, as JSON must be."""
        return self.open_text("utf-8" if self.encoding == WINDOWS else None)

    def read(self, limit: int = MAX_FILE) -> bytes:
        """Return the unpacked bytes, exactly, unless there are more than ``limit``."""
        if self.size > limit:
            raise InputError(f"{self}: larger than the limit of {limit / 2**20:g} MiB")
        with self.open() as stream:
            return stream.read()

    def json(self) -> Any:
        """Return the file's one JSON value. It may hold NaN and infinities, but no key twice."""
        if isinstance(self._parsed, InputError):
            raise self._parsed
        return self._parsed

    @cached_property
    def document(self) -> Any:
        """The JSON object or list that the file holds, or None if it holds anything else."""
        if not self.start.startswith(("{", "[")) or self.is_json_lines:
            return None
        return None if isinstance(self._parsed, InputError) else self._parsed

    @property
    def members(self) -> dict[str, Any]:
        """The members of :attr:`document`; none unless it is an object."""
        document = self.document
        return cast("dict[str, Any]", document) if isinstance(document, dict) else {}

    @cached_property
    def first_row(self) -> dict[str, Any]:
        """The members of the JSON object that fills the first line; none if there is none."""
        if not self.start.startswith("{"):
            return {}
        if not self._has_second_line:
            return self.members
        with self.open_json() as text:
            line = next(line for line in text if not line.isspace())
        try:
            return load_json(line.encode(), str(self))
        except InputError:
            return {}

    @cached_property
    def is_json_lines(self) -> bool:
        """Whether a JSON object fills the first line, and more lines follow."""
        return self.start.startswith("{") and self._has_second_line and bool(self.first_row)

    @cached_property
    def line_count(self) -> int:
        """The number of lines, blank ones too. Too many, or too long a one, raise InputError."""
        feeds = returns = length = 0
        with self.open() as stream:
            while chunk := stream.read(_CHUNK):
                feeds, returns = feeds + chunk.count(b"\n"), returns + chunk.count(b"\r")
                last = max(chunk.rfind(b"\n"), chunk.rfind(b"\r"))
                length = length + len(chunk) if last < 0 else len(chunk) - last
                require_document(str(self), length)
                require_table(str(self), max(feeds, returns), 0)
        return max(feeds, returns)

    @cached_property
    def _has_second_line(self) -> bool:
        with self.open_json() as text:
            next((line for line in text if not line.isspace()), None)
            return any(chunk.strip() for chunk in iter(lambda: text.read(_CHUNK), ""))

    @cached_property
    def head(self) -> bytes:
        """The first 64 KiB of the unpacked bytes; none of a folder."""
        if self.is_folder:
            return b""
        with self.open() as stream:
            return stream.read(_HEAD)

    @cached_property
    def start(self) -> str:
        """:attr:`head` as text, from the first character that is not white space."""
        return self.head.decode(self.encoding, "replace").lstrip()

    @cached_property
    def encoding(self) -> str:
        """The name of the codec that reads the file's text."""
        if self.is_folder:
            return "utf-8"
        # Text is read by the line, here and later, so a large file's lines are measured first.
        if self.size > MAX_DOCUMENT and not self.head.startswith((b"PK\x03\x04", b"PAR1")):
            require_table(str(self), self.line_count, 0)
        with self.open() as stream:
            return encoding_of(sample_of(stream))

    @cached_property
    def size(self) -> int:
        """The number of bytes once unpacked."""
        with self._explained():
            packed = self.path.stat().st_size
        if not self._is_gzip:
            return packed
        # A gzip file ends with its size modulo 4 GiB. That may lie, so it serves only to refuse.
        with self._explained(), self.path.open("rb") as stream:
            stream.seek(max(0, packed - 4))
            stated = int.from_bytes(stream.read(4), "little")
        if MAX_UNPACKED < stated <= packed * MAX_RATIO:
            raise InputError(
                f"{self}: cut short, or over the limit of 1 GiB once unpacked; unpack it yourself"
            )
        size = 0
        with self._unpacked() as stream:
            while chunk := stream.read(_CHUNK):
                size += len(chunk)
                require_bounded(str(self), packed, size)
        return size

    @cached_property
    def sha256(self) -> str:
        """The digest of the file as it is stored."""
        with self._explained(), self.path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()

    @cached_property
    def unpacked_sha256(self) -> str:
        """The digest of the unpacked bytes."""
        if not self._is_gzip:
            return self.sha256
        digest = hashlib.sha256()
        with self.open() as stream:
            while chunk := stream.read(_CHUNK):
                digest.update(chunk)
        return digest.hexdigest()

    @cached_property
    def _parsed(self) -> Any:
        try:
            require_bounded(str(self), self.size, self.size, MAX_FILE)
            require_document(str(self), self.size)
            with self.open_json() as text:
                data = b"".join(chunk.encode() for chunk in iter(lambda: text.read(_CHUNK), ""))
            return load_json(data, str(self))
        except InputError as error:
            return error

    @cached_property
    def _is_gzip(self) -> bool:
        with self._explained(), self.path.open("rb") as stream:
            return stream.read(2) == b"\x1f\x8b"

    @contextmanager
    def _unpacked(self) -> Generator[IO[bytes]]:
        with self._explained(), self.path.open("rb") as stream:
            yield cast("IO[bytes]", gzip.GzipFile(fileobj=stream)) if self._is_gzip else stream

    @contextmanager
    def _explained(self) -> Generator[None]:
        try:
            yield
        except (gzip.BadGzipFile, EOFError, zlib.error):
            raise InputError(
                f"{self}: the compressed data is damaged or cut short; fetch the file again"
            ) from None
        except FileNotFoundError:
            raise InputError(f"{self}: no such file or folder; check the path") from None
        except OSError as error:
            raise InputError(f"{self}: cannot be read: {error.strerror or error}") from None
