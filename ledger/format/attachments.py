"""Bytes that events name by digest.

    plain      name "sha256:" ‖ hex(SHA-256(content))                stored as content
    erasable   name "hmac-sha256:" ‖ hex(HMAC-SHA256(salt, content))  stored as salt ‖ content

The salt is 32 random bytes. It goes with the content, after which the name confirms no guess.
"""

import hmac
import secrets
from dataclasses import dataclass, field
from hashlib import sha256

from ..errors import InputError

MAX_ATTACHMENT = 256 << 20
SALT_SIZE = 32
MAX_STORED = MAX_ATTACHMENT + SALT_SIZE
_ERASABLE = "hmac-sha256:"


@dataclass(frozen=True, slots=True)
class Attachment:
    """An attachment's name, and its bytes as they are stored."""

    name: str
    stored: bytes = field(repr=False)

    @classmethod
    def plain(cls, content: bytes) -> "Attachment":
        """Make an attachment that is kept for ever, such as a plan that the rules need."""
        return cls(_name(_limited(content), erasable=False), content)

    @classmethod
    def erasable(cls, content: bytes) -> "Attachment":
        """Make a salted attachment that can be erased later. Use it for users' text."""
        stored = secrets.token_bytes(SALT_SIZE) + _limited(content)
        return cls(_name(stored, erasable=True), stored)


def is_erasable(name: str) -> bool:
    """Say whether ``name`` names a salted attachment, which may be erased."""
    return name.startswith(_ERASABLE)


def content_of(name: str, stored: bytes) -> bytes | None:
    """Return the content, or None if these are not the bytes that ``name`` names."""
    erasable = is_erasable(name)
    # HMAC pads a short key with zeros, so a cut salt could give the same name.
    if (erasable and len(stored) < SALT_SIZE) or _name(stored, erasable=erasable) != name:
        return None
    return stored[SALT_SIZE:] if erasable else stored


def _name(stored: bytes, *, erasable: bool) -> str:
    if erasable:
        return _ERASABLE + hmac.digest(stored[:SALT_SIZE], stored[SALT_SIZE:], "sha256").hex()
    return "sha256:" + sha256(stored).hexdigest()


def _limited(content: bytes) -> bytes:
    if len(content) > MAX_ATTACHMENT:
        raise InputError(
            f"an attachment has {len(content):,} bytes, and the limit is 256 MiB; "
            "keep it elsewhere and record its digest"
        )
    return content
