"""What a live workload is given: its definition, its plan, and each parent's listed options."""

from collections.abc import Iterator
from functools import cached_property
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, PlainSerializer, model_validator

from ...ledger.format.free_text import Verbatim
from ...ledger.format.model import Frozen, Sha256
from ..common.validators import distinct
from ..formats.agent_evolve.fields import CatalogIdentity, Name, Objective, Token
from ..formats.agent_evolve.prompt import Extension, Payload
from ..formats.agent_evolve.schedule import (
    ALTERNATING,
    DELAYED,
    Schedule,
    SearchBudget,
    SearchProtocol,
    TerminalPolicy,
    build_schedule,
)
from ..formats.agent_evolve.values import TypedObject, record_digest, typed_digest
from ..formats.agent_evolve.variation import VariationOption

MAX_SEEDS = 100
MAX_REMARK = 500

Size = Annotated[int, Field(ge=1, le=1_000_000)]
Allowance = Annotated[int, Field(ge=0, lt=2**53)]
Remark = Annotated[str, Field(max_length=MAX_REMARK)]


def _from_decimal(value: object) -> object:
    if isinstance(value, str) and str(int(value)) == value:
        return int(value)
    return value


# An event's body holds no integer beyond 2^53, so this one is stored as text.
OuterSeed = Annotated[
    int, Field(ge=-(2**127), lt=2**127), BeforeValidator(_from_decimal), PlainSerializer(str)
]


class SeedEntry(Frozen):
    """A starting candidate: its id, and the digests of its configuration and phenotype."""

    seed_id: Token
    candidate: Sha256
    phenotype: Sha256


class Code(Frozen):
    """Digests of the workload's source text. They are claims: nothing shows that this code ran."""

    evaluator: Sha256
    catalog: Sha256
    evidence: Sha256
    phenotype: Sha256 | None
    """It is null under the default policy, whose phenotypes the audit recomputes."""


class Definition(Frozen):
    """Everything that may not change during a search. :class:`Inputs` holds the larger parts."""

    version: Size
    objectives: Annotated[list[Objective], Field(min_length=1, max_length=32), Verbatim]
    seeds: Annotated[list[SeedEntry], Field(min_length=1, max_length=MAX_SEEDS)]
    concurrency_cap: Size
    candidate_schema: Sha256
    parameters: Sha256
    code: Code
    prompt: Extension | None

    @model_validator(mode="after")
    def _objectives_differ(self) -> Self:
        distinct((objective.name for objective in self.objectives), "objective name")
        return self

    @property
    def catalog(self) -> CatalogIdentity:
        """The identity of the workload's catalog of variations."""
        return CatalogIdentity(
            catalog_id="variations",
            catalog_version=self.version,
            definition_sha256=self.code.catalog,
        )


class Inputs(Frozen):
    """The values that a definition names by digest."""

    candidate_schema: TypedObject
    parameters: TypedObject
    seeds: list[TypedObject]
    prompt: Payload | None

    def mismatches(self, definition: Definition) -> Iterator[str]:
        """Name each part that is not the one that ``definition`` pins."""
        if typed_digest(self.candidate_schema) != definition.candidate_schema:
            yield "candidate schema"
        if typed_digest(self.parameters) != definition.parameters:
            yield "parameters"
        if list(map(typed_digest, self.seeds)) != [seed.candidate for seed in definition.seeds]:
            yield "seeds"
        pinned = definition.prompt and definition.prompt.payload_sha256
        if (self.prompt and typed_digest(self.prompt)) != pinned:
            yield "prompt"


class WorkloadPlan(Frozen):
    """The shape of a search and its budget."""

    seeds: Size
    generations: Annotated[int, Field(ge=3, le=24)] = 3
    parents: Size = 1
    """How many parents a portfolio generation may bind."""
    width: Annotated[int, Field(ge=2, le=1_000_000)] = 2
    """How many options of one binding may be evaluated."""
    recombinations: Size = 1
    """Children of a recombination generation, for each of ``parents``."""
    concurrency: Size = 1
    max_attempts: Annotated[int, Field(ge=1, le=1000)] = 3
    """How often one phenotype may be started. A retry uses no more of ``max_evaluations``."""
    max_evaluations: Annotated[int, Field(ge=1, lt=2**53)]
    max_model_calls: Allowance
    max_generations: Allowance = 24
    cadence: Literal["alternating", "delayed"] = "alternating"
    reflections: Annotated[int, Field(ge=0, le=1_000_000)] = 1
    reflection_block: Size = 3
    terminal_reflections: bool = True
    """Whether a reflection may start when no later portfolio generation could use it."""
    outer_seed: OuterSeed = 0
    policies: Annotated[dict[Name, Remark], Field(max_length=16), Verbatim] = {}
    """How the optimiser says that it chooses. Nothing checks this."""

    def protocol(self, definition: Definition) -> SearchProtocol:
        """Return the plan as AgentEvolve's protocol record."""
        terminal_policy: TerminalPolicy = "require_future_portfolio_consumer"
        if self.terminal_reflections:
            terminal_policy = "allow_terminal"
        return SearchProtocol(
            schema_version=1,
            protocol_id="evalledger.workload",
            protocol_version=1,
            definition_sha256=typed_digest(definition.plain()),
            outer_seed=self.outer_seed,
            generation_count=self.generations,
            required_seed_count=self.seeds,
            parents_per_portfolio_generation=self.parents,
            portfolio_width=self.width,
            recombinations_per_parent=self.recombinations,
            reflections_per_recombination_generation=self.reflections,
            reflection_promotion_block_pairs=self.reflection_block,
            terminal_reflection_policy=terminal_policy,
        )

    def budget(self) -> SearchBudget:
        """Return the plan's limits as AgentEvolve's budget record."""
        return SearchBudget(
            max_unique_evaluations=self.max_evaluations,
            max_logical_llm_calls=self.max_model_calls,
            max_generations=self.max_generations,
        )

    def schedule(self, definition: Definition) -> Schedule:
        """Build the plan's schedule, or raise CadenceError if its cadence does not fit."""
        cadence = ALTERNATING if self.cadence == "alternating" else DELAYED
        return build_schedule(self.protocol(definition), cadence)

    def request(self, definition: Definition) -> str:
        """Return the digest that an agent runtime names when it answers this plan."""
        asked = {"definition": definition.plain(), "plan": self.plain()}
        return record_digest("evalledger-runtime-request", asked)


class RuntimeAnswer(Frozen):
    """What the optimiser's model runtime answered when it was asked to take the search on."""

    runtime: Token
    request: Sha256
    accepted: bool


class OptionListing(Frozen):
    """One parent's options, with each child in full, and each child's phenotype."""

    parent: TypedObject
    options: list[VariationOption]
    phenotypes: list[Sha256]

    @model_validator(mode="after")
    def _one_phenotype_each(self) -> Self:
        if len(self.phenotypes) != len(self.options):
            raise ValueError("there should be one phenotype for each option")
        return self

    @cached_property
    def phenotype_by_child(self) -> dict[str, str]:
        """Each child's phenotype, by the digest of its configuration."""
        children = (typed_digest(option.child) for option in self.options)
        return dict(zip(children, self.phenotypes, strict=True))
