"""From ``campaign.toml`` and its arena to a manifest and a config, with every digest filled in."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .....domain.campaign.plan import Conditions
from .....domain.common.canonical import canonical, digest
from .....domain.formats.agentinputlab.arenas import BUILT_IN, ArenaEntry
from .....domain.formats.agentinputlab.config import ArenaConfig
from .....domain.formats.agentinputlab.locks import DEPENDENCY_SLOTS, FORMULA_ID, NOT_APPLICABLE
from .....domain.formats.agentinputlab.manifest import Manifest
from .....domain.formats.agentinputlab.types import target_key
from .....ledger.errors import InputError
from .....ledger.write.writer import Writer
from ....operations.tomlfile import read_toml
from ....usercode.arena import Arena
from ....usercode.file_guard import FileChangeGuard
from ....usercode.loading import UserClass
from ....usercode.own_arenas import released_entries
from ....usercode.sources import bind_sources, loaded_files
from ..arenas.arena_command import ArenaCommand
from ..arenas.arena_runtime import SUCCESS, ArenaRuntime, Tasks, close_arena
from ..command.results import HarnessReader
from ..runtime import ArenaFailure
from ..study import AnyStudy, Bindings, Study
from .campaign_file import ArenaSection, CampaignFile
from .data_files import data_files
from .from_systems import systems_study_of
from .policy_arms import find_policy_arms, policy_lock
from .systems_file import SystemsFile

_PROFILE = "controlled_adapter"
_ENTRYPOINT = "evalledger.tools.arena:Arena"
_FILLED_SLOTS = ("agent_model", "corpus")


def load_toml(
    path: Path, writer: Writer | None = None, reader: HarnessReader | None = None
) -> AnyStudy:
    """Read a campaign file. This imports its code and lists its tasks, but runs none.

    Policy arms are looked up in the ledger of ``writer``. A command's files are read by ``reader``.

    Raises:
        InputError: The file or the arena cannot be loaded.
    """
    if not path.exists():
        raise InputError(
            f"there is no {path}; name one, or write one with: evalledger init --example"
        )
    file = _parse(read_toml(path), str(path))
    try:
        if isinstance(file, SystemsFile):
            return systems_study_of(file, path.absolute().parent, [path.absolute()], reader)
        return study_of(file, path.absolute().parent, [path.absolute()], writer)
    except (ArenaFailure, InputError) as error:
        cause = error.message if isinstance(error, ArenaFailure) else error
        raise InputError(f"{path}: {cause}") from None


def _parse(value: dict[str, Any], place: str) -> CampaignFile | SystemsFile:
    if not value.keys() & {"evaluation", "systems"}:
        return CampaignFile.parse(value, place)
    if value.keys() & {"arena", "arms"}:
        raise InputError(
            f"{place}: it mixes two designs. Use [evaluation] with [[systems]] to compare systems, "
            "or [arena] with [[arms]] to pair treatments of one agent"
        )
    return SystemsFile.parse(value, place)


def study_of(
    file: CampaignFile, folder: Path, watched: list[Path], writer: Writer | None = None
) -> Study:
    """Make the study of a parsed file. A run stops if one of the ``watched`` files changes."""
    section = file.arena
    arena_id = section.id or file.study
    if arena_id in BUILT_IN:
        raise InputError(f"{arena_id} is a built-in arena; give yours another arena.id")
    make = _maker(section, folder)
    watch = FileChangeGuard(watched)
    files = make.files() | data_files(section.files, folder, watch, "arena")
    sources = bind_sources(files, watch) | released_entries(files)
    arena = make()
    try:
        tasks = Tasks(arena)
        sources |= bind_sources(loaded_files(folder, files), watch)
        inventories = {target_key(arena_id, each): _units(tasks, each) for each in section.splits}
        models = _model_slots(file.models)
        manifest = _manifest(file, arena_id, models, inventories, make.terms())
        policies = find_policy_arms(file, arena_id, writer)
        offered = policies.offered_with(manifest)
        config = _config(file, offered, models, tasks, digest(sources))
    except BaseException:
        close_arena(arena)
        raise
    entry = ArenaEntry(
        id=arena_id,
        reset_mode="atomic_restore" if section.gated else None,
        extra_slots=sorted(file.dependencies.keys() - set(DEPENDENCY_SLOTS)),
    )
    conditions = Conditions(
        max_attempts=file.max_attempts,
        parity=file.parity,
        approvers=file.approvers,
        runners=file.runners,
        arenas=[entry],
    )
    runtime = policies.around(ArenaRuntime(make, offered, config, models, (arena, tasks)))
    bindings = Bindings(sources=sources, policies=policies.bindings)
    locked = canonical(config.plain())
    return Study(manifest, config, locked, conditions, bindings, runtime, watch, file.criteria)


def _maker(section: ArenaSection, folder: Path) -> UserClass[Arena] | ArenaCommand:
    if section.class_name:
        return UserClass(Arena, "arena", section.class_name, folder, section.parameters)
    limits = (section.timeout, section.startup_timeout)
    return ArenaCommand(section.command, folder, section.parameters, *limits)


def _units(tasks: Tasks, split: str) -> list[str]:
    if not (ids := tasks.ids(split)):
        known = ", ".join(tasks.splits())
        hint = f"set arena.splits from: {known}" if known else "have tasks() yield some"
        raise InputError(f"the arena has no task in the split {split}; {hint}")
    return ids


def _model_slots(names: list[str]) -> dict[str, str]:
    """Return each model's name by its slot, which has a narrower alphabet."""
    slots = {re.sub("[^a-z0-9_.:-]+", "-", name.lower()).lstrip("_.:-"): name for name in names}
    if len(slots) < len(names) or "" in slots:
        raise InputError("models: the names must differ in their letters or digits")
    return slots


