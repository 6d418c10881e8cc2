"""The schedule that a protocol and a cadence yield, and whether a budget covers it.

Odd generations pick from the catalog (portfolio), and even ones recombine. The cadence decides
which even generations start a reflection, and after which generation it may be used.
"""

from collections.abc import Iterator
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from ....ledger.errors import InputError
from ....ledger.format.model import Count, Sha256
from .fields import ComponentIdentity, HashedRecord, One, Positive, Token
from .values import labelled_digest, record_digest, record_json

ALTERNATING = ComponentIdentity(
    policy_id="alternating_portfolio_recombination",
    policy_version=3,
    definition_sha256="2cda8da1e6cf8da365f47c5a22212f6789f726ad4e8131e2a2bd695ee985edf2",
)
DELAYED = ComponentIdentity(
    policy_id="sealed_cutoff_delayed_portfolio_recombination",
    policy_version=1,
    definition_sha256="319086274936d2f563b29c80d642dba5de46ff5a9080abdf502d5a6b60528a84",
)
CADENCES = (ALTERNATING, DELAYED)

TerminalPolicy = Literal["allow_terminal", "require_future_portfolio_consumer"]


class CadenceError(InputError):
    """The cadence yields no schedule for this protocol."""


class SearchProtocol(HashedRecord):
    """The shape of a search: its generations, parents, children and reflections."""

    schema_version: One
    protocol_id: Token
    protocol_version: Positive
    definition_sha256: Sha256
    outer_seed: Annotated[int, Field(ge=-(2**127), lt=2**127)]
    generation_count: Annotated[int, Field(ge=3, le=24)]
    required_seed_count: Positive
    parents_per_portfolio_generation: Positive
    portfolio_width: Annotated[int, Field(ge=2)]
    recombinations_per_parent: Positive
    reflections_per_recombination_generation: Count
    reflection_promotion_block_pairs: Positive
    terminal_reflection_policy: TerminalPolicy

    def digest(self) -> str:
        """Return the digest by which other records name this protocol."""
        return record_digest("evolution-campaign-protocol", self.record())


class SearchBudget(HashedRecord):
    """The most evaluations, model calls and generations that a search may use."""

    max_unique_evaluations: Positive
    max_logical_llm_calls: Count
    max_generations: Count

    def digest(self) -> str:
        """Return the digest by which other records name this budget."""
        text = record_json(self.record())
        return labelled_digest("budgeted-agentic-optimizer", b"budget\0", text)


class Concurrency(HashedRecord):
    """How many evaluations and model calls may run at once."""

    evaluator_concurrency: Positive
    agent_concurrency: Positive
    agent_queue_capacity: Positive

    @model_validator(mode="after")
    def _queue_holds_the_agents(self) -> Self:
        if self.agent_queue_capacity < self.agent_concurrency:
            raise ValueError("agent_queue_capacity must be at least agent_concurrency")
        return self


class ScheduleStep(HashedRecord):
    """One generation, with the evaluations and model calls planned for it."""

    generation: Positive
    kind: Literal["portfolio", "recombination"]
    source_portfolio_generation: Positive | None
    parent_count: Positive
    offspring_per_parent: Positive
    planned_candidate_evaluations: Count
    planned_agent_calls: Count


class Pair(HashedRecord):
    """A portfolio generation, and the recombination generation that follows it."""

    portfolio_generation: Positive
    recombination_generation: Positive


class Wave(HashedRecord):
    """The reflections that one generation starts, and when their results may be used."""

    source_generation: Positive
    call_count: Count
    launch_mode: Literal["async_after_stage_seal"]
    visibility: Literal["quarantined_until_block_close"]
    promotion_barrier_generation: Positive | None


class Barrier(HashedRecord):
    """A generation after which the reflections of earlier ones may be used."""

    generation: Positive
    reflection_source_generations: list[Positive]


class Schedule(HashedRecord):
    """Every generation of a search, with its reflections and planned totals."""

    schema_version: One
    protocol_sha256: Sha256
    cadence: ComponentIdentity
    steps: list[ScheduleStep]
    portfolio_generations: list[Positive]
    paired_recombination_generations: list[Positive]
    recombination_pairs: list[Pair]
    reflection_waves: list[Wave]
    promotion_barriers: list[Barrier]
    unpaired_terminal_portfolio_generation: Positive | None
    planned_candidate_evaluations: Count
    planned_agent_calls: Count

    def digest(self) -> str:
        """Return the digest by which other records name this schedule."""
        return record_digest("evolution-campaign-schedule", self.record())


