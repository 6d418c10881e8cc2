"""The reader's own folder of what can be rebuilt. It is never part of the evidence.

Whatever is read from it must carry an HMAC under a key that is made from a secret of this user
and from the code that is running. So what is damaged, or comes from another user or version, is
ignored before any of it is parsed.
"""

import hmac
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ..errors import EvalledgerError

SMALLEST = 2000
"""A ledger of fewer events is audited in about the time that starting the command takes."""
TAG_SIZE = 32


class CacheUnusable(EvalledgerError):
    """The cache does not hold what was asked for. Do the work instead."""


@dataclass(frozen=True)
class Cache:
    """The folder of stored views, and the key that tags their records."""

    folder: Path
    make_key: Callable[[], bytes]
    location: str = ""
    """Where the ledger is read from. Copies share a view, and each is hashed whole at first."""

    def tag(self, data: bytes) -> bytes:
        """Return the HMAC of ``data`` under the cache's key."""
        return hmac.digest(self._key, data, "sha256")

    @cached_property
    def _key(self) -> bytes:
        return self.make_key()
