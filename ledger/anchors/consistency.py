"""A consistency proof as a file. It is also the body of a request to a C2SP witness.

"old " ‖ decimal size ‖ "\\n" ‖ (base64(hash) ‖ "\\n")* ‖ "\\n" ‖ the newer seal
"""

from dataclasses import dataclass

from ..format.encoding import from_base64, from_decimal, to_base64
from ..format.merkle import EMPTY_ROOT, Nodes, ProofError, prove_consistency, verify_consistency
from ..format.note import NoteError
from ..format.seal import Seal

MAX_HASHES = 63


class ProofFormatError(NoteError):
    """The part before the seal is malformed."""


@dataclass(frozen=True)
class ConsistencyProof:
    """The claim that ``seal`` extends a tree of ``old_size``. Nobody's signature is checked."""

    old_size: int
    hashes: tuple[bytes, ...]
    seal: Seal

    @classmethod
    def make(cls, nodes: Nodes, old_size: int, seal: Seal) -> "ConsistencyProof":
        """Prove that ``seal`` extends the first ``old_size`` events of the tree in ``nodes``."""
        hashes = prove_consistency(nodes, old_size, seal.size) if old_size else []
        return cls(old_size, tuple(hashes), seal)

    @classmethod
    def parse(cls, data: bytes) -> "ConsistencyProof":
        """Read the file, or raise NoteError."""
        if b"\r\n" in data:
            raise ProofFormatError("its line ends were converted to CRLF; copy the file as binary")
        head, _, note = data.partition(b"\n\n")
        first, *lines = head.split(b"\n")
        try:
            if first.startswith(b"old ") and len(lines) <= MAX_HASHES:
                return cls(
                    from_decimal(first[4:]), tuple(map(from_base64, lines)), Seal.parse(note)
                )
        except ValueError:
            pass
        raise ProofFormatError("it is not 'old SIZE', lines of hashes, an empty line and a seal")

    def verify(self, old_size: int, old_root: bytes) -> None:
        """Check that the seal extends the tree of that size and root.

        Raises:
            ProofError: It does not, as far as this proof shows.
        """
        if old_size != self.old_size:
            raise ProofError(f"the proof starts from {self.old_size} events, not from {old_size}")
        if old_size:
            verify_consistency(old_size, old_root, self.hashes, self.seal.size, self.seal.root)
        elif self.hashes:
            raise ProofError("a proof from the empty tree has no hashes")
        elif old_root != EMPTY_ROOT or (self.seal.size == 0 and self.seal.root != EMPTY_ROOT):
            raise ProofError("a seal of no events does not hold the root of the empty tree")

    def __bytes__(self) -> bytes:
        lines = b"".join(to_base64(each) + b"\n" for each in self.hashes)
        return b"old %d\n%s\n%s" % (self.old_size, lines, bytes(self.seal))
