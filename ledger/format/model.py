"""The strict, frozen base of every record, and validation errors in plain words."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache
from typing import Annotated, Any, NamedTuple, Self, TypeVar, cast

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ..errors import InputError
from . import strictjson

T = TypeVar("T")

_SHOWN_PROBLEMS = 5
_PATTERN_WORDS: dict[str, str] = {}


def in_words(pattern: str, words: str) -> str:
    """Return ``pattern``, and have errors say "should be ``words``" instead of quoting it."""
    _PATTERN_WORDS[pattern] = words
    return pattern


Sha256 = Annotated[str, Field(pattern=in_words(r"^[0-9a-f]{64}$", "64 lower-case hex digits"))]
"""A SHA-256 digest in lower-case hex."""

Count = Annotated[int, Field(ge=0)]


@dataclass(frozen=True)
class Addition:
    """What :func:`added` knows of a field. Pydantic calls it to ask whether to leave that out."""

    default: object
    schema: int

    def __call__(self, value: object) -> bool:
        return value == self.default


def added(default: T, *, schema: int) -> T:
    """Declare a field that is added to a record after the record was released.

        criteria: list[Criterion] = added([], schema=2)

    While the field has its default, it is left out of ``plain()`` and so of every digest, however
    deep the record lies in another. ``schema`` is the first schema of the event that carries the
    record in which the field may be used. It must be one that no earlier release knows.
    """
    return Field(default=default, exclude_if=Addition(default, schema))


class AddedField(NamedTuple):
    """A field that was declared with :func:`added`, and that a record was given a value for."""

    name: str
    schema: int
    is_default: bool


def added_fields(value: object) -> Iterator[AddedField]:
    """Yield the added fields that were given in a record, or in any record inside it."""
    members: Iterable[object] = ()
    if isinstance(value, BaseModel):
        fields = _additions(type(value))
        members = [getattr(value, name) for name in fields]
        for name, addition in fields.items():
            if addition is not None and name in value.model_fields_set:
                yield AddedField(name, addition.schema, addition(getattr(value, name)))
    elif isinstance(value, dict):
        members = cast("dict[object, object]", value).values()
    elif isinstance(value, list | tuple):
        members = cast("Iterable[object]", value)
    for member in members:
        if member is not None and not isinstance(member, (str, int, float)):
            yield from added_fields(member)


@cache
def _additions(model: type[BaseModel]) -> dict[str, Addition | None]:
    """Return each field's name, with what :func:`added` knows of it, if anything."""
    marks = {name: field.exclude_if for name, field in model.model_fields.items()}
    return {name: mark if isinstance(mark, Addition) else None for name, mark in marks.items()}


class Frozen(BaseModel):
    """A closed record: no unknown field, no coercion, no NaN, no change after it is made."""

    model_config = ConfigDict(
        frozen=True, strict=True, extra="forbid", allow_inf_nan=False, defer_build=True
    )

    @classmethod
    def parse(cls, value: object, place: str) -> Self:
        """Validate plain data.

        Raises:
            InputError: Names ``place``, and each field that is wrong.
        """
        try:
            # This is what `model_validate` calls, without the options that it passes along.
            return cls.__pydantic_validator__.validate_python(value)
        except ValidationError as error:
            raise InputError(f"{place}: {describe(error, cls)}") from None

    @classmethod
    def from_json(cls, data: bytes, place: str) -> Self:
        """Like :meth:`parse`, from strict JSON."""
        return cls.parse(strictjson.loads(data, place), place)

    def plain(self) -> dict[str, Any]:
        """Return a copy as plain data, with the defaults of all but :func:`added` fields."""
        return self.__pydantic_serializer__.to_python(self, by_alias=True)


def describe(error: ValidationError, model: type[BaseModel]) -> str:
    """Say which fields are wrong and why. Values are left out, since they may be secret."""
    problems = [_problem(each, model) for each in error.errors(include_url=False)[:_SHOWN_PROBLEMS]]
    more = error.error_count() - _SHOWN_PROBLEMS
    if more > 0:
        problems.append(f"and {more} more")
    return "; ".join(problems)


def _problem(detail: Mapping[str, Any], model: type[BaseModel]) -> str:
    path = "".join(map(_path_step, detail["loc"])).lstrip(".")
    if detail["type"] == "missing":
        return f"{path} is missing"
    if detail["type"] == "extra_forbidden":
        close = _nearest_key([p for p in detail["loc"] if isinstance(p, str)], model)
        if close:
            return f"{path} is not a known key (did you mean {close}?)"
        return f"{path} is not a known key"
    if detail["type"] == "model_type":
        message = "should be an object"
    elif detail["type"] == "list_type":
        message = "should be a list, in [ ]"
    elif words := _PATTERN_WORDS.get(detail.get("ctx", {}).get("pattern")):
        message = f"should be {words}"
    else:
        message = str(detail["msg"]).removeprefix("Value error, ").removeprefix("Input ")
    if not path:
        return message
    return f"{path}: {message}"


def _path_step(step: int | str) -> str:
    if isinstance(step, int):
        return f"[{step}]"
    return f".{step}"


def _nearest_key(typed: list[str], model: type[BaseModel]) -> str | None:
    """Suggest a key: by its name if it belongs where the typo stands, and else by its path."""
    schema = model.model_json_schema()
    keys = [key for key in _keys(schema, schema.get("$defs", {})) if key != typed]
    for name in get_close_matches("".join(typed[-1:]), {key[-1] for key in keys}, n=1):
        if [*typed[:-1], name] in keys:
            return name
        key = min((key for key in keys if key[-1] == name), key=len)
        if len(key) == 1:
            return f"{name}, at the top level"
        return ".".join(key)
    return None


def _keys(schema: dict[str, Any], definitions: dict[str, Any]) -> Iterator[list[str]]:
    """Yield the path of each key that a JSON Schema names."""
    if (name := schema.get("$ref", "").rpartition("/")[2]) in definitions:
        # A definition is not entered twice on one path, since it may refer to itself.
        rest = {key: each for key, each in definitions.items() if key != name}
        yield from _keys(definitions[name], rest)
    for name, inner in schema.get("properties", {}).items():
        yield [name]
        yield from ([name, *key] for key in _keys(inner, definitions))
    choices = (*schema.get("anyOf", ()), *schema.get("oneOf", ()))
    for inner in (schema.get("items", {}), schema.get("additionalProperties", {}), *choices):
        if inner and not isinstance(inner, bool):
            yield from _keys(inner, definitions)
