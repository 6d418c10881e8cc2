"""AgentEvolve's two digests: one of typed values, and one of labelled records.

A typed value is encoded as a tag and its content. Counts and lengths take 8 bytes, big-endian,
and a *frame* is a length followed by that many bytes::

    null     n                   string   s frame(UTF-8)
    boolean  b0 or b1            array    a count value...
    integer  i frame(decimal)    object   o count (frame(key) value)...   keys in byte order
    float    f binary64

So ``1``, ``1.0`` and ``true`` are three values, and ``0.0`` and ``-0.0`` are two. A record is
hashed as compact ASCII JSON with sorted keys. Either input follows ``agent-evolve:<label>:v1``
and a zero byte.
"""

import json
import math
import struct
from hashlib import sha256
from typing import Annotated, Any, cast

from pydantic import AfterValidator

from ....ledger.errors import InputError

MAX_DEPTH = 64
MAX_VALUES = 50_000
MAX_MEMBERS = 10_000
MAX_TEXT_BYTES = 1 << 20
MAX_INTEGER_BITS = 4096
MAX_ENCODED_BYTES = 8 << 20


class NotTypedError(InputError, ValueError):
    """A value has no typed encoding. As a ValueError, it also fails a record's validation."""


def u64(number: int) -> bytes:
    """Encode a count or a length in 8 big-endian bytes."""
    return number.to_bytes(8, "big")


def frame(content: bytes) -> bytes:
    """Prefix ``content`` with its length."""
    return u64(len(content)) + content


def labelled_digest(label: str, *parts: bytes) -> str:
    """Return the hex SHA-256 of ``parts``, after the prefix for ``label``."""
    return sha256(f"agent-evolve:{label}:v1\0".encode() + b"".join(parts)).hexdigest()


def encode(value: object) -> bytes:
    """Return the typed encoding.

    Raises:
        NotTypedError: The value is not plain JSON data, or lies beyond a limit.
    """
    encoder = _Encoder()
    encoder.add(value, 0)
    return bytes(encoder.output)


def typed_digest(value: object) -> str:
    """Return the digest of a value's typed encoding."""
    return labelled_digest("typed-json", encode(value))


def record_json(record: object) -> bytes:
    """Return the text that is hashed. It keeps types apart, so it also serves for comparing."""
    return json.dumps(record, sort_keys=True, separators=(",", ":"), allow_nan=False).encode()


def record_digest(label: str, record: object) -> str:
    """Return the digest of a record's JSON under ``label``."""
    return labelled_digest(label, record_json(record))


def same(one: object, other: object) -> bool:
    """Compare JSON data. Python's ``==`` would take ``1`` for ``1.0`` and for ``True``."""
    return record_json(one) == record_json(other)


def _typed(value: dict[str, Any]) -> dict[str, Any]:
    encode(value)
    return value


TypedObject = Annotated[dict[str, Any], AfterValidator(_typed)]


class _Encoder:
    def __init__(self) -> None:
        self.output = bytearray()
        self._values = 0

    def add(self, value: Any, depth: int) -> None:
        self._values += 1
        if depth > MAX_DEPTH:
            raise NotTypedError(f"a value is nested deeper than {MAX_DEPTH} levels")
        if self._values > MAX_VALUES:
            raise NotTypedError(f"a value has more than {MAX_VALUES} parts")
        # Exact types only: a subclass can compare or print unlike the value that is hashed.
        if type(value) is list:
            items = cast("list[object]", value)
            self._open(b"a", len(items))
            for item in items:
                self.add(item, depth + 1)
        elif type(value) is dict:
            members = cast("dict[object, object]", value)
            self._open(b"o", len(members))
            for key, item in sorted((_utf8(key), item) for key, item in members.items()):
                self._write(frame(key))
                self.add(item, depth + 1)
        else:
            self._write(_scalar(value))

    def _open(self, tag: bytes, count: int) -> None:
        if count > MAX_MEMBERS:
            raise NotTypedError(f"an array or object has more than {MAX_MEMBERS} members")
        self._write(tag + u64(count))

    def _write(self, content: bytes) -> None:
        self.output += content
        if len(self.output) > MAX_ENCODED_BYTES:
            raise NotTypedError(f"a value takes more than {MAX_ENCODED_BYTES} bytes")


def _scalar(value: object) -> bytes:
    if value is None:
        return b"n"
    if type(value) is bool:
        return b"b1" if value else b"b0"
    if type(value) is int:
        if value.bit_length() > MAX_INTEGER_BITS:
            raise NotTypedError(f"an integer has more than {MAX_INTEGER_BITS} bits")
        return b"i" + frame(str(value).encode())
    if type(value) is float:
        if not math.isfinite(value):
            raise NotTypedError("a number is NaN or infinite")
        return b"f" + struct.pack(">d", value)
    if type(value) is str:
        return b"s" + frame(_utf8(value))
    raise NotTypedError(f"a value of type {type(value).__name__} is not plain JSON data")


def _utf8(text: object) -> bytes:
    if type(text) is not str:
        raise NotTypedError(f"a key of type {type(text).__name__} is not a string")
    try:
        content = text.encode()
    except UnicodeEncodeError:
        raise NotTypedError("a string holds half of a surrogate pair") from None
    if len(content) > MAX_TEXT_BYTES:
        raise NotTypedError(f"a string takes more than {MAX_TEXT_BYTES} bytes")
    return content
