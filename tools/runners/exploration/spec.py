"""A user's description of an exploration, and the plan that follows from it."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ....domain.common.canonical import canonical
from ....domain.formats.chainlesschain.digests import digest, plain_digest, with_digest
from ....domain.formats.chainlesschain.plan import MAX_ROUNDS, ExplorationPlan
from ....domain.formats.chainlesschain.values import Role, is_id
from ....ledger.errors import InputError
from ....ledger.format.strictjson import MAX_SAFE_INTEGER
from .broker import Tool
from .runtime import Handler, json_copy


@dataclass(frozen=True, kw_only=True)
class Budget:
    """Limits for the whole exploration, merges and evaluations included."""

    rounds: int
    tokens: int
    tool_calls: int
    wall_clock_ms: int
    no_gain: int | None = None
    """Stop after this many rounds in a row without an acceptance. By default, ``rounds``."""


@dataclass(frozen=True)
class RoleProcess:
    """A command that runs ``evalledger exploration serve``, here or on another machine."""

    command: Sequence[str]
    folder: str | os.PathLike[str] | None = None


@dataclass(frozen=True, kw_only=True)
class Exploration:
    """What to explore, with which handlers and within which budget.

    Changing a field above ``broad_rounds`` makes it another exploration, with another id.
    """

    id: str
    tasks: Sequence[str]
    branches: Sequence[str]
    budget: Budget
    runner: Handler | RoleProcess
    grader: Handler | RoleProcess
    merger: Handler | RoleProcess
    evaluator: Handler | RoleProcess
    prepare: Handler | None = None
    """The grader's hook, called with each run request before the runner is."""
    tools: Mapping[str, Tool] = field(default_factory=dict[str, Tool])
    memory: Any = ""
    """The initial memory, as JSON data."""
    environment: Any = None
    """JSON data on whatever else matters, such as the model. The plan holds its digest."""
    broad_rounds: int = 1
    """On each branch."""
    deep_rounds: int = 1
    overlap: bool = True
    """Whether branches run at the same time."""

    @property
    def roles(self) -> dict[Role, Handler | RoleProcess]:
        """The handler or the process of each role."""
        return {
            "execution": self.runner,
            "grader": self.grader,
            "merge": self.merger,
            "evaluator": self.evaluator,
        }


def plan_for(spec: Exploration) -> tuple[ExplorationPlan, bytes]:
    """Return the plan and the initial memory, or raise InputError."""
    _check_ids("id", [spec.id], 1, 1)
    _check_ids("tasks", spec.tasks, 1, 10_000)
    _check_ids("branches", spec.branches, 1, 8)
    _check_ids("tools", list(spec.tools), 0, 128)
    _check_code(spec)
    budget, tasks = spec.budget, list(spec.tasks)
    no_gain = budget.no_gain
    if no_gain is None:
        no_gain = budget.rounds
    _check_count("budget.rounds", budget.rounds, MAX_ROUNDS)
    _check_count("budget.no_gain", no_gain, budget.rounds)
    for name in ("tokens", "tool_calls", "wall_clock_ms"):
        _check_count(f"budget.{name}", getattr(budget, name), MAX_SAFE_INTEGER)
    memory = _data("memory", spec.memory)
    fields = {
        "planId": spec.id,
        "suiteDigest": digest("evalledger.exploration-suite/1", sorted(tasks)),
        "trainingPartitionDigest": digest("evalledger.exploration-training/1", tasks),
        "environmentDigest": plain_digest(_data("environment", spec.environment)),
        "initialMemoryDigest": plain_digest(memory),
        "trainingTaskIds": tasks,
        "broadBranchIds": list(spec.branches),
        "maxRounds": budget.rounds,
        "maxTokens": budget.tokens,
        "maxToolCalls": budget.tool_calls,
        "maxWallClockMs": budget.wall_clock_ms,
        "maxConsecutiveNoGain": no_gain,
    }
    return ExplorationPlan.parse(with_digest("plan/v1", "planDigest", fields), "the plan"), memory


def check_schedule(spec: Exploration) -> None:
    """Refuse a schedule that could never reach a freeze."""
    _check_count("broad_rounds", spec.broad_rounds, MAX_ROUNDS)
    _check_count("deep_rounds", spec.deep_rounds, MAX_ROUNDS)
    broad = spec.broad_rounds * len(spec.branches)
    if broad >= spec.budget.rounds:
        raise InputError(
            f"the branches take {broad} rounds of {spec.budget.rounds}, which leaves none for the "
            "deep stage; raise budget.rounds or lower broad_rounds"
        )


def _check_ids(name: str, ids: Sequence[str], fewest: int, most: int) -> None:
    if isinstance(ids, str) or not fewest <= len(ids) <= most:
        raise InputError(f"{name} must be a list of {fewest} to {most:,} ids")
    seen: set[str] = set()
    for each in ids:
        if not is_id(each):
            raise InputError(
                f"{name}: {each!r:.80} is not an id; use lower-case letters and digits, beginning "
                "with a letter and joined by . _ : or -, such as task-1"
            )
        if each in seen:
            raise InputError(f"{name}: {each} is listed twice; keep one")
        seen.add(each)


def _check_code(spec: Exploration) -> None:
    for role, implementation in spec.roles.items():
        if isinstance(implementation, RoleProcess):
            if isinstance(implementation.command, str) or not implementation.command:
                raise InputError(f"the {role} command must be a list of words")
        elif not callable(implementation):
            raise InputError(f"the {role} handler must be a function or a RoleProcess")
    for name, function in [*spec.tools.items(), ("prepare", spec.prepare)]:
        if not (callable(function) or (function is None and name == "prepare")):
            raise InputError(f"{name} must be a function")
    if spec.prepare and isinstance(spec.grader, RoleProcess):
        raise InputError("the grader has its own process, so give its hook there with --prepare")


def _check_count(name: str, value: object, most: int) -> None:
    if type(value) is not int or not 1 <= value <= most:
        raise InputError(f"{name} must be a whole number from 1 to {most:,}, not {value!r:.40}")


def _data(name: str, value: object) -> bytes:
    try:
        return canonical(json_copy(value))
    except ValueError as error:
        raise InputError(f"{name} {error}") from None
