"""From agentinputlab's manifest and arena config, as they are, to a study."""

import os
from collections.abc import Mapping
from hashlib import sha256
from pathlib import Path

from .....domain.campaign.plan import Conditions
from .....domain.formats.agentinputlab.arenas import ArenaEntry, known_arenas
from .....domain.formats.agentinputlab.config import (
    CONFIG_CHECKSUM_VARIABLE,
    CONFIG_VARIABLE,
    MAX_CONFIG_BYTES,
    ArenaConfig,
)
from .....domain.formats.agentinputlab.gate_receipt import (
    GateBinding,
    GateReceipt,
    expected_scope,
    receipt_problems,
)
from .....domain.formats.agentinputlab.manifest import ARENA_DRIVER, Manifest
from .....domain.formats.agentinputlab.plan import parse_inventory
from .....domain.formats.agentinputlab.preflight import manifest_blockers
from .....ledger.errors import InputError
from .....ledger.format.model import Frozen
from .....ledger.store.files import read_file
from .....ledger.write.writer import Writer
from ....operations.tomlfile import read_toml
from ....usercode.file_guard import FileChangeGuard
from ....usercode.loading import look_in
from ....usercode.sources import bind_sources
from ..locked.builder_runtime import BuilderRuntime
from ..locked.builders import builders_in_use, load_sources
from ..study import Bindings, Study
from .environment_files import EnvironmentFiles, bound_file
from .policy_arms import PolicyArms
from .policy_files import bind_policy_arms
from .prerequisites import bind_prerequisites

# Either may list a million units, and both end up in the plan's one attachment.
_MAX_LIST_BYTES = 256 << 20


class _Declarations(Frozen):
    arenas: list[ArenaEntry]


def read_arenas(path: Path) -> list[ArenaEntry]:
    """Read a TOML file of ``[[arenas]]``, or raise InputError."""
    arenas = _Declarations.parse(read_toml(path), str(path)).arenas
    try:
        known_arenas(arenas)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return sorted(arenas, key=lambda entry: entry.id)


def load_manifest(
    manifest_path: Path,
    config_path: Path | None,
    conditions: Conditions,
    environment: Mapping[str, str] = os.environ,
    writer: Writer | None = None,
) -> Study:
    """Read both files and bind all that they name. This makes the builders, but builds nothing.

    Whatever is wrong around the two files becomes a blocker, for preflight to record.

    Raises:
        InputError: One of the two cannot be read, or the config fails its checksum.
    """
    watch = FileChangeGuard([manifest_path.absolute()])
    manifest = Manifest.from_json(read_file(manifest_path, _MAX_LIST_BYTES), str(manifest_path))
    config_path, config_file, env_files = _read_config(
        config_path, EnvironmentFiles(environment, watch)
    )
    config = ArenaConfig.from_json(config_file, str(config_path))

    prerequisites, blockers = bind_prerequisites(manifest, env_files)
    if manifest.driver_entrypoint not in (None, ARENA_DRIVER):
        blockers.append(
            f"the manifest names the driver {manifest.driver_entrypoint}, and only arena "
            f"builders can be run; set driver_entrypoint to {ARENA_DRIVER} or leave it out"
        )
    inventories, checksums, unread = _inventories(manifest, env_files)

    sources: dict[str, str] = {}
    upstream = False
    gates: dict[str, GateBinding] = {}
    file_blockers: list[str] = []
    policies = PolicyArms(config.baseline_arm_id)
    if not manifest_blockers(manifest, config, conditions.arenas):
        look_in(config_path.parent, first=False)
        policies, unbound = bind_policy_arms(manifest, config, env_files, writer)
        used = builders_in_use(manifest, config, policies.treatments.values())
        files, upstream = load_sources(used, config_path.parent)
        sources = bind_sources(files, watch)
        config_sha256 = sha256(config_file).hexdigest()
        gates, file_blockers = _gates(
            manifest, config, config_sha256, conditions, checksums, env_files
        )
        file_blockers = [*unbound, *file_blockers]

    bindings = Bindings(
        inventories=inventories,
        sources=sources,
        prerequisites=prerequisites,
        gates=gates,
        policies=policies.bindings,
        blockers=[*blockers, *unread],
        file_blockers=file_blockers,
    )
    chosen = list(policies.treatments.values())
    runtime = policies.around(
        BuilderRuntime(manifest, config, config_path.parent, upstream, chosen)
    )
    return Study(manifest, config, config_file, conditions, bindings, runtime, watch)


