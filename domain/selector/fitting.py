"""Fitting. Only training examples are read, in table order, and every gate starts at zero.

The order of each sum is part of the format: it is what lets another program reach the same bits,
and so the same bundle hash. That is why the linear models do not use numpy.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Annotated, Any

from pydantic import Field

from ...ledger.errors import InputError
from ...ledger.format.model import Frozen
from ..common.arithmetic import mean
from ..common.canonical import digest
from ..formats.agentinputlab.selector.bundle import GUARDRAIL_FIT, PLAIN_FIT, Bundle
from ..formats.agentinputlab.selector.discovery import Discovery
from ..formats.agentinputlab.selector.linear import Modelled, dot, sigmoid
from ..formats.agentinputlab.selector.models import GUARDRAIL, NOT_A_BASE, Kind, Model
from ..formats.agentinputlab.selector.neighbours import TrainingRow
from ..formats.agentinputlab.selector.table import TrainingTable
from ..formats.agentinputlab.selector.values import (
    FEATURE_COUNT,
    NO_OP,
    AtLeastOne,
    NonNegative,
    Positive,
    Share,
)
from . import boosting

Payload = dict[str, Any]
Samples = Sequence[tuple[Sequence[float], float]]

_WIDTH = FEATURE_COUNT + 1
_OPEN_GATES = {"min_gain": 0.0, "margin": 0.0}

DEFAULTS: dict[Kind, dict[str, float]] = {
    "rule": {"threshold": 0.5, "margin": 0.0},
    "ridge_utility": {"ridge": 0.1},
    "ridge_t_learner": {"ridge": 0.1},
    "logistic_t_learner": {"l2": 0.001, "learning_rate": 0.5, "iterations": 300},
    "gbdt_t_learner": {
        "n_estimators": 50,
        "learning_rate": 0.1,
        "max_depth": 2,
        "min_samples_leaf": 2,
        "random_state": 0,
    },
    "knn_utility": {"k": 5, "distance_power": 1.0},
    "cost_risk_guardrail": {
        "max_cost": 1.0,
        "max_risk": 0.25,
        "cost_weight": 1.0,
        "risk_weight": 0.25,
    },
}


class _RuleConfig(Frozen):
    threshold: Share
    margin: NonNegative


class _RidgeConfig(Frozen):
    ridge: NonNegative


class _LogisticConfig(Frozen):
    l2: NonNegative
    learning_rate: Positive
    iterations: Annotated[int, Field(ge=1, le=100_000)]


class _TreeConfig(Frozen):
    n_estimators: Annotated[int, Field(ge=1, le=10_000)]
    learning_rate: Positive
    max_depth: Annotated[int, Field(ge=1, le=1000)]
    min_samples_leaf: Annotated[int, Field(ge=1, lt=2**31)]
    random_state: Annotated[int, Field(ge=0, lt=2**32)]


class _NeighboursConfig(Frozen):
    k: AtLeastOne
    distance_power: Positive


class _GuardrailConfig(Frozen):
    max_cost: NonNegative
    max_risk: Share
    cost_weight: NonNegative
    risk_weight: NonNegative


def fit(
    kind: Kind,
    config: Mapping[str, Any],
    discovery: Discovery,
    revision: str,
    base: Bundle | None = None,
) -> Bundle:
    """Return the fitted bundle. ``config`` is hashed as it is given, integers included.

    Raises:
        InputError: The config is wrong, or the training data cannot carry this model.
    """
    config_type, learn = _LEARNERS[kind]
    settings = config_type.parse(dict(config), f"settings of {kind}").plain()
    lineage: dict[str, object] = {
        "schema_version": 1,
        "kind": PLAIN_FIT,
        "discovery": discovery.identity.plain(),
        "fit_config_sha256": digest(config),
    }
    if (kind == GUARDRAIL) != (base is not None):
        raise InputError("a guardrail needs a base bundle (--base), and no other kind takes one")
    if base is not None:
        if base.model.selector_kind in NOT_A_BASE:
            raise InputError(f"{base.identity} cannot be a base: choose one that estimates gains")
        settings["base_selector"] = base.model.plain()
        named = base.identity.plain() | {"stage": base.stage, "model_hash": base.model.sha256}
        lineage |= {"kind": GUARDRAIL_FIT, "base_selector_bundle": named}
    try:
        payload = learn(discovery.training_table, settings)
    except (ArithmeticError, ValueError):
        raise InputError(f"fitting {kind} diverged; choose milder settings") from None
    stored = {"schema_version": 1, "selector_kind": kind, "payload": payload}
    model = Model.parse(stored, f"the fitted {kind}")
    document = {
        "schema_version": 1,
        "selector_card_id": model.card,
        "stage": "fitted",
        "revision": revision,
        "model_payload": model.plain(),
        "model_hash": model.sha256,
        **discovery.bindings(),
        "calibration_receipt": {},
        "fit_lineage": lineage,
    }
    return Bundle.parse(document, "the new bundle")


def _gated(table: TrainingTable, **fields: object) -> Payload:
    return {"release_by_family": table.representative_by_family, **_OPEN_GATES, **fields}


def _outcomes(table: TrainingTable) -> Iterator[tuple[Modelled, Samples]]:
    train = table.of("train")
    families: list[Modelled] = [NO_OP, *sorted(table.representative_by_family)]
    for family in families:
        samples = [(e.vector, e.utilities[family]) for e in train if family in e.utilities]
        if not samples:
            raise InputError(f"no training task has a result for {family}; discover without it")
        yield family, samples


def _ridge_utility(table: TrainingTable, settings: Payload) -> Payload:
    train = table.of("train")
    coefficients = {
        family: _ridge([(e.vector, e.gains[family]) for e in train], settings["ridge"])
        for family in table.representative_by_family
        if all(family in e.utilities for e in train)
    }
    return _gated(table, coefficients=coefficients)


def _ridge_t_learner(table: TrainingTable, settings: Payload) -> Payload:
    weights = {family: _ridge(samples, settings["ridge"]) for family, samples in _outcomes(table)}
    return _gated(table, outcome_coefficients=weights, **settings)


def _logistic_t_learner(table: TrainingTable, settings: Payload) -> Payload:
    weights = {family: _logistic(samples, **settings) for family, samples in _outcomes(table)}
    return _gated(table, outcome_coefficients=weights, **settings)


def _boosted_t_learner(table: TrainingTable, settings: Payload) -> Payload:
    ids = sorted(example.example_id for example in table.of("train"))
    shape = {key: value for key, value in settings.items() if key != "learning_rate"}
    return {
        "schema_version": 2,
        "selector_kind": "gbdt_t_learner",
        "outcome_models": {f: boosting.grow(samples, settings) for f, samples in _outcomes(table)},
        "release_by_family": table.representative_by_family,
        "fit": {"sklearn_version": boosting.installed_version(), **shape},
        "abstention": _OPEN_GATES,
        "provenance": {
            "train_id_set_digest": digest({"split": "train", "example_ids": ids}),
            "train_example_count": len(ids),
        },
    }


def _neighbours(table: TrainingTable, settings: Payload) -> Payload:
    rows = [
        TrainingRow(feature_vector=e.vector, gains=e.gains) for e in table.of("train") if e.gains
    ]
    rows.sort(key=lambda row: row.row_hash)
    return _gated(table, training_rows=[row.plain() for row in rows], **settings)


def _guardrail(table: TrainingTable, settings: Payload) -> Payload:
    train, families = table.of("train"), table.representative_by_family
    costs = {f: mean([e.costs[f] for e in train if f in e.costs]) for f in families}
    risks = {f: mean([e.risks[f] for e in train if f in e.risks]) for f in families}
    return _gated(table, cost_by_family=costs, risk_by_family=risks, **settings)


def _ridge(samples: Samples, ridge: float) -> list[float]:
    """Solve the normal equations, whose right-hand side is the last column."""
    system = [[0.0] * (_WIDTH + 1) for _ in range(_WIDTH)]
    for features, target in samples:
        values = (1.0, *features, target)
        for row, left in zip(system, values, strict=False):
            for column, right in enumerate(values):
                row[column] += left * right
    for index, row in enumerate(system):
        row[index] += ridge if index else ridge * 1e-3
    return _gauss_jordan(system)


def _gauss_jordan(system: list[list[float]]) -> list[float]:
    for column in range(_WIDTH):
        sizes = [abs(row[column]) for row in system[column:]]
        if max(sizes) < 1e-12:
            raise InputError("the training features do not determine the weights; raise ridge")
        largest = column + sizes.index(max(sizes))
        system[column], system[largest] = system[largest], system[column]
        pivot = system[column] = [value / system[column][column] for value in system[column]]
        for index, row in enumerate(system):
            if index != column:
                system[index] = [a - row[column] * b for a, b in zip(row, pivot, strict=True)]
    return [row[-1] for row in system]


def _logistic(samples: Samples, l2: float, learning_rate: float, iterations: int) -> list[float]:
    if not all(0 <= target <= 1 for _, target in samples):
        raise InputError("a logistic model needs utilities between 0 and 1; fit another kind")
    weights = [0.0] * _WIDTH
    for _ in range(iterations):
        gradient = [0.0] * _WIDTH
        for features, target in samples:
            error = sigmoid(dot(weights, features)) - target
            for index, value in enumerate((1.0, *features)):
                gradient[index] += error * value / len(samples)
        for index in range(1, _WIDTH):
            gradient[index] += l2 * weights[index]
        weights = [w - learning_rate * g for w, g in zip(weights, gradient, strict=True)]
    return weights


_LEARNERS: dict[Kind, tuple[type[Frozen], Callable[[TrainingTable, Payload], Payload]]] = {
    "rule": (_RuleConfig, lambda _table, settings: settings),
    "ridge_utility": (_RidgeConfig, _ridge_utility),
    "ridge_t_learner": (_RidgeConfig, _ridge_t_learner),
    "logistic_t_learner": (_LogisticConfig, _logistic_t_learner),
    "gbdt_t_learner": (_TreeConfig, _boosted_t_learner),
    "knn_utility": (_NeighboursConfig, _neighbours),
    "cost_risk_guardrail": (_GuardrailConfig, _guardrail),
}
