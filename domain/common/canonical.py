"""Canonical JSON, so that two parties reach one digest from one value.

No white space, keys sorted by code point, text left unescaped, floats as Python's ``repr``.
``1`` and ``1.0`` differ. This is agentinputlab's form, and is not RFC 8785.
"""

import json
from hashlib import sha256

from ...ledger.errors import InputError

_encode = json.JSONEncoder(
    ensure_ascii=False, allow_nan=False, sort_keys=True, separators=(",", ":")
).encode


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
