"""Admitting the steps of a prepared search: listings, bindings, evaluations and evidence."""

from collections.abc import Iterable, Iterator
from typing import Any, cast

from ...ledger.findings import Finding
from ...ledger.rules.aggregate import Context, Event
from ..formats.agent_evolve.prompt import RESERVED_KEY
from ..formats.agent_evolve.values import same, typed_digest
from . import events as e
from . import rules
from .preparation import obstacles
from .state import WorkloadState, configuration_of, eligibility_of, parse_value


def admit_listing(
    event: Event[e.CatalogListed], state: WorkloadState, context: Context
) -> Iterator[Finding]:
    """Check that a candidate's options are listed once, and form a valid contract."""
    fact = event.fact
    yield from obstacles(state, event.time, 1)
    if fact.parent not in state.candidates:
        yield _no_candidate(fact.parent)
    if fact.parent in state.listings:
        yield rules.LISTED_ONCE.broken(f"candidate {fact.parent[:8]} has its options already")
    contract, phenotypes = state.contract(event, context)
    yield from map(rules.CONTRACT.broken, contract.faults())
    if (contract.parent_sha256, contract.identity) != (fact.parent, fact.contract):
        yield rules.CONTENT.broken("the attached listing is not the one that the event names")
    if state.definition.code.phenotype is None and phenotypes != contract.child_digests:
        yield rules.PHENOTYPE.broken("an option's phenotype is not its child's digest")
    yield from _check_phenotypes_unchanged(
        zip(contract.child_digests, phenotypes, strict=True), state, context
    )


def admit_binding(
    event: Event[e.VariationBound], state: WorkloadState, context: Context
) -> Iterator[Finding]:
    """Check that a parent may be bound, and that its eligible options recompute."""
    fact, allowed = event.fact, state.plan.parents
    yield from obstacles(state, event.time, 1)
    yield from _check_generation(fact.generation, state)
    yield from _check_parents([fact.parent], fact.generation, state)
    bound = [parent for generation, parent in state.bindings if generation == fact.generation]
    if fact.generation % 2 == 0:
        yield rules.GENERATION.broken(f"generation {fact.generation} recombines; odd ones bind")
    elif fact.parent in bound:
        yield rules.GENERATION.broken("this parent has a binding in this generation already")
    elif len(bound) >= allowed:
        yield rules.GENERATION.broken(f"the plan allows {allowed} parents in a generation")
    listed = state.listings.get(fact.parent)
    if listed is None:
        yield rules.ELIGIBILITY.broken("the parent's options were never listed")
        return
    contract, phenotypes = state.contract(listed, context)
    redone = contract.decide(phenotypes, state.known)
    if not redone.eligible_option_ids:
        yield rules.ELIGIBILITY.broken("every option is known already; bind another parent")
    elif fact.eligibility != redone.receipt_sha256 or eligibility_of(event, context) != redone:
        yield rules.ELIGIBILITY.broken(
            f"made again, the decision is another: {len(redone.eligible_option_ids)} eligible, "
            f"{len(redone.known_excluded_option_ids)} known, "
            f"{len(redone.alias_excluded_option_ids)} aliases"
        )


def admit_start(
    event: Event[e.CandidateStarted], state: WorkloadState, context: Context
) -> Iterator[Finding]:
    """Check that a candidate may start, under the budget, the schedule and its binding."""
    fact, plan = event.fact, state.plan
    running = [each.fact for each in state.running.values()]
    if fact.attempt != state.attempts + 1:
        yield rules.ATTEMPT.broken(f"it is attempt {fact.attempt}; {state.attempts + 1} is due")
    yield from obstacles(state, event.time, len(running) + 1)
    if len(running) >= plan.concurrency:
        yield rules.CAP.broken(
            f"the plan allows {plan.concurrency} at once, and {len(running)} have not ended"
        )
    if fact.phenotype not in state.spent and len(state.spent) >= plan.max_evaluations:
        yield rules.BUDGET.broken(f"all {plan.max_evaluations} evaluations are spent")
    if fact.phenotype in state.known or fact.candidate in state.candidates:
        yield rules.KNOWN.broken(f"candidate {fact.candidate[:8]}, or its like, has a result")
    elif any(fact.phenotype == r.phenotype or fact.candidate == r.candidate for r in running):
        yield rules.KNOWN.broken(f"candidate {fact.candidate[:8]}, or its like, is running")
    if state.definition.code.phenotype is None and fact.phenotype != fact.candidate:
        yield rules.PHENOTYPE.broken("the phenotype is not the configuration's digest")
    yield from _check_phenotypes_unchanged([(fact.candidate, fact.phenotype)], state, context)
    if sum(each.fact.phenotype == fact.phenotype for each, _ in state.aborted) >= plan.max_attempts:
        yield rules.ATTEMPT_LIMIT.broken(
            f"candidate {fact.candidate[:8]}, or its like, has had the plan's {plan.max_attempts} "
            "attempts; go on without it"
        )
    if fact.generation == 0:
        yield from _check_seed(fact, state)
    else:
        yield from _check_generation(fact.generation, state)
        yield from _check_parents(fact.parents, fact.generation, state)
        if fact.generation % 2 == 1:
            yield from _check_option(fact, state, context)
        else:
            yield from _check_recombined(fact, state)
    configuration = configuration_of(event, context)
    if (
        type(configuration) is not dict
        or typed_digest(cast("object", configuration)) != fact.candidate
    ):
        yield rules.CONTENT.broken("the attached configuration is not the candidate's")


