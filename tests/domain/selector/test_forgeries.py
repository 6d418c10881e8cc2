"""Someone with every key rewrites a selector's history, and keeps all of its hashes right."""

import pytest

from evalledger.domain.formats.agentinputlab.selector.bundle import Bundle
from evalledger.domain.formats.agentinputlab.selector.discovery import Discovery
from evalledger.domain.formats.agentinputlab.selector.models import Model
from evalledger.domain.formats.agentinputlab.selector.policy import PolicyManifest
from evalledger.domain.selector.ancestry import Ancestry
from evalledger.domain.selector.events import DiscoveryFrozen, PolicyFrozen, stage_fact
from evalledger.projections.selector.repeat import deepened
from support.extras import optional
from support.forger import Forger
from support.selectors import discovery

RIDGE, GUARDRAIL = "selector/ridge_t_learner.v1", "selector/cost_risk_guardrail.v1"


@pytest.fixture(scope="module")
def trained(discovered_once, tmp_path_factory):
    space = discovered_once.copy(tmp_path_factory.mktemp("trained"))
    space.ok("selector", "fit")
    space.ok("selector", "calibrate", "ridge_t_learner")
    space.ok("selector", "freeze", "ridge_t_learner")
    space.ok("selector", "fit", "cost_risk_guardrail", "--base", "ridge_t_learner")
    space.ok("selector", "policy")
    return space


@pytest.fixture
def forger(trained):
    return Forger(trained)


def held(forger, type, stream=RIDGE):
    return Bundle.parse(forger.read(forger.find(type, stream), "bundle"), "bundle")


def put(forger, bundle, **ancestors):
    """Put ``bundle`` in the place of its stage, and describe it truthfully."""
    event = forger.find(f"selector.{bundle.stage}", f"selector/{bundle.model.card}")
    forger.attach(event, "bundle", bundle.to_json())
    ancestry = Ancestry(discovery=discovery(), **ancestors)
    event.data = stage_fact(bundle, ancestry, imported=False).plain()


def remodelled(bundle, change):
    stored = bundle.model.plain()
    change(stored["payload"])
    return bundle.changed(model_payload=stored, model_hash=Model.parse(stored, "model").sha256)


def nudge(payload):
    payload["outcome_coefficients"]["clarify"][0] += 1e-6


def drop_after(forger, type):
    forger.drop(*forger.events[forger.events.index(forger.find(type, RIDGE)) + 1 :])


def deep_errors(forger):
    return {each.rule.id for each in deepened(forger.audit()).findings if each.fails}


def test_the_honest_history_passes_a_deep_audit(forger):
    assert deep_errors(forger) == set()


def test_calibration_cannot_be_skipped(forger):
    forger.drop(forger.find("selector.calibrated"))
    assert "selector.order" in forger.errors()


def test_freezing_cannot_cite_the_fitted_stage(forger):
    forger.drop(forger.find("selector.calibrated"))
    forger.find("selector.frozen").refs = {"fitted": [forger.find("selector.fitted").id]}
    put(forger, held(forger, "selector.frozen"), predecessor=held(forger, "selector.fitted"))
    assert forger.errors() == {"selector.order"}


def test_a_weight_cannot_change_while_calibrating(forger):
    drop_after(forger, "selector.calibrated")
    changed = remodelled(held(forger, "selector.calibrated"), nudge)
    put(forger, changed, predecessor=held(forger, "selector.fitted"))
    assert forger.errors() == {"selector.calibration"}


def test_a_threshold_cannot_change_while_freezing(forger):
    changed = remodelled(held(forger, "selector.frozen"), lambda p: p.update(min_gain=0.77))
    put(forger, changed, predecessor=held(forger, "selector.calibrated"))
    assert forger.errors() == {"selector.freezing"}


def test_a_selector_cannot_claim_another_table(forger):
    drop_after(forger, "selector.fitted")
    put(forger, held(forger, "selector.fitted").changed(training_table_sha256="0" * 64))
    assert forger.errors() == {"selector.bindings"}


def test_a_revision_cannot_be_recorded_again(forger):
    forger.repeat(forger.find("selector.frozen"))
    assert forger.errors() == {"selector.revision"}


def test_a_guardrail_cannot_name_a_base_that_is_not_in_the_ledger(forger):
    guardrail = held(forger, "selector.fitted", GUARDRAIL)
    guardrail.document["fit_lineage"]["base_selector_bundle"]["sha256"] = "0" * 64
    put(forger, guardrail.changed(), base=held(forger, "selector.fitted"))
    assert forger.errors() == {"selector.base"}


