"""The rule and the three linear selectors."""

from collections.abc import Collection, Sequence
from math import exp, fsum
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from ..features import FEATURE_BY_FAMILY
from ..types import CoreFamily
from .choice import Choice, Eligible, Gains, Selector, abstain, choose_by_gain, rank
from .values import (
    FEATURE_COUNT,
    NO_OP,
    AtLeastOne,
    Features,
    NonNegative,
    Positive,
    Representatives,
    Share,
)

Weights = Annotated[list[float], Field(min_length=FEATURE_COUNT + 1, max_length=FEATURE_COUNT + 1)]
"""The intercept, then one weight per feature."""

Modelled = Literal[CoreFamily, "no_op"]


class RuleSelector(Selector):
    """Picks the family whose feature is highest. Its scores are features, and not gains."""

    threshold: Share
    margin: NonNegative

    def gains(self, features: Features) -> Gains:
        return dict(zip(FEATURE_BY_FAMILY, features, strict=True))

    def choose(self, gains: Gains, eligible: Eligible) -> Choice:
        leader = rank(gains, eligible)
        if leader is None:
            return abstain("no family is eligible", gains)
        family, best, lead = leader
        if best < self.threshold:
            return abstain(f"the score of {family} is below the threshold", gains)
        if lead <= self.margin:
            return abstain(f"the lead of {family} is not above the margin", gains)
        return Choice(family, None, best, f"{family} has the highest score", gains)

    def hashed(self) -> dict[str, Any]:
        return {**self.plain(), "selector": "rule"}

    def thresholds(self) -> dict[str, float]:
        return {"threshold": self.threshold, "margin": self.margin}


class Gated(Selector):
    """A selector that abstains unless its best gain is large enough, and leads by enough."""

    release_by_family: Representatives
    min_gain: float
    margin: NonNegative

    def choose(self, gains: Gains, eligible: Eligible) -> Choice:
        return choose_by_gain(gains, eligible, self.release_by_family, self.min_gain, self.margin)

    def thresholds(self) -> dict[str, float]:
        return {"min_gain": self.min_gain, "margin": self.margin}


class RidgeUtility(Gated):
    """One linear model of the gain per family."""

    coefficients: Annotated[dict[CoreFamily, Weights], Field(min_length=1)]

    @model_validator(mode="after")
    def _families_have_releases(self) -> Self:
        if stray := sorted(self.coefficients.keys() - self.release_by_family.keys()):
            raise ValueError(f"coefficients has {stray[0]}, which release_by_family lacks")
        return self

    def gains(self, features: Features) -> Gains:
        return {f: _sum_in_order(_products(w, features)) for f, w in self.coefficients.items()}

    def hashed(self) -> dict[str, Any]:
        return self.plain()


class _TLearner(Gated):
    outcome_coefficients: dict[Modelled, Weights]

    @model_validator(mode="after")
    def _one_model_per_family(self) -> Self:
        require_models("outcome_coefficients", self.outcome_coefficients, self.release_by_family)
        return self

    def _sums(self, features: Features) -> dict[str, float]:
        return {f: dot(weights, features) for f, weights in self.outcome_coefficients.items()}


class RidgeTLearner(_TLearner):
    """One linear model of the outcome per family, and one of the baseline."""

    ridge: NonNegative

    def gains(self, features: Features) -> Gains:
        return over_baseline(self._sums(features))

    def hashed(self) -> dict[str, Any]:
        return {**self.plain(), "selector": "ridge_t_learner"}


class LogisticTLearner(_TLearner):
    """One logistic model of the outcome per family, and one of the baseline."""

    l2: NonNegative
    learning_rate: Positive
    iterations: AtLeastOne

    def gains(self, features: Features) -> Gains:
        return over_baseline({f: sigmoid(z) for f, z in self._sums(features).items()})

    def hashed(self) -> dict[str, Any]:
        payload = self.plain()
        fit = {key: payload.pop(key) for key in ("l2", "learning_rate", "iterations")}
        return {**payload, "selector": "logistic_t_learner", "fit": fit}


def require_models(name: str, modelled: Collection[str], families: Collection[str]) -> None:
    """Raise ValueError unless there is one model for the baseline and for each family."""
    if set(modelled) != {NO_OP, *families}:
        raise ValueError(f"{name} must have no_op and exactly the families of release_by_family")


def over_baseline(outcomes: Gains) -> Gains:
    """Turn predicted outcomes into gains, by subtracting the baseline's outcome."""
    return {f: outcome - outcomes[NO_OP] for f, outcome in outcomes.items() if f != NO_OP}


def dot(weights: Sequence[float], features: Features) -> float:
    """Return the intercept plus the weighted sum of the features."""
    return fsum(_products(weights, features))


def sigmoid(z: float) -> float:
    """Return the logistic function of ``z``."""
    # Either branch keeps the exponent at or below zero, so that it cannot overflow.
    if z >= 0:
        return 1.0 / (1.0 + exp(-z))
    return exp(z) / (1.0 + exp(z))


def _products(weights: Sequence[float], features: Features) -> list[float]:
    return [w * x for w, x in zip(weights, (1.0, *features), strict=True)]


def _sum_in_order(values: Sequence[float]) -> float:
    # Not the built-in sum, which rounds differently from Python 3.12 on.
    total = 0.0
    for value in values:
        total += value
    return total