def admit_end(
    event: Event[e.CandidateEvaluated | e.CandidateAborted], state: WorkloadState
) -> Iterator[Finding]:
    """Check that a result or an abort ends a running attempt, with the right scores."""
    fact = event.fact
    if state.is_late(fact):
        yield rules.LATE.broken(
            f"{fact.summary()} after it was aborted; that is recorded, and not counted"
        )
    elif fact.attempt not in state.running:
        yield rules.ATTEMPT.broken(f"attempt {fact.attempt} has ended, or never began")
    started = state.unanswered(fact.attempt)
    if isinstance(fact, e.CandidateEvaluated) and started and started.key != event.key:
        yield rules.ATTEMPT.broken(f"another key started attempt {fact.attempt}")
    names = [objective.name for objective in state.definition.objectives]
    if isinstance(fact, e.CandidateEvaluated) and fact.scores.keys() != set(names):
        yield rules.SCORES.broken(f"the scores must be exactly {', '.join(names)}")


def admit_memory(
    event: Event[e.MemoryRecorded], state: WorkloadState, context: Context
) -> Iterator[Finding]:
    """Check that a memory is new, and is either the first or revises a recorded one."""
    fact = event.fact
    yield from _require_seed_results(state)
    if fact.memory in state.memories:
        yield rules.MEMORY.broken("this memory is recorded already")
    elif fact.revises not in (state.memories or [None]):
        yield rules.MEMORY.broken("it is neither the first memory, nor revises a recorded one")
    content = context.read_if_kept(event.attachments.get("content"), _boxed)
    if content and (not _is_object(content[0]) or typed_digest(content[0]) != fact.memory):
        yield rules.CONTENT.broken("the attachment is not the object that the event names")


def admit_evidence(
    event: Event[e.EvidenceProjected], state: WorkloadState, context: Context
) -> Iterator[Finding]:
    """Check that evidence belongs to a recorded binding and memory, and is as stated."""
    fact = event.fact
    yield from obstacles(state, event.time, 1)
    if (fact.generation, fact.parent) not in state.bindings:
        yield rules.ISSUED.broken("no such binding is recorded")
    if fact.memory not in state.memories:
        yield rules.MEMORY.broken("this memory was never recorded; initialise or revise it first")
    boxed = context.read_if_kept(event.attachments.get("content"), _boxed)
    if boxed is None:
        return
    content: Any = boxed[0]
    objects = [content] if fact.kind == "context" else content
    if typed_digest(content) != fact.content:
        yield rules.CONTENT.broken("the attachment is not the value that the event names")
    elif not isinstance(objects, list) or not all(map(_is_object, cast("list[Any]", objects))):
        yield rules.CONTENT.broken("a context must be an object, and cards a list of objects")
    elif fact.kind == "context":
        held = {key: content[key] for key in content if key == RESERVED_KEY}
        if not same(held, reserved_part(state, context)):
            yield rules.RESERVED.broken(f"{RESERVED_KEY} does not hold what the definition pins")


def reserved_part(state: WorkloadState, context: Context) -> dict[str, Any]:
    """Return what every context holds beside the workload's own projection."""
    extension = state.definition.prompt
    if extension is None:
        return {}
    return {RESERVED_KEY: extension.shown(state.inputs(context).prompt or {})}


