"""The state of a live workload, and the events that its next event must cite."""

from collections import ChainMap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ...ledger.errors import InputError
from ...ledger.format import strictjson
from ...ledger.rules.aggregate import Context, Event, Fact
from ..formats.agent_evolve.variation import Contract, Eligibility
from . import events as e
from .inputs import Definition, Inputs, OptionListing, WorkloadPlan

Slot = tuple[int, str | None]


@dataclass(frozen=True)
class CandidateEvaluation:
    """The start and the result of a candidate's successful attempt."""

    started: Event[e.CandidateStarted]
    ended: Event[e.CandidateEvaluated]


@dataclass(frozen=True)
class WorkloadState:
    """What the events of a live workload add up to."""

    configured: Event[e.WorkloadConfigured] | None = None
    preflight: Event[e.EvaluatorChecked] | None = None
    lease: Event[e.LeaseAcquired] | None = None
    prepared: Event[e.WorkloadPrepared] | None = None
    refusals: tuple[Event[e.PreparationRefused], ...] = ()
    generation: int = 0
    attempts: int = 0
    running: Mapping[int, Event[e.CandidateStarted]] = field(default_factory=dict[int, Any])
    aborted: tuple[tuple[Event[e.CandidateStarted], str], ...] = ()
    late: frozenset[int] = frozenset()
    """Aborted attempts whose result came all the same. It counts for nothing."""
    candidates: Mapping[str, CandidateEvaluation] = field(default_factory=dict[str, Any])
    """By digest, in the order of their results."""
    known: Mapping[str, CandidateEvaluation] = field(default_factory=dict[str, Any])
    """The same, by phenotype."""
    spent: frozenset[str] = frozenset()
    """Every phenotype that was started. One that failed has used the budget too."""
    phenotypes: Mapping[str, str] = field(default_factory=dict[str, str])
    """The phenotype of every candidate that was started."""
    slots: Mapping[Slot, frozenset[str]] = field(default_factory=dict[Slot, Any])
    listings: Mapping[str, Event[e.CatalogListed]] = field(default_factory=dict[str, Any])
    bindings: Mapping[Slot, Event[e.VariationBound]] = field(default_factory=dict[Slot, Any])
    memories: Mapping[str, Event[e.MemoryRecorded]] = field(default_factory=dict[str, Any])
    projections: tuple[Event[e.EvidenceProjected], ...] = ()
    closed: bool = False

    @property
    def definition(self) -> Definition:
        """The workload's definition. Raises InputError if it is not configured."""
        if self.configured is None:
            raise InputError("the workload is not configured")
        return self.configured.fact.definition

    @property
    def plan(self) -> WorkloadPlan:
        """The accepted plan. Raises InputError if the workload is not prepared."""
        if self.prepared is None:
            raise InputError("the workload is not prepared; open its benchmark with a plan first")
        return self.prepared.fact.plan

    def inputs(self, context: Context) -> Inputs:
        """Read the attached values that the definition names by digest."""
        return context.read(self.configured and self.configured.attachments.get("inputs"), _inputs)

    def contract(
        self, listed: Event[e.CatalogListed], context: Context
    ) -> tuple[Contract, list[str]]:
        """Return the options that an event sealed, and their phenotypes."""
        listing = _listing_of(listed, context)
        contract = Contract(self.definition.catalog, listing.parent, listing.options)
        return contract, listing.phenotypes

    def stated_phenotypes(self, context: Context) -> Mapping[str, str]:
        """Return the phenotype that a seed, a start or a listing has given each configuration."""
        seeds = {seed.candidate: seed.phenotype for seed in self.definition.seeds}
        listed = (_listing_of(each, context).phenotype_by_child for each in self.listings.values())
        return ChainMap(seeds, dict(self.phenotypes), *listed)

    def unanswered(self, attempt: int) -> Event[e.CandidateStarted] | None:
        """Return the start of an attempt that has no result, be it running or aborted."""
        if attempt in self.running or attempt in self.late:
            return self.running.get(attempt)
        return next((each for each, _ in self.aborted if each.fact.attempt == attempt), None)

    def is_late(self, fact: Fact) -> bool:
        """Say whether this is the first result of an attempt that was aborted."""
        return (
            isinstance(fact, e.CandidateEvaluated)
            and fact.attempt not in self.running
            and self.unanswered(fact.attempt) is not None
        )


def eligibility_of(bound: Event[e.VariationBound], context: Context) -> Eligibility:
    """Read the eligibility receipt that is attached to a binding."""
    return context.read(bound.attachments.get("eligibility"), _eligibility)


def configuration_of(started: Event[e.CandidateStarted], context: Context) -> Any:
    """Read a candidate's configuration. It is shared, so copy it before any change."""
    return context.read(started.attachments.get("configuration"), parse_value)


def parse_value(data: bytes) -> Any:
    """Parse an attachment as strict JSON, or raise InputError."""
    return strictjson.loads(data, "attachment")


