"""The JSON of an exploration's report. ``common/models.py`` says how these models are used."""

from pydantic import Field, NonNegativeInt

from ..common.models import ReportModel
from .report import Attempt


class BudgetUse(ReportModel):
    """How much of one budget is spent."""

    used: NonNegativeInt
    """What was spent, which can be more than the limit."""
    limit: NonNegativeInt
    """What the plan allows."""


class MemoryStepRow(ReportModel):
    """A step that made a memory which counts."""

    step: str
    """The step's name."""
    sources: list[str] = Field(alias="from")
    """The digests of the memories that it came from."""
    memory: str
    """The digest of the memory that it made."""


class RoleKeyRow(ReportModel):
    """The key that signed for one role."""

    role: str
    """The role's name."""
    key: str
    """The key's id."""
    holder: str | None
    """Who holds it, on the admin's word."""


class ExplorationReport(ReportModel):
    """What the report of an exploration adds."""

    stage: str
    """How far it has come."""
    stop: str | None
    """Why it stopped, if it did."""
    frozen_memory: str | None
    """The digest of the final memory, once that is frozen."""
    budgets: dict[str, BudgetUse]
    """For tokens, tool_calls, wall_clock_ms and rounds."""
    attempts: list[Attempt]
    lineage: list[MemoryStepRow]
    imported: bool
    """Whether it came from a case file, which leaves out some failed steps."""
    roles: list[RoleKeyRow] = Field(default_factory=list[RoleKeyRow])
    """Absent if it was imported."""
