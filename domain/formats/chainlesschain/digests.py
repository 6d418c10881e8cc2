"""ChainlessChain's canonical JSON and its digests.

The text is that of RFC 8785, except that half of a surrogate pair is escaped, not refused.
A digest is ``sha256:`` and the hex SHA-256 of ``domain ‖ 0x00 ‖ text``. A record's domain is
its own ``schema``.
"""

import json
import math
import re
from collections.abc import Mapping
from decimal import Decimal
from hashlib import sha256
from typing import Any, cast

from ....ledger.errors import InputError

PREFIX = "chainlesschain.pm-exploration-"
"""What every schema name begins with."""

Json = dict[str, Any]

_LONE_SURROGATE = re.compile("[\ud800-\udfff]")


def canonical(value: object) -> str:
    """Return the canonical text of ``value``.

    Raises:
        InputError: It is not finite JSON data.
    """
    if value is None or isinstance(value, bool):
        return json.dumps(value)
    if isinstance(value, str):
        text = json.dumps(value, ensure_ascii=False)
        return _LONE_SURROGATE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)
    if isinstance(value, int | float):
        return _number(value)
    if isinstance(value, list):
        return "[" + ",".join(map(canonical, cast("list[object]", value))) + "]"
    if isinstance(value, dict):
        members = cast("dict[str, object]", value)
        keys = sorted(members, key=lambda key: key.encode("utf-16-be", "surrogatepass"))
        return "{" + ",".join(f"{canonical(k)}:{canonical(members[k])}" for k in keys) + "}"
    raise InputError(f"a {type(value).__name__} is not JSON data")


def _number(value: float) -> str:
    """Print a binary64 value as ECMAScript does."""
    try:
        value = float(value)
    except OverflowError:
        value = math.inf
    if not math.isfinite(value):
        raise InputError("a number lies outside the finite range of binary64")
    if value == 0:
        return "0"
    sign = "-" if value < 0 else ""
    shortest = Decimal(repr(abs(value)))
    digits = "".join(map(str, shortest.as_tuple().digits)).rstrip("0")
    point = shortest.adjusted() + 1
    if len(digits) <= point <= 21:
        return sign + digits.ljust(point, "0")
    if 0 < point < len(digits):
        return f"{sign}{digits[:point]}.{digits[point:]}"
    if -6 < point <= 0:
        return f"{sign}0.{'0' * -point}{digits}"
    mantissa = f"{digits[0]}.{digits[1:]}".rstrip(".")
    return f"{sign}{mantissa}e{point - 1:+d}"


def plain_digest(data: bytes) -> str:
    """Return the digest of bytes under no domain."""
    return "sha256:" + sha256(data).hexdigest()


def digest(domain: str, value: object) -> str:
    """Return the digest of JSON data under ``domain``."""
    return plain_digest(f"{domain}\0{canonical(value)}".encode())


def own_digest(record: Mapping[str, Any], *left_out: str) -> str:
    """Return the digest of a record without the fields ``left_out``."""
    return digest(record["schema"], {k: v for k, v in record.items() if k not in left_out})


def with_digest(kind: str, digest_field: str, fields: Mapping[str, Any]) -> Json:
    """Return a record of the schema ``kind``, with its own digest in ``digest_field``."""
    core = {"schema": PREFIX + kind, **fields}
    return {**core, digest_field: own_digest(core)}


def same(first: object, second: object) -> bool:
    """Compare as upstream does: ``1`` equals ``1.0``, and differs from ``true``."""
    return canonical(first) == canonical(second)
