"""The strict, frozen base of every record, and validation errors in plain words."""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from . import strictjson
from .errors import InputError

Sha256 = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
"""A SHA-256 digest in lower-case hex."""

Count = Annotated[int, Field(ge=0)]

_SHOWN_PROBLEMS = 5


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
            return cls.model_validate(value)
        except ValidationError as error:
            raise InputError(f"{place}: {describe(error, cls)}") from None

    @classmethod
    def from_json(cls, data: bytes, place: str) -> Self:
        """Like :meth:`parse`, from strict JSON."""
        return cls.parse(strictjson.loads(data, place), place)

    def plain(self) -> dict[str, Any]:
        """Return a copy as plain data, with every default filled in."""
        return self.model_dump(by_alias=True)


def describe(error: ValidationError, model: type[BaseModel]) -> str:
    """Say which fields are wrong and why. Values are left out, since they may be secret."""
    problems = [_problem(each, model) for each in error.errors(include_url=False)]
    more = len(problems) - _SHOWN_PROBLEMS
    return "; ".join(problems[:_SHOWN_PROBLEMS]) + (f"; and {more} more" if more > 0 else "")


def _problem(detail: Mapping[str, Any], model: type[BaseModel]) -> str:
    path = "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in detail["loc"]).lstrip(".")
    if detail["type"] == "missing":
        return f"{path} is missing"
    if detail["type"] == "extra_forbidden":
        close = get_close_matches(str(detail["loc"][-1]), _field_names(model), n=1)
        return f"{path} is not a known key" + (f" (did you mean {close[0]}?)" if close else "")
    if detail["type"] == "model_type":
        message = "should be an object"
    else:
        message = str(detail["msg"]).removeprefix("Value error, ").removeprefix("Input ")
    return f"{path}: {message}" if path else message


def _field_names(model: type[BaseModel]) -> list[str]:
    schema = model.model_json_schema()
    parts = [schema, *schema.get("$defs", {}).values()]
    return [name for part in parts for name in part.get("properties", {})]
