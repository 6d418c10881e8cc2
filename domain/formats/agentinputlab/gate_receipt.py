"""agentinputlab's gate receipt: a file that says a reviewer approved one exact run.

Nobody signs it, and the approver's name lies outside its scope digest. It is evidence that a
review took place, and never an approval in itself.
"""

from typing import Any, Literal

from ....ledger.format.model import Frozen
from ...common.canonical import digest
from ...common.validators import Yes
from .arenas import ArenaEntry, ResetMode
from .compare import differences
from .locks import TargetTerms
from .types import REPLAY_CONTRACT, Printable, Sha, Text, Version1


class GateBridge(Frozen):
    """The bridge that the approval covers."""

    bridge_id: Printable
    bridge_revision: Sha


class GateScorer(Frozen):
    """The scorer that the approval covers."""

    scorer_id: Printable
    scorer_revision: Sha


class GateVerification(Frozen):
    """The claim that the arena's reset and no-op parity were tested."""

    atomic_replay_contract: Literal["agentinputlab.atomic_external_pair.v1"]
    reset_mode: ResetMode
    reset_verified: Yes
    reset_receipt_sha256: Sha
    no_op_parity_verified: Yes
    no_op_parity_receipt_sha256: Sha


class GateApproval(Frozen):
    """Who approved which scope, and when."""

    approved: Yes
    approver_id: Text
    approval_revision: Sha
    approved_at: Text
    scope_sha256: Sha


class _Scoped(Frozen):
    benchmark_id: Printable
    split: Printable
    source_revision: Printable
    manifest_hash: Sha
    driver_config_sha256: Sha
    unit_inventory_sha256: Sha
    bridge: GateBridge
    scorer: GateScorer
    verification: GateVerification
    approval: GateApproval

    def scope(self) -> dict[str, Any]:
        """Return the nine fields that ``scope_sha256`` covers."""
        return self.model_dump(include=set(_Scoped.model_fields) - {"approval"})


class GateReceipt(_Scoped):
    """The contents of a gate receipt file."""

    schema_version: Version1
    artifact: Literal["agentinputlab.external_arena_gate_receipt"]
    status: Literal["approved"]

    def binding(self, file_sha256: str) -> "GateBinding":
        """Return what a cell's record keeps, given the digest of the receipt file's bytes."""
        return GateBinding(
            **self.scope(),
            approval=self.approval,
            scope_sha256=digest(self.scope()),
            file_sha256=file_sha256,
            receipt_sha256=digest(self.plain()),
        )


class GateBinding(_Scoped):
    """A gate receipt as a cell's record keeps it, with the digests of its file and scope."""

    scope_sha256: Sha
    file_sha256: Sha
    receipt_sha256: Sha

    def receipt(self) -> GateReceipt:
        """Rebuild the receipt that this binding was made from."""
        return GateReceipt(
            **self.scope(),
            approval=self.approval,
            schema_version=1,
            artifact="agentinputlab.external_arena_gate_receipt",
            status="approved",
        )


def expected_scope(
    target: TargetTerms,
    arena: ArenaEntry,
    *,
    manifest_hash: str,
    config_sha256: str,
    inventory_sha256: str | None,
) -> dict[str, Any]:
    """Return the part of a receipt's scope that the run fixes.

    The last two are digests of files' bytes. A run directory has no inventory file: pass None,
    and that field goes unchecked.
    """
    lock = target.bridge_lock
    scope: dict[str, Any] = {
        "benchmark_id": target.benchmark_id,
        "split": target.split,
        "source_revision": target.source_revision,
        "manifest_hash": manifest_hash,
        "driver_config_sha256": config_sha256,
        "bridge": {"bridge_id": lock.bridge_id, "bridge_revision": lock.bridge_revision},
        "scorer": {"scorer_id": lock.scorer_id, "scorer_revision": lock.scorer_revision},
        "verification": {"atomic_replay_contract": REPLAY_CONTRACT, "reset_mode": arena.reset_mode},
    }
    if inventory_sha256 is not None:
        scope["unit_inventory_sha256"] = inventory_sha256
    return scope


def receipt_problems(receipt: GateReceipt, expected: dict[str, Any]) -> list[str]:
    """Say why ``receipt`` does not cover the run whose ``expected_scope`` is given."""
    scope = receipt.scope()
    problems = [
        f"the gate receipt's {path} is not that of this run"
        for path in differences(scope, expected, allow_extra=True)
    ]
    if receipt.approval.scope_sha256 != digest(scope):
        problems.append("the gate receipt's approval.scope_sha256 is not the digest of its scope")
    return problems


def binding_problems(binding: GateBinding, expected: dict[str, Any]) -> list[str]:
    """Check the receipt inside a binding, and the digests that the binding states of it."""
    receipt = binding.receipt()
    rebuilt = receipt.binding(binding.file_sha256)
    return receipt_problems(receipt, expected) + [
        f"the gate binding's {path} does not recompute"
        for path in differences(binding.plain(), rebuilt.plain())
    ]
