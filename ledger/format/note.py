"""C2SP signed notes.

    note      = text ‖ "\\n" ‖ line+          the text ends in "\\n", and is what is signed
    line      = "— " ‖ name ‖ " " ‖ base64(key hint ‖ signature) ‖ "\\n"
    key hint  = SHA-256(name ‖ "\\n" ‖ type ‖ public key)[:4]
    vkey      = name ‖ "+" ‖ hex(key hint) ‖ "+" ‖ base64(type ‖ public key)

Type 0x01 is Ed25519 over the text. Anyone can add or drop lines, so a note's identity is its text.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from hashlib import sha256

from ..errors import EvidenceError
from .encoding import from_base64, to_base64
from .signing import PublicKey, Signer

ED25519 = 0x01
MAX_LINES = 100
MAX_NOTE = 1 << 20
_DASH = "— ".encode()
_CONTROL = re.compile(rb"[\x00-\x09\x0b-\x1f]")


class NoteError(EvidenceError):
    """A note is malformed, or no trusted key signed it."""


def is_name(name: str) -> bool:
    """Say whether ``name`` may name a key, and so a ledger."""
    return bool(name) and not any(c == "+" or c.isspace() or c < " " for c in name)


@dataclass(frozen=True)
class Verifier:
    """A named public key."""

    name: str
    key: PublicKey
    type: int = ED25519

    @classmethod
    def parse(cls, vkey: str) -> "Verifier":
        """Read a vkey, or raise NoteError."""
        try:
            name, _, encoded = vkey.split("+", 2)
            data = from_base64(encoded.encode())
        except ValueError:
            raise NoteError("a verifier key is written name+hint+base64") from None
        if not is_name(name) or len(data) != 33:
            raise NoteError("the verifier key is not a named Ed25519 key")
        verifier = cls(name, PublicKey(data[1:]), data[0])
        if str(verifier) != vkey:
            raise NoteError(f"the hint in the verifier key of {name} does not match the key")
        return verifier

    @property
    def hint(self) -> bytes:
        """The four bytes by which a signature line names this key."""
        return sha256(self.name.encode() + b"\n" + bytes([self.type]) + self.key.raw).digest()[:4]

    def __str__(self) -> str:
        encoded = to_base64(bytes([self.type]) + self.key.raw).decode()
        return f"{self.name}+{self.hint.hex()}+{encoded}"


@dataclass(frozen=True)
class SignatureLine:
    """One signature of a note, with the name and hint of the key that it claims."""

    name: str
    hint: bytes
    signature: bytes

    @classmethod
    def parse(cls, line: bytes) -> "SignatureLine":
        """Read one line without its line feed, or raise NoteError."""
        try:
            name, encoded = line.removeprefix(_DASH).split(b" ")
            data = from_base64(encoded)
            if line.startswith(_DASH) and is_name(name.decode()) and len(data) > 4:
                return cls(name.decode(), data[:4], data[4:])
        except ValueError:
            pass
        raise NoteError("a signature line is malformed")

    def claims(self, verifier: Verifier) -> bool:
        """Say whether the line names this key. That does not check its signature."""
        return (self.name, self.hint) == (verifier.name, verifier.hint)

    def __bytes__(self) -> bytes:
        return _DASH + self.name.encode() + b" " + to_base64(self.hint + self.signature) + b"\n"


@dataclass(frozen=True)
class SignedNote:
    """A parsed note. It is untrusted until :meth:`verify` has returned."""

    text: bytes
    lines: tuple[SignatureLine, ...]

    @classmethod
    def parse(cls, data: bytes) -> "SignedNote":
        """Split a note, or raise NoteError."""
        if b"\r\n" in data:
            raise NoteError("its line ends were converted to CRLF; copy the file as binary")
        try:
            data.decode()
        except UnicodeDecodeError:
            raise NoteError("it is not UTF-8") from None
        text, gap, tail = data.rpartition(b"\n\n")
        if not gap or not tail.endswith(b"\n") or _CONTROL.search(data) or len(data) > MAX_NOTE:
            raise NoteError("it is not a text, an empty line and signature lines")
        lines = tail[:-1].split(b"\n")
        if len(lines) > MAX_LINES:
            raise NoteError(f"it has more than {MAX_LINES} signature lines")
        return cls(text + b"\n", tuple(map(SignatureLine.parse, lines)))

    @classmethod
    def sign(cls, text: bytes, name: str, signer: Signer) -> "SignedNote":
        """Return a note of ``text``, signed under the key name ``name``."""
        hint = Verifier(name, signer.public).hint
        return cls(text, (SignatureLine(name, hint, signer.sign(text)),))

    def verify(self, trusted: Iterable[Verifier]) -> list[Verifier]:
        """Return the trusted type 0x01 keys that signed, at least one. Other lines are skipped.

        Raises:
            NoteError: None signed, or a line in a trusted key's name is wrong.
        """
        candidates = [each for each in dict.fromkeys(trusted) if each.type == ED25519]
        signers: dict[Verifier, None] = {}
        for line in self.lines:
            claimed = [each for each in candidates if line.claims(each)]
            proven = [each for each in claimed if each.key.signed(self.text, line.signature)]
            if claimed and not proven:
                raise NoteError(f"the signature of {line.name} does not match the text")
            signers.update(dict.fromkeys(proven))
        if not signers:
            raise NoteError("no trusted key signed it")
        return list(signers)

    def __bytes__(self) -> bytes:
        return self.text + b"\n" + b"".join(map(bytes, self.lines))
