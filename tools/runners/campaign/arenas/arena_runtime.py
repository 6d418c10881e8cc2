"""Runs an ``Arena`` under the arena protocol, filling in every digest and receipt for it."""

import json
import math
import secrets
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from numbers import Real
from typing import Any, cast

from .....domain.campaign.task_content import content_digest
from .....domain.common.canonical import canonical, digest
from .....domain.formats.agentinputlab.config import ArenaConfig
from .....domain.formats.agentinputlab.exchange import Usage
from .....domain.formats.agentinputlab.locks import CONTRACT_PRESERVED, PRIVILEGED_LEAKAGE
from .....domain.formats.agentinputlab.manifest import Manifest
from .....domain.formats.agentinputlab.plan import PlannedCell
from .....domain.formats.agentinputlab.state import VisibleState
from .....domain.formats.agentinputlab.types import CORE_FAMILIES
from .....ledger.errors import InputError
from ....usercode.arena import Arena, Arm, Outcome, Task, task_data
from ....usercode.evaluation import Evaluation
from ..runtime import ArenaFailure, CampaignRuntime, Json, PairOutput, UnitReport, users_code
from .resources import SupervisedOutcome

SUCCESS = "success"


class Tasks:
    """The tasks of a user's class, kept as text so that each use gets a copy of its own."""

    def __init__(self, arena: Arena | Evaluation) -> None:
        self._texts: dict[str, bytes] = {}
        self._splits: dict[str, str | None] = {}
        with users_code("tasks()"):
            for number, task in enumerate(cast("list[object]", arena.tasks()), 1):
                self._add(number, task)

    def _add(self, number: int, task: object) -> None:
        if not isinstance(task, Task):
            raise InputError(f"item {number} is a {type(task).__name__}; yield Task objects")
        if not isinstance(cast("object", task.id), str) or task.id in self._texts:
            raise InputError(f"task {number} has the id {task.id!r}; give each its own string")
        if isinstance(task.context, str) or isinstance(task.tools, str):
            raise InputError(f"task {task.id}: context and tools are lists of strings")
        try:
            self._texts[task.id] = canonical(task_data(task))
        except InputError as error:
            raise InputError(f"task {task.id} is {error}") from None
        self._splits[task.id] = task.split

    def ids(self, split: str | None) -> list[str]:
        """Return the sorted ids of a split's tasks, or of all."""
        if split is None:
            return sorted(self._texts)
        return sorted(task_id for task_id, own in self._splits.items() if own in (None, split))

    def splits(self) -> list[str]:
        """Return the sorted names of the splits that tasks name."""
        return sorted({split for split in self._splits.values() if split is not None})

    def digest(self, split: str | None) -> str:
        """Return the digest of a split's tasks, or of all."""
        return digest([self._texts[task_id].decode() for task_id in self.ids(split)])

    def get(self, task_id: str, *, world: bool = True) -> Task:
        """Return a copy of a task. Without its ``world``, it has no target either."""
        fields = json.loads(self._texts[task_id])
        if not world:
            fields |= {"world": None, "target": None}
        return Task(**fields)


