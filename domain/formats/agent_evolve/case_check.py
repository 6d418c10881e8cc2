"""Verification of a case file: seven groups of checks, of which the first to fail is reported.

Upstream signs nothing. A file that passes agrees with itself; anyone could have written it.
"""

from collections.abc import Callable, Iterator
from typing import Any

from ....ledger.errors import InputError
from ....ledger.findings import Finding, Rule, Rulebook, Scope, Weight
from .fields import CatalogIdentity
from .prompt import RESERVED_KEY
from .records import Benchmark, Bound, CaseFile
from .schedule import CADENCES, CadenceError, budget_shortfalls, build_schedule
from .values import record_digest, same, typed_digest
from .variation import WHOLE_CONFIGURATION, Contract, VariationOption

RULES = Rulebook("AgentEvolve case files", scope=Scope.LEDGER | Scope.CHECK)
MALFORMED = RULES.add(
    "agent_evolve.malformed", "Each record has its fields, types, patterns, ranges and constants."
)
CONTRACT = RULES.add(
    "agent_evolve.contract", "A parent's options have distinct ids and distinct, changed children."
)
DIGEST = RULES.add("agent_evolve.digest", "Each digest that stands beside its input recomputes.")
LINK = RULES.add("agent_evolve.link", "The records name one another, and their copies agree.")
SCHEDULE = RULES.add("agent_evolve.schedule", "The schedule is the one that its cadence yields.")
ADMISSION = RULES.add(
    "agent_evolve.admission", "Budget, cap, seed count and runtime all allow the campaign."
)
ELIGIBILITY = RULES.add(
    "agent_evolve.eligibility", "Each option is eligible, known or an alias, as its receipt says."
)
UNSUPPORTED = RULES.add(
    "agent_evolve.unsupported",
    "The cadence is one of the two whose schedules can be rebuilt.",
    Weight.INCONCLUSIVE,
)
UNSIGNED = RULES.add(
    "agent_evolve.unsigned",
    "Upstream signs nothing, so a case file can only agree with itself.",
    Weight.NOTES,
)
UNCHECKED = RULES.add(
    "agent_evolve.unchecked", "What a case file cannot show is listed.", Weight.NOTES
)

_SHOWN = 20

_Comparison = tuple[str, object, object]
"""A place in the file, what stands there, and what should."""


def verify_case(value: object) -> tuple[CaseFile | None, list[Finding]]:
    """Check the unverified ``value``. The case comes back only if no check failed."""
    unsigned = UNSIGNED.broken(
        "these records were never signed: whoever edits one can recompute every digest"
    )
    try:
        case = CaseFile.parse(value, "case file")
        for bound in case.bindings:
            case.prompt_of(bound)
    except InputError as error:
        return None, [MALFORMED.broken(str(error)), unsigned]
    for rule, check in _GROUPS:
        if faults := list(check(case)):
            if len(faults) > _SHOWN:
                faults[_SHOWN:] = [f"and {len(faults) - _SHOWN} more of this kind"]
            return None, [*map(rule.broken, faults), unsigned]
    return case, [*_limits(case), unsigned]


def _limits(case: CaseFile) -> Iterator[Finding]:
    cadence = case.policies.cadence
    if cadence not in CADENCES:
        yield UNSUPPORTED.broken(
            f"the cadence {cadence.policy_id}, version {cadence.policy_version}, is not one that "
            "evalledger can rebuild, so the schedule is taken as stated"
        )
    unchecked = [
        "the rules of a live workload, and what the preflight and lease receipts say",
        "the candidate schema, definition digests and provenance claims",
        "memory and cards, which no digest covers",
    ]
    if case.bindings:
        unchecked.append("that parents were candidates and known lists are complete")
        policy = case.workload_config.benchmark.phenotype_identity
        if policy != WHOLE_CONFIGURATION:
            unchecked.append(f"phenotypes under the policy {policy.policy_id}")
    yield UNCHECKED.broken(f"not checked: {'; '.join(unchecked)}")


def _contract_of(bound: Bound) -> Contract:
    stated = bound.base_contract
    catalog = CatalogIdentity(
        catalog_id=stated.catalog_id,
        catalog_version=stated.catalog_version,
        definition_sha256=stated.catalog_definition_sha256,
    )
    options = [
        VariationOption(
            option_id=option.option_id,
            family=option.family,
            description=option.description,
            metadata=option.metadata,
            child=bound.children[option.option_id],
        )
        for option in stated.options
    ]
    return Contract(catalog, bound.parent_configuration, options)


