"""The shape of a case file: what AgentEvolve records of a workload and its preparation."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from ....ledger.format.model import Sha256
from ...common.validators import No, Yes, distinct
from .fields import (
    Ascending,
    CatalogIdentity,
    CatalogVersion,
    ComponentIdentity,
    HashedRecord,
    Name,
    NotBlank,
    Objective,
    One,
    PhenotypePolicy,
    Positive,
    Token,
)
from .prompt import RESERVED_KEY, Extension, PromptRecord
from .schedule import Concurrency, Schedule, SearchBudget, SearchProtocol
from .values import TypedObject, encode
from .variation import MAX_OPTIONS, Eligibility, OptionLabel

PORT_IDS = {
    "benchmark": "agentic_benchmark_session",
    "seeds": "agentic_benchmark_seeds",
    "catalog": "agentic_benchmark_catalog",
    "evidence": "agentic_benchmark_evidence",
}
_SUPERVISION = "154363716f169b81ee125755e55e6281791e1020a18ff580196c2f3304e207d6"


def _not_null(value: object) -> object:
    if value is None:
        raise ValueError("should be left out, not null")
    return value


class _Semantics(HashedRecord):
    id: NotBlank
    version: Positive
    sha256: Sha256


def _semantics(triple: list[Any]) -> list[Any]:
    _Semantics.model_validate(dict(zip(_Semantics.model_fields, triple, strict=True)))
    return triple


_Optional = BeforeValidator(_not_null)
_Triple = Annotated[list[Any], Field(min_length=3, max_length=3), AfterValidator(_semantics)]


class Evaluator(HashedRecord):
    """The identity of the evaluator, and the digest of its context."""

    evaluator_id: NotBlank
    evaluator_version: Positive
    evaluator_context_sha256: Sha256


class Benchmark(HashedRecord):
    """What is optimised: the objectives, the candidate schema and the catalogs."""

    schema_version: One
    workload_id: Token
    workload_version: Positive
    definition_sha256: Sha256
    objectives: Annotated[list[Objective], Field(min_length=1)]
    candidate_schema_sha256: Sha256
    reward_binding_sha256: Sha256
    evaluator_identity: Evaluator | None
    outcome_relation: ComponentIdentity | None
    phenotype_identity: PhenotypePolicy
    optimization_semantics_identity: _Triple | None
    action_semantics_identity: _Triple | None
    finite_catalog_identities: list[CatalogIdentity]
    selected_finite_catalog: CatalogIdentity
    objective_resolution: Annotated[ComponentIdentity | None, _Optional] = None
    workload_prompt_extension: Annotated[Extension | None, _Optional] = None

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        distinct((each.name for each in self.objectives), "objective name")
        distinct((each.catalog_id for each in self.finite_catalog_identities), "catalog id")
        if (self.evaluator_identity is None) != (self.outcome_relation is None):
            raise ValueError("outcome_relation must be null exactly when evaluator_identity is")
        encode(self.record())
        return self


class SeedRecord(HashedRecord):
    """A starting candidate, named by the digest of its configuration."""

    seed_id: Token
    configuration_sha256: Sha256
    seed_sha256: Sha256


def _unique_seeds(seeds: list[SeedRecord]) -> list[SeedRecord]:
    distinct((seed.seed_id for seed in seeds), "seed id")
    distinct((seed.configuration_sha256 for seed in seeds), "seed configuration")
    return seeds


_Seeds = Annotated[list[SeedRecord], Field(min_length=1), AfterValidator(_unique_seeds)]


class Projection(HashedRecord):
    """The identity of the code that prepares evidence for the model."""

    projection_id: Token
    projection_version: Positive
    definition_sha256: Sha256


class Configuration(HashedRecord):
    """A workload as configured: its benchmark, seeds, catalog and receipts."""

    schema_version: One
    benchmark: Benchmark
    benchmark_sha256: Sha256
    seeds: _Seeds
    finite_catalog_id: Name
    evaluator_concurrency_cap: Positive
    evaluator_preflight_receipt_sha256: Sha256
    resource_lease_receipt_sha256: Sha256
    evidence: Projection
    workload_prompt_extension: Annotated[Extension | None, _Optional] = None


class Port(HashedRecord):
    """The identity of one of the four interfaces between a workload and its optimiser."""

    role: str
    port_id: Token
    port_version: One
    definition_sha256: Sha256


def _four_ports(ports: dict[str, Port]) -> dict[str, Port]:
    if {key: (port.role, port.port_id) for key, port in ports.items()} != {
        role: (role, port_id) for role, port_id in PORT_IDS.items()
    }:
        raise ValueError(f"should give {', '.join(PORT_IDS)}, each with its own role and port_id")
    return ports


class UtilityRecord(HashedRecord):
    """The identity of the function that rates an archive of candidates."""

    utility_id: Token
    utility_version: Positive
    definition_sha256: Sha256


class Supervision(HashedRecord):
    """How a failed reflection is handled."""

    policy_id: Literal["campaign_reflection_supervision"]
    policy_version: One
    definition_sha256: Annotated[str, Field(pattern=f"^{_SUPERVISION}$")]
    mode: Literal[
        "fail_at_next_stage_boundary", "collect_all_at_barrier_then_fail", "best_effort_degraded"
    ]
    configuration_sha256: Sha256
    visibility_independent: Yes
    barrier_drains_all_launched_reflections: Yes
    failed_or_partial_block_admitted: No
    safe_failure_checkpoint: Literal["after_stage_seal_before_next_archive_cutoff"]


class Policies(HashedRecord):
    """The identity of each policy that the optimiser follows."""

    cadence: ComponentIdentity
    parent_selection: ComponentIdentity
    memory_assignment: ComponentIdentity
    portfolio_selection: ComponentIdentity
    recombination: ComponentIdentity
    reflection: ComponentIdentity
    archive_utility: UtilityRecord
    reflection_supervision: Supervision


class SessionRecord(HashedRecord):
    """An opened benchmark, with its preflight receipt and its lease."""

    request_sha256: Sha256
    benchmark: Benchmark
    benchmark_sha256: Sha256
    evaluator_concurrency_cap: Positive
    preflight_receipt: TypedObject
    resource_lease: TypedObject


class Batch(HashedRecord):
    """The seeds that were issued for one session."""

    session_sha256: Sha256
    seeds: _Seeds


class RuntimeReceipt(HashedRecord):
    """The model runtime's answer when it was asked to run the search."""

    request_sha256: Sha256
    runtime_id: Token
    runtime_version: Positive
    definition_sha256: Sha256
    accepted: bool
    evidence: TypedObject
    receipt_sha256: Sha256


