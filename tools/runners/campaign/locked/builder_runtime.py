"""Runs the three kinds of builder that an arena config locks."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, cast

from .....domain.formats.agentinputlab.cell import CellTerms
from .....domain.formats.agentinputlab.config import ArenaConfig
from .....domain.formats.agentinputlab.exchange import Usage
from .....domain.formats.agentinputlab.manifest import Manifest, ManifestArm
from .....domain.formats.agentinputlab.plan import PlannedCell
from .....ledger.errors import InputError
from ....usercode.loading import look_in
from ..runtime import ArenaFailure, CampaignRuntime, Json, PairOutput, UnitReport, users_code
from .builders import Builder, builders_in_use
from .dialects import Dialect, PlainDialect, UpstreamDialect, is_upstream, plain


class BuilderRuntime:
    """Implements ``CampaignRuntime``. Each use of a builder makes it anew and checks it again."""

    def __init__(
        self,
        manifest: Manifest,
        config: ArenaConfig,
        folder: Path,
        upstream: bool,
        chosen: Sequence[ManifestArm] = (),
    ) -> None:
        """``chosen`` are the arms of the config that only a policy calls for."""
        look_in(folder, first=False)
        self._factory = partial(BuilderRuntime, manifest, config, folder, upstream, chosen)
        self._chosen = {arm.arm_id: arm for arm in chosen}
        self._manifest, self._config, self._upstream = manifest, config, upstream
        # Both belong to the attempt under way.
        self._built: object = None
        self._bridge: object = None

    @property
    def factory(self) -> Callable[[], CampaignRuntime]:
        """A function that makes another such runtime, as each worker needs its own."""
        return self._factory

    @property
    def _dialect(self) -> Dialect:
        # A builder that imports agentinputlab only as it builds is known by its checkpoint.
        if self._upstream or is_upstream(self._built):
            return UpstreamDialect()
        return PlainDialect()

    def blockers(self) -> Sequence[str]:
        """Run each builder's preflight, and return the distinct reasons not to start."""
        found: list[str] = []
        for builder in builders_in_use(self._manifest, self._config, self._chosen.values()):
            try:
                made = builder.made()
                with users_code(builder.label):
                    returned = made.preflight(self._dialect.parameters(builder.lock.parameters))
                    found += [
                        f"{builder.kind} builder: {each}"
                        for each in _sentences(returned, "preflight")
                    ]
            except ArenaFailure as failure:
                found.append(failure.message)
        return list(dict.fromkeys(found))

    def units(self, target_key: str, unit_ids: Sequence[str]) -> UnitReport:
        """Have a target's checkpoint builder check the units, if it has the hooks for that."""
        lock = self._config.benchmark_targets[target_key]
        builder = Builder("arena_checkpoint", lock.checkpoint_builder)
        fields = {
            **lock.model_dump(include={"benchmark_id", "split", "source_revision"}),
            "unit_ids": sorted(unit_ids),
            "builder_parameters": builder.lock.parameters,
        }
        blockers: list[str] = []
        groups = None
        try:
            made = builder.made()
            with users_code(builder.label):
                if (hook := getattr(made, "preflight_units", None)) is not None:
                    returned = hook(self._dialect.units_request(fields))
                    blockers += _sentences(returned, "preflight_units")
                elif self._manifest.metadata.get("require_driver_unit_preflight"):
                    raise InputError("the manifest requires unit checks; give it preflight_units()")
                # Only a policy arm excludes groups, so only then may this hook block a study.
                hook = getattr(made, "preflight_group_ids", None)
                if hook and any(arm.arm_kind == "policy" for arm in self._manifest.arms):
                    groups = _groups(hook(self._dialect.units_request(fields)), unit_ids)
        except ArenaFailure as failure:
            blockers.append(failure.message)
        return UnitReport(blockers, groups)

    def checkpoint(self, cell: PlannedCell) -> Json:
        """Build the state from which every arm of a cell starts. This begins a new attempt."""
        self._built = self._bridge = None
        lock = self._config.benchmark_targets[cell.target_key]
        builder = Builder("arena_checkpoint", lock.checkpoint_builder)
        fields = {
            **lock.model_dump(include={"benchmark_id", "split", "source_revision"}),
            **_common(cell, builder),
            "checkpoint_id": cell.unit_id,
        }
        made = builder.made()
        with users_code(builder.label):
            self._built = made.build(self._dialect.checkpoint_request(fields))
            return plain(self._built)

    def payload(self, cell: PlannedCell, checkpoint: Json, arm_id: str, pre_action: Json) -> Json:
        """Build an arm's input with that arm's payload builder."""
        # A wrong bridge should end the attempt before any payload is paid for.
        self._checked_bridge(cell, checkpoint)
        arm = self._chosen.get(arm_id) or self._terms(cell).arms[arm_id]
        builder = Builder("arm_payload", self._config.arms[arm_id].payload_builder)
        fields = {
            **arm.model_dump(exclude={"parameters"}),
            **_common(cell, builder),
            "arm_parameters": arm.parameters,
            "pre_action": pre_action,
        }
        made = builder.made()
        with users_code(f"{builder.label}, for arm {arm_id}"):
            return plain(made.build(self._dialect.payload_request(fields, self._given(checkpoint))))

    def pair(self, cell: PlannedCell, checkpoint: Json, request: Json) -> PairOutput:
        """Have the bridge evaluate the baseline and one treatment, and return its answer."""
        bridge = self._checked_bridge(cell, checkpoint)
        with users_code(f"evaluate_pair() for arm {request['arms'][1]['arm_id']}"):
            answer = plain(_member(bridge, "evaluate_pair")(self._dialect.pair_request(request)))
        # Usage that is left out is zero. Any other fault of shape is the runner's to name.
        with suppress(TypeError, KeyError, AttributeError, InputError):
            for arm in answer["arms"]:
                arm["usage"] = Usage.of(arm.get("usage", {})).plain()
        return PairOutput(answer)

    def close(self) -> None:
        """Drop the checkpoint and the bridge of the last attempt."""
        self._built = self._bridge = None

    def _terms(self, cell: PlannedCell) -> CellTerms:
        return CellTerms.of(self._manifest, self._config, cell)

    def _given(self, checkpoint: Json) -> object:
        """Return the checkpoint as the other builders get it. Upstream's own cannot be changed."""
        if is_upstream(self._built):
            return self._built
        return self._dialect.checkpoint(checkpoint)

    def _checked_bridge(self, cell: PlannedCell, checkpoint: Json) -> object:
        terms, lock = self._terms(cell), self._config.benchmark_targets[cell.target_key]
        builder = Builder("atomic_bridge", lock.bridge_builder)
        with users_code(builder.label):
            if self._bridge is None:
                made, fields = builder.made(), _common(cell, builder)
                request = self._dialect.bridge_request(fields, self._given(checkpoint))
                self._bridge = made.build(request)
            bridge = self._bridge
            if not callable(_member(bridge, "evaluate_pair")):
                raise InputError("build() should return a bridge, which has evaluate_pair()")
            stated = {name: plain(_member(bridge, name)) for name in terms.bridge_identity()}
        if problems := terms.bridge_problems(stated):
            raise ArenaFailure("; ".join(problems), "protocol")
        return bridge


def _common(cell: PlannedCell, builder: Builder) -> Json:
    parameters = builder.lock.parameters
    return {"model_slot": cell.model_slot, "seed": cell.seed, "builder_parameters": parameters}


def _member(bridge: object, name: str) -> Any:
    if isinstance(bridge, Mapping):
        return cast("Mapping[str, object]", bridge).get(name)
    return getattr(bridge, name, None)


def _sentences(returned: object, hook: str) -> list[str]:
    if isinstance(returned, Sequence) and not isinstance(returned, str | bytes):
        items = cast("Sequence[Any]", returned)
        if all(isinstance(each, str) and each.strip() for each in items):
            return list(items)
    raise InputError(f"{hook}() should return a list of sentences, empty if all is well")


def _groups(returned: object, unit_ids: Sequence[str]) -> dict[str, str]:
    groups: dict[str, Any] = {}
    if isinstance(returned, Mapping):
        groups = plain(cast("object", returned))
    named = all(isinstance(each, str) and each.strip() for each in groups.values())
    if not named or groups.keys() != set(unit_ids):
        raise InputError("preflight_group_ids() should map each unit, and no other, to its group")
    return groups
