"""``run_identity.json``: the driver's fingerprint, bare or inside the command line's guard."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import Field

from ....domain.common.canonical import digest
from ....domain.common.redaction import screen
from ....domain.formats.agentinputlab import features, rules
from ....domain.formats.agentinputlab.arenas import BUILT_IN
from ....domain.formats.agentinputlab.compare import differences
from ....domain.formats.agentinputlab.config import (
    CONFIG_VARIABLE,
    IMPLEMENTATION_ID,
    DriverFingerprint,
)
from ....domain.formats.agentinputlab.gate_receipt import binding_problems, expected_scope
from ....domain.formats.agentinputlab.manifest import Manifest
from ....domain.formats.agentinputlab.plan import CellPlan
from ....domain.formats.agentinputlab.policy_binding import PolicyBinding, policy_bindings
from ....domain.formats.agentinputlab.preflight import manifest_blockers
from ....domain.formats.agentinputlab.types import JsonObject, Sha, Text, Version1
from ....ledger.errors import InputError
from ....ledger.findings import Finding
from ....ledger.format.model import Frozen
from .layout import GUARDED, bare


class _Binding(Frozen):
    schema_version: Version1
    name: Text
    kind: Text
    identity: JsonObject
    binding_hash: Sha

    def covered(self) -> dict[str, Any]:
        return self.model_dump(exclude={"binding_hash"})


class _BindingReceipt(Frozen):
    schema_version: Version1
    manifest_hash: Sha
    bindings: list[_Binding]
    receipt_hash: Sha


class _Guard(Frozen):
    schema_version: Version1
    guard: Literal["agentinputlab.frozen_binding_driver_guard"]
    operator_driver_fingerprint: JsonObject
    frozen_binding_receipt: _BindingReceipt
    frozen_binding_receipt_hash: Sha
    parity_contract: Annotated[JsonObject, Field(max_length=0)]


class IdentityFile(Frozen):
    """The contents of ``run_identity.json``."""

    schema_version: Version1
    identity: JsonObject
    identity_hash: Sha
    driver_fingerprint: JsonObject

    @property
    def driver_hash(self) -> str:
        """The digest of the driver's fingerprint, with any guard around it."""
        return digest(self.driver_fingerprint)

    def problems(self, plan: CellPlan) -> list[str]:
        """Name each field that does not recompute from this plan."""
        expected = {
            "study_id": plan.manifest.study_id,
            "manifest_hash": plan.manifest.hash,
            "plan_hash": plan.hash,
            "driver_hash": self.driver_hash,
        }
        wrong = [f"identity.{path}" for path in differences(self.identity, expected)]
        if self.identity_hash != digest(self.identity):
            wrong.append("identity_hash")
        return [f"{path} does not recompute" for path in wrong]


def require_arena_driver(identity: IdentityFile, place: str) -> None:
    """Raise ``InputError`` if the run is not an arena's, and so has no pairs to check."""
    if bare(identity.driver_fingerprint).get("implementation_id") != IMPLEMENTATION_ID:
        raise InputError(
            f"{place}: not made by agentinputlab's external arena driver, "
            "whose runs are the only ones that can be read"
        )


