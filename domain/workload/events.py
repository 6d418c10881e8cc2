"""The facts of a live workload's stream, ``workload/<id>``.

A *candidate* is named by the typed digest of its configuration. Seeds are generation 0.
"""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from ...ledger.format.free_text import Verbatim
from ...ledger.format.model import Count, Sha256
from ...ledger.rules.aggregate import Fact, Role
from ..formats.agent_evolve.fields import OptionId, Positive, Token
from .inputs import Definition, Remark, RuntimeAnswer, Size, WorkloadPlan

Seconds = Annotated[int, Field(ge=1, le=10**9)]
"""How long a preflight or a lease is valid, counted from its event's ``time``."""


class WorkloadConfigured(Fact):
    """A workload was defined.

    It carries ``inputs``, which is :class:`Inputs`.
    """

    TYPE: ClassVar[str] = "workload.configured"
    ROLE: ClassVar[Role] = "operator"
    definition: Definition


class SearchStep(Fact):
    """An event that the search signs, with its runner key."""

    ROLE: ClassVar[Role] = "runner"


class EvaluatorChecked(SearchStep):
    """The evaluator's preflight check ran. Only the newest result counts."""

    TYPE: ClassVar[str] = "evaluator.checked"
    passed: bool
    detail: Remark
    valid_seconds: Seconds

    def summary(self) -> str:
        return f"the evaluator's preflight {'passed' if self.passed else 'failed'}"


class LeaseAcquired(SearchStep):
    """A resource was leased, for ``slots`` evaluations at once. It replaces any other."""

    TYPE: ClassVar[str] = "lease.acquired"
    resource: Remark
    slots: Size
    valid_seconds: Seconds


class LeaseReleased(SearchStep):
    """The lease ended, so no work may start until there is another."""

    TYPE: ClassVar[str] = "lease.released"


class WorkloadPrepared(SearchStep):
    """A plan was accepted, with the digest of the schedule that it yields."""

    TYPE: ClassVar[str] = "workload.prepared"
    plan: WorkloadPlan
    runtime: RuntimeAnswer | None
    schedule: Sha256


class PreparationRefused(SearchStep):
    """A plan was refused, for the rules that it breaks."""

    TYPE: ClassVar[str] = "workload.refused"
    plan: WorkloadPlan
    runtime: RuntimeAnswer | None
    rules: Annotated[list[str], Verbatim]
    """The ids of the rules that the plan breaks, sorted."""

    def summary(self) -> str:
        return f"a plan was refused by {', '.join(self.rules)}"


class CatalogListed(SearchStep):
    """A parent's variation options were recorded.

    It carries ``listing``: the parent, its options and their phenotypes.
    """

    TYPE: ClassVar[str] = "catalog.listed"
    parent: Sha256
    contract: Sha256

    def summary(self) -> str:
        return f"the options of candidate {self.parent[:8]} were sealed"


class VariationBound(SearchStep):
    """A parent was chosen for a generation, and its eligible options were fixed.

    It carries ``eligibility``: AgentEvolve's record of which options are eligible, which are known
    and which are aliases.
    """

    TYPE: ClassVar[str] = "variation.bound"
    generation: Positive
    parent: Sha256
    eligibility: Sha256

    def summary(self) -> str:
        return f"candidate {self.parent[:8]} was bound as a parent in generation {self.generation}"


class CandidateStarted(SearchStep):
    """An attempt to evaluate a candidate began. It carries the ``configuration``."""

    TYPE: ClassVar[str] = "candidate.started"
    attempt: Positive
    candidate: Sha256
    """The digest of its configuration, by which a candidate is named."""
    phenotype: Sha256
    generation: Count
    parents: Annotated[list[Sha256], Field(max_length=64)]
    choice: OptionId | Token | None
    """A seed's id in generation 0, an option's id in an odd one, and otherwise null."""

    @property
    def slot(self) -> tuple[int, str | None]:
        """Whose share of the schedule it uses: one binding's, or a whole generation's."""
        if self.generation % 2 == 1 and self.parents:
            return self.generation, self.parents[0]
        return self.generation, None

    def summary(self) -> str:
        how = self.choice or "recombined"
        return f"candidate {self.candidate[:8]} ({how}) started in generation {self.generation}"


class CandidateEvaluated(SearchStep):
    """An attempt ended with a score for each objective."""

    TYPE: ClassVar[str] = "candidate.evaluated"
    attempt: Positive
    scores: dict[str, float]

    def summary(self) -> str:
        scores = ", ".join(f"{name} {value:g}" for name, value in self.scores.items())
        return f"attempt {self.attempt} scored {scores}"


class CandidateAborted(SearchStep):
    """An attempt ended without a result."""

    TYPE: ClassVar[str] = "candidate.aborted"
    attempt: Positive
    reason: Remark

    def summary(self) -> str:
        return f"attempt {self.attempt} was aborted: {self.reason}"


class MemoryRecorded(SearchStep):
    """The optimiser's memory was created or revised.

    It carries the erasable ``content``. Only the first memory revises none.
    """

    TYPE: ClassVar[str] = "evidence.remembered"
    memory: Sha256
    revises: Sha256 | None

    def summary(self) -> str:
        return f"memory {self.memory[:8]} was recorded"


class EvidenceProjected(SearchStep):
    """A context or a list of cards was prepared for the model.

    It carries the erasable ``content``: what the model was given with one binding.
    """

    TYPE: ClassVar[str] = "evidence.projected"
    generation: Positive
    parent: Sha256
    memory: Sha256
    kind: Literal["context", "cards"]
    content: Sha256

    def summary(self) -> str:
        return f"{self.kind} projected for candidate {self.parent[:8]}"


class WorkloadClosed(SearchStep):
    """The search ended, so its best candidate can no longer change."""

    TYPE: ClassVar[str] = "workload.closed"


FACTS = [
    WorkloadConfigured,
    EvaluatorChecked,
    LeaseAcquired,
    LeaseReleased,
    WorkloadPrepared,
    PreparationRefused,
    CatalogListed,
    VariationBound,
    CandidateStarted,
    CandidateEvaluated,
    CandidateAborted,
    MemoryRecorded,
    EvidenceProjected,
    WorkloadClosed,
]
