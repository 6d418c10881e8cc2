"""The reference discovery and policy runs, imported."""

import pytest

from evalledger.projections.selector.repeat import deepened
from support.agentinputlab import EXPECTED, ROOT, read, run_dir
from support.forger import Forger
from support.selectors import STORE

POLICY = STORE.parent / "policy_manifest.json"


def test_the_imported_discovery_run_gives_the_stated_hashes(space):
    space.ok("import", run_dir("discovery"))
    found, stated = space.ok("selector", "discover"), EXPECTED["discovery"]
    assert found["discovery_hash"] == stated["discovery_hash"]
    assert found["table_hash"] == stated["table_hash"]
    space.ok("selector", "policy", "-o", "policy.json")
    assert read(space.folder / "policy.json") == read(POLICY)


def test_an_imported_freeze_cites_its_run_and_is_built_again(space):
    campaign = space.ok("import", run_dir("discovery"))["id"]
    space.ok("import", ROOT / EXPECTED["discovery"]["path"])
    assert space.ok("report", "disc-1")["campaigns"] == [campaign]
    assert space.run("audit", "--deep", "--json").rules == space.run("audit", "--json").rules
    assert space.ok("audit", "--deep", "--strict")["verdict"] == "passed"


def test_the_imported_policy_run_gives_the_stated_figures(stocked):
    report = stocked.ok("report", stocked.ok("import", run_dir("policy"))["id"])
    [ours], stated = report["policy"], read("campaigns/policy/report_selector.json")
    values, calibration = stated["policy_value"], stated["gain_calibration"]
    assert (ours["coverage"], ours["families"]) == (
        stated["coverage"],
        stated["family_distribution"],
    )
    assert ours["harm_rate"] == values["selector_harm_rate_vs_no_op"]
    assert ours["no_op_mean"] == values["no_op_mean"]
    assert ours["locked_best_mean"] == values["locked_best_eligible_global_mean"]
    assert ours["selector_mean"] == values["selector_mean"]
    assert ours["against_no_op"]["effect"] == values["selector_vs_no_op"]["mean_effect"]
    assert (
        ours["against_locked_best"]["effect"] == values["selector_vs_locked_global"]["mean_effect"]
    )
    curves = ours["risk_coverage"], ours["gain_calibration"]["bins"]
    assert [list(row.values()) for row in curves[0]] == [
        list(row.values()) for row in stated["risk_coverage"]
    ]
    assert [list(row.values()) for row in curves[1]] == [
        list(row.values())[1:] for row in calibration["bins"]
    ]
    assert (
        ours["gain_calibration"]["mean_gap"] == calibration["expected_absolute_calibration_error"]
    )
    assert ours["gain_calibration"]["median_error"] == calibration["median_absolute_record_error"]
    assert [stage["id"] for stage in ours["history"]][:2] == [
        "ridge_t_learner.v1/fit-1",
        "cost_risk_guardrail.v1/fit-1",
    ]


@pytest.mark.parametrize("store_first", [True, False])
def test_an_imported_choice_that_no_eligibility_explains_is_caught(space, store_first):
    steps = [("selector", "import", STORE, POLICY), ("import", run_dir("policy"))]
    for step in steps if store_first else reversed(steps):
        space.ok(*step)
    forger = Forger(space)
    assert not [each for each in deepened(forger.audit()).findings if each.fails]
    for event in forger.all("payloads.locked"):
        release = read(POLICY)["representative_by_family"]["curate"]
        event.data["payloads"][2]["selector_decision"].update(
            selected_family="curate", selected_release_id=release, abstained=False
        )
    assert forger.errors() == ({"policy.decision"} if store_first else set())
    assert {f.rule.id for f in deepened(forger.audit()).findings if f.fails} == {"policy.decision"}
