"""The members of an Inspect ``.eval`` file: a zip, packed with deflate or Zstandard."""

import io
import struct
import zipfile
import zlib
from collections.abc import Generator
from contextlib import contextmanager
from typing import IO, Any

from ....ledger.errors import InputError
from ..limits import MAX_FILE, MAX_UNPACKED, load_json, open_zip, require_bounded, require_document
from ..source import Source

_ZSTANDARD = 93
_LOCAL_HEADER = struct.Struct("<26xHH")


class ZipMembers:
    """The members of an open zip file, by name."""

    def __init__(self, source: Source, stream: IO[bytes]) -> None:
        self._source, self._stream = source, stream
        with self._explained("its list of members"):
            self._zip = open_zip(stream, str(source))
        # A sample that was logged again stands twice, and Inspect reads the later one.
        self.entries = {entry.filename: entry for entry in self._zip.infolist()}

    def require_bounded(self) -> None:
        """Raise InputError if the members unpack to more than the limits allow."""
        place, packed = str(self._source), self._source.path.stat().st_size
        for name, entry in self.entries.items():
            require_bounded(f"{place}, {name}", min(packed, entry.compress_size), entry.file_size)
            require_document(f"{place}, {name}", entry.file_size)
        # Long prompts of filler text pack thousands of times, and samples are read one by one.
        unpacked = sum(entry.file_size for entry in self.entries.values())
        require_bounded(place, packed, unpacked, MAX_FILE, any_ratio_below=MAX_UNPACKED)

    def json(self, name: str) -> Any:
        """Return the JSON value of one member."""
        entry = self.entries[name]
        with self._explained(name):
            if entry.compress_type == _ZSTANDARD:
                content = self._zstandard(entry)
            elif entry.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                with self._zip.open(entry) as member:
                    content = member.read(entry.file_size + 1)
            else:
                raise zipfile.BadZipFile
        return load_json(content, f"{self._source}, {name}")

    def _zstandard(self, entry: zipfile.ZipInfo) -> bytes:
        # Python's zipfile reads this method only from 3.14 on.
        import zstandard

        self._stream.seek(entry.header_offset)
        name_and_extra = _LOCAL_HEADER.unpack(self._stream.read(_LOCAL_HEADER.size))
        self._stream.seek(sum(name_and_extra), io.SEEK_CUR)
        packed = self._stream.read(min(entry.compress_size, self._source.size))
        try:
            reader = zstandard.ZstdDecompressor().stream_reader(packed, read_across_frames=True)
            content = reader.read(entry.file_size + 1)
        except zstandard.ZstdError as error:
            raise zipfile.BadZipFile from error
        if len(content) != entry.file_size or zlib.crc32(content) != entry.CRC:
            raise zipfile.BadZipFile
        return content

    @contextmanager
    def _explained(self, what: str) -> Generator[None]:
        try:
            yield
        except (
            zipfile.BadZipFile,
            zlib.error,
            struct.error,
            EOFError,
            OSError,
            OverflowError,
            RuntimeError,
            ValueError,
        ):
            raise InputError(
                f"{self._source}: this zip file is damaged or cut short in {what}; fetch it again"
            ) from None


@contextmanager
def opened(source: Source) -> Generator[ZipMembers]:
    """Open a source as a zip file."""
    with source.open() as stream:
        # A zip is read back and forth, and gzip can seek only by starting again.
        gzipped = source.sha256 != source.unpacked_sha256
        yield ZipMembers(source, io.BytesIO(stream.read()) if gzipped else stream)
