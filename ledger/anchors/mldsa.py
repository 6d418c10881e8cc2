"""C2SP cosignatures by ML-DSA-44, the post-quantum scheme of FIPS 204, under keys of type 0x06.

    message = "subtree/v1\\n\\0" ‖ text(witness's name) ‖ u64(POSIX seconds)
              ‖ text(origin) ‖ u64(0) ‖ u64(size) ‖ root

``text`` is UTF-8 after one byte that gives its length, and ``u64`` is 8 big-endian bytes. The
signature line holds the same seconds, and then the signature. We check these, and make none.
"""

from ..errors import InputError
from ..format.encoding import from_base64
from ..format.note import NoteError, Verifier, is_name
from ..format.seal import Seal
from ..format.signing import PublicKey

ML_DSA_44 = 0x06
_KEY_BYTES = 1312
_MAX_TEXT = 255


def mldsa_verifier(vkey: str) -> Verifier | None:
    """Read a vkey of type 0x06, or return None if it is anything else.

    Raises:
        NoteError: It has that type, and is cut short or has a wrong hint.
    """
    try:
        name, _, encoded = vkey.split("+", 2)
        data = from_base64(encoded.encode())
    except ValueError:
        return None
    if not data.startswith(bytes([ML_DSA_44])) or not is_name(name):
        return None
    if len(data) != 1 + _KEY_BYTES:
        raise NoteError(f"the ML-DSA-44 key of {name} does not have {_KEY_BYTES:,} bytes")
    verifier = Verifier(name, PublicKey(data[1:]), ML_DSA_44)
    if str(verifier) != vkey:
        raise NoteError(f"the hint in the verifier key of {name} does not match the key")
    return verifier


def mldsa_cosigned(witness: Verifier, seal: Seal, seconds: int, signature: bytes) -> bool:
    """Say whether ``signature`` is the witness's, for this seal at this time."""
    from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
    from cryptography.hazmat.primitives.asymmetric.mldsa import MLDSA44PublicKey

    name, origin = witness.name.encode(), seal.origin.encode()
    if max(len(name), len(origin)) > _MAX_TEXT:
        return False
    message = b"subtree/v1\n\0" + bytes([len(name)]) + name + seconds.to_bytes(8)
    message += bytes([len(origin)]) + origin + bytes(8) + seal.size.to_bytes(8) + seal.root
    try:
        MLDSA44PublicKey.from_public_bytes(witness.key.raw).verify(signature, message)
    except InvalidSignature:
        return False
    except UnsupportedAlgorithm:
        raise InputError(
            f"the witness {witness.name} signs with ML-DSA-44, which this build of cryptography "
            "lacks; install its wheel, or take that witness out of the policy"
        ) from None
    return True
