"""A campaign's whole plan: all that is fixed before anything runs, as one plain attachment."""

from collections.abc import Iterator
from functools import cached_property
from hashlib import sha256
from typing import Annotated, Literal, TypeVar

from pydantic import Field

from ...ledger.errors import InputError
from ...ledger.format.attachments import Attachment
from ...ledger.format.model import Frozen, added, added_fields
from ...ledger.rules.aggregate import Context, Fact
from ..common.canonical import canonical
from ..common.validators import Distinct
from ..formats.agentinputlab.arenas import ArenaEntry, known_arenas
from ..formats.agentinputlab.cell import CellTerms
from ..formats.agentinputlab.config import DriverFingerprint
from ..formats.agentinputlab.gate_receipt import binding_problems, expected_scope
from ..formats.agentinputlab.manifest import Manifest
from ..formats.agentinputlab.plan import CellPlan, PlannedCell
from ..formats.agentinputlab.policy_binding import PolicyBinding, policy_bindings
from ..formats.agentinputlab.preflight import manifest_blockers
from ..formats.agentinputlab.types import GroupHash, Sha, Text

Parity = Literal["exact", "measured"]

F = TypeVar("F", bound=Fact)

CARRY_A_PLAN = frozenset({"gate.requested", "preflight.passed", "campaign.registered"})
"""The event types that have a plan attached."""

_TERMS_KEPT = 256


class Conditions(Frozen):
    """What a plan says beyond the arena protocol's manifest and locks."""

    max_attempts: Annotated[int, Field(ge=1, le=1000)] = 3
    parity: Parity = "exact"
    """Whether the baseline must repeat itself across a cell's pairs, or is only measured."""
    approvers: Annotated[list[Sha], Distinct] = []
    """The only approver keys that count; if empty, any. Likewise for runners."""
    runners: Annotated[list[Sha], Distinct] = []
    arenas: list[ArenaEntry] = []
    """The user's own, besides those built in."""


class CampaignPlan(Frozen):
    """All that is fixed before a campaign runs. The campaign's id comes from its digest.

    Declare a new field, here or in any record inside, with ``added``, or every id would change.
    """

    manifest: Manifest
    locks: DriverFingerprint
    inventories: dict[str, list[Text]] = {}
    """By target key, the units that the manifest does not list itself."""
    groups: dict[str, dict[str, GroupHash]] = {}
    """By target key, each unit's group, if the arena could say. Intervals rest on these."""
    conditions: Conditions = Field(default_factory=Conditions)
    sources: dict[str, Sha] = {}
    """Digests of the code that runs, by name. A builder's fingerprint is only its own word."""
    prerequisites: dict[str, Sha] = {}
    """Digests of the content of the manifest's prerequisites, never of their paths."""
    imported: bool = False
    schemas: dict[str, Annotated[int, Field(ge=2)]] = added({}, schema=2)
    """By event type, the schema of the campaign's events. A type that is not here has schema 1."""

    def schema_of(self, event_type: str) -> int:
        """Return the schema that this campaign's events of a type must have.

        A plan that uses an added field is carried by a later schema. A release that cannot read
        the plan then finds an unknown event, which is inconclusive, and not a broken one.
        """
        named = self.schemas.get(event_type, 1)
        if event_type in CARRY_A_PLAN:
            return max(named, self._schema_needed)
        return named

    def fact_class(self, first: type[F]) -> type[F]:
        """Return the class in which this campaign records a type, given that of its schema 1."""
        return first.in_schema(self.schema_of(first.TYPE))

    @cached_property
    def _schema_needed(self) -> int:
        return max((each.schema for each in added_fields(self) if not each.is_default), default=1)

    @cached_property
    def attachment(self) -> Attachment:
        """The plan's canonical JSON, as events carry it."""
        return Attachment.plain(canonical(self.plain()))

    @cached_property
    def sha256(self) -> str:
        """The digest of that JSON."""
        return sha256(self.attachment.stored).hexdigest()

    @property
    def campaign_id(self) -> str:
        """The study's id and the start of the plan's digest."""
        return f"{self.manifest.study_id}-{self.sha256[:12]}"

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

    def counts_runner(self, key_id: str) -> bool:
        """Say whether this key may sign the campaign's cells."""
        return not self.conditions.runners or key_id in self.conditions.runners

    def counts_approver(self, key_id: str) -> bool:
        """Say whether this key's answers to the campaign's gates count."""
        return not self.conditions.approvers or key_id in self.conditions.approvers

    def problems(self) -> list[str]:
        """Say why this plan cannot run, as far as its own content shows."""
        found = manifest_blockers(self.manifest, self.locks, self.conditions.arenas)
        return found or list(self._gate_receipt_problems())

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


def read_plan(context: Context, name: str | None) -> CampaignPlan:
    """Return the plan that is attached under ``name``."""
    return context.read(name, parse_plan)


def parse_plan(data: bytes) -> CampaignPlan:
    """Read a plan from the bytes of its attachment, or raise InputError."""
    plan = CampaignPlan.from_json(data, "the plan")
    for field in added_fields(plan):
        # Such a plan would count as using nothing new, yet an earlier release could not read it.
        if field.is_default:
            raise InputError(f"the plan: {field.name} must be left out while it has its default")
    # Its digest is that of the stored bytes, whatever defaults a later version would fill in.
    vars(plan)["attachment"] = Attachment.plain(data)  # pyright: ignore
    return plan