def _contracts(case: CaseFile) -> Iterator[str]:
    for number, bound in enumerate(case.bindings):
        place, options = f"bindings[{number}].base_contract", bound.base_contract.options
        if bound.children.keys() != {option.option_id for option in options}:
            yield f"{place}: its options and the children do not have the same ids"
            continue
        contract = _contract_of(bound)
        yield from (f"{place}: {fault}" for fault in contract.faults())
        for option in options:
            if option.parent_configuration_sha256 != contract.parent_sha256:
                yield f"{place}: option {option.option_id} belongs to another parent"


def _digests(case: CaseFile) -> Iterator[_Comparison]:
    yield from _configuration_digests(case)
    yield from _preparation_digests(case)
    for number, bound in enumerate(case.bindings):
        yield from _within(f"bindings[{number}]", _binding_digests(case, bound))


def _configuration_digests(case: CaseFile) -> Iterator[_Comparison]:
    config = case.workload_config
    whole = record_digest("agentic-campaign-workload-config", config.record())
    yield "configuration_sha256", case.configuration_sha256, whole
    yield from _benchmark_digests("workload_config", config.benchmark, config.benchmark_sha256)
    stated = {seed.seed_id: seed.configuration_sha256 for seed in config.seeds}
    given = {name: typed_digest(value) for name, value in case.seed_configurations.items()}
    for name in sorted(stated.keys() | given.keys()):
        yield f"the digest of seed_configurations.{name}", stated.get(name), given.get(name)
    for place, seeds in (
        ("workload_config", config.seeds),
        ("preparation.seeds", case.preparation.seeds.seeds),
    ):
        for number, seed in enumerate(seeds):
            digest = record_digest("campaign-seed", seed.record("seed_sha256"))
            yield f"{place}.seeds[{number}].seed_sha256", seed.seed_sha256, digest
    for role, port in case.ports.items():
        definition = {
            "schema_version": 1,
            "adapter": "agentic_benchmark_campaign_workload",
            "adapter_implementation_revision": 2,
            "role": role,
            "configuration_sha256": case.configuration_sha256,
        }
        digest = record_digest("agentic-campaign-workload-port", definition)
        yield f"ports.{role}.definition_sha256", port.definition_sha256, digest
    for place, holder in (
        ("workload_config", config),
        ("workload_config.benchmark", config.benchmark),
        ("preparation.benchmark_session.benchmark", case.preparation.benchmark_session.benchmark),
    ):
        if extension := holder.workload_prompt_extension:
            at = f"{place}.{RESERVED_KEY}"
            provenance = extension.provenance.digest()
            yield f"{at}.provenance_sha256", extension.provenance_sha256, provenance
            yield f"{at}.view_sha256", extension.view_sha256, extension.digest()
    supervision = case.policies.reflection_supervision
    yield (
        "policies.reflection_supervision.configuration_sha256",
        supervision.configuration_sha256,
        record_digest("campaign-reflection-supervision-configuration", {"mode": supervision.mode}),
    )


def _benchmark_digests(place: str, benchmark: Benchmark, stated: str) -> Iterator[_Comparison]:
    yield f"{place}.benchmark_sha256", stated, typed_digest(benchmark.record())


def _preparation_digests(case: CaseFile) -> Iterator[_Comparison]:
    prepared = case.preparation
    session, receipt = prepared.benchmark_session, prepared.runtime_receipt
    yield from _benchmark_digests(
        "preparation.benchmark_session", session.benchmark, session.benchmark_sha256
    )
    ports = {role: port.record() for role, port in case.ports.items()}
    for name, digest in {
        "protocol": prepared.protocol.digest(),
        "schedule": prepared.schedule.digest(),
        "benchmark_session": record_digest("campaign-benchmark-session", session.record()),
        "budget": prepared.budget.digest(),
        "concurrency": record_digest("campaign-concurrency", prepared.concurrency.record()),
        "seed_batch": record_digest("campaign-seed-batch", prepared.seeds.record()),
        "workload_ports": record_digest("campaign-workload-ports", ports),
        "policies": record_digest("campaign-policies", case.policies.record()),
        "preparation": record_digest("campaign-preparation", prepared.record("preparation_sha256")),
    }.items():
        yield f"preparation.{name}_sha256", getattr(prepared, f"{name}_sha256"), digest
    digest = record_digest("campaign-runtime-receipt", receipt.record("receipt_sha256"))
    yield "preparation.runtime_receipt.receipt_sha256", receipt.receipt_sha256, digest


