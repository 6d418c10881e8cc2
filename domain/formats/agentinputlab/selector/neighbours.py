"""The nearest-neighbours selector, which keeps its training rows."""

from collections.abc import Iterator
from functools import cached_property
from itertools import islice, takewhile
from math import fsum, sqrt
from operator import itemgetter
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from .....ledger.format.model import Frozen
from ....common.arithmetic import mean
from ....common.canonical import digest
from ..types import CoreFamily
from .choice import Gains
from .linear import Gated
from .values import FEATURE_COUNT, AtLeastOne, Features, Positive

_SAME_POINT = 1e-12


class TrainingRow(Frozen):
    """One training task: its features, and the gain of each family on it."""

    feature_vector: Annotated[
        list[float], Field(min_length=FEATURE_COUNT, max_length=FEATURE_COUNT)
    ]
    gains: Annotated[dict[CoreFamily, float], Field(min_length=1)]

    @cached_property
    def row_hash(self) -> str:
        """The row's digest, which also breaks ties in distance."""
        return digest(self.plain())


class Neighbours(Gated):
    """Weighs the gains of the ``k`` nearest training tasks by inverse distance."""

    training_rows: Annotated[list[TrainingRow], Field(min_length=1)]
    k: AtLeastOne
    distance_power: Positive

    @model_validator(mode="after")
    def _every_family_has_a_row(self) -> Self:
        seen = {family for row in self.training_rows for family in row.gains}
        if unseen := sorted(self.release_by_family.keys() - seen):
            raise ValueError(f"no training row has a gain for {unseen[0]}")
        return self

    def gains(self, features: Features) -> Gains:
        rows = [
            (_distance(features, row.feature_vector), row.row_hash, row.gains)
            for row in self.training_rows
        ]
        rows.sort(key=itemgetter(0, 1))
        return {
            family: self._gain((d, gains[family]) for d, _, gains in rows if family in gains)
            for family in self.release_by_family
        }

    def _gain(self, nearest: Iterator[tuple[float, float]]) -> float:
        first = next(nearest)
        if first[0] <= _SAME_POINT:
            same = first, *takewhile(lambda each: each[0] <= _SAME_POINT, nearest)
            return mean([gain for _, gain in same])
        chosen = first, *islice(nearest, min(self.k, len(self.training_rows)) - 1)
        weighted = [(1.0 / distance**self.distance_power, gain) for distance, gain in chosen]
        return fsum(w * gain for w, gain in weighted) / fsum(w for w, _ in weighted)

    def hashed(self) -> dict[str, Any]:
        rows = [{**row.plain(), "row_hash": row.row_hash} for row in self.training_rows]
        return {**self.plain(), "selector": "knn_utility", "training_rows": rows}


def _distance(one: Features, other: Features) -> float:
    # Not math.dist, which rounds differently and so could order near ties differently.
    return sqrt(fsum([(a - b) ** 2 for a, b in zip(one, other, strict=True)]))
