"""The plan of a paired campaign, and reading a plan of either design from its attachment."""

from collections.abc import Iterator
from functools import cached_property
from typing import Literal, cast

from pydantic import Field

from ...ledger.errors import InputError
from ...ledger.format import strictjson
from ...ledger.format.attachments import Attachment
from ...ledger.format.model import added, added_fields
from ...ledger.rules.aggregate import Context
from ..formats.agentinputlab.arenas import ArenaEntry, known_arenas
from ..formats.agentinputlab.cell import CellTerms
from ..formats.agentinputlab.config import DriverFingerprint
from ..formats.agentinputlab.gate_receipt import binding_problems, expected_scope
from ..formats.agentinputlab.locks import CONTRACT_PRESERVED, PRIVILEGED_LEAKAGE, VALID_SUCCESS
from ..formats.agentinputlab.manifest import Manifest, Target
from ..formats.agentinputlab.plan import CellPlan, PlannedCell
from ..formats.agentinputlab.policy_binding import PolicyBinding, policy_bindings
from ..formats.agentinputlab.preflight import manifest_blockers
from ..formats.agentinputlab.types import GroupHash, Sha, Text
from .base_plan import BasePlan, RunConditions, unknown_name
from .criteria import Criterion, ValueRange
from .systems_plan import SystemsPlan
from .trial_cells import TrialCells

Parity = Literal["exact", "measured"]

_TERMS_KEPT = 256


class Conditions(RunConditions):
    """What a plan says beyond the arena protocol's manifest and locks."""

    parity: Parity = "exact"
    """Whether the baseline must repeat itself across a cell's pairs, or is only measured."""
    arenas: list[ArenaEntry] = []
    """The user's own, besides those built in."""


