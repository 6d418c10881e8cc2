"""The field types and identities that the protocol's records are made of."""

from collections.abc import Hashable, Iterable
from itertools import pairwise
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from ...ledger.model import Frozen, Sha256


def distinct(values: Iterable[Hashable], what: str) -> None:
    """Fail a record's validation if a value repeats."""
    listed = list(values)
    if len(set(listed)) != len(listed):
        raise ValueError(f"{what} must be distinct")


def _ascending(digests: list[str]) -> list[str]:
    if any(first >= second for first, second in pairwise(digests)):
        raise ValueError("should ascend strictly")
    return digests


def _exactly(wanted: bool) -> AfterValidator:
    def check(value: bool) -> bool:
        if value is not wanted:
            raise ValueError(f"must be {str(wanted).lower()}")
        return value

    return AfterValidator(check)


Token = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_.:-]{0,127}$")]
Name = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_.-]{0,95}$")]
LongName = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_.-]{0,127}$")]
OptionId = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_.-]{0,255}$")]
NotBlank = Annotated[str, Field(pattern=r"\S")]
Positive = Annotated[int, Field(ge=1)]
One = Annotated[int, Field(ge=1, le=1)]
Yes = Annotated[bool, _exactly(True)]
No = Annotated[bool, _exactly(False)]
Ascending = Annotated[list[Sha256], AfterValidator(_ascending)]
CatalogVersion = Annotated[int, Field(ge=1, lt=2**64)]


class Record(Frozen):
    """A record that is hashed."""

    def record(self, *without: str) -> dict[str, Any]:
        """Return the fields as they were given: an absent optional one stays absent."""
        return self.model_dump(exclude_unset=True, exclude=set(without))


class Identity(Record):
    policy_id: Token
    policy_version: Positive
    definition_sha256: Sha256


class CatalogIdentity(Record):
    catalog_id: Name
    catalog_version: CatalogVersion
    definition_sha256: Sha256


class PhenotypePolicy(Record):
    policy_id: LongName
    policy_version: Positive


class Objective(Record):
    name: NotBlank
    goal: Literal["min", "max"]