@pytest.mark.parametrize(
    ("type", "change"),
    [
        ("selector.calibrated", lambda event: event.data["thresholds"][0].update(after=0.5)),
        ("selector.calibrated", lambda event: event.refs.pop("discovery")),
        ("selector.frozen", lambda event: event.refs.clear()),
        ("discovery.frozen", lambda event: event.data.update(train_groups=140)),
        ("policy.frozen", lambda event: event.data.update(best_family="curate")),
        ("policy.frozen", lambda event: event.refs.clear()),
    ],
)
def test_an_event_must_describe_its_file_and_cite_what_it_rests_on(forger, type, change):
    change(forger.find(type))
    assert forger.errors() == {"selector.described"}


def test_the_attached_config_must_be_the_one_that_the_bundle_names(forger):
    forger.attach(forger.find("selector.fitted"), "config", {"ridge": 5})
    assert forger.errors() == {"selector.described"}


@pytest.mark.parametrize("type", ["discovery.frozen", "policy.frozen"])
def test_a_discovery_is_frozen_once(forger, type):
    forger.repeat(forger.find(type))
    assert forger.errors() == {"discovery.once"}


def test_a_training_table_must_follow_from_its_outcomes(forger):
    event = forger.find("discovery.frozen")
    forger.drop(*forger.events[forger.events.index(event) + 1 :])
    content = forger.read(event, "discovery")
    content["training_table"]["examples"][0]["utilities"]["curate"] = 1.0
    forger.attach(event, "discovery", content)
    event.data = DiscoveryFrozen.of(Discovery.parse(content, "freeze"), [], imported=True).plain()
    assert forger.errors() == {"discovery.table"}


def test_a_policy_cannot_lock_a_weaker_rival(forger):
    event = forger.find("policy.frozen")
    content = forger.read(event, "policy")
    weaker = content["representative_by_family"]["curate"]
    content["locked_best_eligible_global"].update(
        selected_family="curate", selected_release_id=weaker
    )
    forger.attach(event, "policy", content)
    event.data = PolicyFrozen.of(PolicyManifest.parse(content, "policy"), imported=False).plain()
    assert forger.errors() == {"discovery.policy"}


def test_weights_that_were_not_fitted_are_found_by_the_deep_audit_only(forger, tmp_path, trained):
    drop_after(forger, "selector.fitted")
    put(forger, remodelled(held(forger, "selector.fitted"), nudge))
    archive = forger.write(tmp_path / "archive")
    assert trained.run("audit", archive).code == 0
    result = trained.run("audit", archive, "--deep")
    assert result.code == 1
    assert "outcome_coefficients.clarify[0]" in result.out


def test_a_threshold_that_calibration_would_not_pick_is_found_by_the_deep_audit(forger):
    drop_after(forger, "selector.calibrated")
    picked = remodelled(held(forger, "selector.calibrated"), lambda p: p.update(min_gain=0.77))
    put(forger, picked, predecessor=held(forger, "selector.fitted"))
    assert (forger.errors(), deep_errors(forger)) == (set(), {"selector.repeats"})


def test_trees_of_another_library_version_are_listed_as_unchecked(discovered, monkeypatch):
    optional("sklearn")
    discovered.ok("selector", "fit", "gbdt_t_learner", "--set", "n_estimators=3")
    assert "scikit-learn" not in discovered.run("audit", "--deep").out
    monkeypatch.setattr("sklearn.__version__", "0.1")
    notes = [f["message"] for f in discovered.ok("audit", "--deep")["findings"]]
    assert any("and 0.1 is installed" in note for note in notes)


def test_imported_bundles_are_listed_as_unchecked(stocked):
    findings = stocked.ok("audit", "--deep")["findings"]
    unchecked = [
        f for f in findings if f["rule"] == "selector.unchecked" and "config" in f["message"]
    ]
    assert len(unchecked) == 14


def test_an_unknown_event_on_a_stream_leaves_its_selectors_listed(forger, trained, tmp_path):
    forger.repeat(forger.find("selector.frozen")).type = "selector.retired"
    archive = forger.write(tmp_path / "archive")
    listed = trained.ok("list", "--ledger", archive, code=3)
    assert "ridge_t_learner.v1/frozen-1" in {each["id"] for each in listed}
    assert "withheld" in trained.ok(
        "report", "ridge_t_learner.v1/fit-1", "--ledger", archive, code=3
    )
    assert trained.ok("audit", archive, "--deep", code=3)["verdict"] == "inconclusive"


def test_a_forged_history_is_not_exported(forger, trained, tmp_path):
    forger.drop(forger.find("selector.calibrated"))
    archive = forger.write(tmp_path / "archive")
    assert trained.run("selector", "export", tmp_path / "store", "--ledger", archive).code == 1
    assert not (tmp_path / "store").exists()
