"""The training table: per task, five features and what each family came to."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Self

from pydantic import Field, model_validator

from .....ledger.format.model import Frozen, Sha256
from ....common.arithmetic import mean
from ....common.canonical import digest
from ..features import FEATURE_NAMES
from ..types import CoreFamily, Text
from .linear import Modelled
from .values import NO_OP, NonNegative, Representatives, Share, Split


class TrainingExample(Frozen):
    """One task under one model, averaged over seeds. Ineligible families are left out."""

    example_id: Text
    features: dict[str, Share]
    split: Split
    utilities: dict[Modelled, float]
    costs: dict[CoreFamily, NonNegative]
    risks: dict[CoreFamily, Share]

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if set(self.features) != set(FEATURE_NAMES):
            raise ValueError(f"features must be exactly {', '.join(FEATURE_NAMES)}")
        if set(self.utilities) != {NO_OP, *self.costs} or set(self.costs) != set(self.risks):
            raise ValueError("costs and risks must have the families of utilities, but for no_op")
        return self

    @property
    def vector(self) -> list[float]:
        """The features in vector order."""
        return [self.features[name] for name in FEATURE_NAMES]

    @property
    def gains(self) -> dict[CoreFamily, float]:
        """Each family's utility minus the baseline's."""
        return {family: self.utilities[family] - self.utilities[NO_OP] for family in self.costs}


class SplitDigests(Frozen):
    """The digests that commit to the groups of each split."""

    train: Sha256
    calibration: Sha256

    @property
    def provenance(self) -> str:
        """One digest of both splits."""
        return digest({"group_split_digests": self.plain()})


class TrainingTable(Frozen):
    """The examples that selectors are fitted and calibrated on, and their provenance."""

    examples: Annotated[list[TrainingExample], Field(min_length=1)]
    representative_by_family: Representatives
    group_split_digests: SplitDigests
    extractor_id: Text
    extractor_revision: Text
    feature_table_sha256: Sha256
    outcome_table_sha256: Sha256
    utility_definition_sha256: Sha256
    table_hash: Sha256

    def of(self, split: Split) -> list[TrainingExample]:
        """Return the examples of one split."""
        return [example for example in self.examples if example.split == split]

    def mean_utility(self, family: Modelled, split: Split) -> float | None:
        """Return a family's mean utility in a split, or None if it has no result there."""
        values = [each.utilities[family] for each in self.of(split) if family in each.utilities]
        return mean(values) if values else None


def split_commitment(split: str, groups: Iterable[str]) -> str:
    """Return the digest that commits to the groups of a split."""
    return digest({"split": split, "group_ids": sorted(groups)})


def with_digest(name: str, fields: Mapping[str, object]) -> dict[str, object]:
    """Return ``fields``, and their digest under ``name``."""
    return {**fields, name: digest(fields)}
