"""Gradient-boosted trees, kept as plain arrays so that deciding needs no scikit-learn."""

from collections.abc import Mapping
from math import fsum
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from .....ledger.format.model import Frozen, Sha256
from ..types import Text
from .choice import Choice, Eligible, Gains, Selector, choose_by_gain
from .linear import Modelled, over_baseline, require_models
from .values import FEATURE_COUNT, AtLeastOne, Features, NonNegative, Positive, Representatives

_NO_CHILD = -1
_NO_FEATURE = -2


class DecisionTree(Frozen):
    """Five arrays with one entry per node. Node 0 is the root."""

    children_left: Annotated[list[int], Field(min_length=1)]
    children_right: list[int]
    features: list[int]
    thresholds: list[float]
    values: list[float]

    @model_validator(mode="after")
    def _is_a_tree(self) -> Self:
        size = len(self.children_left)
        arrays = (self.children_right, self.features, self.thresholds, self.values)
        if any(len(array) != size for array in arrays):
            raise ValueError("the five arrays of a tree must have one length")
        children: list[int] = []
        nodes = zip(self.children_left, self.children_right, self.features, strict=True)
        for node, (left, right, feature) in enumerate(nodes):
            if (left, right, feature) == (_NO_CHILD, _NO_CHILD, _NO_FEATURE):
                continue
            # Children come after their parent, so every walk ends.
            if not (node < left < size and node < right < size):
                raise ValueError(f"the children of node {node} must be later nodes of its tree")
            if not 0 <= feature < FEATURE_COUNT:
                raise ValueError(f"node {node} must test a feature from 0 to {FEATURE_COUNT - 1}")
            children += left, right
        if sorted(children) != list(range(1, size)):
            raise ValueError("every node but the first must have exactly one parent")
        return self

    def leaf(self, features: Features) -> float:
        """Return the value of the leaf that these features lead to."""
        node = 0
        while self.children_left[node] != _NO_CHILD:
            if features[self.features[node]] <= self.thresholds[node]:
                node = self.children_left[node]
            else:
                node = self.children_right[node]
        return self.values[node]


class Ensemble(Frozen):
    """The boosted trees that predict one family's outcome."""

    initial_value: float
    learning_rate: Positive
    trees: list[DecisionTree]

    def outcome(self, features: Features) -> float:
        """Predict the outcome for a task with these features."""
        return self.initial_value + self.learning_rate * fsum(t.leaf(features) for t in self.trees)


class TreeSettings(Frozen):
    """The settings with which the trees were fitted."""

    sklearn_version: Text
    n_estimators: AtLeastOne
    max_depth: AtLeastOne
    min_samples_leaf: AtLeastOne
    random_state: int


class Abstention(Frozen):
    """The gain and the lead that a family must exceed to be chosen."""

    min_gain: float
    margin: NonNegative


class TreeProvenance(Frozen):
    """The number and the digest of the examples that the trees were fitted on."""

    train_id_set_digest: Sha256
    train_example_count: AtLeastOne


class BoostedTLearner(Selector):
    """One ensemble for the outcome of each family, and one for the baseline."""

    schema_version: Annotated[int, Field(ge=2, le=2)]
    selector_kind: Literal["gbdt_t_learner"]
    outcome_models: dict[Modelled, Ensemble]
    release_by_family: Representatives
    fit: TreeSettings
    abstention: Abstention
    provenance: TreeProvenance

    @model_validator(mode="after")
    def _one_ensemble_per_family(self) -> Self:
        require_models("outcome_models", self.outcome_models, self.release_by_family)
        for family, ensemble in self.outcome_models.items():
            if len(ensemble.trees) != self.fit.n_estimators:
                raise ValueError(f"outcome_models.{family} must have n_estimators trees")
        return self

    def gains(self, features: Features) -> Gains:
        return over_baseline({f: each.outcome(features) for f, each in self.outcome_models.items()})

    def choose(self, gains: Gains, eligible: Eligible) -> Choice:
        gates = self.abstention
        return choose_by_gain(gains, eligible, self.release_by_family, gates.min_gain, gates.margin)

    def hashed(self) -> dict[str, Any]:
        return self.plain()

    def thresholds(self) -> dict[str, float]:
        return self.abstention.plain()

    def with_thresholds(self, thresholds: Mapping[str, float]) -> Selector:
        return self.model_copy(update={"abstention": Abstention(**thresholds)})
