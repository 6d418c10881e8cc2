"""A seal is a C2SP checkpoint: a signed note, under the origin as key name, of this text.

    origin ‖ "\\n" ‖ decimal size ‖ "\\n" ‖ base64(root) ‖ "\\n"

Further lines are tolerated, and never written.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from .encoding import from_base64, from_decimal, to_base64
from .merkle import HASH_SIZE
from .note import NoteError, SignedNote, Verifier
from .signing import PublicKey, Signer


@dataclass(frozen=True)
class Seal:
    """What a seal says. It is untrusted until :meth:`verify` has returned."""

    origin: str
    size: int
    root: bytes
    note: SignedNote

    @classmethod
    def parse(cls, data: bytes) -> "Seal":
        """Read a seal without checking who signed it, or raise NoteError."""
        note = SignedNote.parse(data)
        try:
            origin, size, root, *extensions = note.text[:-1].split(b"\n")
            seal = cls(origin.decode(), from_decimal(size), from_base64(root), note)
            if origin and len(seal.root) == HASH_SIZE and all(extensions):
                return seal
        except ValueError:
            pass
        raise NoteError("its text is not an origin, a size and a root")

    @classmethod
    def sign(cls, origin: str, size: int, root: bytes, log_key: Signer) -> "Seal":
        """Seal the first ``size`` events, whose Merkle root is ``root``."""
        text = b"%s\n%d\n%s\n" % (origin.encode(), size, to_base64(root))
        return cls(origin, size, root, SignedNote.sign(text, origin, log_key))

    def verify(self, origin: str, log_keys: Iterable[PublicKey]) -> None:
        """Check that it is of ``origin`` and that one of ``log_keys`` signed it.

        Raises:
            NoteError: It is not.
        """
        if self.origin != origin:
            raise NoteError(f"it seals the ledger {self.origin}, not {origin}")
        self.note.verify(Verifier(origin, key) for key in log_keys)

    def __bytes__(self) -> bytes:
        return bytes(self.note)
