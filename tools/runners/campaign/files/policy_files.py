"""The policy arms of an agentinputlab manifest, whose files are named by environment variables."""

from typing import Literal

from .....domain.common.canonical import digest
from .....domain.formats.agentinputlab.config import ArenaConfig
from .....domain.formats.agentinputlab.manifest import Manifest, ManifestArm
from .....domain.formats.agentinputlab.policy_binding import PolicyBinding
from .....domain.formats.agentinputlab.selector.bundle import Bundle, BundleIdentity
from .....domain.formats.agentinputlab.selector.policy import PolicyManifest
from .....domain.formats.agentinputlab.types import EnvName
from .....domain.selector.arms import BUILDER, BUILDER_FINGERPRINT
from .....domain.selector.binding import FROZEN_SELECTOR, bind, bundle_problems, release_problems
from .....ledger.errors import InputError
from .....ledger.format.model import Frozen
from .....ledger.write.writer import Writer
from .environment_files import EnvironmentFiles, bound_file
from .policy_arms import PolicyArms, discovery_arms


class _LockedParameters(Frozen):
    policy_kind: Literal["locked_best_eligible_global", "frozen_selector"]
    policy_manifest_env: EnvName
    policy_manifest_sha256_env: EnvName


class _SelectorParameters(_LockedParameters):
    selector_bundle_env: EnvName
    selector_bundle_sha256_env: EnvName
    selector_identity_env: EnvName


def bind_policy_arms(
    manifest: Manifest, config: ArenaConfig, env_files: EnvironmentFiles, writer: Writer | None
) -> tuple[PolicyArms, list[str]]:
    """Read each policy arm's files. Return a blocker for the first that is wrong.

    The manifest must fit the config.
    """
    found = PolicyArms(config.baseline_arm_id)
    for arm in (each for each in manifest.arms if each.arm_kind == "policy"):
        try:
            policy, bundle = _bind(arm, manifest, config, env_files, found)
            lock = config.arms[arm.arm_id].payload_builder
            if lock.entrypoint != BUILDER:
                continue
            if lock.fingerprint_sha256 != (ours := digest(BUILDER_FINGERPRINT)) or lock.parameters:
                raise InputError(f"lock {BUILDER} with the fingerprint {ours}, and no parameters")
            found.play(arm.arm_id, bundle, _treatments(policy, manifest, config, writer))
        except InputError as error:
            return PolicyArms(found.baseline), [f"policy binding: arm {arm.arm_id}: {error}"]
    return found, []


def _bind(
    arm: ManifestArm,
    manifest: Manifest,
    config: ArenaConfig,
    env_files: EnvironmentFiles,
    found: PolicyArms,
) -> tuple[PolicyManifest, Bundle | None]:
    selects = config.arms[arm.arm_id].policy_kind == FROZEN_SELECTOR
    names = (_SelectorParameters if selects else _LockedParameters).parse(
        arm.parameters, "parameters"
    )
    file = bound_file(
        manifest, env_files, names.policy_manifest_env, names.policy_manifest_sha256_env
    )
    policy, bundle, bundle_file = PolicyManifest.from_json(file.data, file.place), None, None
    if isinstance(names, _SelectorParameters):
        bundle, bundle_file = _bundle(names, manifest, env_files)
        if problem := next(bundle_problems(bundle, policy), None):
            raise InputError(problem)
    found.bindings[arm.arm_id] = binding = bind(policy, file.sha256, bundle, bundle_file)
    if problem := next(release_problems(PolicyBinding.parse(binding, "binding"), config), None):
        raise InputError(problem)
    return policy, bundle


def _bundle(
    names: _SelectorParameters, manifest: Manifest, env_files: EnvironmentFiles
) -> tuple[Bundle, str]:
    variable = names.selector_identity_env
    if not any((each.kind, each.name) == ("env", variable) for each in manifest.prerequisites):
        raise InputError(f"the manifest does not declare {variable}; add an env prerequisite")
    identity = BundleIdentity.from_json(
        env_files.value(variable).encode(errors="replace"), variable
    )
    file = bound_file(
        manifest, env_files, names.selector_bundle_env, names.selector_bundle_sha256_env
    )
    bundle = Bundle.from_json(file.data, file.place)
    if bundle.identity != identity:
        raise InputError(
            f"{file.place} is {bundle.identity} with the hash {bundle.sha256}, "
            f"which is not what {variable} names"
        )
    return bundle, file.sha256


def _treatments(
    policy: PolicyManifest, manifest: Manifest, config: ArenaConfig, writer: Writer | None
) -> list[ManifestArm]:
    """Return the config's arm for each representative, with the parameters that it was run with."""
    ran: dict[str, ManifestArm] = {}
    if writer is not None:
        with writer.view() as ledger:
            ran = discovery_arms(policy, ledger)
    planned = {arm.release_id: arm for arm in manifest.arms}
    arms: list[ManifestArm] = []
    for family, release in policy.representative_by_family.items():
        ids = [arm_id for arm_id, lock in config.arms.items() if lock.release_id == release]
        fields = {
            "arm_id": ids[0],
            "release_id": release,
            "family": family,
            "profile_kind": manifest.estimand_profile_kind,
            "parameters": ran[release].parameters if release in ran else {},
        }
        arms.append(planned.get(release) or ManifestArm.parse(fields, f"the config's arm {ids[0]}"))
    return arms
