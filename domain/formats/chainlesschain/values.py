"""The value types of ChainlessChain's records."""

import re
from datetime import UTC, datetime
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field
from pydantic.alias_generators import to_camel

from ....ledger.format.model import Frozen
from ....ledger.format.strictjson import MAX_SAFE_INTEGER

_MAX_ID = 256
_ID = r"[a-z][a-z0-9]*([._:-][a-z0-9]+)*"


def _whole(value: object) -> object:
    # JavaScript has one kind of number, so 5.0 is the integer 5.
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _calendar_time(text: str) -> str:
    # JavaScript has a year 0 and Python has none; the calendar repeats every 400 years.
    datetime.fromisoformat(f"{2000 + int(text[:4]) % 400}{text[4:]}")
    return text


Digest = Annotated[str, Field(pattern=r"^sha256:[0-9a-f]{64}$")]
Id = Annotated[str, Field(max_length=_MAX_ID, pattern=f"^{_ID}$")]
ReceiptId = Annotated[
    str, Field(max_length=_MAX_ID, pattern=r"^[a-z][a-z0-9]*([._:@/-][a-z0-9]+)*$")
]
Int = Annotated[int, Field(ge=0, le=MAX_SAFE_INTEGER), BeforeValidator(_whole)]
Positive = Annotated[int, Field(ge=1, le=MAX_SAFE_INTEGER), BeforeValidator(_whole)]
Score = Annotated[int, Field(ge=0, le=10_000), BeforeValidator(_whole)]
"""Basis points."""
Time = Annotated[
    str,
    Field(pattern=r"^[0-9]{4}-[0-9]{2}-[0-9]{2}T([01][0-9]|2[0-3]):[0-9]{2}:[0-9]{2}\.[0-9]{3}Z$"),
    AfterValidator(_calendar_time),
]

Decision = Literal["accept", "reject", "unsafe"]
Disposition = Literal["accept", "reject", "unsafe", "rejected-budget"]
Status = Literal["succeeded", "failed", "aborted"]
Stage = Literal["broad", "broad-complete", "deep", "frozen"]
RoundStage = Literal["broad", "deep"]
Stop = Literal["budget-exhausted", "max-rounds", "consecutive-no-gain"]
Role = Literal["execution", "grader", "merge", "evaluator"]
ROLES: tuple[Role, ...] = ("execution", "grader", "merge", "evaluator")


def is_id(value: object) -> bool:
    """Say whether ``value`` is a string that may serve as an id."""
    return isinstance(value, str) and len(value) <= _MAX_ID and bool(re.fullmatch(_ID, value))


def time_text(moment: datetime) -> str:
    """Write a moment as a receipt does."""
    return moment.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


class CamelCaseRecord(Frozen):
    """A closed record whose fields are written in camel case."""

    model_config = ConfigDict(alias_generator=to_camel)


class Metrics(CamelCaseRecord):
    """An amount of each of the three budgets."""

    tokens: Int
    tool_calls: Int
    wall_clock_ms: Int

    @classmethod
    def of(cls, tokens: int = 0, tool_calls: int = 0, wall_clock_ms: int = 0) -> Self:
        """Make an amount without checking its range, so that sums never raise."""
        return cls.model_construct(
            tokens=tokens, tool_calls=tool_calls, wall_clock_ms=wall_clock_ms
        )

    @property
    def amounts(self) -> tuple[int, int, int]:
        """The tokens, tool calls and milliseconds, in that order."""
        return self.tokens, self.tool_calls, self.wall_clock_ms

    def __add__(self, other: "Metrics") -> "Metrics":
        return Metrics.of(*(a + b for a, b in self._pairs_with(other)))

    def less(self, used: "Metrics") -> "Metrics":
        """Return what is left, never below zero."""
        return Metrics.of(*(max(0, a - b) for a, b in self._pairs_with(used)))

    def exceeds(self, limits: "Metrics") -> bool:
        """Say whether any of the three amounts is above its limit."""
        return any(a > b for a, b in self._pairs_with(limits))

    def reaches(self, limits: "Metrics") -> bool:
        """Say whether any of the three amounts is at or above its limit."""
        return any(a >= b for a, b in self._pairs_with(limits))

    def _pairs_with(self, other: "Metrics") -> "zip[tuple[int, int]]":
        return zip(self.amounts, other.amounts, strict=True)

    def __str__(self) -> str:
        return f"{self.tokens} tokens, {self.tool_calls} tool calls and {self.wall_clock_ms} ms"
