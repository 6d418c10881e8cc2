"""The JSON of a workload's report. ``common/models.py`` says how these models are used."""

from typing import Any

from pydantic import NonNegativeInt

from ..common.models import ReportModel
from .pictures import ScoredCandidate


class EvaluationTally(ReportModel):
    """What became of the budget of evaluations."""

    budget: int | None
    """How many the plan allows. Null until a plan is accepted."""
    spent: NonNegativeInt
    """How much of the budget is used."""
    evaluated: NonNegativeInt
    """How many candidates have scores."""
    aborted: NonNegativeInt
    """How many attempts were aborted."""
    running: NonNegativeInt
    """How many have not ended."""


class ExcludedOptionRow(ReportModel):
    """An option that was not offered, since it would repeat another candidate."""

    generation: int
    """The generation that it was considered for."""
    parent: str
    """The candidate that it would have changed."""
    option: str
    """The option's id."""
    event: NonNegativeInt
    """The event that excluded it."""
    reason: str
    """Either "known", if its result was evaluated already, or "alias"."""
    same_as: str
    """The candidate or option that it repeats."""


class AbortedEvaluationRow(ReportModel):
    """An attempt that gave no scores."""

    attempt: int
    """The attempt's number."""
    candidate: str
    """The candidate's id."""
    reason: str
    """Why it was aborted."""


class RefusedPlanRow(ReportModel):
    """A plan that was refused."""

    event: NonNegativeInt
    """The event that recorded the refusal."""
    rules: list[str]
    """The rules that the plan broke."""


class WorkloadReport(ReportModel):
    """What the report of a workload adds."""

    objectives: list[dict[str, Any]]
    """The name of each, and whether its goal is min or max."""
    plan: dict[str, Any] | None
    """Null until a plan is accepted."""
    evaluations: EvaluationTally
    best: ScoredCandidate | None
    """Null with several objectives, or no scores."""
    front: list[str]
    """The ids of the candidates on the Pareto front, best first."""
    candidates: list[ScoredCandidate]
    excluded: list[ExcludedOptionRow]
    aborted: list[AbortedEvaluationRow]
    refusals: list[RefusedPlanRow]


class ImportedWorkloadReport(ReportModel):
    """What the report of an imported case file adds. Such a file holds no results."""

    signed: bool
    """Always false: the file itself has no signatures."""
    configuration_sha256: str
    """The digest of its configuration."""
    preparation_sha256: str
    """The digest of its preparation."""
    planned_candidate_evaluations: int
    """How many evaluations it plans."""
    planned_agent_calls: int
    """How many model calls it plans."""
    bindings: list[dict[str, Any]]
    """For each binding, the options that are eligible, known and aliased, and its receipt."""
