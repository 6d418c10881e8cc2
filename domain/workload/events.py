"""The facts of a live workload's stream, ``workload/<id>``.

A *candidate* is named by the typed digest of its configuration. Seeds are generation 0.
"""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from ...ledger.format.model import Count, Sha256
from ...ledger.rules.aggregate import Fact, Role
from ..formats.agent_evolve.fields import OptionId, Positive, Token
from .inputs import Definition, Remark, RuntimeAnswer, Size, WorkloadPlan

Seconds = Annotated[int, Field(ge=1, le=10**9)]
"""How long a receipt holds, counted from its event's ``time``."""


class WorkloadConfigured(Fact):
    """Attachment ``inputs``: the values that the definition names by digest."""

    TYPE: ClassVar[str] = "workload.configured"
    ROLE: ClassVar[Role] = "operator"
    definition: Definition


class SearchStep(Fact):
    ROLE: ClassVar[Role] = "runner"


class EvaluatorChecked(SearchStep):
    """The preflight receipt. The newest one counts."""

    TYPE: ClassVar[str] = "evaluator.checked"
    passed: bool
    detail: Remark
    valid_seconds: Seconds

    def summary(self) -> str:
        return f"the evaluator's preflight {'passed' if self.passed else 'failed'}"


class LeaseAcquired(SearchStep):
    """The lease receipt. It replaces any earlier one."""

    TYPE: ClassVar[str] = "lease.acquired"
    resource: Remark
    slots: Size
    valid_seconds: Seconds


class LeaseReleased(SearchStep):
    TYPE: ClassVar[str] = "lease.released"


class WorkloadPrepared(SearchStep):
    TYPE: ClassVar[str] = "workload.prepared"
    plan: WorkloadPlan
    runtime: RuntimeAnswer | None
    schedule: Sha256


class PreparationRefused(SearchStep):
    TYPE: ClassVar[str] = "workload.refused"
    plan: WorkloadPlan
    runtime: RuntimeAnswer | None
    rules: list[str]
    """The ids of the rules that the plan breaks, sorted."""

    def summary(self) -> str:
        return f"a plan was refused by {', '.join(self.rules)}"


class CatalogListed(SearchStep):
    """Attachment ``listing``: the parent, its options and their phenotypes."""

    TYPE: ClassVar[str] = "catalog.listed"
    parent: Sha256
    contract: Sha256

    def summary(self) -> str:
        return f"the options of candidate {self.parent[:8]} were sealed"


class VariationBound(SearchStep):
    """Attachment ``eligibility``: upstream's receipt, with the known list and the three groups."""

    TYPE: ClassVar[str] = "variation.bound"
    generation: Positive
    parent: Sha256
    eligibility: Sha256

    def summary(self) -> str:
        return f"candidate {self.parent[:8]} was bound as a parent in generation {self.generation}"


class CandidateStarted(SearchStep):
    """Attachment ``configuration``.

    ``choice`` is a seed's id in generation 0, an option's id in an odd one, and otherwise null.
    """

    TYPE: ClassVar[str] = "candidate.started"
    attempt: Positive
    candidate: Sha256
    phenotype: Sha256
    generation: Count
    parents: Annotated[list[Sha256], Field(max_length=64)]
    choice: OptionId | Token | None

    @property
    def slot(self) -> tuple[int, str | None]:
        """Whose share of the schedule it uses: one binding's, or a whole generation's."""
        return self.generation, self.parents[0] if self.generation % 2 and self.parents else None

    def summary(self) -> str:
        how = self.choice or "recombined"
        return f"candidate {self.candidate[:8]} ({how}) started in generation {self.generation}"


class CandidateEvaluated(SearchStep):
    TYPE: ClassVar[str] = "candidate.evaluated"
    attempt: Positive
    scores: dict[str, float]

    def summary(self) -> str:
        scores = ", ".join(f"{name} {value:g}" for name, value in self.scores.items())
        return f"attempt {self.attempt} scored {scores}"


class CandidateAborted(SearchStep):
    TYPE: ClassVar[str] = "candidate.aborted"
    attempt: Positive
    reason: Remark

    def summary(self) -> str:
        return f"attempt {self.attempt} was aborted: {self.reason}"


class MemoryRecorded(SearchStep):
    """Erasable attachment ``content``. Only the first memory revises none."""

    TYPE: ClassVar[str] = "evidence.remembered"
    memory: Sha256
    revises: Sha256 | None

    def summary(self) -> str:
        return f"memory {self.memory[:8]} was recorded"


class EvidenceProjected(SearchStep):
    """Erasable attachment ``content``: what the model was given with one binding."""

    TYPE: ClassVar[str] = "evidence.projected"
    generation: Positive
    parent: Sha256
    memory: Sha256
    kind: Literal["context", "cards"]
    content: Sha256

    def summary(self) -> str:
        return f"{self.kind} projected for candidate {self.parent[:8]}"


class WorkloadClosed(SearchStep):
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