@dataclass(frozen=True)
class Driver:
    """What ran a campaign."""

    fingerprint: DriverFingerprint
    policies: dict[str, PolicyBinding]
    guard: _Guard | None

    @classmethod
    def parse(cls, identity: IdentityFile) -> "Driver":
        """Return the driver of a run. Raise InputError if its fingerprint is malformed."""
        stated, place = identity.driver_fingerprint, "driver_fingerprint"
        guard = _Guard.parse(stated, place) if GUARDED in stated else None
        fingerprint = DriverFingerprint.parse(bare(stated), place)
        if unfilled := differences(bare(stated), fingerprint.plain()):
            raise InputError(f"{place}: {unfilled[0]} is missing")
        return cls(fingerprint, policy_bindings(fingerprint), guard)

    def prerequisites(self) -> dict[str, str]:
        """Return a digest of each prerequisite's content, whatever path it had."""
        bindings = self.guard.frozen_binding_receipt.bindings if self.guard else []
        return {
            each.name: digest({**each.identity, "resolved_path_sha256": None}) for each in bindings
        }

    def findings(self, manifest: Manifest) -> list[Finding]:
        """Check the driver, its guard and its gate receipts against the manifest."""
        fingerprint = self.fingerprint
        if blockers := manifest_blockers(manifest, fingerprint):
            return [rules.DRIVER.broken(blocker) for blocker in blockers]
        problems = [f"{path} looks like a credential" for path in screen(fingerprint.plain())]
        schema = (fingerprint.feature_schema_id, fingerprint.feature_schema_hash)
        if schema != (features.SCHEMA_ID, features.SCHEMA_HASH):
            problems.append(f"the feature schema is not {features.SCHEMA_ID}")
        kinds = {a.arm_id: fingerprint.arms[a.arm_id].policy_kind for a in manifest.arms}
        bound = {arm_id: binding.policy_kind for arm_id, binding in self.policies.items()}
        if bound != {arm_id: kind for arm_id, kind in kinds.items() if kind}:
            problems.append("the policy bindings are not those of the manifest's policy arms")
        if self.guard:
            problems += self._guard_problems(self.guard, manifest)
        return [
            *map(rules.DRIVER.broken, problems),
            *map(rules.GATE.broken, self._gate_problems(manifest)),
        ]

    def _gate_problems(self, manifest: Manifest) -> Iterator[str]:
        fingerprint = self.fingerprint
        bindings = dict(fingerprint.resolved_gate_bindings)
        for target in manifest.benchmarks:
            arena = BUILT_IN[target.benchmark_id]
            if not arena.gate_variable:
                continue
            binding = bindings.pop(target.key, None)
            if binding is None:
                yield f"target {target.key} is gated, but the run has no gate receipt for it"
                continue
            if not manifest.binds_file(arena.gate_variable, arena.gate_checksum_variable or ""):
                yield f"the manifest does not declare {arena.gate_variable} with its checksum"
            expected = expected_scope(
                fingerprint.benchmark_targets[target.key],
                arena,
                manifest_hash=manifest.hash,
                config_sha256=fingerprint.config_sha256,
                inventory_sha256=None,
            )
            yield from (f"target {target.key}: {p}" for p in binding_problems(binding, expected))
        yield from (f"the run has a gate receipt for {key}, which needs none" for key in bindings)

    def _guard_problems(self, guard: _Guard, manifest: Manifest) -> Iterator[str]:
        receipt = guard.frozen_binding_receipt
        recomputed = digest(
            {
                "schema_version": 1,
                "manifest_hash": manifest.hash,
                "bindings": [binding.covered() for binding in receipt.bindings],
            }
        )
        stated = (receipt.manifest_hash, receipt.receipt_hash, guard.frozen_binding_receipt_hash)
        if stated != (manifest.hash, recomputed, recomputed):
            yield "the digest of the prerequisites' receipt does not recompute"
        declared = sorted((each.kind, each.name) for each in manifest.prerequisites)
        if [(each.kind, each.name) for each in receipt.bindings] != declared:
            yield "the bound prerequisites are not those that the manifest declares"
        files = {CONFIG_VARIABLE: self.fingerprint.config_sha256}
        for gate in self.fingerprint.resolved_gate_bindings.values():
            if (arena := BUILT_IN.get(gate.benchmark_id)) and arena.gate_variable:
                files[arena.gate_variable] = gate.file_sha256
        for binding in receipt.bindings:
            if binding.binding_hash != digest(binding.covered()):
                yield f"the digest of the prerequisite {binding.name} does not recompute"
            content = binding.identity.get("content_sha256")
            if binding.kind == "file_env" and files.get(binding.name, content) != content:
                yield f"the file bound as {binding.name} is not the one that the driver used"
