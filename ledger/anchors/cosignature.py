"""C2SP cosignatures: a witness's word that a seal was the largest it had seen at some time.

    message   = "cosignature/v1\\ntime " ‖ decimal POSIX seconds ‖ "\\n" ‖ the seal's text
    signature = the same seconds in 8 big-endian bytes ‖ Ed25519(message)

It stands in an ordinary signature line of the seal, under a key of type 0x04. For keys of type
0x06, see ``mldsa``.
"""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

from ..format.note import NoteError, SignatureLine, SignedNote, Verifier
from ..format.seal import Seal
from ..format.signing import Signer
from .mldsa import ML_DSA_44, mldsa_cosigned

COSIGNATURE = 0x04
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def cosign(text: bytes, name: str, signer: Signer, seconds: int) -> SignatureLine:
    """Return a witness's signature line for a seal's text, dated in POSIX ``seconds``."""
    hint = Verifier(name, signer.public, COSIGNATURE).hint
    return SignatureLine(name, hint, seconds.to_bytes(8) + signer.sign(_message(text, seconds)))


def cosigners(note: SignedNote, witnesses: Iterable[Verifier]) -> dict[Verifier, datetime]:
    """Return those of ``witnesses`` that cosigned, each with the earliest time that it gave.

    Raises:
        NoteError: A line in the name of one of them is wrong.
    """
    times: dict[Verifier, datetime] = {}
    for witness in witnesses:
        stated = [_time(line, note, witness) for line in note.lines if line.claims(witness)]
        if stated:
            times[witness] = min(stated)
    return times


def _time(line: SignatureLine, note: SignedNote, witness: Verifier) -> datetime:
    seconds, signature = int.from_bytes(line.signature[:8]), line.signature[8:]
    if witness.type == ML_DSA_44:
        matches = mldsa_cosigned(witness, Seal.parse(bytes(note)), seconds, signature)
    else:
        matches = witness.key.signed(_message(note.text, seconds), signature)
    if not matches:
        raise NoteError(f"the cosignature of {witness.name} does not match the seal")
    try:
        return _EPOCH + timedelta(seconds=seconds)
    except OverflowError:
        raise NoteError(f"the cosignature of {witness.name} is dated after the year 9999") from None


def _message(text: bytes, seconds: int) -> bytes:
    return b"cosignature/v1\ntime %d\n%s" % (seconds, text)
