"""A receipt's bytes. ``docs/receipts.md`` has the format.

    file    {"format": FORMAT, "entries": [{"leaf": text, "proof": text}, ...]}
    proof   "c2sp.org/tlog-proof@v1\\n" ‖ "index " ‖ decimal ‖ "\\n" ‖ (base64(hash) ‖ "\\n")*
            ‖ "\\n" ‖ seal

Nothing here is trusted: see ``verify.py``.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, cast

import orjson
from pydantic import Field

from ..errors import DamagedError, InputError
from ..format import strictjson
from ..format.encoding import from_base64, from_decimal, to_base64
from ..format.merkle import ProofError
from ..format.model import Frozen

FORMAT = "evalledger.receipt/1"
SPARSE_FORMAT = "evalledger.receipt/1.1"
"""The same, but a notice may come without the earlier notices, which are of other work."""
MAX_RECEIPT = 1 << 30
_PROOF_HEADER = b"c2sp.org/tlog-proof@v1"
_OPENING = re.compile(r'\s*\{\s*"format"\s*:\s*"evalledger\.receipt/')
_MARK = re.compile(rb'"format"\s*:\s*"evalledger\.receipt/1(\.1)?"')


def begins_a_receipt(text: str) -> bool:
    """Say whether a file starts as we write a receipt. This serves only to give advice."""
    return _OPENING.match(text) is not None


@dataclass(frozen=True, slots=True)
class Proof:
    """A C2SP inclusion proof: a leaf's index, its path to the root, and the seal."""

    index: int
    path: Sequence[bytes]
    seal: bytes

    @classmethod
    def parse(cls, data: bytes) -> "Proof":
        """Split a C2SP tlog-proof, or raise ProofError."""
        head, gap, seal = data.partition(b"\n\n")
        header, *lines = head.split(b"\n")
        try:
            if lines and lines[0].startswith(b"extra "):
                from_base64(lines.pop(0).removeprefix(b"extra "))
            if gap and header == _PROOF_HEADER and lines and lines[0].startswith(b"index "):
                index = from_decimal(lines[0].removeprefix(b"index "))
                return cls(index, [from_base64(line) for line in lines[1:]], seal)
        except ValueError:
            pass
        raise ProofError("the proof is not a header, an index, hashes and a seal")

    def __bytes__(self) -> bytes:
        lines = [_PROOF_HEADER, b"index %d" % self.index, *map(to_base64, self.path)]
        return b"\n".join([*lines, b"", self.seal])


class Entry(Frozen):
    """One event of a receipt: its leaf and its inclusion proof, as text."""

    leaf: str
    proof: str


class _ReceiptFile(Frozen):
    format: str
    entries: Annotated[list[Entry], Field(min_length=1)]
    attachments: dict[str, str] = {}
    anchors: dict[str, str] = {}


@dataclass(frozen=True)
class Receipt:
    """The contents of a receipt file, not yet verified."""

    entries: Sequence[Entry]
    attachments: Mapping[str, bytes] = field(default_factory=dict[str, bytes])
    anchors: Mapping[str, bytes] = field(default_factory=dict[str, bytes])
    skips_notices: bool = False

    @classmethod
    def parse(cls, data: bytes, place: str) -> "Receipt":
        """Read a receipt without checking it.

        Raises:
            DamagedError: It names our format, but is cut short or lacks the form.
            InputError: It is something else.
        """
        try:
            return cls._parse(data, place)
        except InputError as error:
            if _MARK.search(data):
                raise DamagedError(str(error)) from None
            raise

    @classmethod
    def _parse(cls, data: bytes, place: str) -> "Receipt":
        try:
            value = strictjson.loads(data.removeprefix(b"\xef\xbb\xbf"), place)
        except InputError as error:
            raise InputError(f"{error}. It is no receipt, or was cut; ask for it again") from None
        stated = None
        if isinstance(value, dict):
            stated = cast("dict[str, object]", value).get("format")
        if stated not in (FORMAT, SPARSE_FORMAT):
            newer = str(stated).startswith(FORMAT.rstrip("1"))
            advice = "upgrade evalledger" if newer else "check the path"
            raise InputError(f"{place} is not in the format {FORMAT}; {advice}")
        file = _ReceiptFile.parse(cast("object", value), place)
        attachments, anchors = _decoded(file.attachments, place), _decoded(file.anchors, place)
        return cls(file.entries, attachments, anchors, skips_notices=stated == SPARSE_FORMAT)

    def __bytes__(self) -> bytes:
        stated = SPARSE_FORMAT if self.skips_notices else FORMAT
        file: dict[str, object] = {"format": stated, "entries": [e.plain() for e in self.entries]}
        for key, files in (("attachments", self.attachments), ("anchors", self.anchors)):
            if files:
                file[key] = {name: to_base64(data).decode() for name, data in files.items()}
        return orjson.dumps(file, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)


def _decoded(files: Mapping[str, str], place: str) -> dict[str, bytes]:
    decoded: dict[str, bytes] = {}
    for name, text in files.items():
        try:
            decoded[name] = from_base64(text.encode())
        except ValueError:
            raise InputError(f"{place}: {name[:80]} is not base64; ask for it again") from None
    return decoded
