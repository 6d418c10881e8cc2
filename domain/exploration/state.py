"""What an exploration's events add up to. Every budget is derived here, from events alone."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from ...ledger.format.names import EventId
from ...ledger.rules.aggregate import Event
from ..formats.chainlesschain.journal import ExplorationJournal, stop_for
from ..formats.chainlesschain.values import Metrics, Role, Stop
from .events import (
    Activity,
    Closing,
    DeepEntered,
    EvaluationCompleted,
    EvaluationStarted,
    ExplorationImported,
    ExplorationOpened,
    HostFact,
    MemoryFrozen,
    MergeCompleted,
    MergeStarted,
    Refusal,
    RoleFact,
    RoundCompleted,
    RoundStarted,
    Start,
    ToolCalled,
    ToolRefused,
    ToolReturned,
    UsageRecorded,
    payer,
    role_of,
)

PREFIX = "exploration/"


@dataclass(frozen=True)
class HandlerUsage:
    """What the host has recorded of one role's handler in one step."""

    tokens: int = 0
    calls: int = 0
    elapsed_ms: int = 0
    running: frozenset[int] = frozenset()
    refusal: Refusal | None = None

    @property
    def used(self) -> Metrics:
        """The tokens, tool calls and time recorded so far."""
        return Metrics.of(self.tokens, self.calls, self.elapsed_ms)

    def after(self, fact: Activity) -> Self:
        """Return the usage after one more activity."""
        match fact:
            case UsageRecorded():
                return replace(self, tokens=self.tokens + fact.tokens, elapsed_ms=fact.elapsed_ms)
            case ToolCalled():
                call = self.calls + 1
                running = self.running | {call}
                return replace(self, calls=call, running=running, elapsed_ms=fact.elapsed_ms)
            case ToolRefused():
                # The call that breaks the limit is counted; one off the allow-list is not.
                calls = self.calls + (fact.reason == "max-tool-calls")
                return replace(self, calls=calls, refusal=fact.reason, elapsed_ms=fact.elapsed_ms)
            case ToolReturned():
                return replace(self, running=self.running - {fact.call})
            case _:
                return self


@dataclass(frozen=True)
class ExplorationStep:
    """A round, a merge or an evaluation."""

    start: Start
    newest: EventId
    """The id of the host's last event on it, before the closing."""
    meters: Mapping[Role, HandlerUsage] = field(default_factory=dict[Role, HandlerUsage])
    closing: Closing | None = None

    @property
    def name(self) -> str:
        """The step's name, which is also the last segment of its stream."""
        return self.start.step

    @property
    def roles(self) -> tuple[Role, ...]:
        """The roles that sign for this step, in the order of their turns."""
        if isinstance(self.start, RoundStarted):
            return ("execution", "grader")
        if isinstance(self.start, MergeStarted):
            return ("merge",)
        return ("evaluator",)

    def meter(self, role: Role) -> HandlerUsage:
        """Return what the host has recorded of a role's handler in this step."""
        return self.meters.get(role, HandlerUsage())

    @property
    def held(self) -> Metrics:
        """The budget that this step takes: its charge, or while open at least its reservation."""
        if self.closing:
            return self.closing.charged
        used = sum((meter.used for meter in self.meters.values()), Metrics.of())
        return used + self.start.reserved.less(used)


