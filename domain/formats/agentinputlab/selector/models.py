"""A model as it is stored, ``{schema_version, selector_kind, payload}``, and the guardrail.

A model is plain JSON. Nothing in it names code, and nothing is ever unpickled.
"""

from functools import cached_property
from typing import Any, Literal, Self, cast, get_args

from pydantic import SerializeAsAny, ValidationInfo, field_validator, model_validator

from .....ledger.format.model import Frozen
from ....common.canonical import digest
from ..types import CoreFamily, Version1
from .choice import Choice, Eligible, Gains, Selector, abstain, finite
from .linear import Gated, LogisticTLearner, RidgeTLearner, RidgeUtility, RuleSelector
from .neighbours import Neighbours
from .trees import BoostedTLearner
from .values import NO_OP, Features, NonNegative, Share

Kind = Literal[
    "rule",
    "ridge_utility",
    "ridge_t_learner",
    "logistic_t_learner",
    "gbdt_t_learner",
    "knn_utility",
    "cost_risk_guardrail",
]
KINDS: tuple[Kind, ...] = get_args(Kind)
GUARDRAIL = "cost_risk_guardrail"
NOT_A_BASE = ("rule", GUARDRAIL)
"""The kinds that a guardrail cannot wrap."""


def card_of(kind: str) -> str:
    """Return the selector card id for a kind of model."""
    return f"{kind}.v1"


class Model(Frozen):
    """A selector of any kind, as a bundle stores it."""

    schema_version: Version1
    selector_kind: Kind
    payload: SerializeAsAny[Selector]

    @field_validator("payload", mode="before")
    @classmethod
    def _read_as_its_kind(cls, payload: object, info: ValidationInfo) -> Selector:
        if "selector_kind" not in info.data:
            raise ValueError("cannot be read without a known selector_kind")
        return _PAYLOADS[info.data["selector_kind"]].model_validate(payload)

    @property
    def card(self) -> str:
        """The selector card id of its kind."""
        return card_of(self.selector_kind)

    @cached_property
    def sha256(self) -> str:
        """The model hash. It covers numbers as floats, however the file spelled them."""
        return digest(self.payload.hashed())

    def holding(self, payload: Selector) -> "Model":
        """Return a model of the same kind with another payload."""
        return Model(schema_version=1, selector_kind=self.selector_kind, payload=payload)


class Guardrail(Gated):
    """Charges a base selector's gains for cost and risk, and drops what exceeds a limit."""

    base_selector: Model
    cost_by_family: dict[CoreFamily, NonNegative]
    risk_by_family: dict[CoreFamily, Share]
    max_cost: NonNegative
    max_risk: Share
    cost_weight: NonNegative
    risk_weight: NonNegative

    @field_validator("base_selector", mode="before")
    @classmethod
    def _base_estimates_gains(cls, base: object) -> object:
        # Before the base is read, so that guardrails cannot nest.
        plain = cast("dict[str, object]", base) if isinstance(base, dict) else {}
        if plain.get("selector_kind") in NOT_A_BASE:
            raise ValueError("must estimate gains, so it cannot be a rule or a guardrail")
        return cast("object", base)

    @model_validator(mode="after")
    def _same_families(self) -> Self:
        parts = {
            "base_selector": self.base_selector.payload.releases() or {},
            "cost_by_family": self.cost_by_family,
            "risk_by_family": self.risk_by_family,
        }
        for name, part in parts.items():
            if set(part) != set(self.release_by_family):
                raise ValueError(f"{name} must have exactly the families of release_by_family")
        return self

    def gains(self, features: Features) -> Gains:
        """Return the base's gains. They are charged in :meth:`choose`, which needs both."""
        return self.base_selector.payload.gains(features)

    def choose(self, gains: Gains, eligible: Eligible) -> Choice:
        net: dict[str, float] = {}
        allowed: list[str] = []
        for family, cost in self.cost_by_family.items():
            if family not in gains:
                continue
            risk = self.risk_by_family[family]
            net[family] = gains[family] - self.cost_weight * cost - self.risk_weight * risk
            within = cost <= self.max_cost and risk <= self.max_risk
            if within and (eligible is None or family in eligible):
                allowed.append(family)
        scores = {**finite(net), NO_OP: 0.0}
        if self.base_selector.payload.choose(gains, eligible).abstained:
            return abstain("the base selector abstains", scores)
        if not allowed:
            return abstain("every eligible family exceeds max_cost or max_risk", scores)
        return super().choose(net, allowed)

    def thresholds(self) -> dict[str, float]:
        return {"max_cost": self.max_cost, "max_risk": self.max_risk, **super().thresholds()}

    def hashed(self) -> dict[str, Any]:
        weights = {"cost_weight": self.cost_weight, "risk_weight": self.risk_weight}
        return {
            "selector": "cost_risk_aware",
            "base_selector_hash": self.base_selector.sha256,
            "release_by_family": self.release_by_family,
            "cost_by_family": self.cost_by_family,
            "risk_by_family": self.risk_by_family,
            "guards": self.thresholds() | weights,
        }


_PAYLOADS: dict[Kind, type[Selector]] = {
    "rule": RuleSelector,
    "ridge_utility": RidgeUtility,
    "ridge_t_learner": RidgeTLearner,
    "logistic_t_learner": LogisticTLearner,
    "gbdt_t_learner": BoostedTLearner,
    "knn_utility": Neighbours,
    "cost_risk_guardrail": Guardrail,
}
