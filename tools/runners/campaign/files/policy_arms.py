"""The policy arms of a ``campaign.toml``, found in the ledger, and the runtime that plays them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from hashlib import sha256

from .....domain.campaign.aggregates import plan_of
from .....domain.common.canonical import digest
from .....domain.formats.agentinputlab.manifest import Manifest, ManifestArm
from .....domain.formats.agentinputlab.plan import PlannedCell
from .....domain.formats.agentinputlab.policy_binding import PolicyBinding
from .....domain.formats.agentinputlab.selector.bundle import Bundle
from .....domain.formats.agentinputlab.selector.policy import PolicyManifest
from .....domain.selector.arms import BUILDER, BUILDER_FINGERPRINT, ArmPolicy
from .....domain.selector.binding import bind, bundle_problems
from .....domain.selector.discoveries import freeze_of, policy_of, revision_at
from .....domain.selector.stages import bundle_of
from .....ledger.errors import InputError
from .....ledger.rules.aggregate import Context
from .....ledger.write.writer import Writer
from ...selector.library import find_stage
from ..runtime import CampaignRuntime, Json, PairOutput, UnitReport, users_code
from .campaign_file import ArmSection, CampaignFile


@dataclass
class PolicyArms:
    """Plain data, so that it can cross to another process."""

    baseline: str
    bindings: dict[str, Json] = field(default_factory=dict[str, Json])
    played: dict[str, bytes | None] = field(default_factory=dict[str, bytes | None])
    """The arms that use our payload builder, each with its bundle if it has one."""
    treatments: dict[str, ManifestArm] = field(default_factory=dict[str, ManifestArm])
    """By release, the arms that a policy may choose, as its discovery ran them."""

    def play(self, arm_id: str, bundle: Bundle | None, treatments: Iterable[ManifestArm]) -> None:
        self.played[arm_id] = bundle.to_json() if bundle else None
        for arm in treatments:
            if self.treatments.setdefault(arm.release_id, arm) != arm:
                raise InputError(f"another arm's discovery ran {arm.release_id} differently")

    def offered_with(self, manifest: Manifest) -> Manifest:
        """Return the manifest with the arms that only its policies can choose."""
        by_id = {arm.arm_id: arm for arm in manifest.arms}
        for treatment in self.treatments.values():
            if by_id.setdefault(treatment.arm_id, treatment) != treatment:
                raise InputError(
                    f"arm {treatment.arm_id} is not the discovery's arm of that id; rename it"
                )
        return manifest.model_copy(update={"arms": list(by_id.values())})

    def around(self, runtime: CampaignRuntime) -> CampaignRuntime:
        return PolicyRuntime(runtime, self) if self.played else runtime


def find_policy_arms(file: CampaignFile, arena_id: str, writer: Writer | None) -> PolicyArms:
    """Look up what the file's policy arms name.

    Raises:
        InputError: Something is not in the ledger, is not frozen, or does not fit this campaign.
    """
    found = PolicyArms(file.all_arms[0].id)
    for section in (each for each in file.arms if each.policy_kind):
        try:
            if writer is None:
                raise InputError("a policy arm needs the ledger that holds its policy")
            with writer.view() as ledger:
                policy, bundle = _named(section, ledger)
                _require_arena(policy, arena_id, file, ledger)
                found.play(section.id, bundle, _treatments(policy, ledger))
        except InputError as error:
            raise InputError(f"arm {section.id}: {error}") from None
        bundle_file = sha256(bundle.to_json()).hexdigest() if bundle else None
        policy_file = sha256(policy.to_json()).hexdigest()
        found.bindings[section.id] = bind(policy, policy_file, bundle, bundle_file)
    return found


def _named(section: ArmSection, ledger: Context) -> tuple[PolicyManifest, Bundle | None]:
    bundle, revision = None, section.locked_best
    if section.selector is not None:
        bundle = bundle_of(find_stage(ledger, section.selector, "frozen"), ledger)
        if bundle.discovery is None:
            raise InputError(f"{bundle.identity} does not say which discovery it was fitted on")
        revision = bundle.discovery.revision
    event = revision_at(ledger, revision or "").policy
    if event is None:
        raise InputError(
            f"discovery {revision} has no frozen policy; run: evalledger selector policy {revision}"
        )
    policy = policy_of(event, ledger)
    if bundle and (problem := next(bundle_problems(bundle, policy), None)):
        raise InputError(problem)
    return policy, bundle


def _require_arena(
    policy: PolicyManifest, arena_id: str, file: CampaignFile, ledger: Context
) -> None:
    """An arena's id defaults to the study's, and a new id would hide every group's past."""
    frozen = revision_at(ledger, policy.discovery.revision).frozen
    arenas = freeze_of(frozen, ledger).arenas if frozen else {arena_id}
    if arena_id not in arenas and file.stage != "transfer":
        raise InputError(
            f"its discovery ran on the arena {', '.join(sorted(arenas))}, and this one is called "
            f"{arena_id}, so training groups would go unrecognised. Set arena.id to the same, or "
            'for a truly different arena set stage = "transfer"'
        )


