"""The reader's own folder of what can be rebuilt. It is never part of the evidence.

Whatever is read from it must carry an HMAC under a key that is made from a secret of this user
and from the code that is running. So what is damaged, or comes from another user or version, is
ignored before any of it is parsed.
"""

import hmac
import os
from collections.abc import Callable, Generator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from hashlib import file_digest
from pathlib import Path
from typing import Any, BinaryIO

from ..errors import EvalledgerError
from .files import staged

SMALLEST = 2000
"""A ledger of fewer events is audited in about the time that starting the command takes."""
TAG_SIZE = 32


class CacheUnusable(EvalledgerError):
    """The cache does not hold what was asked for. Do the work instead."""


@dataclass(frozen=True)
class Cache:
    """A folder of files that each begin with an HMAC tag of their name and content."""

    folder: Path
    make_key: Callable[[], bytes]

    def tag(self, data: bytes) -> bytes:
        """Return the HMAC of ``data`` under the cache's key."""
        return hmac.digest(self._key, data, "sha256")

    @contextmanager
    def reading(self, name: str) -> Generator[BinaryIO]:
        """Open a file whose tag is good, or raise CacheUnusable or OSError."""
        with (self.folder / name).open("rb") as file:
            if not hmac.compare_digest(file.read(TAG_SIZE), self._tag_of(name, file)):
                raise CacheUnusable(f"{name} is damaged, or is another user's or version's")
            file.seek(TAG_SIZE)
            yield file

    @contextmanager
    def writing(self, name: str) -> Generator[BinaryIO]:
        """Replace a file, whole or not at all, or raise StorageError."""
        with (
            staged(self.folder / name) as staging,
            open(staging, "x+b", opener=lambda path, flags: os.open(path, flags, 0o600)) as file,
        ):
            file.seek(TAG_SIZE)
            yield file
            tag = self._tag_of(name, file)
            file.seek(0)
            file.write(tag)

    @cached_property
    def _key(self) -> bytes:
        return self.make_key()

    def _tag_of(self, name: str, file: Any) -> bytes:
        file.seek(TAG_SIZE)
        return self.tag(name.encode() + b"\0" + file_digest(file, "sha256").digest())