class ArenaRuntime:
    """Implements ``CampaignRuntime``.

    ``models`` gives the name that ``run`` is told for each slot.
    """

    def __init__(
        self,
        make: Callable[[], Arena],
        manifest: Manifest,
        config: ArenaConfig,
        models: Mapping[str, str],
        made: tuple[Arena, Tasks] | None = None,
    ) -> None:
        self._factory = partial(ArenaRuntime, make, manifest, config, models)
        self._config, self._models = config, models
        self._closed = False
        self._arms = {arm.arm_id: arm for arm in manifest.arms}
        if made is None:
            self._arena = make()
            self._tasks = Tasks(self._arena)
        else:
            self._arena, self._tasks = made
        for target in config.benchmark_targets.values():
            locked = next(iter(target.bridge_lock.dependency_hashes_by_model_slot.values()))
            if made is None and self._tasks.digest(target.split) != locked["corpus"]:
                raise ArenaFailure("tasks() gave other tasks this time; make it repeatable")

    @property
    def factory(self) -> Callable[[], CampaignRuntime]:
        """A function that makes another such runtime, as each worker needs its own."""
        return self._factory

    def blockers(self) -> Sequence[str]:
        """Return no blockers, since an arena that could be made is ready to run."""
        return ()

    def units(self, target_key: str, unit_ids: Sequence[str]) -> UnitReport:
        """Check the named tasks, and return their groups and the digests of their content."""
        blockers: list[str] = []
        groups: dict[str, str] = {}
        digests: dict[str, str] = {}
        for task in map(self._tasks.get, unit_ids):
            groups[task.id] = _group(task)
            digests[task.id] = content_digest(vars(task))
            try:
                VisibleState.parse(_visible(task), f"task {task.id}")
            except InputError as error:
                blockers.append(str(error))
        return UnitReport(blockers, groups, digests)

    def checkpoint(self, cell: PlannedCell) -> Json:
        """Return the state from which every arm of a cell starts."""
        task, lock = self._tasks.get(cell.unit_id), self._config.benchmark_targets[cell.target_key]
        origin = digest(task_data(task))
        dependencies = lock.bridge_lock.dependency_hashes_by_model_slot[cell.model_slot]
        return {
            "benchmark_id": cell.benchmark_id,
            "checkpoint_id": task.id,
            "group_id": _group(task),
            "source_revision": lock.source_revision,
            "origin_state_hash": origin,
            "replay_identity": digest([origin, cell.model_slot, cell.seed]),
            "locked_dependency_hashes": dependencies,
            "visible_state": _visible(task),
            "eligible_families": [*CORE_FAMILIES, "composite"],
        }

    def payload(self, cell: PlannedCell, checkpoint: Json, arm_id: str, pre_action: Json) -> Json:
        """Return an arm's input, from a ``treat`` that sees neither the world nor the target."""
        arm = self._arms[arm_id]
        task = self._tasks.get(cell.unit_id, world=False)
        with users_code(f"treat() for arm {arm_id}"):
            given = self._arena.treat(task, Arm(arm_id, arm.family, json_copy(arm.parameters)))
            if given is None:
                raise InputError("it returned None; return the agent's input")
            return {
                **arm.model_dump(include={"arm_id", "release_id", "family", "profile_kind"}),
                "payload": json_copy(given),
            }

    def pair(self, cell: PlannedCell, checkpoint: Json, request: Json) -> PairOutput:
        """Run each arm of the request on its own copy of the task, and return the results."""
        lock = self._config.benchmark_targets[cell.target_key]
        head = {name: value for name, value in request.items() if name != "arms"}
        origin = ("origin_state_hash", "replay_identity", "seed", "locked_dependency_hashes")
        receipts: list[Json] = []
        results: list[Json] = []
        resources: list[Json] = []
        traces: Json = {}
        for arm in request["arms"]:
            named = {"role": arm["role"], "arm_id": arm["arm_id"]}
            with users_code(f"run() for arm {arm['arm_id']}"):
                task, model = self._tasks.get(cell.unit_id), self._models[cell.model_slot]
                outcome = _outcome(
                    self._arena.run(task, json_copy(arm["payload"]), model, cell.seed)
                )
                traces[arm["role"]] = trace = json_copy(outcome.trace)
                results.append({**named, **_measured(outcome), "trace_hash": digest(trace)})
            if isinstance(outcome, SupervisedOutcome) and outcome.resources:
                resources.append(outcome.resources)
            instance = {"runtime_instance_id": secrets.token_hex(32), "completed": True}
            receipts.append({**named, **{name: request[name] for name in origin}, **instance})
        receipt = {**head, **lock.bridge_lock.identity(), "arms": receipts}
        answer = {"receipt": receipt, "arms": results, "resource_receipts": resources}
        if all(trace is None for trace in traces.values()):
            return PairOutput(answer)
        return PairOutput(answer, traces)

    def close(self) -> None:
        """Close the arena, unless that was done already."""
        if not self._closed:
            self._closed = True
            close_arena(self._arena)


def close_arena(arena: Arena) -> None:
    """Call an arena's ``close``, and ignore a failure of it."""
    with suppress(ArenaFailure), users_code("close()"):
        arena.close()


def json_copy(value: object) -> Any:
    """Return a copy of JSON data as it would be read back, or raise InputError."""
    return json.loads(canonical(value))


def _group(task: Task) -> str:
    return task.id if task.group is None else task.group


def _visible(task: Task) -> Json:
    return {
        "query": task.query,
        "task_id": task.id,
        "instruction": task.instruction,
        "context": [{"text": text} for text in task.context],
        "tool_names": list(task.tools),
    }


def _outcome(returned: object) -> Outcome:
    if isinstance(returned, Outcome):
        return returned
    return Outcome(number_of(SUCCESS, returned))


def _measured(outcome: Outcome) -> Json:
    own = (SUCCESS, CONTRACT_PRESERVED, PRIVILEGED_LEAKAGE)
    if taken := [name for name in own if name in outcome.metrics]:
        raise InputError(f"give {taken[0]} as a field of Outcome, not among its metrics")
    metrics = {**outcome.metrics, **{name: getattr(outcome, name) for name in own}}
    usage = {name: _amount(name, value) for name, value in outcome.usage.items()}
    return {
        "metrics": {name: number_of(name, value) for name, value in metrics.items()},
        "usage": Usage.of(usage).plain(),
    }


def number_of(name: str, value: object) -> float:
    """Return a finite number that a user's code gave as a float, or raise InputError."""
    # numpy's booleans are not Real, and are a common result of a comparison.
    if not isinstance(value, Real) and type(value).__name__ not in ("bool", "bool_"):
        raise InputError(f"{name} is of type {type(value).__name__}; return a number")
    number = float(cast("float", value))
    if not math.isfinite(number):
        raise InputError(f"{name} is {number}; return a finite number")
    return number


def _amount(name: str, value: object) -> float:
    number = number_of(name, value)
    if name.endswith(("_calls", "_tokens")) and number.is_integer():
        return int(number)
    return number