def _binding_digests(case: CaseFile, bound: Bound) -> Iterator[_Comparison]:
    contract, stated = _contract_of(bound), bound.base_contract
    for number, option in enumerate(stated.options):
        at = f"base_contract.options[{number}]"
        child, identity = contract.child_digests[number], contract.option_identities[number]
        yield f"{at}.child_configuration_sha256", option.child_configuration_sha256, child
        yield f"{at}.option_identity_sha256", option.option_identity_sha256, identity
    parent = contract.parent_sha256
    yield "base_contract.parent_configuration_sha256", stated.parent_configuration_sha256, parent
    identity = stated.contract_identity_sha256
    yield "base_contract.contract_identity_sha256", identity, contract.identity
    receipt = bound.binding.eligibility_receipt
    yield "binding.eligibility_receipt.receipt_sha256", receipt.receipt_sha256, receipt.digest()
    phenotypes = [each.record() for each in receipt.option_phenotypes]
    digest = record_digest("agentic-campaign-option-phenotype-set", phenotypes)
    yield "option_phenotypes_sha256", bound.option_phenotypes_sha256, digest
    benchmark = case.workload_config.benchmark
    catalog = benchmark.selected_finite_catalog
    key = {
        "configuration_sha256": case.configuration_sha256,
        "benchmark_sha256": case.workload_config.benchmark_sha256,
        "phenotype_policy_id": benchmark.phenotype_identity.policy_id,
        "phenotype_policy_version": benchmark.phenotype_identity.policy_version,
        "catalog_id": catalog.catalog_id,
        "catalog_version": catalog.catalog_version,
        "catalog_definition_sha256": catalog.definition_sha256,
        "parent_configuration_sha256": parent,
        "known_phenotype_sha256s": bound.binding.known_phenotype_sha256s,
    }
    digest = record_digest("agentic-campaign-workload-binding-key", key)
    yield "key_sha256", bound.key_sha256, digest
    issued = {
        "key_sha256": bound.key_sha256,
        "base_contract_identity_sha256": identity,
        "option_phenotypes_sha256": bound.option_phenotypes_sha256,
        "eligible_contract_identity_sha256": bound.binding.finite_variation_contract_sha256,
        "eligibility_receipt_sha256": receipt.receipt_sha256,
        "binding": bound.binding.record(),
    }
    digest = record_digest("agentic-campaign-issued-binding", issued)
    yield "binding_authenticator_sha256", bound.binding_authenticator_sha256, digest
    yield "context_sha256", bound.context_sha256, typed_digest(bound.context)
    extension, prompt = case.workload_config.workload_prompt_extension, case.prompt_of(bound)
    if extension and prompt:
        payload = typed_digest(prompt.payload)
        yield f"context.{RESERVED_KEY}.payload's digest", extension.payload_sha256, payload


def _links(case: CaseFile) -> Iterator[_Comparison]:
    config, prepared = case.workload_config, case.preparation
    yield from _within("preparation.benchmark_session", _session_links(case))
    batch, session = prepared.seeds.record(), prepared.benchmark_session_sha256
    yield "preparation.seeds.session_sha256", batch["session_sha256"], session
    yield "preparation.seeds.seeds", batch["seeds"], [seed.record() for seed in config.seeds]
    schedule = prepared.schedule
    yield "preparation.schedule.protocol_sha256", schedule.protocol_sha256, prepared.protocol_sha256
    yield "preparation.schedule.cadence", schedule.cadence.record(), case.policies.cadence.record()
    parts = "protocol", "schedule", "seed_batch", "workload_ports", "policies", "budget"
    request = {f"{part}_sha256": getattr(prepared, f"{part}_sha256") for part in parts}
    request |= {"session_sha256": session, "concurrency_sha256": prepared.concurrency_sha256}
    yield (
        "preparation.runtime_receipt.request_sha256",
        prepared.runtime_receipt.request_sha256,
        record_digest("campaign-runtime-request", request),
    )
    benchmark = config.benchmark
    declared = {each.catalog_id: each.record() for each in benchmark.finite_catalog_identities}
    yield (
        "workload_config.benchmark.selected_finite_catalog",
        benchmark.selected_finite_catalog.record(),
        declared.get(config.finite_catalog_id),
    )
    copies = config.record().get(RESERVED_KEY), benchmark.record().get(RESERVED_KEY)
    yield f"workload_config.{RESERVED_KEY}", *copies
    for number, bound in enumerate(case.bindings):
        yield from _within(f"bindings[{number}]", _binding_links(case, bound))


def _session_links(case: CaseFile) -> Iterator[_Comparison]:
    config, prepared = case.workload_config, case.preparation
    session = prepared.benchmark_session
    yield "benchmark", session.benchmark_sha256, config.benchmark_sha256
    cap = config.evaluator_concurrency_cap
    yield "evaluator_concurrency_cap", session.evaluator_concurrency_cap, cap
    preflight = config.evaluator_preflight_receipt_sha256
    yield "preflight_receipt", typed_digest(session.preflight_receipt), preflight
    lease = config.resource_lease_receipt_sha256
    yield "resource_lease", typed_digest(session.resource_lease), lease
    request = {
        "protocol_sha256": prepared.protocol_sha256,
        "budget_sha256": prepared.budget_sha256,
        "outer_seed": prepared.protocol.outer_seed,
        "requested_evaluator_concurrency": prepared.concurrency.evaluator_concurrency,
    }
    digest = record_digest("campaign-session-request", request)
    yield "request_sha256", session.request_sha256, digest


