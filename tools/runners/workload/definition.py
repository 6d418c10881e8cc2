"""The class that a user writes to say what a candidate is, how it varies and how it scores."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, Literal

from ....domain.formats.agent_evolve.prompt import Arm, SourceKind
from .issued import Binding, C, Candidate

_WEEK = 7 * 24 * 3600


@dataclass(frozen=True)
class Variation(Generic[C]):
    """One option of a parent. A model is shown all of it but the child."""

    id: str
    child: C | Mapping[str, Any]
    description: str
    family: str = "general"
    metadata: Mapping[str, str] = field(default_factory=dict[str, str])


@dataclass(frozen=True)
class Preflight:
    """Whether the evaluator can work, and for how long that answer holds."""

    passed: bool
    detail: str = ""
    valid_seconds: int = _WEEK


@dataclass(frozen=True)
class Lease:
    """What evaluations run on, how many may run at once, and for how long it is reserved."""

    resource: str
    slots: int
    valid_seconds: int = _WEEK


@dataclass(frozen=True, kw_only=True)
class Prompt:
    """Fixed text that goes into every context. Where it came from is the author's claim."""

    id: str
    payload: Mapping[str, Any]
    source_kind: SourceKind
    sources: Sequence[str]
    """SHA-256 digests of the documents that it was written from."""
    version: int = 1
    arm: Arm = "semantic"
    frozen_before_campaign: bool = True
    evaluator_outcomes_accessed: bool = False
    campaign_traces_accessed: bool = False
    tuned_on_benchmark_outcomes: bool = False


class Workload(ABC, Generic[C]):
    """A search space and its evaluator. Set ``candidate`` and ``objectives`` in a subclass."""

    candidate: type[C]
    objectives: Mapping[str, Literal["min", "max"]]
    version: int = 1
    """Raise it when code that the methods call has changed; only their own text is hashed."""
    parameters: Mapping[str, Any] = {}
    """Whatever else decides a score, such as a model's name, as JSON data."""
    concurrency_cap: int = 1
    prompt: Prompt | None = None

    @abstractmethod
    def seeds(self) -> Mapping[str, C | Mapping[str, Any]]:
        """Return the starting configurations by id, the same each time."""

    @abstractmethod
    def variations(self, parent: C) -> Iterable[Variation[C]]:
        """Return a parent's options. Called once for each parent, and then sealed."""

    @abstractmethod
    def evaluate(self, candidate: C) -> Mapping[str, float]:
        """Return one score for each objective."""

    def phenotype(self, candidate: C) -> Any:
        """Return JSON data that is equal for candidates that would evaluate alike."""
        return candidate.model_dump(mode="json", by_alias=True, round_trip=True)

    def preflight(self) -> Preflight:
        """Check that the evaluator can work, without scoring anything."""
        return Preflight(passed=True, detail="the workload defines no check")

    def lease(self) -> Lease:
        """Reserve what evaluations run on."""
        return Lease(resource="this machine", slots=self.concurrency_cap)

    def memory(self, seeds: Sequence[Candidate[C]]) -> dict[str, Any]:
        """Return what the search starts out knowing."""
        return {}

    def context(
        self, parent: Candidate[C], binding: Binding, memory: dict[str, Any]
    ) -> dict[str, Any]:
        """Return what a model is told when it chooses among a binding's options."""
        return {}

    def cards(
        self, parent: Candidate[C], binding: Binding, memory: dict[str, Any]
    ) -> list[dict[str, Any]]:
        """Return any separate pieces of evidence to show beside the context."""
        return []