def _read_config(
    given: Path | None, env_files: EnvironmentFiles
) -> tuple[Path, bytes, EnvironmentFiles]:
    """Return the config, and surroundings in which the two variables stand for that file."""
    environment = env_files.environment
    named = env_files.path(CONFIG_VARIABLE) if environment.get(CONFIG_VARIABLE) else None
    if (path := given.absolute() if given else named) is None:
        raise InputError(f"a manifest needs its arena config; give --config, or {CONFIG_VARIABLE}")
    env_files.watch.add(path)
    data = read_file(path, MAX_CONFIG_BYTES)
    found = sha256(data).hexdigest()
    # A checksum that was set beside another file's path says nothing of this one.
    same_file = named is None or os.path.realpath(named) == os.path.realpath(path)
    if given is None or (same_file and environment.get(CONFIG_CHECKSUM_VARIABLE)):
        env_files.check(str(path), found, CONFIG_CHECKSUM_VARIABLE)
    both = {CONFIG_VARIABLE: str(path), CONFIG_CHECKSUM_VARIABLE: found}
    return path, data, EnvironmentFiles({**environment, **both}, env_files.watch)


def _inventories(
    manifest: Manifest, env_files: EnvironmentFiles
) -> tuple[dict[str, list[str]], dict[str, str], list[str]]:
    """Return the units and the file's digest by target key, and a blocker for each bad file."""
    units: dict[str, list[str]] = {}
    checksums: dict[str, str] = {}
    blockers: list[str] = []
    for target in manifest.benchmarks:
        if variable := target.unit_inventory_env:
            try:
                file = env_files.read(variable, target.unit_inventory_sha256_env, _MAX_LIST_BYTES)
                units[target.key] = parse_inventory(file.json(), file.place)
                checksums[target.key] = file.sha256
            except InputError as error:
                blockers.append(f"the unit inventory of {target.key}: {error}")
    return units, checksums, blockers


def _gates(
    manifest: Manifest,
    config: ArenaConfig,
    config_sha256: str,
    conditions: Conditions,
    inventory_checksums: Mapping[str, str],
    env_files: EnvironmentFiles,
) -> tuple[dict[str, GateBinding], list[str]]:
    arenas = known_arenas(conditions.arenas)
    gates: dict[str, GateBinding] = {}
    blockers: list[str] = []
    for target in manifest.benchmarks:
        arena = arenas[target.benchmark_id]
        if not (arena.gate_variable and arena.gate_checksum_variable):
            continue
        expected = expected_scope(
            config.benchmark_targets[target.key],
            arena,
            manifest_hash=manifest.hash,
            config_sha256=config_sha256,
            # It is missing only if the inventory could not be read, which blocks by itself.
            inventory_sha256=inventory_checksums.get(target.key),
        )
        try:
            file = bound_file(
                manifest, env_files, arena.gate_variable, arena.gate_checksum_variable
            )
            receipt = GateReceipt.parse(file.json(), file.place)
            if problems := receipt_problems(receipt, expected):
                raise InputError(f"{'; '.join(problems)}; have this run reviewed again")
            gates[target.key] = receipt.binding(file.sha256)
        except InputError as error:
            blockers.append(f"external gate binding: target {target.key}: {error}")
    return gates, blockers
