"""What an arena config pins down: builders, the bridge, dependencies and the success metric."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from ....ledger.format.model import Frozen
from ...common.canonical import digest
from .types import (
    ArmKind,
    Entrypoint,
    Family,
    JsonObject,
    Printable,
    Profile,
    Sha,
    Text,
    target_key,
)

FORMULA_ID = "agentinputlab.valid_success.v1"
VALID_SUCCESS = "valid_success"
CONTRACT_PRESERVED = "contract_preserved"
PRIVILEGED_LEAKAGE = "privileged_leakage"

DEPENDENCY_SLOTS = (
    "agent_model",
    "official_runtime",
    "corpus",
    "preprocessing",
    "index",
    "embedder",
    "retriever",
    "reranker",
    "reader",
    "scorer",
)
NOT_APPLICABLE = {
    slot: digest({"agentinputlab_dependency": "not_applicable", "schema_version": 1, "slot": slot})
    for slot in DEPENDENCY_SLOTS
}
"""What an unused slot holds. An arena's extra slots have no such digest: they always apply."""

PolicyKind = Literal["locked_best_eligible_global", "frozen_selector"]
POLICY_RELEASES: dict[PolicyKind, str] = {
    "locked_best_eligible_global": "policy.locked_best_eligible_global",
    "frozen_selector": "policy.eligibility_aware_selector",
}


def _fills_every_slot(hashes: dict[str, str]) -> dict[str, str]:
    if missing := [slot for slot in DEPENDENCY_SLOTS if slot not in hashes]:
        raise ValueError(f"lacks the dependency slots {', '.join(missing)}")
    return hashes


Dependencies = Annotated[dict[Printable, Sha], AfterValidator(_fills_every_slot)]
"""The ten common slots, and any that the arena's entry adds."""


class BuilderDigest(Frozen):
    """A builder lock without its parameters, which may be private."""

    entrypoint: Entrypoint
    fingerprint_sha256: Sha
    parameters_sha256: Sha


class BuilderLock(Frozen):
    """A builder's entry point, the digest of its code, and its parameters."""

    entrypoint: Entrypoint
    fingerprint_sha256: Sha
    parameters: JsonObject = {}

    def digested(self) -> BuilderDigest:
        """Return the lock with a digest in place of its parameters."""
        return BuilderDigest(
            entrypoint=self.entrypoint,
            fingerprint_sha256=self.fingerprint_sha256,
            parameters_sha256=digest(self.parameters),
        )


class BridgeLock(Frozen):
    """The runtime that plays a pair, its scorer, and all that they depend on."""

    bridge_id: Printable
    bridge_revision: Sha
    scorer_id: Printable
    scorer_revision: Sha
    dependency_hashes_by_model_slot: Annotated[dict[Printable, Dependencies], Field(min_length=1)]

    def identity(self) -> dict[str, str]:
        """Return the four values that a bridge and each of its receipts must repeat."""
        return {
            "bridge_id": self.bridge_id,
            "bridge_revision": self.bridge_revision,
            "scorer_id": self.scorer_id,
            "scorer_revision": self.scorer_revision,
        }


class OutcomeContract(Frozen):
    """Which metric is the official success, from which ``valid_success`` is composed."""

    formula_id: Literal["agentinputlab.valid_success.v1"]
    official_success_metric: Text

    @model_validator(mode="after")
    def _names_its_own_metric(self) -> Self:
        if self.official_success_metric in (VALID_SUCCESS, CONTRACT_PRESERVED, PRIVILEGED_LEAKAGE):
            raise ValueError(f"{self.official_success_metric} cannot be the official metric")
        return self


class TargetTerms(Frozen):
    """What a config and a driver fingerprint both say of a target."""

    benchmark_id: Printable
    split: Printable
    source_revision: Printable
    bridge_lock: BridgeLock
    outcome_contract: OutcomeContract

    @property
    def key(self) -> str:
        """The target's key: its arena and split."""
        return target_key(self.benchmark_id, self.split)


class TargetLock(TargetTerms):
    """A target as a config gives it, with its checkpoint and bridge builders."""

    checkpoint_builder: BuilderLock
    bridge_builder: BuilderLock


class ArmTerms(Frozen):
    """What a config and a driver fingerprint both say of an arm."""

    release_id: Printable
    family: Family
    profile_kind: Profile
    arm_kind: ArmKind = "release"
    policy_kind: PolicyKind | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.arm_kind == "policy") != (self.policy_kind is not None):
            raise ValueError("give policy_kind for a policy arm, and only then")
        if self.policy_kind and self.release_id != POLICY_RELEASES[self.policy_kind]:
            raise ValueError(f"release_id should be {POLICY_RELEASES[self.policy_kind]}")
        return self


class ArmLock(ArmTerms):
    """An arm as a config gives it, with its payload builder."""

    payload_builder: BuilderLock
