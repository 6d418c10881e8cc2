"""What a harness says that the evaluated system spent on one trial, under our names."""

import math
from collections.abc import Iterable, Mapping

from ..scores.foreign import items, members, number

# Inspect counts cached input apart from the rest.
_INSPECT_INPUT = ("input_tokens", "input_tokens_cache_read", "input_tokens_cache_write")


def inspect_usage(model_usage: object, model: str) -> dict[str, float]:
    """Return a sample's usage of the evaluated model. That of other models is left out."""
    used = members(members(model_usage).get(model))
    return _totals(
        {
            "input_tokens": map(used.get, _INSPECT_INPUT),
            "output_tokens": [used.get("output_tokens")],
            "cost_usd": [used.get("total_cost")],
        }
    )


def tau2_usage(agent_cost: object, messages: object) -> dict[str, float]:
    """Return the agent's usage in a simulation. That of the simulated user is left out."""
    turns = [each for each in map(members, items(messages)) if each.get("role") == "assistant"]
    used = [members(turn.get("usage")) for turn in turns]
    return _totals(
        {
            "input_tokens": [each.get("prompt_tokens") for each in used],
            "output_tokens": [each.get("completion_tokens") for each in used],
            # LiteLLM gives a cost of 0 for a model whose price it does not know.
            "cost_usd": [agent_cost or None],
        }
    )


def _totals(amounts: Mapping[str, Iterable[object]]) -> dict[str, float]:
    """Add up each kind. One that is absent, negative or not finite is unknown, and not zero."""
    totals: dict[str, float] = {}
    for name, values in amounts.items():
        given = [each for each in map(number, values) if each is not None]
        if given and min(given) >= 0 and math.isfinite(sum(given)):
            totals[name] = sum(given)
    return totals