def _binding_links(case: CaseFile, bound: Bound) -> Iterator[_Comparison]:
    config, binding, contract = case.workload_config, bound.binding, _contract_of(bound)
    receipt = binding.eligibility_receipt
    yield "binding.benchmark_sha256", binding.benchmark_sha256, config.benchmark_sha256
    parent = binding.parent_configuration_sha256
    yield "binding.parent_configuration_sha256", parent, contract.parent_sha256
    selected = config.benchmark.selected_finite_catalog
    yield "base_contract's catalog", contract.catalog.record(), selected.record()
    yield (
        "binding.eligibility_receipt.base_contract_identity_sha256",
        receipt.base_contract_identity_sha256,
        bound.base_contract.contract_identity_sha256,
    )
    known = binding.known_phenotype_sha256s
    yield "binding.known_phenotype_sha256s", known, receipt.known_phenotype_sha256s
    if extension := config.workload_prompt_extension:
        prompt = case.prompt_of(bound)
        shown = extension.shown(prompt.payload if prompt else {})
        yield f"context.{RESERVED_KEY}", bound.context.get(RESERVED_KEY), shown


def _schedule(case: CaseFile) -> Iterator[str]:
    if case.policies.cadence not in CADENCES:
        return
    try:
        rebuilt = build_schedule(case.preparation.protocol, case.policies.cadence)
    except CadenceError as error:
        yield f"preparation.protocol: {error}"
        return
    for name in _differing(case.preparation.schedule.record(), rebuilt.record()):
        yield f"preparation.schedule.{name} is not what the cadence yields"


def _admission(case: CaseFile) -> Iterator[str]:
    prepared = case.preparation
    yield from budget_shortfalls(prepared.protocol, prepared.schedule, prepared.budget)
    asked = prepared.concurrency.evaluator_concurrency
    if asked > (cap := prepared.benchmark_session.evaluator_concurrency_cap):
        yield f"{asked} evaluations at once are asked for, and the cap is {cap}"
    required = prepared.protocol.required_seed_count
    if required != (count := len(prepared.seeds.seeds)):
        yield f"the protocol requires {required} seeds, and the batch has {count}"
    if not prepared.runtime_receipt.accepted:
        yield "the agent runtime did not accept the campaign"


def _eligibility(case: CaseFile) -> Iterator[str]:
    recompute = case.workload_config.benchmark.phenotype_identity == WHOLE_CONFIGURATION
    for number, bound in enumerate(case.bindings):
        place, contract = f"bindings[{number}].binding", _contract_of(bound)
        receipt = bound.binding.eligibility_receipt
        stated = [each.phenotype_identity_sha256 for each in receipt.option_phenotypes]
        if len(stated) != len(contract.options):
            yield f"{place}: its receipt does not give one phenotype for each option"
            continue
        phenotypes = contract.child_digests if recompute else stated
        redone = contract.decide(phenotypes, receipt.known_phenotype_sha256s)
        if not redone.eligible_option_ids:
            yield f"{place}: no option is eligible"
        for name in _differing(receipt.record("receipt_sha256"), redone.record()):
            yield f"{place}.eligibility_receipt.{name} differs when the decision is made again"
        named = bound.binding.finite_variation_contract_sha256
        if named != redone.eligible_contract_identity_sha256:
            yield f"{place}.finite_variation_contract_sha256 does not name the eligible options"


def _differing(stated: dict[str, Any], rebuilt: dict[str, Any]) -> list[str]:
    return [name for name in stated if not same(stated[name], rebuilt[name])]


def _within(place: str, comparisons: Iterator[_Comparison]) -> Iterator[_Comparison]:
    return ((f"{place}.{name}", stated, wanted) for name, stated, wanted in comparisons)


def _unequal(
    compare: Callable[[CaseFile], Iterator[_Comparison]], fault: str
) -> Callable[[CaseFile], Iterator[str]]:
    return lambda case: (
        f"{at} {fault}" for at, one, other in compare(case) if not same(one, other)
    )


_GROUPS: list[tuple[Rule, Callable[[CaseFile], Iterator[str]]]] = [
    (CONTRACT, _contracts),
    (DIGEST, _unequal(_digests, "does not recompute")),
    (LINK, _unequal(_links, "does not match the record that it answers or copies")),
    (SCHEDULE, _schedule),
    (ADMISSION, _admission),
    (ELIGIBILITY, _eligibility),
]
