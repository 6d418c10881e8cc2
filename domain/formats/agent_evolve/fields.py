"""The field types and identities that the protocol's records are made of."""

from itertools import pairwise
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from ....ledger.format.model import Frozen, Sha256


def _ascending(digests: list[str]) -> list[str]:
    if any(first >= second for first, second in pairwise(digests)):
        raise ValueError("should ascend strictly")
    return digests


Token = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_.:-]{0,127}$")]
Name = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_.-]{0,95}$")]
LongName = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_.-]{0,127}$")]
OptionId = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_.-]{0,255}$")]
NotBlank = Annotated[str, Field(pattern=r"\S")]
Positive = Annotated[int, Field(ge=1)]
One = Annotated[int, Field(ge=1, le=1)]
Ascending = Annotated[list[Sha256], AfterValidator(_ascending)]
CatalogVersion = Annotated[int, Field(ge=1, lt=2**64)]


class HashedRecord(Frozen):
    """A record that is hashed."""

    def record(self, *without: str) -> dict[str, Any]:
        """Return the fields as they were given: an absent optional one stays absent."""
        return self.model_dump(exclude_unset=True, exclude=set(without))


class ComponentIdentity(HashedRecord):
    """The name, version and definition digest of a policy."""

    policy_id: Token
    policy_version: Positive
    definition_sha256: Sha256


class CatalogIdentity(HashedRecord):
    """The name, version and definition digest of a catalog of variations."""

    catalog_id: Name
    catalog_version: CatalogVersion
    definition_sha256: Sha256


class PhenotypePolicy(HashedRecord):
    """The name and version of the rule that gives a configuration its phenotype."""

    policy_id: LongName
    policy_version: Positive


class Objective(HashedRecord):
    """A score's name, and whether to minimise or maximise it."""

    name: NotBlank
    goal: Literal["min", "max"]