def _boxed(data: bytes) -> tuple[Any]:
    # Keeps an attachment that says null apart from an erased one.
    return (parse_value(data),)


def _is_object(value: object) -> bool:
    return isinstance(value, dict)


def _check_phenotypes_unchanged(
    pairs: Iterable[tuple[str, str]], state: WorkloadState, context: Context
) -> Iterator[Finding]:
    """Check that each configuration keeps the phenotype that it was given.

    A second phenotype would let a known child, or an alias, pass for a new one.
    """
    if state.definition.code.phenotype is None:
        return
    stated = state.stated_phenotypes(context)
    for candidate, phenotype in pairs:
        if stated.get(candidate, phenotype) != phenotype:
            yield rules.PHENOTYPE.broken(
                f"configuration {candidate[:8]} had another phenotype before; phenotype() must "
                "depend on the configuration alone"
            )


def _require_seed_results(state: WorkloadState) -> Iterator[Finding]:
    waiting = [s.seed_id for s in state.definition.seeds if s.candidate not in state.candidates]
    if waiting:
        yield rules.SEEDS.broken(f"seed {waiting[0]} has no result yet; evaluate the seeds first")


def _check_generation(generation: int, state: WorkloadState) -> Iterator[Finding]:
    yield from _require_seed_results(state)
    if generation > state.plan.generations:
        yield rules.GENERATION.broken(f"the plan ends with generation {state.plan.generations}")
    elif generation < state.generation:
        yield rules.GENERATION.broken(f"generation {state.generation} has begun")
    elif any(each.fact.generation < generation for each in state.running.values()):
        yield rules.GENERATION.broken("an evaluation of an earlier generation has not ended")


def _check_parents(parents: list[str], generation: int, state: WorkloadState) -> Iterator[Finding]:
    for parent in parents:
        if parent not in state.candidates:
            yield _no_candidate(parent)
        elif state.candidates[parent].started.fact.generation >= generation:
            yield rules.PARENT.broken(f"parent {parent[:8]} is not of an earlier generation")


def _no_candidate(parent: str) -> Finding:
    return rules.PARENT.broken(f"parent {parent[:8]} is no evaluated candidate of this workload")


def _check_seed(fact: e.CandidateStarted, state: WorkloadState) -> Iterator[Finding]:
    seeds = [(s.seed_id, s.candidate, s.phenotype) for s in state.definition.seeds]
    if fact.parents or (fact.choice, fact.candidate, fact.phenotype) not in seeds:
        yield rules.SEEDS.broken(f"candidate {fact.candidate[:8]} is not a configured seed")


def _check_option(
    fact: e.CandidateStarted, state: WorkloadState, context: Context
) -> Iterator[Finding]:
    yield from _check_share(fact, state, state.plan.width, "options of one binding")
    bound = state.bindings.get(fact.slot)
    if bound is None or len(fact.parents) != 1 or bound.fact.parent not in state.listings:
        yield rules.OPTION.broken(f"it has no one parent bound in generation {fact.generation}")
        return
    eligible = eligibility_of(bound, context).eligible_option_ids
    contract, phenotypes = state.contract(state.listings[bound.fact.parent], context)
    children = [
        (typed_digest(option.child), phenotype)
        for option, phenotype in zip(contract.options, phenotypes, strict=True)
        if option.option_id == fact.choice
    ]
    if fact.choice not in eligible:
        yield rules.OPTION.broken(f"{fact.choice} is not an eligible option of its binding")
    elif children != [(fact.candidate, fact.phenotype)]:
        yield rules.OPTION.broken(f"the candidate is not the child that {fact.choice} sealed")


def _check_recombined(fact: e.CandidateStarted, state: WorkloadState) -> Iterator[Finding]:
    plan = state.plan
    yield from _check_share(fact, state, plan.parents * plan.recombinations, "recombined children")
    if fact.choice is not None:
        yield rules.GENERATION.broken(
            f"generation {fact.generation} recombines, and has no options"
        )
    if len(set(fact.parents)) != len(fact.parents) or len(fact.parents) < 2:
        yield rules.PARENT.broken("a recombined child needs two or more different parents")


def _check_share(
    fact: e.CandidateStarted, state: WorkloadState, share: int, what: str
) -> Iterator[Finding]:
    taken = state.slots.get(fact.slot, frozenset())
    if fact.phenotype not in taken and len(taken) >= share:
        yield rules.GENERATION.broken(f"the plan allows {share} {what} in a generation")
