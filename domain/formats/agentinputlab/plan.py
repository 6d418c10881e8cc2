"""A plan: every cell that a manifest calls for, in a fixed order.

From the outside in, the order is: targets as the manifest lists them, units sorted by code
point, then model slots and seeds as the manifest lists them. Cells are made on demand, so
counting them or finding one costs the same for any size of plan.
"""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from itertools import accumulate
from typing import Annotated, Any

from pydantic import Field

from ....ledger.errors import InputError
from ....ledger.format.model import Frozen
from ...common.canonical import canonical, digest, digest_of_valid
from ...common.shards import shard_positions
from ...common.validators import Distinct
from .manifest import Manifest, Target
from .types import Text, target_key

MAX_CELLS = 1_000_000


@dataclass(frozen=True)
class PlannedCell:
    """One unit under one model slot and seed, with the arms that run on it."""

    study_id: str
    benchmark_id: str
    split: str
    unit_id: str
    model_slot: str
    seed: int
    arm_ids: tuple[str, ...]
    manifest_hash: str

    @property
    def target_key(self) -> str:
        """The key of the cell's target: its arena and split."""
        return target_key(self.benchmark_id, self.split)

    @cached_property
    def cell_id(self) -> str:
        """The digest that names this cell."""
        return digest_of_valid(self.plain())

    def plain(self) -> dict[str, Any]:
        """Return what ``cell_id`` covers."""
        return {
            "study_id": self.study_id,
            "benchmark_id": self.benchmark_id,
            "split": self.split,
            "unit_id": self.unit_id,
            "model_slot": self.model_slot,
            "seed": self.seed,
            "arm_ids": list(self.arm_ids),
            "manifest_hash": self.manifest_hash,
        }


class _Inventory(Frozen):
    units: Annotated[list[Text], Field(min_length=1), Distinct]


def parse_inventory(value: object, place: str) -> list[str]:
    """Return the sorted units of an inventory, which is a list of distinct ids.

    Raises:
        InputError: It is empty, or an id is blank, padded or repeated.
    """
    return sorted(_Inventory.parse({"units": value}, place).units)