@dataclass(frozen=True)
class LiveExploration:
    """An exploration that is recorded as it runs."""

    opened: Event[ExplorationOpened]
    journal: ExplorationJournal
    steps: Mapping[str, ExplorationStep] = field(default_factory=dict[str, ExplorationStep])
    stop: Stop | None = None
    """Unlike the journal's, it counts merges, evaluations and abandoned rounds."""

    @property
    def open_steps(self) -> list[ExplorationStep]:
        """The steps that have started and are not closed."""
        return [step for step in self.steps.values() if step.closing is None]

    def of_kind(self, kind: type[Start]) -> list[ExplorationStep]:
        """Return the rounds, the merges or the evaluations, by the type of their start."""
        return [step for step in self.steps.values() if isinstance(step.start, kind)]

    @property
    def spent(self) -> Metrics:
        """The budget that the closed steps were charged."""
        return sum((step.held for step in self.steps.values() if step.closing), Metrics.of())

    @property
    def free(self) -> Metrics:
        """The budget that is neither spent nor reserved."""
        held = sum((step.held for step in self.steps.values()), Metrics.of())
        return self.journal.plan.limits.less(held)

    def share(self, sharing: int) -> Metrics:
        """Return what the first of ``sharing`` steps reserves."""
        return Metrics.of(*(-(-amount // sharing) for amount in self.free.amounts))

    @property
    def free_rounds(self) -> int:
        """How many more rounds the plan allows to start."""
        return self.journal.plan.max_rounds - len(self.of_kind(RoundStarted))

    @property
    def acceptance(self) -> EvaluationCompleted | None:
        """The last step's closing, if it says that the evaluator accepted."""
        last = next(reversed(list(self.steps.values())), None)
        closing = last.closing if last else None
        if isinstance(closing, EvaluationCompleted) and closing.decision == "accept":
            return closing
        return None

    @property
    def status(self) -> str:
        """One of ``frozen``, ``running``, ``stopped`` and ``open``."""
        if self.journal.frozen:
            return "frozen"
        if self.open_steps:
            return "running"
        return "stopped" if self.stop else "open"

    def after(self, fact: HostFact, event_id: EventId) -> Self:
        """Return the exploration after one more of the host's events."""
        match fact:
            case RoundStarted() | MergeStarted() | EvaluationStarted():
                if fact.step in self.steps:
                    return self
                return self._with_step(ExplorationStep(fact, event_id))
            case Activity() if step := self.open_step(fact.step):
                role = payer(fact.phase)
                meters = {**step.meters, role: step.meter(role).after(fact)}
                return self._with_step(replace(step, meters=meters, newest=event_id))
            case Closing():
                return self.closed(fact)
            case DeepEntered():
                return replace(self, journal=self.journal.deep())
            case MemoryFrozen() if self.acceptance and not self.journal.frozen:
                receipt = self.acceptance.receipt_digest
                return replace(self, journal=self.journal.froze(fact.memory, receipt))
            case _:
                return self

    def open_step(self, name: str) -> ExplorationStep | None:
        """Return the step of this name, or None if it is unknown or closed."""
        step = self.steps.get(name)
        return step if step and step.closing is None else None

    def closed(self, fact: Closing) -> Self:
        """Close a step. The stop is worked out afresh, whatever the fact says of it."""
        if (step := self.open_step(fact.step)) is None:
            return self
        journal = self.journal
        if isinstance(fact, RoundCompleted) and isinstance(step.start, RoundStarted):
            journal = journal.completed(step.start.round, fact.result)
        elif isinstance(fact, MergeCompleted) and fact.memory:
            journal = journal.merged(fact.step, fact.memory, fact.receipt_digest)
        live = self._with_step(replace(step, closing=fact))
        rounds = sum(each.closing is not None for each in live.of_kind(RoundStarted))
        stop = stop_for(journal.plan, live.spent, rounds, journal.no_gain) or self.stop
        return replace(live, journal=journal, stop=stop)

    def _with_step(self, step: ExplorationStep) -> Self:
        return replace(self, steps={**self.steps, step.name: step})


@dataclass(frozen=True)
class ImportedExploration:
    """Someone else's exploration, known by its case file."""

    event: Event[ExplorationImported]


Exploration = LiveExploration | ImportedExploration | None
"""The state of ``exploration/<id>``."""

RoleEvents = Mapping[Role, Event[RoleFact]]
"""The state of ``exploration/<id>/<step>``."""


def evolve(state: Exploration, event: Event[Any]) -> Exploration:
    """Apply one of the host's events. An event that does not fit changes nothing."""
    fact = event.fact
    if state is None and isinstance(fact, ExplorationOpened):
        return LiveExploration(event, ExplorationJournal(fact.terms))
    if state is None and isinstance(fact, ExplorationImported):
        return ImportedExploration(event)
    if isinstance(state, LiveExploration):
        return state.after(fact, event.id)
    return state


def evolve_step(state: RoleEvents, event: Event[RoleFact]) -> RoleEvents:
    """Add a role's event to a step. If the role has signed before, the first counts."""
    return {role_of(event.fact): event, **state}
