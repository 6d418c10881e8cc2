"""Keys on disk. We write PKCS#8, and read that or OpenSSH's form, with or without a passphrase."""

import getpass
import os
import re
import sys
from contextlib import suppress
from pathlib import Path

from ...ledger.errors import InputError
from ...ledger.format.signing import PublicKey, Signer
from ...ledger.format.text import decode_text
from ...ledger.store.files import read_file, write_file

MAX_KEY_FILE = 1 << 16
PASSPHRASE = "EVALLEDGER_PASSPHRASE"
_PRIVATE = b"PRIVATE KEY-----"
_TYPED_PUBLIC = re.compile(r"\s*(ed25519:|ssh-\S+ |ecdsa-\S+ |sk-\S+ |-----)")
_PUBLIC_FORMS = "ed25519:<base64>, an ssh-ed25519 line, or a PEM public key"


def save_key(path: Path, signer: Signer, passphrase: bytes | None = None) -> None:
    """Write a private key to a new file that only its owner can read."""
    from cryptography.hazmat.primitives import serialization

    encryption = serialization.NoEncryption()
    if passphrase:
        encryption = serialization.BestAvailableEncryption(passphrase)
    pem = signer.private.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, encryption
    )
    with suppress(OSError):  # Writing the file says what is wrong.
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    write_file(path, pem, mode=0o600, replace=False)


def load_key(path: Path) -> Signer:
    """Read an Ed25519 private key, or raise InputError."""
    return unlock(read_file(path, MAX_KEY_FILE), str(path))[0]


def read_named_key(typed: str) -> Signer | PublicKey:
    """Read what ``--key`` names: a private key's file, or a public key, typed or in a file."""
    if _PRIVATE.decode() in typed:
        raise InputError("a private key was typed out; name its file instead")
    if _TYPED_PUBLIC.match(typed):
        return read_public_key(typed)
    path = Path(typed).expanduser()
    data = read_file(path, MAX_KEY_FILE)
    if _PRIVATE in _plain_text(data):
        return unlock(data, str(path))[0]
    return _parse_public_key(data, str(path))


def unlock(data: bytes, place: str) -> tuple[Signer, bytes | None]:
    """Return a private key and the passphrase that it needed, or raise InputError."""
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives import serialization
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

    data = _plain_text(data)
    is_ssh = b"OPENSSH " + _PRIVATE in data
    load = serialization.load_ssh_private_key if is_ssh else serialization.load_pem_private_key
    private = passphrase = None
    try:
        try:
            private = load(data, None)
        except TypeError:
            passphrase = ask_passphrase(place)
            private = load(data, passphrase)
    except (ValueError, TypeError, UnsupportedAlgorithm) as error:
        if passphrase and not isinstance(error, UnsupportedAlgorithm):
            raise InputError(f"{place}: the passphrase is wrong; give the key's own") from None
    if not isinstance(private, Ed25519PrivateKey):
        raise InputError(
            f"{place} is not an Ed25519 private key in PKCS#8 or OpenSSH form; "
            "restore it, or make one with: evalledger key new"
        )
    return Signer(private), passphrase


def ask_passphrase(place: str, *, twice: bool = False) -> bytes:
    """Take a passphrase from the environment or a terminal, never from the command line."""
    typed = os.environ.get(PASSPHRASE)
    if not typed and sys.stdin is not None and sys.stdin.isatty():  # pyright: ignore[reportUnnecessaryComparison]
        with suppress(EOFError):
            typed = getpass.getpass(f"Passphrase for {place}: ")
            if twice and typed != getpass.getpass("Again: "):
                raise InputError("the two passphrases differ; try again")
    if not typed:
        raise InputError(f"{place} needs a passphrase; set {PASSPHRASE}, or use a terminal")
    return os.fsencode(typed)


def read_public_key(typed: str) -> PublicKey:
    """Read a public key that was typed out, or the file that holds one, or raise InputError."""
    if _TYPED_PUBLIC.match(typed):
        return _parse_public_key(os.fsencode(typed), "what was given as the public key")
    path = Path(typed).expanduser()
    if not os.path.isfile(path):  # noqa: PTH113
        raise InputError(f"{typed[:80]!r} is neither a file nor a public key: {_PUBLIC_FORMS}")
    return _parse_public_key(read_file(path, MAX_KEY_FILE), str(path))


def _parse_public_key(data: bytes, place: str) -> PublicKey:
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives import serialization
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

    data = _plain_text(data).strip()
    if _PRIVATE in data:
        raise InputError(
            f"{place} is a private key, which its holder should keep. "
            "Ask for the output of: evalledger key public FILE"
        )
    is_pem = data.startswith(b"-----")
    has_several = b"\n" in data
    if is_pem:
        has_several = data.count(b"-----BEGIN") > 1
    if has_several:
        raise InputError(f"{place} has several lines or keys; give one public key")
    with suppress(ValueError, UnsupportedAlgorithm):
        if data.startswith(b"ed25519:"):
            return PublicKey.parse(data.decode())
        # A hardware key's line holds an Ed25519 point too, but it signs other bytes.
        if is_pem or data.startswith(b"ssh-ed25519 "):
            if is_pem:
                key = serialization.load_pem_public_key(data)
            else:
                key = serialization.load_ssh_public_key(data)
            if isinstance(key, Ed25519PublicKey):
                return PublicKey(key.public_bytes_raw())
    raise InputError(f"{place} is not an Ed25519 public key; give {_PUBLIC_FORMS}")


def _plain_text(data: bytes) -> bytes:
    """Undo what Windows editors and shells do to a text file."""
    return decode_text(data, "replace").replace("\r\n", "\n").encode()
