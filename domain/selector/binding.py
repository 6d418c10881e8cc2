"""Binding a policy arm: what a campaign records, before it runs, of the policy that it follows."""

from collections.abc import Iterator
from typing import Any

from ..common.canonical import digest
from ..formats.agentinputlab.config import Locks
from ..formats.agentinputlab.locks import PolicyKind
from ..formats.agentinputlab.policy_binding import PolicyBinding
from ..formats.agentinputlab.selector.bundle import Bundle, BundleIdentity
from ..formats.agentinputlab.selector.policy import PolicyManifest
from .harvest import EXTRACTOR, FEATURE_SCHEMA

LOCKED_BEST: PolicyKind = "locked_best_eligible_global"
FROZEN_SELECTOR: PolicyKind = "frozen_selector"


def bound_bundle(binding: PolicyBinding) -> BundleIdentity | None:
    """Return the selector that a binding names, or None if it binds one family."""
    if (bound := binding.selector_bundle) is None:
        return None
    named = {"selector_id": bound.selector_id, "revision": bound.revision}
    return BundleIdentity.parse(named | {"sha256": bound.bundle_hash}, "the bound selector")


def bind(
    manifest: PolicyManifest,
    manifest_file: str,
    bundle: Bundle | None = None,
    bundle_file: str | None = None,
) -> dict[str, Any]:
    """Bind the manifest's best family, or a bundle. The two strings are digests of their files."""
    partition, excluded = manifest.group_partition, sorted(manifest.excluded)
    commitments, best = partition.splits.commitments, manifest.locked_best_eligible_global
    fields: dict[str, Any] = {
        "policy_kind": LOCKED_BEST if bundle is None else FROZEN_SELECTOR,
        "policy_manifest_file_sha256": manifest_file,
        "policy_manifest_hash": manifest.sha256,
        "discovery": manifest.discovery.plain(),
        **manifest.shared_with_bundle(),
        "group_partition": {
            "hash_scheme": partition.hash_scheme,
            "split_commitments": commitments.plain(),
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
    return fields


def bundle_problems(bundle: Bundle, policy: PolicyManifest | PolicyBinding) -> Iterator[str]:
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
    if bundle.discovery is None or bundle.discovery.plain() != policy.discovery.plain():
        differing.append("fit_lineage")
    if content.calibration_receipt.get("discovery_hash") != policy.discovery.sha256:
        differing.append("calibration_receipt")
    if differing:
        yield (
            f"{name} and the policy of discovery {policy.discovery.revision} differ in "
            f"{', '.join(differing)}; take both from one freeze"
        )


def release_problems(binding: PolicyBinding, locks: Locks) -> Iterator[str]:
    """Name the representatives that the campaign could not carry out."""
    offered = {(a.family, a.release_id) for a in locks.arms.values() if a.arm_kind == "release"}
    for family, release in binding.representative_by_family.items():
        if (family, release) not in offered:
            yield f"the policy may choose {release} for {family}, but no arm has that release"
