"""How a database keeps an attachment's stored bytes in its ``content`` column.

    format 1   as they are
    format 2   a value that begins with 28 B5 2F FD is one Zstandard frame (RFC 8878) that states
               its size, then any padding; every other value is as it is

Names are digests of the bytes before compression, so a reader checks what it has unpacked.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from ..errors import InputError
from ..format.attachments import MAX_STORED, Attachment
from .source import SMALL_ATTACHMENT

FORMAT = 2
"""The format of a new database. An older one keeps its own, so that its release can read it."""

_MAGIC = b"\x28\xb5\x2f\xfd"
_LEAST_COMPRESSED = 4096
"""Below this, unpacking would cost an audit more than the space is worth."""
_MOST_GROWTH = 1000
"""A value unpacks to at most this multiple of its size, so a small file cannot ask much work."""
_LEVEL = 6


class AttachmentRow(NamedTuple):
    """A row of ``attachments``."""

    name: str
    content: bytes


@dataclass(frozen=True)
class ContentColumn:
    """Turns an attachment's stored bytes into the value of its row, and back."""

    compresses: bool

    @classmethod
    def in_format(cls, version: object, place: object) -> "ContentColumn":
        """Return the column of a database, or raise InputError if its format is unknown."""
        if version not in range(1, FORMAT + 1):
            raise InputError(
                f"{place} has format {version}, and this version reads 1 to {FORMAT}; "
                "upgrade evalledger"
            )
        return cls(compresses=version != 1)

    def rows_of(self, attachments: Iterable[Attachment]) -> list[AttachmentRow]:
        """Return the rows of these attachments. Call it before taking the write lock."""
        return [AttachmentRow(each.name, self.pack(each.stored)) for each in attachments]

    def pack(self, stored: bytes) -> bytes:
        """Return the value under which these bytes are kept."""
        # Bytes that only look like a frame must be put in one, whatever their size.
        ambiguous = stored.startswith(_MAGIC)
        if not self.compresses or (len(stored) < _LEAST_COMPRESSED and not ambiguous):
            return stored
        import zstandard

        frame = zstandard.compress(stored, _LEVEL)
        if len(frame) >= len(stored) and not ambiguous:
            return stored
        return frame.ljust(len(stored) // _MOST_GROWTH + 1, b"\x00")

    def unpack(self, value: bytes, limit: int = MAX_STORED) -> bytes:
        """Return the stored bytes that a value holds.

        A frame that is damaged or too large comes back as it is. It then does not match its name,
        which every reader checks, and is reported like any other changed attachment.
        """
        if not self._is_frame(value):
            return value
        import zstandard

        try:
            if 0 < zstandard.frame_content_size(value) <= min(limit, _MOST_GROWTH * len(value)):
                return zstandard.ZstdDecompressor().decompress(value)
        except zstandard.ZstdError:
            pass
        return value

    def unpack_small(self, rows: Iterable[tuple[str, bytes]]) -> list[tuple[str, bytes]]:
        """Unpack rows of name and value, and leave out those that do not give a small result."""
        small: list[tuple[str, bytes]] = []
        for name, value in rows:
            if not self._is_frame(value):
                small.append((name, value))
            elif (stored := self.unpack(value, SMALL_ATTACHMENT)) is not value:
                small.append((name, stored))
        return small

    def _is_frame(self, value: bytes) -> bool:
        return self.compresses and value.startswith(_MAGIC)
