"""The objects that builders are handed, and what they hand back as plain data.

There are two dialects with the same attribute names. Builders written for agentinputlab test
for its own classes, so they get those. Any others get dictionaries, and need no such package.
"""

import dataclasses
from collections.abc import Mapping, Sequence
from enum import Enum
from importlib import import_module
from pathlib import PurePath
from typing import Any, Protocol, cast

from .....ledger.errors import InputError
from ..runtime import Json

UPSTREAM = "agentinputlab"


class Dialect(Protocol):
    """Turns plain data into the objects that builders are handed.

    Each method returns a new object, which shares nothing that can change with its input.
    """

    def parameters(self, fields: Json) -> object:
        """Return a builder's parameters, for its ``preflight``."""
        ...

    def checkpoint(self, fields: Json) -> object:
        """Return a checkpoint, for the bridge and payload builders."""
        ...

    def checkpoint_request(self, fields: Json) -> object:
        """Return the argument of a checkpoint builder's ``build``."""
        ...

    def units_request(self, fields: Json) -> object:
        """Return the argument of the hooks that check units."""
        ...

    def bridge_request(self, fields: Json, checkpoint: object) -> object:
        """Return the argument of a bridge builder's ``build``."""
        ...

    def payload_request(self, fields: Json, checkpoint: object) -> object:
        """Return the argument of a payload builder's ``build``."""
        ...

    def pair_request(self, fields: Json) -> object:
        """Return the argument of a bridge's ``evaluate_pair``."""
        ...


class AttributeDict(dict[str, Any]):
    """A dictionary whose keys can also be read as attributes."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(f"there is no {name}, only {', '.join(self)}") from None


class PlainDialect:
    """Implements ``Dialect`` with dictionaries whose keys are also attributes."""

    def parameters(self, fields: Json) -> object:
        return _fields(fields)

    checkpoint = checkpoint_request = units_request = pair_request = parameters

    def bridge_request(self, fields: Json, checkpoint: object) -> object:
        return _fields({**fields, "checkpoint": checkpoint})

    payload_request = bridge_request


class UpstreamDialect:
    """Implements ``Dialect`` with agentinputlab's own classes, which the builders import too."""

    def __init__(self) -> None:
        self._driver: Any = import_module(f"{UPSTREAM}.experiments.drivers.external_arena")
        self._schema: Any = import_module(f"{UPSTREAM}.experiments.schema")
        self._replay: Any = import_module(f"{UPSTREAM}.benchmarks")
        self._state: Any = import_module(f"{UPSTREAM}.contracts.state")
        self._enums: Any = import_module(f"{UPSTREAM}.contracts.enums")
        self._values: Any = import_module(f"{UPSTREAM}.contracts.serialization")

    def parameters(self, fields: Json) -> object:
        return self._values.freeze_mapping(fields)

    def checkpoint(self, fields: Json) -> object:
        state, family, visible = self._state, self._enums.SemanticFamily, fields["visible_state"]
        parts = {
            "context": tuple(state.ContextBlock(**each) for each in visible["context"]),
            "messages": tuple(state.Message(**each) for each in visible["messages"]),
            "tool_names": tuple(visible["tool_names"]),
            "budget": state.ExecutionBudget(**visible["budget"]),
        }
        typed = {
            "visible_state": state.FrozenAgentState(**visible | parts),
            "eligible_families": tuple(family(each) for each in fields["eligible_families"]),
        }
        return self._driver.ExternalArenaCheckpoint(**fields | typed)

    def checkpoint_request(self, fields: Json) -> object:
        return self._driver.ExternalCheckpointBuildRequest(**fields)

    def units_request(self, fields: Json) -> object:
        return self._driver.ExternalUnitPreflightRequest(**fields)

    def bridge_request(self, fields: Json, checkpoint: object) -> object:
        return self._driver.ExternalBridgeBuildRequest(**fields, checkpoint=checkpoint)

    def payload_request(self, fields: Json, checkpoint: object) -> object:
        typed = {
            "checkpoint": checkpoint,
            "family": self._enums.SemanticFamily(fields["family"]),
            "profile_kind": self._enums.ProfileKind(fields["profile_kind"]),
            "arm_kind": self._schema.ExperimentArmKind(fields["arm_kind"]),
        }
        return self._driver.ExternalArmPayloadBuildRequest(**fields | typed)

    def pair_request(self, fields: Json) -> object:
        arms = tuple(self._replay.AtomicReplayArmRequest(**each) for each in fields["arms"])
        return self._replay.AtomicReplayRequest(**fields | {"arms": arms})


def is_upstream(value: object) -> bool:
    """Whether ``value`` is of one of agentinputlab's classes."""
    return any(each.__module__.partition(".")[0] == UPSTREAM for each in type(value).__mro__)


def plain(value: object) -> Any:
    """Return a copy as JSON data: dataclasses and mappings as objects, enums as their values.

    Raises:
        InputError: It holds something that has no such form.
    """
    if isinstance(value, Enum):
        return plain(value.value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {each.name: plain(getattr(value, each.name)) for each in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        members = cast("Mapping[object, object]", value)
        if not all(isinstance(plain(key), str) for key in members):
            raise InputError("it gave a mapping whose keys are not all strings; use strings")
        return {plain(key): plain(member) for key, member in members.items()}
    if isinstance(value, list | tuple):
        return [plain(member) for member in cast("Sequence[object]", value)]
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, str | PurePath):
        return str(value)
    if isinstance(value, int):
        return int(value)
    if isinstance(value, float):
        return float(value)
    raise InputError(f"it gave a {type(value).__name__}; use JSON data or dataclasses of it")


def _fields(value: object) -> Any:
    if isinstance(value, dict):
        return AttributeDict({key: _fields(member) for key, member in cast("Json", value).items()})
    if isinstance(value, list):
        return [_fields(member) for member in cast("list[object]", value)]
    return value
