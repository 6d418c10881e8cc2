"""The four ports through which an optimiser reaches a workload."""

import copy
import os
import threading
from collections.abc import Generator, Iterable, Sequence
from contextlib import contextmanager
from typing import Any, Generic, Literal

from ....domain.formats.agent_evolve.prompt import RESERVED_KEY
from ....domain.formats.agent_evolve.values import record_json
from ....domain.formats.agent_evolve.variation import Contract
from ....domain.workload import events as e
from ....domain.workload import rules
from ....domain.workload.search import reserved_part
from ....domain.workload.state import WorkloadState, configuration_of, parse_value
from ....ledger.errors import InputError, RefusedError
from ....ledger.format.attachments import Attachment
from ....ledger.rules.aggregate import Context, Fact
from ....ledger.write.writer import Writer
from ...operations.home import Home
from ...operations.ledgers import writing
from ...operations.locations import locate
from .benchmark import BenchmarkPort
from .definition import Workload
from .issued import Binding, C, Candidate, Seed, Session
from .pinning import build, canonical, digest_of, list_options, require_type
from .repository import Entry, WorkloadRepository, plain, refuse


class ExhaustedError(RefusedError):
    """Every option of this parent is known already. Bind another."""


class SeedPort(Generic[C]):
    """Gives an optimiser the configurations that it starts from."""

    def __init__(self, repository: WorkloadRepository[C]) -> None:
        self._repository = repository

    def load(self, session: Session) -> list[Seed[C]]:
        """Return the seeds as they were configured."""
        self._repository.require_issued(session)
        with self._repository.view() as (state, context):
            values = state.inputs(context).seeds
        return [
            Seed(entry.seed_id, build(self._repository.workload.candidate, value, "seed"))
            for entry, value in zip(state.definition.seeds, values, strict=True)
        ]


class CatalogPort(Generic[C]):
    """Gives an optimiser the options among which it may choose a parent's child."""

    def __init__(self, repository: WorkloadRepository[C]) -> None:
        self._repository = repository
        self._listing = threading.Lock()

    def bind(self, session: Session, generation: int, parent: Candidate[C]) -> Binding:
        """Return a parent's options in an odd generation, less those that are known or aliases.

        A parent is bound once in a generation; asking again returns that binding.

        Raises:
            ExhaustedError: No option is left.
        """
        repository = self._repository
        repository.require_issued(session)
        require_type(parent, Candidate, "the parent")
        digest = digest_of(canonical(repository.workload, parent.configuration, "parent"), "parent")
        if digest != parent.id or digest not in repository.state.candidates:
            refuse(rules.PARENT, "the parent is no evaluated candidate of this workload")
        with self._listing:
            self._list(digest)

        def bind(state: WorkloadState, context: Context) -> Iterable[Entry]:
            if (generation, digest) not in state.bindings:
                contract, phenotypes = state.contract(state.listings[digest], context)
                decided = contract.decide(phenotypes, state.known)
                fields = {"generation": generation, "parent": digest}
                fact = e.VariationBound.parse(fields | {"eligibility": decided.digest()}, "bind")
                yield fact, {"eligibility": plain(decided.plain())}

        try:
            repository.record(bind)
        except RefusedError as error:
            if any(finding.rule is rules.ELIGIBILITY for finding in error.findings):
                raise ExhaustedError(str(error), error.findings) from None
            raise
        binding = repository.binding(generation, digest)
        assert binding is not None
        return binding

    def _list(self, parent: str) -> None:
        """Seal the options on their own, so that a refused binding cannot draw them again."""
        with self._repository.view() as (state, context):
            if parent in state.listings:
                return
            data = configuration_of(state.candidates[parent].started, context)
        listing = list_options(self._repository.workload, data)
        contract = Contract(state.definition.catalog, data, listing.options)
        fact = e.CatalogListed(parent=parent, contract=contract.identity)
        entry = fact, {"listing": plain(listing.plain())}
        self._repository.append_unless(lambda state: parent in state.listings, entry)


