"""The events of ``campaign/<id>``: a registration, then a close or an abandonment."""

from collections import defaultdict
from collections.abc import Collection
from itertools import groupby
from typing import Annotated, Any

from ...ledger.format.free_text import Message, Verbatim
from ...ledger.format.model import Count, Frozen
from ...ledger.rules.aggregate import Fact
from ..common.arithmetic import mean
from ..formats.agentinputlab.types import Num
from .cell_state import Cell
from .criteria import CriterionResult
from .criteria_evidence import criteria_results
from .plan import AnyPlan
from .systems_plan import SystemsPlan


def campaign_stream(campaign_id: str) -> str:
    """Return the name of a campaign's stream."""
    return f"campaign/{campaign_id}"


class CampaignRegistered(Fact):
    """An operator fixes a plan, before any of its cells runs.

    It carries ``plan``, and may carry ``config``. For live work it cites ``preflight``.
    """

    TYPE = "campaign.registered"
    ROLE = "operator"

    study_id: Annotated[str, Verbatim]
    cells: Count
    """How many cells the plan has."""
    imported: bool
    """Whether the work ran elsewhere, before this event."""

    @classmethod
    def of(cls, plan: AnyPlan) -> "CampaignRegistered":
        """Return the registration that describes a plan."""
        return cls(study_id=plan.study_id, cells=len(plan.cells), imported=plan.imported)

    def summary(self) -> str:
        verb = "imported" if self.imported else "registered"
        return f"{verb} a plan of {self.cells:,} cells for {self.study_id}"


class CampaignRegisteredV2(CampaignRegistered):
    """The same event, for a plan that uses a part which release 0.1.0 cannot read."""

    SCHEMA = 2


class CellCounts(Frozen):
    """How many of a campaign's planned cells are in each state."""

    planned: Count
    completed: Count
    aborted: Count
    """Without a result, and the latest attempt was aborted."""
    missing: Count
    """Never started, still running, or absent from the output of a command."""

    @classmethod
    def of(cls, plan: AnyPlan, cells: Collection[Cell]) -> "CellCounts":
        """Count the cells of a plan, given those that were started."""
        planned = len(plan.cells)
        completed = aborted = 0
        # One loop, since each loop over a large campaign loads its cells anew.
        for cell in cells:
            if cell.scores is not None:
                completed += 1
            elif cell.started and not cell.running and not cell.absent:
                aborted += 1
        missing = max(0, planned - completed - aborted)
        return cls(planned=planned, completed=completed, aborted=aborted, missing=missing)


class ArmMean(Frozen):
    """One arm's mean score on one target, over ``n`` completed cells.

    Where systems are compared, it is one system's mean of the primary metric.
    """

    target: str
    arm: str
    """The arm's id, or the system's name."""
    n: Count
    mean: Num | None


def arm_means(plan: AnyPlan, cells: Collection[Cell]) -> list[ArmMean]:
    """Return the mean of each arm or system, in the plan's order."""
    scores: defaultdict[tuple[str, str], list[float]] = defaultdict(list)
    for cell in cells:
        if cell.started is None or cell.scores is None:
            continue
        if not isinstance(plan, SystemsPlan):
            for arm_id, score in cell.scores.items():
                scores[cell.started.target, arm_id].append(score)
        elif (score := cell.scores.get(plan.metrics[0].name)) is not None:
            scores[cell.started.target, cell.started.model_slot].append(score)
    means: list[ArmMean] = []
    for target, arms in plan.arms_by_target().items():
        for arm in arms:
            own = scores[target, arm]
            average = mean(own) if own else None
            means.append(ArmMean(target=target, arm=arm, n=len(own), mean=average))
    return means


class CampaignClosed(Fact):
    """An operator ends a campaign, and states its counts and means.

    It cites ``cells``: the prefix of its cells' streams.
    """

    TYPE = "campaign.closed"
    ROLE = "operator"

    cells: CellCounts
    arms: Annotated[list[ArmMean], Verbatim]

    @classmethod
    def of(cls, plan: AnyPlan, cells: Collection[Cell]) -> "CampaignClosed":
        """Compute the close from the cells."""
        fields: dict[str, Any] = {
            "cells": CellCounts.of(plan, cells),
            "arms": arm_means(plan, cells),
        }
        if issubclass(cls, CampaignClosedV2):
            fields["criteria"] = criteria_results(plan, cells, closed=True)
        return cls(**fields)

    def summary(self) -> str:
        several = len({each.target for each in self.arms}) > 1
        scored = (each for each in self.arms if each.mean is not None)
        means: list[str] = []
        for target, arms in groupby(scored, lambda each: each.target):
            listed = ", ".join(f"{each.arm} {each.mean:.3f}" for each in arms)
            if several:
                listed = f"on {target} {listed}"
            means.append(listed)
        done = f"closed with {self.cells.completed:,} of {self.cells.planned:,} cells completed"
        if not means:
            return done
        return f"{done}; means: {'; '.join(means)}"


class CampaignClosedV2(CampaignClosed):
    """The same event under a plan with criteria. It states what came of each."""

    SCHEMA = 2

    criteria: list[CriterionResult]
    """One for each criterion, in the plan's order."""

    def summary(self) -> str:
        outcomes = ", ".join(each.outcome.replace("_", " ") for each in self.criteria)
        return f"{super().summary()}; criteria: {outcomes}"


class CampaignAbandoned(Fact):
    """An operator gives up an open campaign for good, and says why."""

    TYPE = "campaign.abandoned"
    ROLE = "operator"

    reason: Message

    def summary(self) -> str:
        return f"abandoned the campaign: {self.reason}"


CampaignFact = CampaignRegistered | CampaignClosed | CampaignAbandoned
