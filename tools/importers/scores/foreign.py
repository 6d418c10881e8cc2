"""Reading other programs' JSON values, and cleaning them so that they are safe to sign."""

import json
import re
from collections.abc import Mapping
from hashlib import sha256
from typing import Any, cast
from unicodedata import normalize

from pydantic import ConfigDict

from ....domain.common.redaction import screen
from ....domain.run.printed import is_number
from ....domain.run.values import MAX_NAME, MAX_TASKS, Stated, stored
from ....ledger.errors import InputError
from ....ledger.format.model import Frozen

# The full screen is too slow for a million ids, and each shape that it knows has one of these.
_WORTH_SCREENING = re.compile(r"[:=]|\bsk-|eyJ|(?i:bearer)")
_URL_WITH_USER = re.compile(r"://[^/@\s]+@")


class Foreign(Frozen):
    """The fields that we read of another program's record, which may have any others."""

    model_config = ConfigDict(extra="ignore", allow_inf_nan=True)


def name_of(value: object) -> str:
    """Return an id or a setting as text. One too long, or like a credential, is digested."""
    text = str(value)
    if not text.isascii():
        # Names that look the same are the same, however their accents and spaces were typed.
        text = normalize("NFC", text.encode(errors="backslashreplace").decode())
        text = text.replace("\N{NO-BREAK SPACE}", " ")
    if len(text) > MAX_NAME or (_WORTH_SCREENING.search(text) and _holds_secret(text)):
        return f"sha256:{sha256(text.encode()).hexdigest()}"
    return text


def _holds_secret(text: str) -> bool:
    return bool(screen(text) or _URL_WITH_USER.search(text))


def settings_of(values: Mapping[str, object]) -> dict[str, str]:
    """Keep the values that are single and given, and not named as a credential is."""
    return {
        name_of(key): name_of(value)
        for key, value in values.items()
        if isinstance(value, str | int | float) and value != "" and not screen({key: None})
    }


def digest_of(value: object) -> str:
    """Return a digest of JSON data that ignores the order of members, and those that are null.

    Harnesses add optional fields from release to release, without changing a task.
    """
    return sha256(json.dumps(_without_nulls(value), sort_keys=True).encode()).hexdigest()


def members(value: object) -> dict[str, Any]:
    """Return a JSON object's members; none if the value is anything else."""
    return cast("dict[str, Any]", value) if isinstance(value, dict) else {}


def items(value: object) -> list[Any]:
    """Return a JSON list's items; none if the value is anything else."""
    return cast("list[Any]", value) if isinstance(value, list) else []


def objects(value: object, place: str) -> list[dict[str, Any]]:
    """Return a list of JSON objects; none for null. Raise InputError for anything else."""
    found = items(value)
    if value is not None and (found is not value or not all(type(each) is dict for each in found)):
        raise InputError(f"{place}: should be a list of objects; restore it from the harness")
    return found


def dig(value: object, *keys: str) -> Any:
    """Return what nested objects hold under these keys, or None."""
    for key in keys:
        value = members(value).get(key)
    return value


def count_of(value: object) -> int | None:
    """Return a JSON value that can be a count, and None for anything else."""
    return value if type(value) is int and 0 <= value <= MAX_TASKS else None


def id_of_text(text: object) -> str:
    """Return an id for a task that has only its text, which must stay out of the ledger."""
    return f"text:{digest_of(text)[:16]}"


def number(value: object) -> float | None:
    """Return a JSON number or boolean as a float, and None for anything else."""
    try:
        return float(value) if isinstance(value, int | float) else None
    except OverflowError:
        return None


def number_or_numeral(value: object) -> float | None:
    """Return a number as :func:`number` does, also if it was written as text."""
    if isinstance(value, str) and is_number(value) and not value.endswith("%"):
        return float(value)
    return number(value)


def written(value: object, records: int | None = None) -> Stated | None:
    """Return a number that a program wrote into its file, unless it is none or NaN."""
    exact = stored(number_or_numeral(value))
    if exact is None:
        return None
    return Stated(text=str(exact), by="file", rounded=False, records=records)


def _without_nulls(value: object) -> object:
    if inner := members(value):
        return {key: _without_nulls(each) for key, each in inner.items() if each is not None}
    return [_without_nulls(each) for each in items(value)] if items(value) else value