def _inputs(data: bytes) -> Inputs:
    return Inputs.from_json(data, "inputs")


def _listing_of(listed: Event[e.CatalogListed], context: Context) -> OptionListing:
    return context.read(listed.attachments.get("listing"), _listing)


def _listing(data: bytes) -> OptionListing:
    return OptionListing.from_json(data, "listing")


def _eligibility(data: bytes) -> Eligibility:
    return Eligibility.from_json(data, "eligibility")


def required_refs(fact: Fact, state: WorkloadState) -> dict[str, list[str]]:
    """Return the ``refs`` of the event that would state ``fact`` next."""
    cited: dict[str, Sequence[Event[Fact] | None]] = {}
    receipts: list[Event[Fact] | None] = [state.preflight, state.lease]

    def results(*candidates: str) -> list[Event[Fact] | None]:
        return [state.candidates[each].ended for each in candidates if each in state.candidates]

    match fact:
        case e.WorkloadPrepared() | e.PreparationRefused():
            cited = {"definition": [state.configured], "receipts": receipts}
        case e.CatalogListed():
            cited = {"definition": [state.configured], "parents": results(fact.parent)}
        case e.VariationBound():
            cited = {"plan": [state.prepared], "listing": [state.listings.get(fact.parent)]}
        case e.CandidateStarted():
            cited = {
                "plan": [state.prepared],
                "receipts": receipts,
                "parents": results(*fact.parents),
                "binding": [state.bindings.get(fact.slot)],
                "evidence": [
                    each
                    for each in state.projections
                    if (each.fact.generation, each.fact.parent) == fact.slot
                ][-2:],
            }
        case e.CandidateEvaluated() | e.CandidateAborted():
            cited = {"start": [state.unanswered(fact.attempt)]}
        case e.MemoryRecorded():
            cited = {"plan": [state.prepared], "memory": [state.memories.get(fact.revises or "")]}
        case e.EvidenceProjected():
            cited = {
                "binding": [state.bindings.get((fact.generation, fact.parent))],
                "memory": [state.memories.get(fact.memory)],
            }
        case _:
            pass
    ids = {name: [each.id for each in listed if each] for name, listed in cited.items()}
    return {name: list(dict.fromkeys(listed)) for name, listed in ids.items() if listed}


def evolve(state: WorkloadState, event: Event[Any]) -> WorkloadState:
    """Apply an event. Where one repeats what may happen once, the first stands."""
    match fact := event.fact:
        case e.WorkloadConfigured():
            return replace(state, configured=state.configured or event)
        case e.EvaluatorChecked():
            return replace(state, preflight=event)
        case e.LeaseAcquired():
            return replace(state, lease=event)
        case e.LeaseReleased():
            return replace(state, lease=None)
        case e.WorkloadPrepared():
            return replace(state, prepared=state.prepared or event)
        case e.PreparationRefused():
            return replace(state, refusals=(*state.refusals, event))
        case e.CatalogListed():
            return replace(state, listings=_add_if_absent(state.listings, fact.parent, event))
        case e.VariationBound():
            bindings = _add_if_absent(state.bindings, (fact.generation, fact.parent), event)
            generation = max(state.generation, fact.generation)
            return replace(state, bindings=bindings, generation=generation)
        case e.CandidateStarted():
            taken = state.slots.get(fact.slot, frozenset()) | {fact.phenotype}
            return replace(
                state,
                attempts=state.attempts + 1,
                running=_add_if_absent(state.running, fact.attempt, event),
                generation=max(state.generation, fact.generation),
                spent=state.spent | {fact.phenotype},
                phenotypes=_add_if_absent(state.phenotypes, fact.candidate, fact.phenotype),
                slots={**state.slots, fact.slot: taken},
            )
        case e.CandidateEvaluated() | e.CandidateAborted() if fact.attempt in state.running:
            return _end(state, event)
        case e.CandidateEvaluated() if state.is_late(fact):
            return replace(state, late=state.late | {fact.attempt})
        case e.MemoryRecorded():
            return replace(state, memories=_add_if_absent(state.memories, fact.memory, event))
        case e.EvidenceProjected():
            return replace(state, projections=(*state.projections, event))
        case e.WorkloadClosed():
            return replace(state, closed=True)
        case _:
            return state


def _end(state: WorkloadState, event: Event[Any]) -> WorkloadState:
    running = dict(state.running)
    started = running.pop(event.fact.attempt)
    if isinstance(event.fact, e.CandidateAborted):
        aborted = (*state.aborted, (started, event.fact.reason))
        return replace(state, running=running, aborted=aborted)
    evaluation = CandidateEvaluation(started, event)
    return replace(
        state,
        running=running,
        candidates=_add_if_absent(state.candidates, started.fact.candidate, evaluation),
        known=_add_if_absent(state.known, started.fact.phenotype, evaluation),
    )


def _add_if_absent(mapping: Mapping[Any, Any], key: object, value: object) -> Mapping[Any, Any]:
    return mapping if key in mapping else {**mapping, key: value}
