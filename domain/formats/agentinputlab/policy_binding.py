"""What a driver fingerprint says of a policy arm, and what that alone shows of its decisions.

A run directory holds neither the selector nor the checkpoint's eligible families. So these checks
cannot say that a selector would have made a decision, only that the binding allows it.
"""

from functools import cached_property
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from ....ledger.errors import InputError
from ....ledger.format.model import Count, Frozen
from ...common.canonical import digest
from .compact import CheckpointIdentity, PayloadIdentity
from .config import DriverFingerprint
from .locks import PolicyKind
from .types import BASELINE_RELEASE, CoreFamily, GroupHash, Num, Sha, Text


class _Discovery(Frozen):
    revision: Text
    sha256: Sha


class _Commitments(Frozen):
    train: Sha
    calibration: Sha


class _Partition(Frozen):
    hash_scheme: Literal["benchmark_group.content_hash.v1"]
    split_commitments: _Commitments
    excluded_member_count: Count
    excluded_member_hashes: list[GroupHash]
    excluded_members_sha256: Sha

    @model_validator(mode="after")
    def _recomputes(self) -> Self:
        members = self.excluded_member_hashes
        stated = (self.excluded_member_count, self.excluded_members_sha256)
        if stated != (len(members), digest({"member_hashes": members})):
            raise ValueError("the count or the digest of the excluded groups does not recompute")
        return self


class _Representative(Frozen):
    family: CoreFamily
    release_id: Text
    calibration_split_digest: Sha


class _BoundBundle(Frozen):
    file_sha256: Sha
    selector_id: Text
    revision: Text
    bundle_hash: Sha
    model_hash: Sha
    stage: Literal["frozen"]


class Decision(Frozen):
    """What a policy arm chose for one task, and which policy or selector chose it."""

    selected_family: Literal[CoreFamily, "no_op"]
    selected_release_id: Text
    abstained: bool
    predicted_gain: Num
    confidence: Annotated[Num, Field(ge=0, le=1)]
    policy_manifest_sha256: Sha | None = None
    selector_bundle_hash: Sha | None = None


class PolicyBinding(Frozen):
    """The frozen policy or selector that a policy arm is tied to."""

    policy_kind: PolicyKind
    policy_manifest_file_sha256: Sha
    policy_manifest_hash: Sha
    discovery: _Discovery
    training_table_sha256: Sha
    split_provenance_hash: Sha
    comparison_profile_hash: Sha
    representative_by_family: Annotated[dict[CoreFamily, Text], Field(min_length=1)]
    group_partition: _Partition
    selected_representative: _Representative | None = None
    selector_bundle: _BoundBundle | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        selects = self.policy_kind == "frozen_selector"
        has_bundle = self.selector_bundle is not None
        has_representative = self.selected_representative is not None
        if has_bundle != selects or has_representative == selects:
            raise ValueError("a selector has a bundle, and a locked policy a representative")
        splits = self.group_partition.split_commitments.plain()
        if self.split_provenance_hash != digest({"group_split_digests": splits}):
            raise ValueError("split_provenance_hash does not recompute")
        return self

    @cached_property
    def excluded(self) -> frozenset[str]:
        """The group hashes of all the tasks that it was trained or calibrated on."""
        return frozenset(self.group_partition.excluded_member_hashes)

    def problems(self, payload: PayloadIdentity, checkpoint: CheckpointIdentity) -> list[str]:
        """Say why this arm cannot have decided as ``payload`` states, at this checkpoint."""
        place = f"arm {payload.arm_id}"
        try:
            problems = self.departures(Decision.parse(payload.selector_decision, "its decision"))
        except InputError as error:
            problems = [str(error)]
        if checkpoint.group_sha256 in self.excluded:
            problems.append("the task's group is one that the policy was trained or calibrated on")
        return [f"{place}: {problem}" for problem in problems]

    def departures(self, decision: Decision) -> list[str]:
        """Say why the binding does not allow ``decision``, whatever the task."""
        problems: list[str] = []
        family, locked = decision.selected_family, self.selected_representative
        if family == "no_op":
            release = BASELINE_RELEASE
        else:
            release = self.representative_by_family.get(family)
        if decision.selected_release_id != release:
            problems.append(f"the chosen release is not the policy's representative of {family}")
        if decision.abstained != (family == "no_op"):
            problems.append("abstained should be true if no_op is chosen, and only then")
        if locked and family not in (locked.family, "no_op"):
            problems.append(f"the policy is locked to {locked.family}, but chose {family}")
        if self.selector_bundle:
            bound = (None, self.selector_bundle.bundle_hash)
        else:
            bound = (self.policy_manifest_file_sha256, None)
        if (decision.policy_manifest_sha256, decision.selector_bundle_hash) != bound:
            problems.append("the decision names another selector or policy manifest")
        return problems


def policy_bindings(fingerprint: DriverFingerprint) -> dict[str, PolicyBinding]:
    """Return the bindings by arm id, or raise InputError if one is unsound."""
    return {
        arm_id: PolicyBinding.parse(binding, f"the policy binding of arm {arm_id}")
        for arm_id, binding in fingerprint.resolved_policy_bindings.items()
    }
