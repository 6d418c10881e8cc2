"""The two aggregates under ``workload/``: a live search, and an imported case file."""

from collections import Counter
from collections.abc import Iterator
from itertools import takewhile
from typing import Any, ClassVar

from ...ledger.findings import Finding
from ...ledger.format.model import Sha256
from ...ledger.format.names import StreamName
from ...ledger.rules.aggregate import Aggregate, Context, Event, Fact, Role
from ..formats.agent_evolve import case_check as casefile
from ..formats.agent_evolve.values import record_digest
from . import events as e
from . import preparation, rules, search
from .state import WorkloadState, evolve, parse_value, required_refs

PREFIX = "workload/"
_IMPORTED = "imported-"


def _admit(event: Event[Any], state: WorkloadState, context: Context) -> Iterator[Finding]:
    if fault := _out_of_order(event.fact, state):
        yield rules.ORDER.broken(fault)
        return
    for name, ids in required_refs(event.fact, state).items():
        if not all(event.cites(name, each) for each in ids):
            yield rules.CITES.broken(f"it does not cite its {name}")
    match event.fact:
        case e.WorkloadConfigured():
            yield from preparation.admit_definition(event, context)
        case e.WorkloadPrepared():
            yield from preparation.admit_plan(event, state)
        case e.PreparationRefused():
            yield from preparation.admit_refusal(event, state)
        case e.LeaseReleased() if state.lease is None:
            yield rules.LEASE.broken("there is no lease to release")
        case e.CatalogListed():
            yield from search.admit_listing(event, state, context)
        case e.VariationBound():
            yield from search.admit_binding(event, state, context)
        case e.CandidateStarted():
            yield from search.admit_start(event, state, context)
        case e.CandidateEvaluated() | e.CandidateAborted():
            yield from search.admit_end(event, state)
        case e.MemoryRecorded():
            yield from search.admit_memory(event, state, context)
        case e.EvidenceProjected():
            yield from search.admit_evidence(event, state, context)
        case _:
            pass


def _out_of_order(fact: Fact, state: WorkloadState) -> str | None:
    """Say why the fact cannot come at this point of the workload, or return None."""
    if state.closed and not state.is_late(fact):
        return "the workload is closed; search on under a new id"
    if isinstance(fact, e.WorkloadConfigured):
        if state.configured:
            return "the workload is configured already"
        return None
    if state.configured is None:
        return "the workload is not configured"
    if isinstance(fact, e.WorkloadPrepared | e.PreparationRefused):
        if state.prepared:
            return "the workload is prepared already"
        return None
    if isinstance(fact, e.WorkloadClosed):
        if state.running:
            return "an evaluation has not ended"
        return None
    if state.prepared or isinstance(fact, e.EvaluatorChecked | e.LeaseAcquired | e.LeaseReleased):
        return None
    return "the workload is not prepared"


def _review(stream: str, state: WorkloadState, context: Context) -> Iterator[Finding]:
    for attempt in state.running:
        yield rules.UNFINISHED.broken(
            f"attempt {attempt} has not ended; if its process is dead, run the search again"
        )
    if state.prepared and not state.closed:
        yield rules.OPEN.broken("the search is not closed, so its best may still change")
    aborts = Counter(started.fact.phenotype for started, _ in state.aborted)
    for phenotype, count in aborts.items():
        if result := state.known.get(phenotype):
            candidate = result.started.fact.candidate
            yield rules.RETRIED.broken(f"candidate {candidate[:8]} took {count + 1} attempts")
    if earlier := _searched_before(stream, state, context):
        yield rules.SEARCHED_BEFORE.broken(
            f"its count of candidates leaves out {sum(earlier.values())} that the same evaluator "
            f"was given under other ids: {', '.join(earlier)}"
        )


def _searched_before(stream: str, state: WorkloadState, context: Context) -> dict[str, int]:
    """Count the candidates of earlier workloads, since a new id starts with none known."""
    streams = context.under(WORKLOAD, PREFIX).items()
    return {
        StreamName(name).subject: len(other.spent)
        for name, other in takewhile(lambda each: each[0] != stream, streams)
        if other.spent and _evaluator(other) == _evaluator(state)
    }


def _evaluator(state: WorkloadState) -> tuple[str, str] | None:
    if state.configured is None:
        return None
    return state.definition.code.evaluator, state.definition.parameters


WORKLOAD: Aggregate[WorkloadState] = Aggregate(
    name="workload",
    streams=rf"{PREFIX}(?!{_IMPORTED})[a-z0-9][a-z0-9_.-]{{0,95}}",
    facts=e.FACTS,
    initial=WorkloadState(),
    admit=_admit,
    evolve=evolve,
    rules=rules.RULES,
    review=_review,
)


class CaseImported(Fact):
    """An AgentEvolve case file was imported, as the erasable attachment ``case``.

    The file was imported after it ran, so the ledger cannot show that its plan came first.
    """

    TYPE: ClassVar[str] = "workload.imported"
    ROLE: ClassVar[Role] = "operator"
    case: Sha256

    @classmethod
    def of(cls, case: object) -> "CaseImported":
        """Return the fact that names a parsed case file by its digest."""
        return cls(case=record_digest("evalledger-case-file", case))

    @property
    def stream(self) -> str:
        """The one stream on which this case file may be imported."""
        return f"{PREFIX}{_IMPORTED}{self.case[:16]}"

    def summary(self) -> str:
        return "an unsigned AgentEvolve case file was imported"


def _admit_import(
    event: Event[CaseImported], first: Event[CaseImported] | None, context: Context
) -> Iterator[Finding]:
    if first or event.stream != event.fact.stream:
        yield rules.ORDER.broken("a case file is imported once, on the stream of its digest")
    boxed = context.read_if_kept(event.attachments.get("case"), lambda data: [parse_value(data)])
    if boxed:
        if CaseImported.of(boxed[0]) != event.fact:
            yield rules.CONTENT.broken("the attachment is not the case file that the event names")
        yield from casefile.verify_case(boxed[0])[1]


IMPORTED_CASE = Aggregate[Event[CaseImported] | None](
    name="imported workload",
    streams=rf"{PREFIX}{_IMPORTED}[0-9a-f]{{16}}",
    facts=[CaseImported],
    initial=None,
    admit=_admit_import,
    evolve=lambda first, event: first or event,
    rules=casefile.RULES,
)
