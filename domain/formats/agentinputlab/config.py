"""The arena config (version 3), and the driver fingerprint that stands for it in a run.

A run directory keeps the fingerprint but not the config. So whatever checks a cell takes
``Locks``, which is either of them.
"""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from ....ledger.errors import InputError
from ....ledger.format.model import Frozen
from ...common.canonical import digest
from ...common.validators import Yes
from . import features
from .gate_receipt import GateBinding
from .locks import ArmLock, ArmTerms, BridgeLock, BuilderDigest, TargetLock, TargetTerms
from .types import BASELINE_RELEASE, JsonObject, Printable, Sha, Text, Version1

CONFIG_VARIABLE = "AILAB_EXTERNAL_ARENA_DRIVER_CONFIG"
CONFIG_CHECKSUM_VARIABLE = CONFIG_VARIABLE + "_SHA256"
MAX_CONFIG_BYTES = 4 * 2**20
IMPLEMENTATION_ID = "agentinputlab.external_arena.atomic_multi_arm"


class _Driver(Frozen):
    schema_version: Annotated[int, Field(ge=3, le=3)]
    driver_id: Printable
    driver_revision_sha256: Sha
    baseline_arm_id: Printable

    def _check(self, targets: Mapping[str, TargetTerms], arms: Mapping[str, ArmTerms]) -> Self:
        for key, target in targets.items():
            if key != target.key:
                raise ValueError(f"the target under {key} should be under the key {target.key}")
        baseline = arms.get(self.baseline_arm_id)
        if baseline is None:
            raise ValueError(f"the baseline {self.baseline_arm_id} is not among the arms")
        if (baseline.release_id, baseline.family) != (BASELINE_RELEASE, "no_op"):
            raise ValueError(f"the baseline should be release {BASELINE_RELEASE} of family no_op")
        return self


class _NamedBridgeLock(BridgeLock):
    benchmark_id: Printable


class TargetDigest(TargetTerms):
    """A target as a fingerprint holds it, with its builders' parameters digested."""

    bridge_lock: _NamedBridgeLock  # pyright: ignore[reportIncompatibleVariableOverride]
    checkpoint_builder: BuilderDigest
    bridge_builder: BuilderDigest

    @model_validator(mode="after")
    def _one_arena(self) -> Self:
        if self.bridge_lock.benchmark_id != self.benchmark_id:
            raise ValueError("bridge_lock names another arena")
        return self


class ArmDigest(ArmTerms):
    """An arm as a fingerprint holds it, with its builder's parameters digested."""

    payload_builder: BuilderDigest


class _Attestation(Frozen):
    schema_version: Version1
    shared_dependency_slots: Yes
    selector_group_exclusion: Yes
    typed_gate_receipts: Yes


class DriverFingerprint(_Driver):
    """A config with its builders' parameters digested, and the bindings that preflight found."""

    implementation_id: Literal["agentinputlab.external_arena.atomic_multi_arm"]
    config_sha256: Sha
    benchmark_targets: Annotated[dict[str, TargetDigest], Field(min_length=1)]
    arms: dict[Printable, ArmDigest]
    resolved_policy_bindings: dict[Printable, JsonObject]
    resolved_gate_bindings: dict[Printable, GateBinding]
    feature_schema_id: Text
    feature_schema_hash: Sha
    studio_campaign_attestation: _Attestation

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        return self._check(self.benchmark_targets, self.arms)

    @property
    def hash(self) -> str:
        """The digest of the whole fingerprint."""
        return digest(self.plain())


class ArenaConfig(_Driver):
    """A config file: the locks of each target and each arm.

    Any arena may be named here; ``arenas.arena_problems`` holds it to the known ones.
    """

    benchmark_targets: Annotated[dict[str, TargetLock], Field(min_length=1)]
    arms: dict[Printable, ArmLock]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        return self._check(self.benchmark_targets, self.arms)

    @classmethod
    def from_json(cls, data: bytes, place: str) -> Self:
        """Read a config file of at most 4 MiB, or raise InputError."""
        if len(data) > MAX_CONFIG_BYTES:
            raise InputError(f"{place}: an arena config is at most 4 MiB; move data out of it")
        return super().from_json(data, place)

    def fingerprint(
        self,
        config_sha256: str,
        *,
        policy_bindings: Mapping[str, Mapping[str, Any]] | None = None,
        gate_bindings: Mapping[str, GateBinding] | None = None,
    ) -> DriverFingerprint:
        """Return the fingerprint, given the digest of the config file's bytes.

        Take it after preflight, with the bindings (by arm id and by target key): they are part
        of a run's identity.
        """
        value = self.plain()
        for key, lock in self.benchmark_targets.items():
            target = value["benchmark_targets"][key]
            target["bridge_lock"]["benchmark_id"] = lock.benchmark_id
            target["checkpoint_builder"] = lock.checkpoint_builder.digested()
            target["bridge_builder"] = lock.bridge_builder.digested()
        for arm_id, arm in self.arms.items():
            value["arms"][arm_id]["payload_builder"] = arm.payload_builder.digested()
        value.update(
            implementation_id=IMPLEMENTATION_ID,
            config_sha256=config_sha256,
            resolved_policy_bindings={k: dict(v) for k, v in (policy_bindings or {}).items()},
            resolved_gate_bindings=dict(gate_bindings or {}),
            feature_schema_id=features.SCHEMA_ID,
            feature_schema_hash=features.SCHEMA_HASH,
            studio_campaign_attestation={
                "schema_version": 1,
                "shared_dependency_slots": True,
                "selector_group_exclusion": True,
                "typed_gate_receipts": True,
            },
        )
        return DriverFingerprint.parse(value, "the driver fingerprint")


Locks = ArenaConfig | DriverFingerprint
