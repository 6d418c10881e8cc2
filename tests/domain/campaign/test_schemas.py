"""A new schema and a new part of a plan, each added as a later release would add it."""

from dataclasses import replace

import pytest

from evalledger.domain.campaign import plan as plan_module
from evalledger.domain.campaign.aggregates import CELLS, plan_of
from evalledger.domain.campaign.base_plan import CARRY_A_PLAN
from evalledger.domain.campaign.cell_events import CheckpointBuilt
from evalledger.domain.campaign.plan import CampaignPlan, parse_plan
from evalledger.domain.catalog import CATALOG
from evalledger.domain.common.canonical import canonical
from evalledger.ledger.errors import InputError
from evalledger.ledger.rules.aggregate import Aggregate, Catalog, Fact
from evalledger.tools.operations import ledgers
from evalledger.tools.runners.campaign import preflight
from support.campaigns import small_campaign
from support.forger import Forger
from support.later_schemas import CheckpointBuiltV2, PlanWithBudget, later_catalog


def run_gated(folder):
    space = small_campaign(folder, tasks=2, arena_keys="gated = true")
    space.ok("key", "grant", "approver", "--holder", "compliance")
    space.ok("gate", "request")
    space.ok("gate", "approve")
    space.campaign_id = space.ok("run")["id"]
    return space


def in_schema_2(forger):
    return {event.type for event in forger.events if event.schema == 2}


@pytest.fixture(scope="module")
def ordinary(tmp_path_factory):
    return run_gated(tmp_path_factory.mktemp("ordinary"))


@pytest.fixture(scope="module")
def plan(ordinary):
    with ordinary.auditing() as audited:
        return plan_of(audited.context, ordinary.campaign_id)


@pytest.fixture(scope="module")
def later(tmp_path_factory):
    """A campaign whose plan calls for schema 2 of ``checkpoint.built``."""

    def later_plan(**fields):
        return CampaignPlan(**fields, schemas={"checkpoint.built": 2})

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ledgers, "CATALOG", later_catalog())
        patch.setattr(preflight, "CampaignPlan", later_plan)
        return run_gated(tmp_path_factory.mktemp("later"))


def test_a_plan_that_says_nothing_means_schema_1(ordinary, plan):
    assert "schemas" not in plan.plain()
    assert plan.fact_class(CheckpointBuilt) is CheckpointBuilt
    forger = Forger(ordinary, catalog=later_catalog())
    assert (in_schema_2(forger), forger.errors()) == (set(), set())


def test_a_runner_writes_the_schemas_that_its_plan_names(later):
    forger = Forger(later, catalog=later_catalog())
    assert in_schema_2(forger) == CARRY_A_PLAN | {"checkpoint.built"}
    assert forger.find("checkpoint.built").data["machine"] == "unknown"
    assert forger.audit().findings == []


@pytest.mark.parametrize("event_type", [*sorted(CARRY_A_PLAN), "checkpoint.built"])
def test_an_event_cannot_have_another_schema_than_planned(ordinary, later, event_type):
    for space, schema in ((ordinary, 2), (later, 1)):
        forger = Forger(space, catalog=later_catalog())
        event = forger.find(event_type)
        event.schema = schema
        event.data.pop("machine", None)
        assert forger.errors() == {"campaign.schema"}


def test_the_rules_of_schema_1_hold_in_schema_2(later):
    forger = Forger(later, catalog=later_catalog())
    forger.repeat(forger.find("checkpoint.built"))
    forger.find("campaign.registered").data["cells"] += 1
    assert forger.errors() == {"cell.order", "campaign.plan"}


def test_a_release_that_lacks_the_schema_is_inconclusive(later, first_release):
    assert first_release.audit(later, code=3)["verdict"] == "inconclusive"
    assert later.ok("audit", code=3)["verdict"] == "inconclusive"


def test_an_unused_part_leaves_the_id_as_it_was(plan):
    for budget in ({}, {"budget": None}):
        fields = plan.plain()
        fields["conditions"] |= budget
        wider = PlanWithBudget.parse(fields, "the plan")
        assert wider.campaign_id == plan.campaign_id
        assert wider.schema_of("campaign.registered") == 1


def test_a_part_in_use_is_sealed_and_travels_under_schema_2(tmp_path, monkeypatch, first_release):
    def with_budget(**fields):
        plain = CampaignPlan(**fields).plain()
        plain["conditions"]["budget"] = 5
        return PlanWithBudget.parse(plain, "the plan")

    monkeypatch.setattr(preflight, "CampaignPlan", with_budget)
    monkeypatch.setattr(plan_module, "CampaignPlan", PlanWithBudget)
    space = run_gated(tmp_path)
    forger = Forger(space)
    assert forger.read(forger.find("campaign.registered"), "plan")["conditions"]["budget"] == 5
    assert in_schema_2(forger) == CARRY_A_PLAN
    assert space.ok("audit")["verdict"] == "passed"
    assert first_release.audit(space, code=3)["verdict"] == "inconclusive"


def test_a_stored_plan_does_not_spell_out_an_unused_part(plan):
    assert parse_plan(canonical(plan.plain())).campaign_id == plan.campaign_id
    with pytest.raises(InputError, match="schemas must be left out"):
        parse_plan(canonical(plan.plain() | {"schemas": {}}))


def test_a_schema_is_found_by_its_number():
    assert CheckpointBuilt.in_schema(2) is CheckpointBuiltV2
    with pytest.raises(InputError, match="schema 3 is unknown"):
        CheckpointBuilt.in_schema(3)


def test_the_catalog_refuses_what_would_silently_lose_a_rule():
    class Unrelated(Fact):
        TYPE = "checkpoint.built"
        SCHEMA = 2

    with pytest.raises(ValueError, match="must be a subclass of CheckpointBuilt"):
        Catalog([replace(CELLS, facts=(CheckpointBuilt, Unrelated))])
    misspelt = Aggregate.of_guards("misspelt", CELLS.rules, {"checkpoint.build": lambda *_: ()})
    with pytest.raises(ValueError, match="no event type"):
        Catalog([*CATALOG.aggregates, misspelt])