class CellPlan:
    """The cells of a manifest, or of one shard of them."""

    def __init__(
        self, manifest: Manifest, inventories: Mapping[str, Sequence[str]] | None = None
    ) -> None:
        """``inventories`` gives, by target key, the units that the manifest does not list itself.

        Raises:
            InputError: An inventory is missing, unsound or at odds with the manifest, or the plan
                has more than ``MAX_CELLS`` cells.
        """
        given = inventories or {}
        targets = manifest.benchmarks
        if unknown := sorted(set(given) - {target.key for target in targets}):
            raise InputError(f"units are given for {unknown[0]}, which is not a manifest target")
        self.manifest = manifest
        self.inventories = {target.key: _units(target, given) for target in targets}
        """Sorted units by target key. A shard keeps them all."""
        self.parent: CellPlan | None = None
        """The whole plan, if this is a shard."""

        self._per_unit = len(manifest.model_slots) * len(manifest.seeds)
        sizes = (len(units) * self._per_unit for units in self.inventories.values())
        self._starts = list(accumulate(sizes, initial=0))
        if self._starts[-1] > MAX_CELLS:
            raise InputError(
                f"the plan has {self._starts[-1]:,} cells, and the limit is {MAX_CELLS:,}; "
                "use fewer units, model slots or seeds, or split the study"
            )
        self.positions = range(self._starts[-1])
        """Where this plan's cells stand in the whole plan."""
        self._arm_ids = [tuple(arm.arm_id for arm in manifest.arms_of(t)) for t in targets]
        self._slots = _numbered(manifest.model_slots)
        self._seeds = _numbered(manifest.seeds)
        self._targets = {
            key: (self._starts[number], _numbered(units))
            for number, (key, units) in enumerate(self.inventories.items())
        }

    def __len__(self) -> int:
        return len(self.positions)

    def __iter__(self) -> Iterator[PlannedCell]:
        return map(self.cell_at, self.positions)

    def cell_at(self, position: int) -> PlannedCell:
        """Return the cell at this position of the whole plan."""
        if not 0 <= position < self._starts[-1]:
            raise IndexError(f"the plan has no cell at position {position}")
        manifest = self.manifest
        number = bisect_right(self._starts, position) - 1
        target = manifest.benchmarks[number]
        unit, rest = divmod(position - self._starts[number], self._per_unit)
        slot, seed = divmod(rest, len(manifest.seeds))
        return PlannedCell(
            manifest.study_id,
            target.benchmark_id,
            target.split,
            self.inventories[target.key][unit],
            manifest.model_slots[slot],
            manifest.seeds[seed],
            self._arm_ids[number],
            manifest.hash,
        )

    def position(self, key: str, unit_id: str, model_slot: str, seed: int) -> int | None:
        """Return where a cell stands in the whole plan, or None if this plan lacks it."""
        try:
            start, units = self._targets[key]
            within = self._slots[model_slot] * len(self._seeds) + self._seeds[seed]
            position = start + units[unit_id] * self._per_unit + within
        except KeyError:
            return None
        return position if position in self.positions else None

    def find(self, key: str, unit_id: str, model_slot: str, seed: int) -> PlannedCell | None:
        """Return the planned cell with these coordinates, or None."""
        position = self.position(key, unit_id, model_slot, seed)
        return None if position is None else self.cell_at(position)

    def shard(self, index: int, count: int) -> "CellPlan":
        """Return every ``count``-th cell, from position ``index``.

        Raises:
            InputError: There is no such shard, it would be empty, or this is a shard already.
        """
        if self.parent is not None:
            raise InputError("a shard cannot be split again; shard the whole plan")
        shard = copy(self)
        vars(shard).pop("hash", None)
        shard.parent, shard.positions = self, shard_positions(self.positions, index, count)
        return shard

    @property
    def shard_index(self) -> int | None:
        """Which shard this is, from 0, or None for a whole plan."""
        return None if self.parent is None else self.positions.start

    @property
    def shard_count(self) -> int | None:
        """How many shards the plan was split into, or None for a whole plan."""
        return None if self.parent is None else self.positions.step

    def inventory_hash(self, key: str) -> str:
        """Return the digest of a target's sorted units."""
        return digest({"key": key, "unit_ids": self.inventories[key]})

    @cached_property
    def hash(self) -> str:
        """The ``plan_hash``. It covers every cell, but only one is in memory at a time."""
        # "cells" sorts before every other key, so the canonical text begins with it.
        state = sha256(b'{"cells":[')
        for number, cell in enumerate(self):
            if number:
                state.update(b",")
            state.update(canonical(cell.plain()))
        state.update(b"]," + canonical(self._header())[1:])
        return state.hexdigest()

    def plain(self) -> dict[str, Any]:
        """Return the content of a run directory's ``plan.json``, with every cell spelled out."""
        cells = [{**cell.plain(), "cell_id": cell.cell_id} for cell in self]
        return {**self._header(), "cells": cells, "cell_count": len(self), "plan_hash": self.hash}

    def _header(self) -> dict[str, Any]:
        return {
            "study_id": self.manifest.study_id,
            "manifest_hash": self.manifest.hash,
            "unit_inventories": self.inventories,
            "unit_inventory_hashes": {key: self.inventory_hash(key) for key in self.inventories},
            "parent_plan_hash": None if self.parent is None else self.parent.hash,
            "parent_cell_ids": [cell.cell_id for cell in self.parent or ()],
            "shard_index": self.shard_index,
            "shard_count": self.shard_count,
        }


def _units(target: Target, inventories: Mapping[str, Sequence[str]]) -> list[str]:
    listed = sorted(target.unit_ids)
    if target.key not in inventories:
        if not listed:
            raise InputError(f"target {target.key} has no units; set {target.unit_inventory_env}")
        return listed
    units = parse_inventory(list(inventories[target.key]), f"the inventory of {target.key}")
    if listed and units != listed:
        raise InputError(f"the inventory of {target.key} differs from the manifest's unit_ids")
    return units


def _numbered(items: Iterable[object]) -> dict[object, int]:
    return {item: number for number, item in enumerate(items)}
