"""The policy manifest: the best single family, and the groups that a test must stay away from."""

from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from .....ledger.errors import RefusedError
from .....ledger.format.model import Frozen, Sha256
from ....common.arithmetic import mean
from ....common.canonical import canonical, digest
from ..types import CoreFamily, GroupHash, Text, Version1
from .bundle import require_size
from .discovery import Discovery
from .table import SplitDigests, split_commitment
from .values import SPLITS, DiscoveryIdentity, Representatives


class SplitMembers(Frozen):
    """The group hashes of one split, and the digest that commits to them."""

    member_hashes: Annotated[list[GroupHash], Field(min_length=1)]
    commitment_sha256: Sha256


class PolicySplits(Frozen):
    """The train and calibration splits, which share no group."""

    train: SplitMembers
    calibration: SplitMembers

    @model_validator(mode="after")
    def _are_committed_and_apart(self) -> Self:
        for split, members in (("train", self.train), ("calibration", self.calibration)):
            groups = members.member_hashes
            if groups != sorted(set(groups)):
                raise ValueError(f"the members of {split} must be sorted and distinct")
            if members.commitment_sha256 != split_commitment(split, groups):
                raise ValueError(f"the commitment of {split} is not that of its members")
        if set(self.train.member_hashes) & set(self.calibration.member_hashes):
            raise ValueError("a group is in both splits")
        return self

    @property
    def commitments(self) -> SplitDigests:
        """The digest of each split."""
        return SplitDigests(
            train=self.train.commitment_sha256, calibration=self.calibration.commitment_sha256
        )


class Partition(Frozen):
    """The splits, with the scheme by which their groups are hashed."""

    schema_version: Version1
    hash_scheme: Literal["benchmark_group.content_hash.v1"]
    splits: PolicySplits


class SelectionReceipt(Frozen):
    """The rule and the data by which the best family was chosen."""

    schema_version: Version1
    rule_id: Literal["best_eligible_global.v1"]
    selection_split: Literal["calibration"]
    training_table_sha256: Sha256
    calibration_split_digest: Sha256


class LockedBest(Frozen):
    """The single family that did best on the calibration tasks."""

    selected_family: CoreFamily
    selected_release_id: Text
    selection_receipt: SelectionReceipt


class PolicyManifest(Frozen):
    """A policy manifest file. Parsing checks that it agrees with itself."""

    schema_version: Version1
    artifact: Literal["agentinputlab.selector_policy_manifest"]
    stage: Literal["frozen"]
    discovery: DiscoveryIdentity
    training_table_sha256: Sha256
    split_provenance_hash: Sha256
    comparison_profile_hash: Sha256
    representative_by_family: Representatives
    group_partition: Partition
    locked_best_eligible_global: LockedBest

    @classmethod
    def from_json(cls, data: bytes, place: str) -> Self:
        """Read a policy manifest of at most 32 MiB, or raise InputError."""
        require_size(len(data), place)
        return super().from_json(data, place)

    @model_validator(mode="after")
    def _agrees_with_itself(self) -> Self:
        releases, best = self.representative_by_family, self.locked_best_eligible_global
        commitments, receipt = self.group_partition.splits.commitments, best.selection_receipt
        if len(set(releases.values())) < len(releases):
            raise ValueError("two families have the same representative release")
        if self.split_provenance_hash != commitments.provenance:
            raise ValueError("split_provenance_hash is not that of group_partition")
        if releases.get(best.selected_family) != best.selected_release_id:
            raise ValueError("selected_release_id does not represent selected_family")
        if (receipt.training_table_sha256, receipt.calibration_split_digest) != (
            self.training_table_sha256,
            commitments.calibration,
        ):
            raise ValueError("selection_receipt names another table or calibration split")
        return self

    @cached_property
    def excluded(self) -> frozenset[str]:
        """The group hashes of all training and calibration tasks."""
        splits = self.group_partition.splits
        return frozenset(splits.train.member_hashes + splits.calibration.member_hashes)

    @cached_property
    def sha256(self) -> str:
        """The policy manifest hash, which does not depend on the file's layout."""
        splits, best = self.group_partition.splits, self.locked_best_eligible_global
        return digest(
            {
                "discovery_revision": self.discovery.revision,
                "discovery_sha256": self.discovery.sha256,
                **self.shared_with_bundle(),
                "selected_family": best.selected_family,
                "selected_release_id": best.selected_release_id,
                "calibration_split_digest": splits.commitments.calibration,
                "group_partition": {
                    "members_by_split": {name: each.member_hashes for name, each in splits},
                    "commitments_by_split": splits.commitments.plain(),
                },
            }
        )

    def shared_with_bundle(self) -> dict[str, Any]:
        """Return the fields that a selector's bundle must repeat."""
        return {
            "training_table_sha256": self.training_table_sha256,
            "split_provenance_hash": self.split_provenance_hash,
            "comparison_profile_hash": self.comparison_profile_hash,
            "representative_by_family": dict(self.representative_by_family),
        }

    def to_json(self) -> bytes:
        """Return the manifest's file, as canonical JSON."""
        return canonical(self.plain()) + b"\n"


def lock_policy(discovery: Discovery) -> PolicyManifest:
    """Choose the family with the highest mean utility on the calibration tasks.

    Raises:
        RefusedError: Some family has no result on some calibration task.
    """
    table, releases = discovery.training_table, discovery.representative_by_family
    examples, commitments = table.of("calibration"), table.group_split_digests.plain()
    for family in releases:
        if not all(family in example.utilities for example in examples):
            raise RefusedError(
                f"discovery {discovery.revision}: {family} lacks a result on some calibration "
                "tasks, so the families cannot be compared; discover without it"
            )
    best = max(sorted(releases), key=lambda f: mean([each.utilities[f] for each in examples]))
    splits = {
        split: {"member_hashes": discovery.groups(split), "commitment_sha256": commitments[split]}
        for split in SPLITS
    }
    document = {
        "schema_version": 1,
        "artifact": "agentinputlab.selector_policy_manifest",
        "stage": "frozen",
        "discovery": discovery.identity,
        "training_table_sha256": table.table_hash,
        "split_provenance_hash": table.group_split_digests.provenance,
        "comparison_profile_hash": discovery.comparison_profile_hash,
        "representative_by_family": releases,
        "group_partition": {
            "schema_version": 1,
            "hash_scheme": "benchmark_group.content_hash.v1",
            "splits": splits,
        },
        "locked_best_eligible_global": {
            "selected_family": best,
            "selected_release_id": releases[best],
            "selection_receipt": {
                "schema_version": 1,
                "rule_id": "best_eligible_global.v1",
                "selection_split": "calibration",
                "training_table_sha256": table.table_hash,
                "calibration_split_digest": commitments["calibration"],
            },
        },
    }
    return PolicyManifest.parse(document, "the new policy manifest")
