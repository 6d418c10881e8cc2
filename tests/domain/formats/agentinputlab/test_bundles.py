import copy
import json

import pytest

from evalledger.domain.formats.agentinputlab.selector.bundle import STAGES, Bundle
from evalledger.domain.formats.agentinputlab.selector.models import KINDS, Model
from evalledger.ledger.errors import InputError
from support.agentinputlab import EXPECTED, cases
from support.selectors import bundle, decisions, load, path_of


@pytest.mark.parametrize("stage", STAGES)
@pytest.mark.parametrize("kind", KINDS)
def test_a_reference_bundle_loads_with_its_hashes_and_is_written_back_unchanged(kind, stage):
    loaded, expected = bundle(kind, stage), EXPECTED["selectors"][kind][stage]
    assert (loaded.sha256, loaded.model.sha256) == (expected["bundle_hash"], expected["model_hash"])
    assert loaded.to_json() == path_of(kind, stage).read_bytes()


@pytest.mark.parametrize("case", cases("bundle"))
def test_a_changed_bundle_gets_its_verdict(case):
    if case["required"] == "accept":
        assert load(case["path"]).sha256 == case["bundle_hash"]
    else:
        with pytest.raises(InputError, match=case["name"]):
            load(case["path"])


@pytest.mark.parametrize("kind", KINDS)
def test_every_reference_decision_is_reproduced(kind):
    selectors = {stage: bundle(kind, stage).selector for stage in STAGES}
    for line in decisions(kind):
        choice = selectors[line["stage"]].decide(line["features"], line["eligible"])
        wanted = line["decision"]
        assert (choice.family, choice.release_id) == (wanted["family"], wanted["release_id"])
        assert choice.selection_score == pytest.approx(wanted["selection_score"], abs=1e-12)
        assert choice.scores == pytest.approx(wanted["scores"], abs=1e-12)


def model(kind, **changes):
    stored = bundle(kind, "fitted").model.plain()
    return Model.parse(stored | {"payload": stored["payload"] | changes}, "model").payload


def test_a_rule_accepts_its_threshold_but_abstains_on_a_tie():
    rule = model("rule", threshold=0.5, margin=0.0)
    assert rule.decide([0.5, 0, 0, 0, 0]).family == "clarify"
    assert rule.decide([0.5, 0.5, 0, 0, 0]).abstained


def test_a_gain_must_exceed_min_gain():
    flat = {"clarify": [0.25, 0, 0, 0, 0, 0]}
    assert model("ridge_utility", coefficients=flat, min_gain=0.25).decide([0] * 5).abstained
    assert not model("ridge_utility", coefficients=flat, min_gain=0.2).decide([0] * 5).abstained


def test_weights_that_overflow_give_an_error_and_no_choice():
    with pytest.raises(InputError, match="range of a float"):
        model("ridge_utility", coefficients={"clarify": [1e308] * 6}).decide([1.0] * 5)


def test_a_near_neighbour_under_a_huge_power_gives_an_error():
    neighbours = model("knn_utility", distance_power=500)
    near = [x + 1e-9 for x in neighbours.training_rows[0].feature_vector]
    with pytest.raises(InputError, match="distance_power"):
        neighbours.decide(near)


def places(value, path=()):
    """Yield the path of every member, and of the first item of every list."""
    children = value.items() if isinstance(value, dict) else enumerate(value[:1])
    for key, child in children:
        yield (*path, key)
        if isinstance(child, dict | list) and key not in ("acquire", "curate", "decompose"):
            yield from places(child, (*path, key))


@pytest.mark.parametrize("kind", ["rule", "knn_utility", "cost_risk_guardrail"])
def test_no_wrong_value_anywhere_escapes_as_another_exception(kind):
    document = bundle(kind, "fitted").document
    for *parents, key in places(document):
        for wrong in (None, True, 10**400, [[]], {"a": {}}):
            damaged = holder = copy.deepcopy(document)
            for parent in parents:
                holder = holder[parent]
            holder[key] = wrong
            with pytest.raises(InputError):
                Bundle.parse(damaged, "bundle")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b" " * (32 * 2**20 + 1), "32 MiB"),
        (b'{"model_hash": NaN}', "NaN"),
        (b"[]", "should be an object"),
        (b"\x80\x04\x95", "UTF-8"),
    ],
    ids=["too large", "nan", "list", "pickle"],
)
def test_a_file_that_is_no_bundle_is_refused_with_its_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        Bundle.from_json(text, "bundle")


@pytest.mark.parametrize("revision", ["..", "a/b", "a..b", ".hidden", "", "a\n", "a b"])
def test_a_revision_cannot_name_another_folder(revision):
    text = json.dumps(bundle("rule", "fitted").document | {"revision": revision})
    with pytest.raises(InputError, match="revision"):
        Bundle.from_json(text.encode(), "bundle")
