"""A policy binding: what a campaign records, before it runs, of the policy that an arm follows.

It is all that a run directory keeps of the policy, so the checks of a cell start from it.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, Literal, Self

from pydantic import model_validator

from ...ledger.model import Count, Frozen, Sha256
from ..arena.config import Locks
from ..arena.locks import PolicyKind
from ..arena.types import CoreFamily, GroupHash, Segment, Text
from ..common.canonical import digest
from .bundle import Bundle, Identity
from .harvest import EXTRACTOR, FEATURE_SCHEMA
from .policy import PolicyManifest
from .table import SplitDigests
from .values import DiscoveryIdentity, Representatives

LOCKED_BEST = "locked_best_eligible_global"
FROZEN_SELECTOR = "frozen_selector"


class Exclusion(Frozen):
    hash_scheme: Literal["benchmark_group.content_hash.v1"]
    split_commitments: SplitDigests
    excluded_member_count: Count
    excluded_member_hashes: list[GroupHash]
    excluded_members_sha256: Sha256

    @model_validator(mode="after")
    def _counts_its_members(self) -> Self:
        members = self.excluded_member_hashes
        stated = self.excluded_member_count, self.excluded_members_sha256
        if stated != (len(members), digest({"member_hashes": members})):
            raise ValueError("the count or the digest is not that of excluded_member_hashes")
        return self


class BoundFamily(Frozen):
    family: CoreFamily
    release_id: Text
    calibration_split_digest: Sha256


class BoundBundle(Frozen):
    file_sha256: Sha256
    selector_id: Segment
    revision: Segment
    bundle_hash: Sha256
    model_hash: Sha256
    stage: Literal["frozen"]

    @property
    def identity(self) -> Identity:
        return Identity(
            selector_id=self.selector_id, revision=self.revision, sha256=self.bundle_hash
        )


class Binding(Frozen):
    policy_kind: PolicyKind
    policy_manifest_file_sha256: Sha256
    policy_manifest_hash: Sha256
    discovery: DiscoveryIdentity
    training_table_sha256: Sha256
    split_provenance_hash: Sha256
    comparison_profile_hash: Sha256
    representative_by_family: Representatives
    group_partition: Exclusion
    selected_representative: BoundFamily | None = None
    selector_bundle: BoundBundle | None = None

    @model_validator(mode="after")
    def _has_the_part_of_its_kind(self) -> Self:
        locked = self.policy_kind == LOCKED_BEST
        if (self.selected_representative is not None, self.selector_bundle is None) != (
            locked,
        ) * 2:
            wanted = "selected_representative" if locked else "selector_bundle"
            raise ValueError(f"a {self.policy_kind} binding has {wanted}, and not the other")
        return self

    def plain(self) -> dict[str, Any]:
        return self.model_dump(exclude_none=True)

    @cached_property
    def excluded(self) -> frozenset[str]:
        return frozenset(self.group_partition.excluded_member_hashes)


def bind(
    manifest: PolicyManifest,
    manifest_file: str,
    bundle: Bundle | None = None,
    bundle_file: str | None = None,
) -> Binding:
    """Bind the manifest's best family, or a bundle. The two strings are digests of their files."""
    partition, excluded = manifest.group_partition, sorted(manifest.excluded)
    commitments, best = partition.splits.commitments, manifest.locked_best_eligible_global
    fields: dict[str, Any] = {
        "policy_kind": LOCKED_BEST if bundle is None else FROZEN_SELECTOR,
        "policy_manifest_file_sha256": manifest_file,
        "policy_manifest_hash": manifest.sha256,
        "discovery": manifest.discovery,
        **manifest.shared_with_bundle(),
        "group_partition": {
            "hash_scheme": partition.hash_scheme,
            "split_commitments": commitments,
            "excluded_member_count": len(excluded),
            "excluded_member_hashes": excluded,
            "excluded_members_sha256": digest({"member_hashes": excluded}),
        },
    }
    if bundle is None:
        fields["selected_representative"] = {
            "family": best.selected_family,
            "release_id": best.selected_release_id,
            "calibration_split_digest": commitments.calibration,
        }
    else:
        fields["selector_bundle"] = {
            "file_sha256": bundle_file,
            "selector_id": bundle.identity.selector_id,
            "revision": bundle.identity.revision,
            "bundle_hash": bundle.sha256,
            "model_hash": bundle.model.sha256,
            "stage": bundle.stage,
        }
    return Binding.parse(fields, "the policy binding")


def bundle_problems(bundle: Bundle, policy: PolicyManifest | Binding) -> Iterator[str]:
    """Say why ``bundle`` cannot be tested under ``policy``."""
    name, content = bundle.identity, bundle.content
    if bundle.stage != "frozen":
        yield f"{name} is only {bundle.stage}; a campaign takes a frozen selector"
        return
    if (content.extractor, content.feature_schema) != (EXTRACTOR, FEATURE_SCHEMA):
        yield f"{name} was fitted on the features of another extractor"
    shared = (
        "training_table_sha256",
        "split_provenance_hash",
        "comparison_profile_hash",
        "representative_by_family",
    )
    differing = [key for key in shared if getattr(content, key) != getattr(policy, key)]
    if bundle.discovery != policy.discovery:
        differing.append("fit_lineage")
    if content.calibration_receipt.get("discovery_hash") != policy.discovery.sha256:
        differing.append("calibration_receipt")
    if differing:
        yield (
            f"{name} and the policy of discovery {policy.discovery.revision} differ in "
            f"{', '.join(differing)}; take both from one freeze"
        )


def release_problems(binding: Binding, locks: Locks) -> Iterator[str]:
    """Name the representatives that the campaign could not carry out."""
    offered = {(a.family, a.release_id) for a in locks.arms.values() if a.arm_kind == "release"}
    for family, release in binding.representative_by_family.items():
        if (family, release) not in offered:
            yield f"the policy may choose {release} for {family}, but no arm has that release"
