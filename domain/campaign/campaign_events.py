"""The events of ``campaign/<id>``: a registration, then a close or an abandonment."""

from collections import defaultdict
from collections.abc import Collection
from itertools import groupby
from typing import Annotated

from ...ledger.format.free_text import Message, Verbatim
from ...ledger.format.model import Count, Frozen
from ...ledger.rules.aggregate import Fact
from ..common.arithmetic import mean
from ..formats.agentinputlab.types import Num
from .cell_state import Cell
from .plan import CampaignPlan


def campaign_stream(campaign_id: str) -> str:
    return f"campaign/{campaign_id}"


class CampaignRegistered(Fact):
    """Carries ``plan``, and may carry ``config``. For live work it cites ``preflight``."""

    TYPE = "campaign.registered"
    ROLE = "operator"

    study_id: Annotated[str, Verbatim]
    cells: Count
    imported: bool

    @classmethod
    def of(cls, plan: CampaignPlan) -> "CampaignRegistered":
        return cls(study_id=plan.manifest.study_id, cells=len(plan.cells), imported=plan.imported)

    def summary(self) -> str:
        verb = "imported" if self.imported else "registered"
        return f"{verb} a plan of {self.cells:,} cells for {self.study_id}"


class CampaignRegisteredV2(CampaignRegistered):
    """The same event, for a plan that uses a part which release 0.1.0 cannot read."""

    SCHEMA = 2


class CellCounts(Frozen):
    planned: Count
    completed: Count
    aborted: Count
    """Without a result, and the latest attempt was aborted."""
    missing: Count
    """Never started, or still running."""

    @classmethod
    def of(cls, plan: CampaignPlan, cells: Collection[Cell]) -> "CellCounts":
        planned = len(plan.cells)
        completed = sum(cell.scores is not None for cell in cells)
        aborted = sum(bool(c.started) and c.scores is None and not c.running for c in cells)
        missing = max(0, planned - completed - aborted)
        return cls(planned=planned, completed=completed, aborted=aborted, missing=missing)


class ArmMean(Frozen):
    target: str
    arm: str
    n: Count
    mean: Num | None


class CampaignClosed(Fact):
    """Cites ``cells``: the prefix of its cells' streams."""

    TYPE = "campaign.closed"
    ROLE = "operator"

    cells: CellCounts
    arms: Annotated[list[ArmMean], Verbatim]

    @classmethod
    def of(cls, plan: CampaignPlan, cells: Collection[Cell]) -> "CampaignClosed":
        scores: defaultdict[tuple[str, str], list[float]] = defaultdict(list)
        for cell in cells:
            for arm_id, score in (cell.scores or {}).items():
                scores[cell.started.target if cell.started else "", arm_id].append(score)
        arms = [
            ArmMean(target=target.key, arm=arm.arm_id, n=len(own), mean=mean(own) if own else None)
            for target in plan.manifest.benchmarks
            for arm in plan.manifest.arms_of(target)
            for own in [scores[target.key, arm.arm_id]]
        ]
        return cls(cells=CellCounts.of(plan, cells), arms=arms)

    def summary(self) -> str:
        several = len({each.target for each in self.arms}) > 1
        scored = (each for each in self.arms if each.mean is not None)
        means = "; ".join(
            (f"on {target} " if several else "") + ", ".join(f"{a.arm} {a.mean:.3f}" for a in arms)
            for target, arms in groupby(scored, lambda each: each.target)
        )
        done = f"closed with {self.cells.completed:,} of {self.cells.planned:,} cells completed"
        return f"{done}; means: {means}" if means else done


class CampaignAbandoned(Fact):
    TYPE = "campaign.abandoned"
    ROLE = "operator"

    reason: Message

    def summary(self) -> str:
        return f"abandoned the campaign: {self.reason}"


CampaignFact = CampaignRegistered | CampaignClosed | CampaignAbandoned
