"""Checking a config or a manifest by itself, and giving its digest."""

from collections.abc import Mapping, Sequence
from hashlib import sha256

from ....domain.common.redaction import screen
from ....domain.formats.agentinputlab import rules
from ....domain.formats.agentinputlab.arenas import arena_problems
from ....domain.formats.agentinputlab.config import ArenaConfig
from ....domain.formats.agentinputlab.manifest import Manifest
from ....domain.formats.agentinputlab.plan import CellPlan
from ....ledger.errors import InputError
from ....ledger.findings import Finding
from ..interface import Checked
from ..source import Source


def check_config(source: Source) -> Checked:
    """Check an arena config, without loading its builders."""
    name, data = "agentinputlab-config", source.read()
    try:
        config = ArenaConfig.from_json(data, source.path.name)
    except InputError as error:
        return Checked(format=name, findings=[rules.CONFIG.broken(str(error))])
    checksum = sha256(data).hexdigest()
    targets, arms = list(config.benchmark_targets), list(config.arms)
    return Checked(
        format=name,
        findings=[*map(rules.CONFIG.broken, arena_problems(config.benchmark_targets.values()))],
        fields={"config_sha256": checksum, "targets": targets, "arms": arms},
        lines=[
            f"Arena config {config.driver_id}, SHA-256 {checksum}",
            f"Targets: {', '.join(targets)}. Arms: {', '.join(arms)}.",
            "Its builders were not loaded.",
        ],
    )


def check_manifest(source: Source) -> Checked:
    """Check a manifest, and expand its plan if it lists all its units."""
    name, data = "agentinputlab-manifest", source.read()
    try:
        manifest = Manifest.from_json(data, source.path.name)
        # An inventory is a file that the environment names, so it is not at hand.
        plan = None
        if all(target.unit_ids for target in manifest.benchmarks):
            plan = CellPlan(manifest)
    except InputError as error:
        return Checked(format=name, findings=[rules.MANIFEST.broken(str(error))])
    size = f"{len(plan):,} cells" if plan else "The number of cells depends on its unit inventories"
    return Checked(
        format=name,
        findings=secrets_in(manifest, {}),
        fields={
            "study_id": manifest.study_id,
            "manifest_hash": manifest.hash,
            "plan_hash": plan.hash if plan else None,
            "planned_cells": len(plan) if plan else None,
        },
        lines=[f"Manifest of {manifest.study_id}, digest {manifest.hash}", f"{size}."],
    )


def secrets_in(manifest: Manifest, inventories: Mapping[str, Sequence[str]]) -> list[Finding]:
    """Return a warning for each value that looks like a credential."""
    places = [f"the manifest's {path}" for path in screen(manifest.plain())]
    places += (
        f"a unit id of {target.key}"
        for target in manifest.benchmarks
        if not target.unit_ids and screen(inventories.get(target.key))
    )
    return [
        rules.SECRET.broken(f"{place} looks like a credential, and a ledger keeps it for ever")
        for place in places
    ]
