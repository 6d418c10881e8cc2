"""Blank credentials in a record's free text. The writer does this to every fact before it signs.

Every string counts as free text, at any depth, except:

- one that is marked ``Verbatim``, such as a task's id or a value that a rule recomputes;
- one that a pattern or a ``Literal`` keeps from holding ``<redacted>``, such as a digest;
- the keys of a mapping, which are names.

This is no rule: an audit accepts the text of an event as it was signed.
"""

import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, Literal, NamedTuple, TypeVar, cast, get_args, get_origin

from pydantic import BaseModel, Field, TypeAdapter, ValidationError
from pydantic.fields import FieldInfo

from .credentials import MAX_MESSAGE, REDACTED, blank_all, escape_surrogates, names_a_secret

M = TypeVar("M", bound=BaseModel)

_NO_TEXT = (bool, int, float, type(None))


@dataclass(frozen=True)
class _Mark:
    name: str


Verbatim = _Mark("verbatim")
"""Marks a field that is signed exactly as it is given: ``Annotated[str, Verbatim]``."""

_SHORTENED = _Mark("shortened")
Message = Annotated[str, _SHORTENED]
"""A reason or an error's text. It is cut and escaped as needed, so it can always be recorded."""


class _TextField(NamedTuple):
    limit: int
    """The most characters that a string in it may have."""
    is_message: bool


def screened(record: M) -> M:
    """Return ``record`` with the credentials in its free text blanked, or itself if it has none."""
    changes: dict[str, object] = {}
    for name, field in _text_fields(type(record)).items():
        value = getattr(record, name)
        clean = _screen(value, name, field)
        if clean is not value and clean != value:
            changes[name] = clean
    if not changes:
        return record
    return record.model_copy(update=changes)


def _screen(value: object, name: str, field: _TextField) -> object:
    if isinstance(value, str):
        return _screen_text(value, name, field)
    if isinstance(value, BaseModel):
        return screened(value)
    if isinstance(value, Mapping):
        members = cast("Mapping[object, object]", value)
        return {key: _screen(member, str(key), field) for key, member in members.items()}
    if isinstance(value, list):
        return [_screen(member, name, field) for member in cast("list[object]", value)]
    if isinstance(value, tuple):
        return tuple(_screen(member, name, field) for member in cast("tuple[object, ...]", value))
    return value


def _screen_text(text: str, name: str, field: _TextField) -> str:
    if text and names_a_secret(name):
        return REDACTED[: field.limit]
    clean = blank_all(text)
    if field.is_message:
        return escape_surrogates(clean)[: min(field.limit, MAX_MESSAGE)]
    # The marker can be longer than the secret, and must not take a text past its limit.
    return clean[: field.limit]


@cache
def _text_fields(model: type[BaseModel]) -> dict[str, _TextField]:
    """Return the fields that can hold free text. Most events have none, and so cost nothing."""
    fields: dict[str, _TextField] = {}
    for name, field in model.model_fields.items():
        if found := list(_text_in(field.annotation, field.metadata)):
            fields[name] = min(found)
    return fields


def _text_in(annotation: object, marks: list[Any]) -> Iterator[_TextField]:
    """Yield each part of a type that can hold free text, given the marks on the whole of it."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        yield from _text_in(arguments[0], [*marks, *_flattened(arguments[1:])])
        return
    if origin is Literal or annotation in (*_NO_TEXT, Ellipsis) or any(map(_keeps_as_is, marks)):
        return
    if origin is None:
        limits = [getattr(mark, "max_length", None) for mark in marks]
        limit = min((each for each in limits if each is not None), default=sys.maxsize)
        yield _TextField(limit, _SHORTENED in marks)
    elif isinstance(origin, type) and issubclass(origin, Mapping):
        yield from _text_in(arguments[-1], [])
    elif type(None) in arguments:
        # The marks on an optional value are those of the value, unlike the marks on a list.
        for argument in arguments:
            yield from _text_in(argument, marks)
    else:
        for argument in arguments:
            yield from _text_in(argument, [])


def _flattened(marks: tuple[Any, ...]) -> Iterator[Any]:
    for mark in marks:
        if isinstance(mark, FieldInfo):
            yield from mark.metadata
        else:
            yield mark


def _keeps_as_is(mark: object) -> bool:
    pattern = getattr(mark, "pattern", None)
    if pattern is None:
        return mark is Verbatim
    return not _allows_the_marker(pattern)


@cache
def _allows_the_marker(pattern: str) -> bool:
    try:
        TypeAdapter[str](Annotated[str, Field(pattern=pattern)]).validate_python(REDACTED)
    except ValidationError:
        return False
    return True