class CampaignPlan(BasePlan):
    """The plan of a campaign that pairs each treatment of one agent with its baseline."""

    manifest: Manifest
    locks: DriverFingerprint
    inventories: dict[str, list[Text]] = {}
    """By target key, the units that the manifest does not list itself."""
    groups: dict[str, dict[str, GroupHash]] = {}
    """By target key, each unit's group, if the arena could say. Intervals rest on these."""
    conditions: Conditions = Field(default_factory=Conditions)  # pyright: ignore[reportIncompatibleVariableOverride]
    sources: dict[str, Sha] = {}
    """Digests of the code that runs, by name. A builder's fingerprint is only its own word."""
    prerequisites: dict[str, Sha] = {}
    """Digests of the content of the manifest's prerequisites, never of their paths."""
    imported: bool = False
    copies: dict[str, dict[str, Text]] = added({}, schema=2)
    """By target key, the first task with the same content as another. Only criteria use it."""

    @property
    def study_id(self) -> str:
        return self.manifest.study_id

    @property
    def preflight_id(self) -> str:
        """The digest that names the stream of its preflights. In schema 1, that of its manifest."""
        if self.criteria:
            return self.sha256
        return self.manifest.hash

    def arms_by_target(self) -> dict[str, list[str]]:
        manifest = self.manifest
        return {
            target.key: [arm.arm_id for arm in manifest.arms_of(target)]
            for target in manifest.benchmarks
        }

    def _schemas_needed(self) -> dict[str, int]:
        needed = super()._schemas_needed()
        if self.criteria:
            needed["cell.completed"] = 2
        return needed

    @cached_property
    def cells(self) -> CellPlan:
        """Every cell that the plan calls for."""
        return CellPlan(self.manifest, self.inventories)

    @cached_property
    def gated(self) -> dict[str, ArenaEntry]:
        """The targets that need an approval, by key."""
        arenas = known_arenas(self.conditions.arenas)
        entries = {each.key: arenas.get(each.benchmark_id) for each in self.manifest.benchmarks}
        return {key: entry for key, entry in entries.items() if entry and entry.gated}

    @cached_property
    def policy_bindings(self) -> dict[str, PolicyBinding]:
        """The policy that each policy arm follows, by arm id."""
        return policy_bindings(self.locks)

    def terms(self, cell: PlannedCell) -> CellTerms:
        """Return what the plan fixes for one cell."""
        return CellTerms.of(self.manifest, self.locks, cell)

    def terms_at(self, target: str, unit: str, model_slot: str, seed: int) -> CellTerms | None:
        """Return the terms of that cell, if it is planned. Each of its events asks for them."""
        recent, place = self._recent_terms, (target, unit, model_slot, seed)
        if (terms := recent.get(place)) is None and (cell := self.cells.find(*place)):
            if len(recent) >= _TERMS_KEPT:
                recent.clear()
            terms = recent[place] = self.terms(cell)
        return terms

    @cached_property
    def _recent_terms(self) -> dict[tuple[str, str, str, int], CellTerms]:
        return {}

    def problems(self) -> list[str]:
        found = manifest_blockers(self.manifest, self.locks, self.conditions.arenas)
        if self.imported and self.criteria:
            found = [*found, "an import has no criteria, as nothing shows that they came first"]
        return found or [*self._gate_receipt_problems(), *self.criteria_problems()]

    def targets_of(self, criterion: Criterion) -> list[Target]:
        """Return the targets that a criterion could mean. A sound one means exactly one."""
        targets = self.manifest.benchmarks
        return [each for each in targets if criterion.split in (None, each.split, each.key)]

    def slots_of(self, criterion: Criterion) -> list[str]:
        """Return the model slots that a criterion could mean, by slot or by the model's name."""
        names = self._model_names()
        return [slot for slot, name in names.items() if criterion.model in (None, slot, name)]

    def range_of(self, criterion: Criterion) -> ValueRange | None:
        """Return the range of a sound criterion's metric. An arena's own metrics have none."""
        contract = self.locks.benchmark_targets[self.targets_of(criterion)[0].key].outcome_contract
        official = contract.official_success_metric
        if criterion.metric in (VALID_SUCCESS, official, CONTRACT_PRESERVED, PRIVILEGED_LEAKAGE):
            return 0.0, 1.0
        return None

    def criterion_problems(self, criterion: Criterion) -> Iterator[str]:
        targets, slots = self.targets_of(criterion), self.slots_of(criterion)
        splits = [each.split for each in self.manifest.benchmarks]
        models = list(self._model_names().values())
        if not slots:
            yield from unknown_name("model", criterion.model, models)
        elif len(slots) > 1:
            yield f"say which model it is about, with model = one of: {', '.join(models)}"
        if not targets:
            yield from unknown_name("split", criterion.split, splits)
        elif len(targets) > 1:
            yield f"say which split it is about, with split = one of: {', '.join(splits)}"
        else:
            for name in (criterion.system, criterion.against):
                yield from unknown_name("arm", name, self.arms_by_target()[targets[0].key])

    def _model_names(self) -> dict[str, str]:
        """Return each model's name as the user wrote it, by its slot."""
        given = self.manifest.metadata.get("models")
        names = cast("dict[str, object]", given) if isinstance(given, dict) else {}
        return {slot: str(names.get(slot, slot)) for slot in self.manifest.model_slots}

    def _gate_receipt_problems(self) -> Iterator[str]:
        for key, arena in self.gated.items():
            binding = self.locks.resolved_gate_bindings.get(key)
            if binding is not None:
                expected = expected_scope(
                    self.locks.benchmark_targets[key],
                    arena,
                    manifest_hash=self.manifest.hash,
                    config_sha256=self.locks.config_sha256,
                    inventory_sha256=None,
                )
                yield from (f"target {key}: {each}" for each in binding_problems(binding, expected))
            elif arena.gate_variable:
                yield f"target {key}: its gate receipt ({arena.gate_variable}) is not bound"


AnyPlan = CampaignPlan | SystemsPlan
"""A plan of either design."""
AnyCells = CellPlan | TrialCells
"""The cells of such a plan, or of a shard of it."""


def read_any_plan(context: Context, name: str | None) -> AnyPlan:
    """Return the plan that is attached under ``name``, whichever design it has."""
    return context.read(name, parse_plan)


def read_plan(context: Context, name: str | None) -> CampaignPlan:
    """Return the paired plan that is attached under ``name``, or raise InputError."""
    plan = read_any_plan(context, name)
    if not isinstance(plan, CampaignPlan):
        raise InputError(f"{plan.campaign_id} compares systems; this needs a campaign with arms")
    return plan


def parse_plan(data: bytes) -> AnyPlan:
    """Read a plan from the bytes of its attachment, or raise InputError."""
    value = strictjson.loads(data, "the plan")
    design: type[AnyPlan] = CampaignPlan
    if isinstance(value, dict) and "design" in value:
        design = SystemsPlan
    plan = design.parse(cast("object", value), "the plan")
    for field in added_fields(plan):
        # Such a plan would count as using nothing new, yet an earlier release could not read it.
        if field.is_default:
            raise InputError(f"the plan: {field.name} must be left out while it has its default")
    # Its digest is that of the stored bytes, whatever defaults a later version would fill in.
    vars(plan)["attachment"] = Attachment.plain(data)  # pyright: ignore
    return plan
