"""A campaign as the user described it, whichever kind of file that was in."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ....domain.campaign.criteria import Criterion
from ....domain.campaign.plan import Conditions
from ....domain.campaign.systems_plan import SystemsPlan
from ....domain.formats.agentinputlab.config import ArenaConfig
from ....domain.formats.agentinputlab.gate_receipt import GateBinding
from ....domain.formats.agentinputlab.manifest import Manifest
from ...usercode.file_guard import FileChangeGuard
from .runtime import CampaignRuntime, CellRuntime


@dataclass(frozen=True)
class Bindings:
    """What the files and variables around a study came to when it was loaded."""

    inventories: Mapping[str, list[str]] = field(default_factory=dict[str, list[str]])
    sources: Mapping[str, str] = field(default_factory=dict[str, str])
    prerequisites: Mapping[str, str] = field(default_factory=dict[str, str])
    gates: Mapping[str, GateBinding] = field(default_factory=dict[str, GateBinding])
    policies: Mapping[str, dict[str, Any]] = field(default_factory=dict[str, dict[str, Any]])
    blockers: Sequence[str] = ()
    """Missing prerequisites and unreadable inventories. They are always reported."""
    file_blockers: Sequence[str] = ()
    """Bad policy and gate files. They are reported once the manifest fits the config."""


@dataclass(frozen=True)
class Study:
    """A loaded paired campaign, with the runtime that can run its cells."""

    manifest: Manifest
    config: ArenaConfig
    config_file: bytes
    """The bytes that the plan's ``config_sha256`` covers."""
    conditions: Conditions
    bindings: Bindings
    runtime: CampaignRuntime
    watch: FileChangeGuard
    criteria: Sequence[Criterion] = ()

    @property
    def study_id(self) -> str:
        """The name that the user gave it."""
        return self.manifest.study_id


@dataclass(frozen=True)
class SystemsStudy:
    """A loaded campaign that compares systems, with the runtime that can run its cells."""

    plan: SystemsPlan
    runtime: CellRuntime
    watch: FileChangeGuard
    digests: Mapping[str, str] = field(default_factory=dict[str, str])
    """The digest of each task's content, by its id. Empty if only the ids are known."""
    blockers: Sequence[str] = ()
    """Why its command could not be started on this machine."""

    @property
    def study_id(self) -> str:
        """The name that the user gave it."""
        return self.plan.study_id


AnyStudy = Study | SystemsStudy
