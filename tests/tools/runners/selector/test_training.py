import json
import sys

import pytest

from evalledger.domain.formats.agentinputlab.selector.discovery import FamilyOutcome, assemble
from evalledger.domain.formats.agentinputlab.selector.models import GUARDRAIL, KINDS
from evalledger.domain.formats.agentinputlab.selector.policy import PolicyManifest, lock_policy
from evalledger.domain.selector import boosting
from evalledger.domain.selector.calibrating import calibrate, default_config, freeze
from evalledger.domain.selector.fitting import DEFAULTS, fit
from evalledger.domain.selector.lifecycle import check_base, check_bindings, check_transition
from evalledger.ledger.errors import EvidenceError, InputError, RefusedError
from support.agentinputlab import EXPECTED, ROOT
from support.extras import optional
from support.selectors import bundle, discovery


def base_for(kind):
    return bundle("ridge_t_learner", "fitted") if kind == GUARDRAIL else None


def test_the_reference_freeze_follows_from_its_outcomes():
    freeze, expected = discovery(), EXPECTED["discovery"]
    assert freeze.fault() is None
    assert freeze.identity.sha256 == expected["discovery_hash"]
    assert freeze.training_table.table_hash == expected["table_hash"]
    assert freeze.bindings()["split_provenance_hash"] == expected["split_provenance_hash"]
    assert freeze.to_json() == (ROOT / expected["path"]).read_bytes()


def with_outcomes(change):
    """Return the reference freeze with each outcome changed, or dropped for None."""
    changed = [change(each.undigested()) for each in discovery().outcomes]
    return discovery().model_copy(
        update={"outcomes": [FamilyOutcome.make(**o) for o in changed if o]}
    )


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda o: o | {"group_id": "group_" + "0" * 64}, "both the train and the calibration"),
        (lambda o: o | {"split": "train"}, "needs tasks in both"),
        (lambda o: o | {"example_id": "one"}, "one to one"),
        (lambda o: None if o["family"] == "curate" else o, "each seed exactly once"),
        (lambda o: o | {"metrics": {"other": 1.0}}, "no metric valid_success"),
        (lambda o: o | {"release_id": "other"}, "does not represent"),
        (lambda o: o | {"cost": 9.0}, "training_table does not recompute"),
    ],
)
def test_a_freeze_with_a_broken_design_says_so(change, cause):
    assert cause in with_outcomes(change).fault()


def test_a_failure_counts_as_the_stated_utility_and_an_ineligible_family_is_left_out():
    status = {"curate": "algorithm_failure", "clarify": "structural_ineligible"}
    made = assemble(with_outcomes(lambda o: o | {"status": status.get(o["family"], "succeeded")}))
    for example in made.training_table.examples:
        assert example.utilities["curate"] == 0.0
        assert "clarify" not in example.utilities
    assert "clarify" not in fit("ridge_utility", {"ridge": 1}, made, "a").selector.coefficients
    with pytest.raises(InputError, match="no training task has a result for clarify"):
        fit("ridge_t_learner", {"ridge": 1}, made, "a")
    with pytest.raises(RefusedError, match="clarify lacks a result"):
        lock_policy(made)
    with pytest.raises(EvidenceError, match="baseline has no result"):
        assemble(with_outcomes(lambda o: o | {"status": "structural_ineligible"}))


@pytest.mark.parametrize("kind", KINDS)
def test_the_stated_config_fits_the_reference_bundle(kind):
    if kind == "gbdt_t_learner":
        optional("sklearn")
    config, wanted = EXPECTED["selectors"][kind]["fit_config"], bundle(kind, "fitted")
    fitted = fit(kind, config, discovery(), "fit-1", base_for(kind))
    if kind == "gbdt_t_learner" and boosting.installed_version() != "1.9.1":
        assert fitted.selector.provenance == wanted.selector.provenance
    else:
        assert fitted.to_json() == wanted.to_json()


@pytest.mark.parametrize("kind", KINDS)
def test_the_stated_config_calibrates_and_freezes_to_the_reference_bundles(kind):
    config = EXPECTED["selectors"][kind]["calibration_config"]
    calibrated = calibrate(bundle(kind, "fitted"), config, discovery(), "cal-1")
    assert calibrated.to_json() == bundle(kind, "calibrated").to_json()
    assert freeze(calibrated, "frozen-1").to_json() == bundle(kind, "frozen").to_json()


@pytest.mark.parametrize("kind", KINDS)
def test_the_defaults_give_a_lawful_history(kind):
    if kind == "gbdt_t_learner":
        optional("sklearn")
    fitted = fit(kind, DEFAULTS[kind], discovery(), "a", base_for(kind))
    calibrated = calibrate(fitted, default_config(fitted.selector), discovery(), "b")
    frozen = freeze(calibrated, "c")
    for stage, before in ((fitted, None), (calibrated, fitted), (frozen, calibrated)):
        assert [*check_transition(stage, before), *check_bindings(stage, discovery())] == []


def test_a_guardrail_is_bound_to_the_very_bundle_that_it_wraps():
    guardrail = bundle(GUARDRAIL, "frozen")
    assert list(check_base(guardrail, bundle("ridge_t_learner", "fitted"))) == []
    [finding] = check_base(guardrail, bundle("ridge_t_learner", "calibrated"))
    assert finding.rule.id == "selector.base"


@pytest.mark.parametrize(
    ("kind", "config", "cause"),
    [
        ("ridge_utility", {"rigde": 1}, "did you mean ridge"),
        ("knn_utility", {"k": 1.5, "distance_power": 1}, "k: should be a valid integer"),
        ("logistic_t_learner", {"l2": 1e9, "learning_rate": 1e9, "iterations": 99}, "diverged"),
        (GUARDRAIL, DEFAULTS[GUARDRAIL], "needs a base bundle"),
    ],
)
def test_a_wrong_fit_config_is_refused(kind, config, cause):
    with pytest.raises(InputError, match=cause):
        fit(kind, config, discovery(), "a")


def test_fitting_trees_without_scikit_learn_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn", None)
    with pytest.raises(InputError, match="gbdt extra"):
        fit("gbdt_t_learner", DEFAULTS["gbdt_t_learner"], discovery(), "a")


def test_calibration_refuses_when_every_combination_harms_too_often():
    worst = with_outcomes(
        lambda o: o | {"metrics": {"valid_success": float(o["family"] == "no_op")}}
    )
    config = {"max_harm_rate": 0.0, "threshold_grid": [0.0], "margin_grid": [0.0]}
    with pytest.raises(RefusedError, match="every combination harms"):
        calibrate(bundle("rule", "fitted"), config, assemble(worst), "b")


def test_the_policy_manifest_is_the_reference_one():
    path = ROOT / "selectors" / "policy_manifest.json"
    assert lock_policy(discovery()).plain() == json.loads(path.read_bytes())
    assert PolicyManifest.from_json(path.read_bytes(), "policy") == lock_policy(discovery())