class Preparation(HashedRecord):
    """All that was fixed before the search: protocol, schedule, budget and seeds."""

    schema_version: One
    protocol: SearchProtocol
    protocol_sha256: Sha256
    schedule: Schedule
    schedule_sha256: Sha256
    benchmark_session: SessionRecord
    benchmark_session_sha256: Sha256
    budget: SearchBudget
    budget_sha256: Sha256
    concurrency: Concurrency
    concurrency_sha256: Sha256
    seeds: Batch
    seed_batch_sha256: Sha256
    workload_ports_sha256: Sha256
    policies_sha256: Sha256
    runtime_receipt: RuntimeReceipt
    preparation_sha256: Sha256

    @model_validator(mode="after")
    def _within_limits(self) -> Self:
        encode(self.record())
        return self


class OptionRecord(OptionLabel):
    """One option, with the digests of its parent and child."""

    parent_configuration_sha256: Sha256
    child_configuration_sha256: Sha256
    option_identity_sha256: Sha256


class ContractRecord(HashedRecord):
    """The options that one catalog lists for one parent."""

    catalog_id: Name
    catalog_version: CatalogVersion
    catalog_definition_sha256: Sha256
    parent_configuration_sha256: Sha256
    contract_identity_sha256: Sha256
    options: Annotated[list[OptionRecord], Field(min_length=1, max_length=MAX_OPTIONS)]


class BindingRecord(HashedRecord):
    """A parent, the phenotypes known when it was bound, and its eligible options."""

    benchmark_sha256: Sha256
    parent_configuration_sha256: Sha256
    known_phenotype_sha256s: Ascending
    finite_variation_contract_sha256: Sha256
    eligibility_receipt: Eligibility


class Bound(HashedRecord):
    """One binding with everything that its digests are made from."""

    parent_configuration: TypedObject
    base_contract: ContractRecord
    children: dict[str, TypedObject]
    binding: BindingRecord
    key_sha256: Sha256
    option_phenotypes_sha256: Sha256
    binding_authenticator_sha256: Sha256
    context: TypedObject
    context_sha256: Sha256
    cards: list[TypedObject]


class CaseFile(HashedRecord):
    """A whole case file. Parsing checks its shape; ``case_check.py`` checks the rest."""

    workload_config: Configuration
    configuration_sha256: Sha256
    ports: Annotated[dict[str, Port], AfterValidator(_four_ports)]
    policies: Policies
    preparation: Preparation
    seed_configurations: dict[Token, TypedObject]
    memory: TypedObject
    bindings: list[Bound]

    def prompt_of(self, bound: Bound) -> PromptRecord | None:
        """Return a context's prompt record. Without an extension, the key means nothing.

        Raises:
            InputError: The record is malformed.
        """
        if self.workload_config.workload_prompt_extension and RESERVED_KEY in bound.context:
            return PromptRecord.parse(bound.context[RESERVED_KEY], f"context.{RESERVED_KEY}")
        return None