def _manifest(
    file: CampaignFile,
    arena_id: str,
    models: dict[str, str],
    inventories: Mapping[str, list[str]],
    arena_terms: Mapping[str, Any],
) -> Manifest:
    metadata: dict[str, Any] = {
        "description": file.description,
        "models": models,
        "dependencies": file.dependencies,
        "arena_parameters": file.arena.parameters,
        **arena_terms,
        "selector_training_allowed": file.stage == "discovery",
    }
    value = {
        "schema_version": 1,
        "study_id": file.study,
        "stage": file.stage,
        "estimand_profile_kind": _PROFILE,
        "benchmarks": [
            {"cell_id": arena_id, "split": s, "unit_ids": inventories[target_key(arena_id, s)]}
            for s in file.arena.splits
        ],
        "arms": [
            {
                "arm_id": arm.id,
                "release_id": arm.its_release,
                "family": arm.its_family,
                "profile_kind": _PROFILE,
                "arm_kind": "policy" if arm.policy_kind else "release",
                "parameters": {"policy_kind": arm.policy_kind}
                if arm.policy_kind
                else arm.parameters,
            }
            for arm in file.all_arms
        ],
        "seeds": file.seeds,
        "model_slots": list(models),
        "metadata": metadata,
    }
    return Manifest.parse(value, "the plan")


def _config(
    file: CampaignFile, manifest: Manifest, models: Mapping[str, str], tasks: Tasks, code: str
) -> ArenaConfig:
    builder = {"entrypoint": _ENTRYPOINT, "fingerprint_sha256": code}
    if taken := [slot for slot in _FILLED_SLOTS if slot in file.dependencies]:
        raise InputError(f"dependencies.{taken[0]} is filled in from the models and tasks; drop it")
    named = {slot: digest({slot: text}) for slot, text in file.dependencies.items()}
    common = {**NOT_APPLICABLE, "official_runtime": code, "scorer": code, **named}
    targets: dict[str, Any] = {}
    for target in manifest.benchmarks:
        corpus = tasks.digest(target.split)
        dependencies = {
            slot: {**common, "corpus": corpus, "agent_model": digest({"model": name})}
            for slot, name in models.items()
        }
        targets[target.key] = {
            "benchmark_id": target.benchmark_id,
            "split": target.split,
            "source_revision": code,
            "checkpoint_builder": builder,
            "bridge_builder": builder,
            "bridge_lock": {
                "bridge_id": "evalledger.arena",
                "bridge_revision": code,
                "scorer_id": target.benchmark_id,
                "scorer_revision": common["scorer"],
                "dependency_hashes_by_model_slot": dependencies,
            },
            "outcome_contract": {"formula_id": FORMULA_ID, "official_success_metric": SUCCESS},
        }
    terms = {"release_id", "family", "profile_kind", "arm_kind"}
    value = {
        "schema_version": 3,
        "driver_id": "evalledger.arena",
        "driver_revision_sha256": code,
        "baseline_arm_id": manifest.arms[0].arm_id,
        "benchmark_targets": targets,
        "arms": {
            arm.arm_id: {
                **arm.model_dump(include=terms),
                "payload_builder": builder,
                **policy_lock(arm),
            }
            for arm in manifest.arms
        },
    }
    return ArenaConfig.parse(value, "the locks")
