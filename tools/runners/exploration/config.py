"""An exploration's TOML file, and the code that it names."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from ....ledger.errors import InputError
from ....ledger.format.model import Frozen
from ...operations.tomlfile import read_toml
from ...usercode.loading import function_named
from .runtime import Handler
from .spec import Budget, Exploration, RoleProcess, check_schedule, plan_for


class _ExplorationTable(Frozen):
    id: str
    tasks: list[str]
    branches: list[str]
    memory: Any = ""
    environment: Any = None
    broad_rounds: int = 1
    deep_rounds: int = 1
    overlap: bool = True


class _Budget(Frozen):
    rounds: int
    tokens: int
    tool_calls: int
    wall_clock_ms: int
    no_gain: int | None = None


class _RoleTable(Frozen):
    handler: str | None = None
    command: Annotated[list[str], Field(min_length=1)] | None = None

    @model_validator(mode="after")
    def _handler_or_command(self) -> Self:
        if (self.handler is None) == (self.command is None):
            raise ValueError("give either a handler or a command")
        return self


class _GraderTable(_RoleTable):
    prepare: str | None = None


class _ExplorationFile(Frozen):
    exploration: _ExplorationTable
    budget: _Budget
    runner: _RoleTable
    grader: _GraderTable
    merger: _RoleTable
    evaluator: _RoleTable
    tools: dict[str, Any] = Field(default_factory=dict[str, Any])


def read_exploration(path: Path) -> Exploration:
    """Read a file and import its handlers, or raise InputError."""
    file = _ExplorationFile.parse(read_toml(path), str(path))

    def handler_of(table: _RoleTable) -> Handler | RoleProcess:
        if table.command:
            return RoleProcess(table.command, path.absolute().parent)
        return function_named(table.handler)

    try:
        spec = Exploration(
            **file.exploration.plain(),
            budget=Budget(**file.budget.plain()),
            runner=handler_of(file.runner),
            grader=handler_of(file.grader),
            merger=handler_of(file.merger),
            evaluator=handler_of(file.evaluator),
            prepare=function_named(file.grader.prepare) if file.grader.prepare else None,
            tools={name: function_named(target) for name, target in _dotted(file.tools).items()},
        )
        plan_for(spec)
        check_schedule(spec)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    return spec


def _dotted(table: dict[str, Any]) -> dict[str, object]:
    """TOML reads the bare key ``pm.read`` as a table within a table. Put such ids together."""
    flat: dict[str, object] = {}
    for key, value in table.items():
        if isinstance(value, dict):
            inner = _dotted(table[key])
            flat |= {f"{key}.{name}": target for name, target in inner.items()}
        else:
            flat[key] = value
    return flat
