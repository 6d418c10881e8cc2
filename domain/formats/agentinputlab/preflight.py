"""The first step of preflight: does a manifest fit an arena config? Nothing is loaded or run."""

import re
from collections.abc import Iterable, Iterator

from .arenas import ArenaEntry, arena_problems, known_arenas
from .config import Locks
from .manifest import Manifest, ManifestArm, Target
from .types import ENTRYPOINT

_COST_SHADOW = "baseline.no_op_cost_shadow"


def manifest_blockers(
    manifest: Manifest, locks: Locks, declared: Iterable[ArenaEntry] = ()
) -> list[str]:
    """Return every reason why ``manifest`` cannot run under ``locks``; none means that it fits.

    Raises:
        InputError: An arena is declared under an id that is taken.
    """
    arenas = known_arenas(declared)
    blockers = list(_study_blockers(manifest, locks))
    for arm in manifest.arms:
        if problem := _arm_blocker(arm, manifest, locks):
            blockers.append(f"arm {arm.arm_id}: {problem}")
    for target in manifest.benchmarks:
        lock = locks.benchmark_targets.get(target.key)
        if lock is None:
            blockers.append(f"target {target.key}: the config has no such target; add it there")
            continue
        blockers += arena_problems([lock], arenas.values())
        problems = _target_blockers(target, manifest, locks, arenas.get(target.benchmark_id))
        blockers += [f"target {target.key}: {problem}" for problem in problems]
    return blockers


def _study_blockers(manifest: Manifest, locks: Locks) -> Iterator[str]:
    if manifest.estimand_profile_kind == "official_native":
        yield (
            "the estimand official_native cannot be measured in paired replays; "
            "use controlled_adapter or factorial_adapter"
        )
    families = {arm.arm_id: arm.family for arm in manifest.arms}
    if families.get(locks.baseline_arm_id) != "no_op":
        yield f"the manifest needs the config's baseline {locks.baseline_arm_id}, of family no_op"
    required = manifest.metadata.get("required_payload_builder")
    if required is not None and _required_builder(manifest) is None:
        yield "metadata.required_payload_builder should have the form module:attribute"


def _required_builder(manifest: Manifest) -> str | None:
    required = manifest.metadata.get("required_payload_builder")
    return required if isinstance(required, str) and re.fullmatch(ENTRYPOINT, required) else None


def _arm_blocker(arm: ManifestArm, manifest: Manifest, locks: Locks) -> str | None:
    lock = locks.arms.get(arm.arm_id)
    if lock is None:
        return "the config has no such arm; add it there"
    fields = ("release_id", "family", "profile_kind", "arm_kind")
    if differing := [name for name in fields if getattr(arm, name) != getattr(lock, name)]:
        return f"the manifest and the config differ in {', '.join(differing)}"
    if arm.arm_kind == "policy" and arm.parameters.get("policy_kind") != lock.policy_kind:
        return f"parameters.policy_kind should be {lock.policy_kind}, as in the config"
    required = _required_builder(manifest)
    if arm.release_id == _COST_SHADOW and required not in (None, lock.payload_builder.entrypoint):
        return f"its payload builder should be {required}, which the manifest requires"
    return None


def _target_blockers(
    target: Target, manifest: Manifest, locks: Locks, arena: ArenaEntry | None
) -> Iterator[str]:
    lock = locks.benchmark_targets[target.key]
    # A gate receipt file names the digest of an inventory file, so there has to be one.
    if arena and arena.gate_variable and not (target.external and target.unit_inventory_sha256_env):
        yield "a gated arena needs external: true, unit_inventory_env and unit_inventory_sha256_env"
    if target.source_revision not in (None, lock.source_revision):
        yield f"source_revision should be {lock.source_revision}, as in the config"
    arm_ids = [arm.arm_id for arm in manifest.arms_of(target)]
    if locks.baseline_arm_id not in arm_ids:
        yield f"its arms leave out the baseline {locks.baseline_arm_id}"
    if unlocked := [arm_id for arm_id in arm_ids if arm_id not in locks.arms]:
        yield f"the config lacks its arms {', '.join(unlocked)}"
    for slot in manifest.model_slots:
        if slot not in lock.bridge_lock.dependency_hashes_by_model_slot:
            yield f"the bridge lock has no dependencies for the model slot {slot}"
