"""Base64 and decimal with one spelling each. Python's own parsers accept several."""

import re
from binascii import a2b_base64, b2a_base64

_DECIMAL = re.compile(rb"0|[1-9][0-9]{0,18}")


def to_base64(data: bytes) -> bytes:
    """Encode as standard, padded base64, with no line feed."""
    return b2a_base64(data, newline=False)


def from_base64(text: bytes) -> bytes:
    """Decode standard, padded base64, or raise ValueError."""
    data = a2b_base64(text)
    # Python passes over stray characters, which would add to the length, and over spare bits,
    # which only the last group of four can have.
    groups = (len(data) + 2) // 3
    last_group = b2a_base64(data[3 * groups - 3 :], newline=False)
    if len(text) != 4 * groups or not text.endswith(last_group):
        raise ValueError("not canonical base64")
    return data


def from_decimal(text: bytes) -> int:
    """Decode ASCII digits without a sign or a leading zero, or raise ValueError."""
    if not _DECIMAL.fullmatch(text):
        raise ValueError("not a plain decimal number")
    return int(text)