def discovery_arms(policy: PolicyManifest, ledger: Context) -> dict[str, ManifestArm]:
    """Return the arms of the policy's discovery campaigns by release, if the ledger has those."""
    frozen = revision_at(ledger, policy.discovery.revision).frozen
    plans = [plan_of(ledger, each) for each in (frozen.fact.campaigns if frozen else ())]
    return {arm.release_id: arm for plan in plans for arm in plan.manifest.arms}


def _treatments(policy: PolicyManifest, ledger: Context) -> Iterable[ManifestArm]:
    ran = discovery_arms(policy, ledger)
    for family, release in policy.representative_by_family.items():
        plain = {"arm_id": family, "release_id": release, "family": family}
        known = ran[release].plain() if release in ran else plain
        yield ManifestArm.parse(
            known | {"profile_kind": "controlled_adapter"}, f"the arm for {family}"
        )


def policy_lock(arm: ManifestArm) -> Json:
    """Return what a policy arm's entry in the config has besides another arm's."""
    if arm.arm_kind != "policy":
        return {}
    builder = {"entrypoint": BUILDER, "fingerprint_sha256": digest(BUILDER_FINGERPRINT)}
    return {"policy_kind": arm.parameters["policy_kind"], "payload_builder": builder}


class PolicyRuntime:
    """Implements ``CampaignRuntime``.

    A policy arm gets the input of the arm that its policy chooses.
    """

    def __init__(self, inner: CampaignRuntime, found: PolicyArms) -> None:
        self._inner, self._found = inner, found
        self._policies = {
            arm_id: ArmPolicy(
                PolicyBinding.parse(found.bindings[arm_id], f"arm {arm_id}"),
                Bundle.from_json(data, f"arm {arm_id}") if data else None,
            )
            for arm_id, data in found.played.items()
        }

    @property
    def factory(self) -> Callable[[], CampaignRuntime]:
        return partial(_rebuilt, self._inner.factory, self._found)

    def payload(self, cell: PlannedCell, checkpoint: Json, arm_id: str, pre_action: Json) -> Json:
        if arm_id not in self._policies:
            return self._inner.payload(cell, checkpoint, arm_id, pre_action)
        with users_code(f"the policy of arm {arm_id}"):
            fields = self._policies[arm_id].payload_fields(checkpoint, pre_action)
        chosen = self._found.treatments.get(fields["selector_decision"]["selected_release_id"])
        source = chosen.arm_id if chosen else self._found.baseline
        built = self._inner.payload(cell, checkpoint, source, pre_action)
        return {**built, "arm_id": arm_id, **fields}

    def blockers(self) -> Sequence[str]:
        return self._inner.blockers()

    def units(self, target_key: str, unit_ids: Sequence[str]) -> UnitReport:
        return self._inner.units(target_key, unit_ids)

    def checkpoint(self, cell: PlannedCell) -> Json:
        return self._inner.checkpoint(cell)

    def pair(self, cell: PlannedCell, checkpoint: Json, request: Json) -> PairOutput:
        return self._inner.pair(cell, checkpoint, request)

    def close(self) -> None:
        self._inner.close()


def _rebuilt(factory: Callable[[], CampaignRuntime], found: PolicyArms) -> CampaignRuntime:
    return PolicyRuntime(factory(), found)
