"""Private keys on disk."""

from contextlib import suppress
from pathlib import Path

from ..ledger.errors import InputError
from ..ledger.files import read_file, write_file
from ..ledger.signing import Signer

_MAX_KEY_FILE = 1 << 16


def save_key(path: Path, signer: Signer) -> None:
    from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

    pem = signer.private.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    with suppress(OSError):  # Writing the file says what is wrong.
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    write_file(path, pem, mode=0o600, replace=False)


def load_key(path: Path) -> Signer:
    """Read an Ed25519 private key, or raise InputError."""
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
    from cryptography.hazmat.primitives.serialization import load_pem_private_key

    try:
        private = load_pem_private_key(read_file(path, _MAX_KEY_FILE), None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        private = None
    if not isinstance(private, Ed25519PrivateKey):
        raise InputError(f"{path} is not an Ed25519 private key in PKCS#8 form; restore it")
    return Signer(private)
