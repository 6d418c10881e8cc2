"""A bundle: one stage of one selector, with the data that it is bound to.

Its hash is the digest of the document as written, so ``0`` and ``0.0`` give two bundles of one
model. Its identity is the card, the revision and that hash. There is no "latest".
"""

from dataclasses import dataclass
from typing import Any, Literal, Self

from pydantic import field_validator, model_validator

from .....ledger.errors import InputError
from .....ledger.format import strictjson
from .....ledger.format.model import Frozen, Sha256
from ....common.canonical import canonical, digest
from ..types import Segment, Text, Version1
from .choice import Selector
from .models import Guardrail, Model
from .values import MAX_FILE_BYTES, DiscoveryIdentity, Extractor, FeatureSchema, Representatives

Stage = Literal["fitted", "calibrated", "frozen"]
STAGES: tuple[Stage, ...] = ("fitted", "calibrated", "frozen")

PLAIN_FIT = "selector_fit"
GUARDRAIL_FIT = "cost_risk_guardrail_base_bundle"


class BundleIdentity(Frozen):
    """The selector card, revision and digest that name a bundle."""

    selector_id: Segment
    revision: Segment
    sha256: Sha256

    def __str__(self) -> str:
        return f"{self.selector_id}/{self.revision}"


class BaseBundle(BundleIdentity):
    """The bundle that a guardrail wraps."""

    stage: Stage
    model_hash: Sha256


class BundleLineage(Frozen):
    """What a bundle was fitted from: a discovery, its settings and any base bundle."""

    schema_version: Version1
    kind: Literal["selector_fit", "cost_risk_guardrail_base_bundle"]
    discovery: DiscoveryIdentity
    fit_config_sha256: Sha256
    base_selector_bundle: BaseBundle | None = None

    @field_validator("base_selector_bundle", mode="before")
    @classmethod
    def _absent_rather_than_null(cls, base: object) -> object:
        if base is None:
            raise ValueError("should be an object, or left out")
        return base


class BundleContent(Frozen):
    """A bundle's fields, with every number read as its type."""

    schema_version: Version1
    selector_card_id: Text
    stage: Stage
    revision: Segment
    model_payload: Model
    model_hash: Sha256
    extractor: Extractor
    feature_schema: FeatureSchema
    representative_by_family: Representatives
    training_table_sha256: Sha256
    split_provenance_hash: Sha256
    comparison_profile_hash: Sha256
    calibration_receipt: dict[str, Any]
    fit_lineage: BundleLineage | None = None

    @field_validator("fit_lineage", mode="before")
    @classmethod
    def _empty_is_absent(cls, lineage: object) -> object:
        if lineage is None:
            raise ValueError("should be an object, or left out")
        return None if lineage == {} else lineage

    @model_validator(mode="after")
    def _agrees_with_its_model(self) -> Self:
        model = self.model_payload
        if self.selector_card_id != model.card:
            raise ValueError(f"selector_card_id must be {model.card}, as the model is of that kind")
        if self.model_hash != model.sha256:
            raise ValueError("model_hash is not the hash of model_payload; one was changed")
        if model.payload.releases() not in (None, self.representative_by_family):
            raise ValueError("representative_by_family differs from the model's release_by_family")
        if (self.stage == "fitted") == bool(self.calibration_receipt):
            raise ValueError("calibration_receipt must be empty if, and only if, stage is fitted")
        if self.fit_lineage is not None:
            _check_lineage(self.fit_lineage, model.payload)
        return self


def _check_lineage(lineage: BundleLineage, selector: Selector) -> None:
    base = lineage.base_selector_bundle
    if not isinstance(selector, Guardrail):
        if lineage.kind != PLAIN_FIT or base is not None:
            raise ValueError("only a guardrail's fit_lineage may name a base bundle")
    elif lineage.kind != GUARDRAIL_FIT or base is None:
        raise ValueError("a guardrail's fit_lineage must name its base bundle")
    elif (base.selector_id, base.model_hash) != (
        selector.base_selector.card,
        selector.base_selector.sha256,
    ):
        raise ValueError("fit_lineage names a base model other than the one inside the guardrail")


@dataclass(frozen=True)
class Bundle:
    """A valid bundle. Make one with :meth:`parse` or :meth:`from_json`."""

    content: BundleContent
    document: dict[str, Any]
    """What the hash covers: the file's own spelling, without an empty ``fit_lineage``."""
    identity: BundleIdentity

    @classmethod
    def from_json(cls, data: bytes, place: str) -> "Bundle":
        """Read an untrusted file.

        Raises:
            InputError: It is too large, is not strict JSON, or is not a consistent bundle.
        """
        require_size(len(data), place)
        return cls.parse(strictjson.loads(data, place), place)

    @classmethod
    def parse(cls, value: Any, place: str) -> "Bundle":
        """Read a bundle from parsed JSON, or raise InputError."""
        content = BundleContent.parse(value, place)
        document = {key: each for key, each in value.items() if key != "fit_lineage" or each}
        identity = BundleIdentity(
            selector_id=content.selector_card_id, revision=content.revision, sha256=digest(document)
        )
        return cls(content, document, identity)

    def to_json(self) -> bytes:
        """Return the file as a store holds it."""
        return canonical(self.document) + b"\n"

    def changed(self, **fields: object) -> "Bundle":
        """Return a new bundle with these fields replaced, checked like any other."""
        return Bundle.parse(self.document | fields, "the new bundle")

    @property
    def sha256(self) -> str:
        """The digest of the bundle's document."""
        return self.identity.sha256

    @property
    def stage(self) -> Stage:
        """Whether the selector is fitted, calibrated or frozen."""
        return self.content.stage

    @property
    def model(self) -> Model:
        """The stored model, with its kind."""
        return self.content.model_payload

    @property
    def selector(self) -> Selector:
        """The model's payload, which makes the decisions."""
        return self.model.payload

    @property
    def discovery(self) -> DiscoveryIdentity | None:
        """The freeze that it was fitted on, if it says."""
        lineage = self.content.fit_lineage
        return lineage.discovery if lineage else None

    @property
    def base(self) -> BaseBundle | None:
        """The bundle that it wraps, if it is a guardrail that says so."""
        lineage = self.content.fit_lineage
        return lineage.base_selector_bundle if lineage else None


def require_size(size: int, place: str) -> None:
    """Raise InputError if a selector or policy file of ``size`` bytes is too large."""
    if size > MAX_FILE_BYTES:
        raise InputError(f"{place}: larger than 32 MiB, the limit for a selector or policy file")
