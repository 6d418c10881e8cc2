"""A manifest: which tasks, arms, model slots and seeds a study is made of."""

import re
from collections.abc import Mapping
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from ....ledger.format.model import Frozen
from ...common.canonical import digest
from ...common.validators import Distinct, distinct
from .types import (
    ENV_NAME,
    ArmKind,
    Entrypoint,
    EnvName,
    Family,
    Ident,
    JsonObject,
    Profile,
    Seed,
    Text,
    Version1,
    target_key,
)

ARENA_DRIVER = "agentinputlab.experiments.drivers.external_arena:factory"

Stage = Literal[
    "parity",
    "smoke",
    "discovery",
    "confirmatory",
    "selector_confirmation",
    "replication",
    "transfer",
]


class Target(Frozen):
    """One split of one arena, and where its tasks ("units") are listed."""

    cell_id: Ident
    """The arena's id, despite the format's name for it. Read it as ``benchmark_id``."""
    split: Ident
    unit_ids: Annotated[list[Text], Distinct] = []
    unit_inventory_env: EnvName | None = None
    unit_inventory_sha256_env: EnvName | None = None
    external: bool = False
    source_revision: Text | None = None
    arm_ids: Annotated[list[Ident], Distinct] = []
    """Empty for all of the manifest's arms."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if bool(self.unit_ids) == (self.unit_inventory_env is not None):
            raise ValueError("give exactly one of unit_ids and unit_inventory_env")
        if self.unit_inventory_sha256_env and not self.unit_inventory_env:
            raise ValueError("unit_inventory_sha256_env needs unit_inventory_env")
        if self.external != (self.source_revision is not None):
            raise ValueError("give source_revision if external is true, and only then")
        if len(self.arm_ids) == 1:
            raise ValueError("arm_ids needs two or more arms; leave it out for all of them")
        return self

    @property
    def benchmark_id(self) -> str:
        """The arena's id."""
        return self.cell_id

    @property
    def key(self) -> str:
        """The target's key: its arena and split."""
        return target_key(self.cell_id, self.split)


class ManifestArm(Frozen):
    """One treatment of the agent's input: a fixed release, or a policy that picks one."""

    arm_id: Ident
    release_id: Ident
    family: Family
    profile_kind: Profile
    arm_kind: ArmKind = "release"
    parameters: JsonObject = {}

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.release_id.startswith("policy.") != (self.arm_kind == "policy"):
            raise ValueError("release_id begins with 'policy.' for a policy arm, and only then")
        if self.arm_kind == "policy" and self.family != "composite":
            raise ValueError("the family of a policy arm should be composite")
        return self


class Prerequisite(Frozen):
    """Something that the machine must have before the study runs."""

    kind: Literal["env", "file_env", "directory_env", "executable"]
    name: Text
    description: Text
    sha256_env: EnvName | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.kind != "executable" and not re.fullmatch(ENV_NAME, self.name):
            raise ValueError("name should be an environment variable, in capitals")
        if self.sha256_env and self.kind != "file_env":
            raise ValueError("only a file_env prerequisite has a sha256_env")
        return self


class Manifest(Frozen):
    """A study's targets, arms, seeds and model slots."""

    schema_version: Version1
    study_id: Ident
    stage: Stage
    estimand_profile_kind: Profile
    benchmarks: Annotated[list[Target], Field(min_length=1)]
    arms: Annotated[list[ManifestArm], Field(min_length=2)]
    seeds: Annotated[list[Seed], Field(min_length=1), Distinct]
    model_slots: Annotated[list[Ident], Field(min_length=1), Distinct] = ["default"]
    driver_entrypoint: Entrypoint | None = None
    prerequisites: list[Prerequisite] = []
    metadata: JsonObject = {}

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        distinct((target.key for target in self.benchmarks), "target")
        distinct((arm.arm_id for arm in self.arms), "arm")
        distinct(((each.kind, each.name) for each in self.prerequisites), "prerequisite")
        for arm in self.arms:
            if arm.profile_kind != self.estimand_profile_kind:
                raise ValueError(f"arm {arm.arm_id} should have the estimand's profile_kind")
        declared = {arm.arm_id for arm in self.arms}
        for target in self.benchmarks:
            if unknown := sorted(set(target.arm_ids) - declared):
                raise ValueError(f"target {target.key} names the undeclared arm {unknown[0]}")
        return self

    @cached_property
    def hash(self) -> str:
        """The digest of the manifest with every default filled in."""
        return digest(self.plain())

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        """Copy the manifest without its remembered digest, which ``update`` would make stale."""
        copy = super().model_copy(update=update, deep=deep)
        vars(copy).pop("hash", None)  # pyright: ignore
        return copy

    @property
    def trains_selectors(self) -> bool:
        """Whether cells keep their visible state, for a selector to be fitted on."""
        return self.metadata.get("selector_training_allowed") is True

    def target(self, key: str) -> Target | None:
        """Return the target with this key, or None."""
        return next((target for target in self.benchmarks if target.key == key), None)

    def arms_of(self, target: Target) -> list[ManifestArm]:
        """Return the arms that run on ``target``, in cell order."""
        by_id = {arm.arm_id: arm for arm in self.arms}
        return [by_id[arm_id] for arm_id in target.arm_ids or by_id]

    def binds_file(self, variable: str, checksum_variable: str) -> bool:
        """Whether a prerequisite declares this file together with this checksum."""
        wanted = ("file_env", variable, checksum_variable)
        return any((p.kind, p.name, p.sha256_env) == wanted for p in self.prerequisites)
