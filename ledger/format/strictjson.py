"""JSON that has one meaning: UTF-8, no duplicate keys, no NaN, and bounded nesting."""

import json
import math
from collections.abc import Iterable
from typing import Any, NoReturn, cast

import orjson

from ..errors import InputError

MAX_DEPTH = 128
MAX_SAFE_INTEGER = 2**53 - 1
_LARGE = 2**24


def loads(data: bytes, place: str, *, safe_integers: bool = False, foreign: bool = False) -> Any:
    """Parse ``data``. Integers stay exact, and ``1`` stays apart from ``1.0``.

    With ``safe_integers``, refuse those that a binary64 reader would round. With ``foreign``,
    let through what Python's ``json`` writes in other programs' logs: NaN, the infinities and
    lone surrogates. Such a value must not be signed as it is.

    Raises:
        InputError: The text is not strict JSON; the message begins with ``place``.
    """
    try:
        value = _parse(data, safe_integers, foreign)
        if data.count(b"[") + data.count(b"{") > MAX_DEPTH:
            _check_depth(value)
    except RecursionError:
        raise InputError(f"{place}: nested deeper than {MAX_DEPTH} levels") from None
    except UnicodeDecodeError as error:
        raise InputError(f"{place}: not UTF-8 at byte {error.start}; save it as UTF-8") from None
    except UnicodeEncodeError:
        raise InputError(f"{place}: a string holds half of a surrogate pair") from None
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}, column {error.colno}"
        raise InputError(f"{place}: not valid JSON at {where}: {error.msg}") from None
    except ValueError as error:
        raise InputError(f"{place}: {error}") from None
    return value


def _parse(data: bytes, safe_integers: bool, foreign: bool) -> Any:
    if foreign and len(data) > _LARGE:
        # orjson reserves many times the size of its input.
        return _FOREIGN.decode(data.decode())
    # Text that orjson writes back unchanged has no duplicate key and no rounded integer.
    try:
        value = orjson.loads(data)
        if orjson.dumps(value, option=orjson.OPT_STRICT_INTEGER) == data:
            return value
    except (orjson.JSONDecodeError, orjson.JSONEncodeError):
        pass
    if data.startswith(b"\xef\xbb\xbf"):
        raise ValueError("begins with a byte order mark; save it as UTF-8 without one")
    if foreign:
        return _FOREIGN.decode(data.decode())
    value = json.loads(
        data.decode(),
        object_pairs_hook=_object,
        parse_constant=_constant,
        parse_float=_float,
        parse_int=_safe_integer if safe_integers else int,
    )
    if b"\\ud" in data or b"\\uD" in data:
        json.dumps(value, ensure_ascii=False).encode()
    return value


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members: dict[str, Any] = {}
    for key, value in pairs:
        if key in members:
            raise ValueError(f"the key {key[:80]!r} is given twice; keep one")
        members[key] = value
    return members


_FOREIGN = json.JSONDecoder(object_pairs_hook=_object)


def _constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON number")


def _float(text: str) -> float:
    value = float(text)
    if math.isinf(value):
        raise ValueError(f"the number {text[:40]} is too large")
    return value


def _safe_integer(text: str) -> int:
    value = int(text)
    if abs(value) > MAX_SAFE_INTEGER:
        raise ValueError(f"the integer {text[:40]} lies outside ±(2^53-1)")
    return value


def _check_depth(value: object) -> None:
    level = [value]
    for _ in range(MAX_DEPTH):
        level = [child for item in level for child in _children(item)]
        if not level:
            return
    if any(isinstance(item, dict | list) for item in level):
        raise RecursionError


def _children(value: object) -> Iterable[object]:
    if isinstance(value, dict):
        return cast("dict[str, object]", value).values()
    return cast("list[object]", value) if isinstance(value, list) else ()


def require_finite(value: object) -> None:
    """Raise ValueError if NaN or an infinity stands anywhere in ``value``."""
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError(f"{value} is not a JSON number")
    for child in _children(value):
        require_finite(child)