class EvidencePort(Generic[C]):
    """Gives an optimiser its memory, and what a model is shown when it chooses.

    What is returned is recorded by digest, and in full as an erasable attachment.
    """

    def __init__(self, repository: WorkloadRepository[C]) -> None:
        self._repository = repository
        self._workload = repository.workload

    def initialize_memory(self, session: Session) -> dict[str, Any]:
        """Return the first memory, made from the evaluated seeds or read back from the ledger."""
        repository = self._repository
        repository.require_issued(session)
        with repository.view() as (state, context):
            first = next(iter(state.memories.values()), None)
            kept = first and context.read_if_kept(first.attachments["content"], parse_value)
        if kept is not None:
            return kept
        seeds = [state.candidates.get(seed.candidate) for seed in state.definition.seeds]
        if not all(seeds):
            refuse(rules.SEEDS, "a seed has no result yet; evaluate the seeds first")
        return self._remember(
            self._workload.memory(repository.candidates(filter(None, seeds))), None
        )

    def revise_memory(
        self, session: Session, memory: dict[str, Any], revised: dict[str, Any]
    ) -> dict[str, Any]:
        """Record what the optimiser has made of a recorded memory, so that it can be used."""
        self._repository.require_issued(session)
        return self._remember(revised, self._recorded(memory))

    def context(self, binding: Binding, memory: dict[str, Any]) -> dict[str, Any]:
        """Return the workload's context for a binding, with any prompt under the reserved key."""
        context = _object(self._workload.context(*self._arguments(binding, memory)), "context()")
        if RESERVED_KEY in context:
            refuse(rules.RESERVED, f"context() used the reserved key {RESERVED_KEY}; rename it")
        with self._repository.view() as (state, ledger):
            context = context | copy.deepcopy(reserved_part(state, ledger))
        self._project("context", context, binding, memory)
        return context

    def cards(self, binding: Binding, memory: dict[str, Any]) -> Sequence[dict[str, Any]]:
        """Return the workload's separate pieces of evidence for a binding."""
        cards = self._workload.cards(*self._arguments(binding, memory))
        self._project("cards", cards, binding, memory)
        return cards

    def _recorded(self, memory: dict[str, Any]) -> str:
        digest = digest_of(memory, "memory")
        if digest not in self._repository.state.memories:
            refuse(rules.MEMORY, "this memory was never recorded; initialise or revise it first")
        return digest

    def _remember(self, memory: dict[str, Any], revises: str | None) -> dict[str, Any]:
        digest = digest_of(_object(memory, "memory"), "memory")
        entry = _erasable(e.MemoryRecorded(memory=digest, revises=revises), memory)
        self._repository.append_unless(lambda state: digest in state.memories, entry)
        # As a resumed search will read it back, with its keys sorted.
        return parse_value(record_json(memory))

    def _arguments(
        self, binding: Binding, memory: dict[str, Any]
    ) -> tuple[Candidate[C], Binding, dict[str, Any]]:
        repository = self._repository
        require_type(binding, Binding, "the binding")
        repository.require_issued(binding)
        self._recorded(memory)
        (parent,) = repository.candidates([repository.state.candidates[binding.parent]])
        return parent, binding.model_copy(deep=True), copy.deepcopy(memory)

    def _project(
        self,
        kind: Literal["context", "cards"],
        content: object,
        binding: Binding,
        memory: dict[str, Any],
    ) -> None:
        fact = e.EvidenceProjected(
            generation=binding.generation,
            parent=binding.parent,
            memory=digest_of(memory, "memory"),
            kind=kind,
            content=digest_of(content, f"{kind}()"),
        )
        entry = _erasable(fact, content)
        self._repository.append_unless(
            lambda state: any(each.fact == fact for each in state.projections), entry
        )


def _erasable(fact: Fact, content: object) -> Entry:
    return fact, {"content": Attachment.erasable(record_json(content))}


def _object(value: Any, place: str) -> dict[str, Any]:
    if type(value) is not dict:
        raise InputError(f"{place} must be a dict, not {type(value).__name__}")
    return value  # pyright: ignore[reportUnknownVariableType]


class Ports(Generic[C]):
    """The ports of one workload in one ledger. Threads may share them."""

    def __init__(self, writer: Writer, workload: Workload[C], workload_id: str) -> None:
        repository = WorkloadRepository(writer, workload, workload_id)
        repository.configure()
        self.benchmark = BenchmarkPort(repository)
        self.seeds = SeedPort(repository)
        self.catalog = CatalogPort(repository)
        self.evidence = EvidencePort(repository)


@contextmanager
def open_workload(
    workload: Workload[C], workload_id: str, ledger: str | os.PathLike[str] | None = None
) -> Generator[Ports[C]]:
    """Yield a workload's ports, and seal what they recorded however the block ends.

    The first use of an id configures it, which takes an operator key; the rest takes a runner's.
    ``ledger`` defaults to ``EVALLEDGER_LEDGER``, and then to ``evalledger.db``.
    """
    with writing(locate(ledger), Home()) as writer:
        yield Ports(writer, workload, workload_id)
