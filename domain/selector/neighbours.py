"""The nearest-neighbours selector, which keeps its training rows."""

from functools import cached_property
from math import fsum, sqrt
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from ...ledger.model import Frozen
from ..arena.types import CoreFamily
from ..common.arithmetic import mean
from ..common.canonical import digest
from .choice import Gains
from .linear import Gated
from .values import FEATURE_COUNT, AtLeastOne, Features, Positive

_SAME_POINT = 1e-12


class Row(Frozen):
    feature_vector: Annotated[
        list[float], Field(min_length=FEATURE_COUNT, max_length=FEATURE_COUNT)
    ]
    gains: Annotated[dict[CoreFamily, float], Field(min_length=1)]

    @cached_property
    def row_hash(self) -> str:
        return digest(self.plain())

    def distance(self, features: Features) -> float:
        return sqrt(fsum((x - r) ** 2 for x, r in zip(features, self.feature_vector, strict=True)))


class Neighbours(Gated):
    """Weighs the gains of the ``k`` nearest training tasks by inverse distance."""

    training_rows: Annotated[list[Row], Field(min_length=1)]
    k: AtLeastOne
    distance_power: Positive

    @model_validator(mode="after")
    def _every_family_has_a_row(self) -> Self:
        seen = {family for row in self.training_rows for family in row.gains}
        if unseen := sorted(self.release_by_family.keys() - seen):
            raise ValueError(f"no training row has a gain for {unseen[0]}")
        return self

    def gains(self, features: Features) -> Gains:
        nearest = sorted(
            ((row.distance(features), row) for row in self.training_rows),
            key=lambda each: (each[0], each[1].row_hash),
        )
        return {
            family: self._gain(
                [(d, row.gains[family]) for d, row in nearest if family in row.gains]
            )
            for family in self.release_by_family
        }

    def _gain(self, nearest: list[tuple[float, float]]) -> float:
        if nearest[0][0] <= _SAME_POINT:
            return mean([gain for distance, gain in nearest if distance <= _SAME_POINT])
        weighted = [(1.0 / d**self.distance_power, gain) for d, gain in nearest[: self.k]]
        return fsum(w * gain for w, gain in weighted) / fsum(w for w, _ in weighted)

    def hashed(self) -> dict[str, Any]:
        rows = [{**row.plain(), "row_hash": row.row_hash} for row in self.training_rows]
        return {**self.plain(), "selector": "knn_utility", "training_rows": rows}
