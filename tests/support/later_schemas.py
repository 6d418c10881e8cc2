"""What a later release might add: schema 2 of ``checkpoint.built``, and a part of a plan."""

from evalledger.domain.campaign.aggregates import CELLS
from evalledger.domain.campaign.cell_events import CheckpointBuilt
from evalledger.domain.campaign.plan import CampaignPlan, Conditions
from evalledger.domain.catalog import CATALOG
from evalledger.ledger.format.model import added
from evalledger.ledger.rules.aggregate import Catalog


class CheckpointBuiltV2(CheckpointBuilt):
    SCHEMA = 2

    machine: str = "unknown"


class ConditionsWithBudget(Conditions):
    budget: int | None = added(None, schema=2)


class PlanWithBudget(CampaignPlan):
    conditions: ConditionsWithBudget


def later_catalog():
    """Return the catalog as it would be with ``CheckpointBuiltV2`` among the facts of cells."""
    # Rules find the state of a cell through CELLS itself, so a copy of it will not do.
    facts = CELLS.facts
    vars(CELLS)["facts"] = (*facts, CheckpointBuiltV2)
    try:
        return Catalog(CATALOG.aggregates)
    finally:
        vars(CELLS)["facts"] = facts
