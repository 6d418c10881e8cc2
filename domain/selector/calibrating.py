"""Calibrating: try every combination of thresholds on the calibration tasks, and keep the best."""

from collections.abc import Mapping, Sequence
from itertools import product
from math import prod
from typing import Annotated, Any, cast

from pydantic import Field

from ...ledger.errors import InputError, RefusedError
from ...ledger.format.model import Frozen
from ..common.arithmetic import mean
from ..common.canonical import digest
from ..formats.agentinputlab.selector.bundle import Bundle
from ..formats.agentinputlab.selector.choice import Gains, Selector
from ..formats.agentinputlab.selector.discovery import Discovery
from ..formats.agentinputlab.selector.linear import RuleSelector
from ..formats.agentinputlab.selector.models import Guardrail
from ..formats.agentinputlab.selector.table import TrainingExample
from ..formats.agentinputlab.selector.values import NO_OP, NonNegative, Share

MAX_CANDIDATES = 100_000

_GRID_OF = {
    "threshold": "threshold_grid",
    "min_gain": "gain_grid",
    "margin": "margin_grid",
    "max_cost": "max_cost_grid",
    "max_risk": "max_risk_grid",
}


class _CalibrationConfig(Frozen):
    max_harm_rate: Share
    margin_grid: Annotated[list[NonNegative], Field(min_length=1)]


class _RuleCalibration(_CalibrationConfig):
    threshold_grid: Annotated[list[Share], Field(min_length=1)]


class _GainConfig(_CalibrationConfig):
    gain_grid: Annotated[list[float], Field(min_length=1)]


class _GuardrailCalibration(_GainConfig):
    max_cost_grid: Annotated[list[NonNegative], Field(min_length=1)]
    max_risk_grid: Annotated[list[Share], Field(min_length=1)]


def default_config(selector: Selector) -> dict[str, Any]:
    """Return the default grids. A guardrail keeps the limits that it was fitted with."""
    config: dict[str, Any] = {"max_harm_rate": 0.1, "margin_grid": [0.0, 0.02, 0.05, 0.1]}
    if isinstance(selector, RuleSelector):
        return config | {"threshold_grid": [step / 10 for step in range(1, 11)]}
    config["gain_grid"] = [0.0, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0]
    if isinstance(selector, Guardrail):
        config |= {"max_cost_grid": [selector.max_cost], "max_risk_grid": [selector.max_risk]}
    return config


def calibrate(
    fitted: Bundle, config: Mapping[str, Any], discovery: Discovery, revision: str
) -> Bundle:
    """Return the calibrated bundle. ``config`` is hashed as it is given, integers included.

    Raises:
        InputError: The config is wrong.
        RefusedError: Every combination harms more tasks than ``max_harm_rate`` allows.
    """
    selector, table = fitted.selector, discovery.training_table
    settings = _config_type(selector).parse(dict(config), "calibration settings").plain()
    grids = {name: sorted(set(settings[_GRID_OF[name]])) for name in selector.thresholds()}
    count = prod(map(len, grids.values()))
    if count > MAX_CANDIDATES:
        raise InputError(f"the grids make {count:,} combinations; keep to {MAX_CANDIDATES:,}")
    examples = table.of("calibration")
    estimates = [selector.estimate(example.vector) for example in examples]
    candidates = (
        selector.with_thresholds(dict(zip(grids, values, strict=True)))
        for values in product(*grids.values())
    )
    tried = [(_evaluate(candidate, examples, estimates), candidate) for candidate in candidates]
    safe = [each for each in tried if each[0]["harm_rate"] <= settings["max_harm_rate"]]
    if not safe:
        least = min(evaluation["harm_rate"] for evaluation, _ in tried)
        raise RefusedError(
            f"{fitted.identity}: every combination harms at least {least:.1%} of the calibration "
            "tasks; add stricter thresholds to the grids, or raise max_harm_rate"
        )
    # The grids ascend, and min keeps the first of equals: the lowest thresholds win a tie.
    evaluation, best = min(safe, key=lambda each: _preference(each[0]))
    model = fitted.model.holding(best)
    return fitted.changed(
        stage="calibrated",
        revision=revision,
        model_payload=model.plain(),
        model_hash=model.sha256,
        calibration_receipt={
            "schema_version": 1,
            "predecessor_bundle_hash": fitted.sha256,
            "discovery_hash": discovery.identity.sha256,
            "calibration_config_hash": digest(config),
            "calibration_split_digest": table.group_split_digests.calibration,
            "candidates_considered": count,
            "evaluation": evaluation,
        },
    )


def freeze(calibrated: Bundle, revision: str) -> Bundle:
    """Return a calibrated bundle as a frozen one, under a new revision."""
    return calibrated.changed(stage="frozen", revision=revision)


def evaluate(selector: Selector, examples: Sequence[TrainingExample]) -> dict[str, float]:
    """Return the figures that a calibration receipt states."""
    return _evaluate(selector, examples, [selector.estimate(each.vector) for each in examples])


def _evaluate(
    selector: Selector, examples: Sequence[TrainingExample], estimates: Sequence[Gains]
) -> dict[str, float]:
    rows: list[tuple[bool, float, float, float]] = []
    for example, gains in zip(examples, estimates, strict=True):
        utilities = cast("Gains", example.utilities)
        choice = selector.choose(gains, example.costs)
        rows.append(
            (choice.abstained, utilities[choice.family], utilities[NO_OP], max(utilities.values()))
        )
    return {
        "count": len(rows),
        "coverage": mean([not abstained for abstained, _, _, _ in rows]),
        "mean_policy_value": mean([chosen for _, chosen, _, _ in rows]),
        "mean_no_op_value": mean([baseline for _, _, baseline, _ in rows]),
        "mean_gain": mean([chosen - baseline for _, chosen, baseline, _ in rows]),
        "harm_rate": mean([chosen < baseline for _, chosen, baseline, _ in rows]),
        "oracle_regret": mean([best - chosen for _, chosen, _, best in rows]),
    }


def _preference(evaluation: Mapping[str, float]) -> tuple[float, float, float]:
    return -evaluation["mean_policy_value"], -evaluation["coverage"], evaluation["harm_rate"]


def _config_type(selector: Selector) -> type[_CalibrationConfig]:
    if isinstance(selector, RuleSelector):
        return _RuleCalibration
    return _GuardrailCalibration if isinstance(selector, Guardrail) else _GainConfig
