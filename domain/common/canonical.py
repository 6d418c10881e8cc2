"""Canonical JSON, so that two parties reach one digest from one value.

No white space, keys sorted by code point, text left unescaped, floats as Python's ``repr``.
``1`` and ``1.0`` differ. This is agentinputlab's form, and is not RFC 8785.
"""

import json
from hashlib import sha256

import orjson

from ...ledger.errors import InputError

_encode = json.JSONEncoder(
    ensure_ascii=False, allow_nan=False, sort_keys=True, separators=(",", ":")
).encode
# Older versions leave out the plus, by which `digest_of_valid` knows a large float.
_ORJSON_SIGNS_EXPONENTS = b"e+" in orjson.dumps(1e16)


def canonical(value: object) -> bytes:
    """Return the canonical text of ``value``.

    Raises:
        InputError: It holds NaN, an infinity, a lone surrogate, or something that is not JSON.
    """
    try:
        return _encode(value).encode()
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"not plain JSON data: {error}") from None


def digest(value: object) -> str:
    """Return the hex SHA-256 of the canonical text."""
    return sha256(canonical(value)).hexdigest()


def digest_of_valid(value: object) -> str:
    """Return what :func:`digest` does, faster, for data that was parsed or validated as JSON.

    It does not look for NaN, or for objects that are not JSON.
    """
    try:
        text = orjson.dumps(value, option=orjson.OPT_SORT_KEYS)
    except TypeError:  # Such as an integer of more than 64 bits.
        return digest(value)
    # The two encoders differ only in floats that Python writes with an exponent.
    large = b"+" in text and b"e+" in text  # One byte is found ten times as quickly as two.
    if large or b"e-" in text or b"0.0000" in text or not _ORJSON_SIGNS_EXPONENTS:
        return digest(value)
    return sha256(text).hexdigest()