def build_schedule(protocol: SearchProtocol, cadence: ComponentIdentity) -> Schedule:
    """Lay out every generation.

    Raises:
        CadenceError: The cadence is unknown, or does not go with this protocol.
    """
    last = protocol.generation_count
    evens = list(range(2, last + 1, 2))
    sources = _reflection_sources(protocol, cadence)
    steps = [_step(protocol, g, g in sources) for g in range(1, last + 1)]
    return Schedule(
        schema_version=1,
        protocol_sha256=protocol.digest(),
        cadence=cadence,
        steps=steps,
        portfolio_generations=list(range(1, last + 1, 2)),
        paired_recombination_generations=evens,
        recombination_pairs=[
            Pair(portfolio_generation=g - 1, recombination_generation=g) for g in evens
        ],
        reflection_waves=[
            Wave(
                source_generation=source,
                call_count=protocol.reflections_per_recombination_generation,
                launch_mode="async_after_stage_seal",
                visibility="quarantined_until_block_close",
                promotion_barrier_generation=barrier,
            )
            for source, barrier in sources.items()
        ],
        promotion_barriers=[
            Barrier(
                generation=g, reflection_source_generations=[s for s in sources if sources[s] == g]
            )
            for g in evens
            if g in sources.values()
        ],
        unpaired_terminal_portfolio_generation=last if last % 2 else None,
        planned_candidate_evaluations=sum(step.planned_candidate_evaluations for step in steps),
        planned_agent_calls=sum(step.planned_agent_calls for step in steps),
    )


def budget_shortfalls(
    protocol: SearchProtocol, schedule: Schedule, budget: SearchBudget
) -> Iterator[str]:
    """Say, for each limit of the budget, by how much the schedule outruns it."""
    evaluations = protocol.required_seed_count + schedule.planned_candidate_evaluations
    for what, planned, allowed in (
        ("generations", protocol.generation_count, budget.max_generations),
        ("evaluations, seeds included", evaluations, budget.max_unique_evaluations),
        ("model calls", schedule.planned_agent_calls, budget.max_logical_llm_calls),
    ):
        if planned > allowed:
            yield f"the schedule plans {planned} {what}, and the budget allows {allowed}"


def _reflection_sources(
    protocol: SearchProtocol, cadence: ComponentIdentity
) -> dict[int, int | None]:
    """Map each generation that starts a reflection to its barrier."""
    last, size = protocol.generation_count, protocol.reflection_promotion_block_pairs
    needs_consumer = protocol.terminal_reflection_policy != "allow_terminal"
    sources: dict[int, int | None] = {}
    if cadence == ALTERNATING:
        evens = range(2, last if needs_consumer else last + 1, 2)
        for start in range(0, len(evens), size):
            block = evens[start : start + size]
            if len(block) == size:
                sources.update(dict.fromkeys(block, block[-1]))
            elif not needs_consumer:
                sources.update(dict.fromkeys(block))
    elif cadence == DELAYED:
        if not needs_consumer or size != 1:
            raise CadenceError(
                "the delayed cadence needs blocks of one pair, and a later portfolio generation "
                "to use each reflection"
            )
        sources = {g: g + 2 for g in range(2, last - 2, 2)}
    else:
        raise CadenceError(
            f"the cadence {cadence.policy_id}, version {cadence.policy_version}, is not supported"
        )
    return sources if protocol.reflections_per_recombination_generation else {}


def _step(protocol: SearchProtocol, generation: int, reflects: bool) -> ScheduleStep:
    parents = protocol.parents_per_portfolio_generation
    if generation % 2 == 1:
        kind, source = "portfolio", None
        offspring = protocol.portfolio_width
        agent_calls = parents
    else:
        kind, source = "recombination", generation - 1
        offspring = protocol.recombinations_per_parent
        agent_calls = protocol.reflections_per_recombination_generation if reflects else 0
    return ScheduleStep(
        generation=generation,
        kind=kind,
        source_portfolio_generation=source,
        parent_count=parents,
        offspring_per_parent=offspring,
        planned_candidate_evaluations=parents * offspring,
        planned_agent_calls=agent_calls,
    )
