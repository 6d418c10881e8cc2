"""A parent's sealed list of variations, and which of them are still worth evaluating.

With ``frame`` and the typed encoding of :mod:`.values`, and digests as their 32 bytes::

    option    frame(id) parent-digest frame(child) frame(family) frame(description)
              count (frame(key) frame(value))...
    contract  frame(catalog id) version catalog-digest frame(parent) count option-identity...

A *phenotype* is a digest that is equal for configurations that would evaluate alike.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from ....ledger.format.model import Sha256
from .fields import Ascending, CatalogIdentity, HashedRecord, Name, One, OptionId, PhenotypePolicy
from .values import TypedObject, encode, frame, labelled_digest, record_digest, typed_digest, u64

MAX_OPTIONS = 1024
WHOLE_CONFIGURATION = PhenotypePolicy(policy_id="typed_configuration_phenotype", policy_version=1)
"""The default policy: a configuration's phenotype is its typed digest."""

_ELIGIBILITY = "55dbd6edd4b906389d35ca1ccc62c14ae83d1a5551aa98471875b54b83310634"
_ELIGIBLE = CatalogIdentity(
    catalog_id="eligible_finite_variation", catalog_version=1, definition_sha256=_ELIGIBILITY
)


def _printable(text: str) -> str:
    if not (text and text.isascii() and text.isprintable() and text == text.strip()):
        raise ValueError("should be one line of printable ASCII, with no space at either end")
    return text


_Printable = AfterValidator(_printable)


class OptionLabel(HashedRecord):
    """All that a model is shown of an option."""

    option_id: OptionId
    family: Name
    description: Annotated[str, Field(max_length=2048), _Printable]
    metadata: Annotated[
        dict[Name, Annotated[str, Field(max_length=4096), _Printable]], Field(max_length=64)
    ]


class VariationOption(OptionLabel):
    """An option, with the child configuration that choosing it gives."""

    child: TypedObject

    def identity(self, parent_sha256: str) -> str:
        """Return the digest of this option for the parent with this digest."""
        pairs = sorted(self.metadata.items())
        return labelled_digest(
            "finite-variation-option",
            frame(self.option_id.encode()),
            bytes.fromhex(parent_sha256),
            frame(encode(self.child)),
            frame(self.family.encode()),
            frame(self.description.encode()),
            u64(len(pairs)),
            *(frame(text.encode()) for pair in pairs for text in pair),
        )


class OptionPhenotype(HashedRecord):
    """An option, and the phenotype of its child."""

    option_id: OptionId
    option_identity_sha256: Sha256
    phenotype_identity_sha256: Sha256


class Eligibility(HashedRecord):
    """The receipt of one decision: which options are eligible, known, or aliases."""

    schema_version: One
    policy_id: Literal["outcome_blind_phenotype_exclusion"]
    policy_version: One
    policy_definition_sha256: Annotated[str, Field(pattern=f"^{_ELIGIBILITY}$")]
    base_contract_identity_sha256: Sha256
    eligible_contract_identity_sha256: Sha256
    known_phenotype_sha256s: Ascending
    option_phenotypes: list[OptionPhenotype]
    eligible_option_ids: list[OptionId]
    known_excluded_option_ids: list[OptionId]
    alias_excluded_option_ids: list[OptionId]
    receipt_sha256: Sha256

    def digest(self) -> str:
        """Compute what ``receipt_sha256`` should be."""
        return record_digest("finite-variation-eligibility", self.record("receipt_sha256"))


@dataclass(frozen=True)
class Contract:
    """One catalog's options for one parent, in catalog order."""

    catalog: CatalogIdentity
    parent: dict[str, Any]
    options: Sequence[VariationOption]

    @cached_property
    def parent_sha256(self) -> str:
        """The typed digest of the parent's configuration."""
        return typed_digest(self.parent)

    @cached_property
    def option_identities(self) -> list[str]:
        """The digest of each option, in catalog order."""
        return [option.identity(self.parent_sha256) for option in self.options]

    @cached_property
    def child_digests(self) -> list[str]:
        """The typed digest of each option's child, in catalog order."""
        return [typed_digest(option.child) for option in self.options]

    @cached_property
    def identity(self) -> str:
        """The digest of the whole contract."""
        return self._identity(self.catalog, self.option_identities)

    def faults(self) -> Iterator[str]:
        """Say what keeps this list from being a contract."""
        if not 1 <= len(self.options) <= MAX_OPTIONS:
            yield f"it has {len(self.options)} options, and must have 1 to {MAX_OPTIONS}"
        ids: set[str] = set()
        makers: dict[str, str] = {}
        for option, child in zip(self.options, self.child_digests, strict=True):
            name = option.option_id
            if name in ids:
                yield f"the option id {name} is used twice"
            if child == self.parent_sha256:
                yield f"option {name} leaves its parent unchanged"
            elif child in makers:
                yield f"options {makers[child]} and {name} give the same child"
            ids.add(name)
            makers.setdefault(child, name)

    def decide(self, phenotypes: Sequence[str], known: Collection[str]) -> Eligibility:
        """Sort the options by their ``phenotypes``, blind to every score.

        The eligible group may come out empty; the caller refuses that.
        """
        excluded = frozenset(known)
        listed = [
            OptionPhenotype(
                option_id=option.option_id,
                option_identity_sha256=identity,
                phenotype_identity_sha256=phenotype,
            )
            for option, identity, phenotype in zip(
                self.options, self.option_identities, phenotypes, strict=True
            )
        ]
        eligible: dict[str, OptionPhenotype] = {}
        known_ids: list[str] = []
        alias_ids: list[str] = []
        for each in listed:
            if each.phenotype_identity_sha256 in excluded:
                known_ids.append(each.option_id)
            elif each.phenotype_identity_sha256 in eligible:
                alias_ids.append(each.option_id)
            else:
                eligible[each.phenotype_identity_sha256] = each
        identities = [each.option_identity_sha256 for each in eligible.values()]
        receipt = Eligibility(
            schema_version=1,
            policy_id="outcome_blind_phenotype_exclusion",
            policy_version=1,
            policy_definition_sha256=_ELIGIBILITY,
            base_contract_identity_sha256=self.identity,
            eligible_contract_identity_sha256=self._identity(_ELIGIBLE, identities),
            known_phenotype_sha256s=sorted(excluded),
            option_phenotypes=listed,
            eligible_option_ids=[each.option_id for each in eligible.values()],
            known_excluded_option_ids=known_ids,
            alias_excluded_option_ids=alias_ids,
            receipt_sha256="0" * 64,
        )
        return receipt.model_copy(update={"receipt_sha256": receipt.digest()})

    def _identity(self, catalog: CatalogIdentity, option_identities: Sequence[str]) -> str:
        return labelled_digest(
            "finite-variation-contract",
            frame(catalog.catalog_id.encode()),
            u64(catalog.catalog_version),
            bytes.fromhex(catalog.definition_sha256),
            frame(encode(self.parent)),
            u64(len(option_identities)),
            *map(bytes.fromhex, option_identities),
        )
