"""Ed25519 keys. A public key is written ``ed25519:<base64>``; its id is its hex SHA-256."""

from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from typing import TYPE_CHECKING

from nacl.bindings import (
    crypto_core_ed25519_is_valid_point,
    crypto_sign,
    crypto_sign_open,
    crypto_sign_seed_keypair,
)
from nacl.exceptions import BadSignatureError

from .encoding import from_base64, to_base64
from .names import KeyId

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

SIGNATURE_SIZE = 64
_PREFIX = "ed25519:"


@dataclass(frozen=True)
class PublicKey:
    """The 32 bytes of an Ed25519 public key."""

    raw: bytes

    @classmethod
    def parse(cls, text: str) -> "PublicKey":
        """Read the written form, or raise ValueError."""
        try:
            raw = from_base64(text.removeprefix(_PREFIX).encode())
        except ValueError:
            raw = b""
        if not text.startswith(_PREFIX) or len(raw) != 32:
            raise ValueError(f"a public key is written {_PREFIX}<base64 of 32 bytes>")
        return cls(raw)

    def __str__(self) -> str:
        return _PREFIX + to_base64(self.raw).decode()

    @cached_property
    def id(self) -> KeyId:
        """The key's id: the hex SHA-256 of its bytes."""
        return KeyId(sha256(self.raw).hexdigest())

    @property
    def weak(self) -> bool:
        """Whether the key is invalid or of small order, so that anyone could sign for it."""
        return not crypto_core_ed25519_is_valid_point(self.raw)

    def signed(self, message: bytes, signature: bytes) -> bool:
        """Say whether ``signature`` is this key's valid signature of ``message``."""
        if len(signature) != SIGNATURE_SIZE:
            return False
        try:
            crypto_sign_open(signature + message, self.raw)
        except BadSignatureError:
            return False
        return True


class Signer:
    """A private key in memory. A subclass whose key is elsewhere has no ``private``."""

    def __init__(self, private: "Ed25519PrivateKey") -> None:
        self.private = private
        self.public = PublicKey(private.public_key().public_bytes_raw())
        # Ed25519 is deterministic, and libsodium gives OpenSSL's bytes in two thirds of its time.
        _, self._secret = crypto_sign_seed_keypair(private.private_bytes_raw())

    @classmethod
    def generate(cls) -> "Signer":
        """Make a new random key."""
        from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

        return cls(Ed25519PrivateKey.generate())

    @property
    def id(self) -> KeyId:
        """The id of its public key."""
        return self.public.id

    def sign(self, message: bytes) -> bytes:
        """Return the Ed25519 signature of ``message``."""
        return crypto_sign(message, self._secret)[:SIGNATURE_SIZE]
