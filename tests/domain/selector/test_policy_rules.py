"""Bindings and decisions, against the reference policy campaign."""

import pytest

from evalledger.domain.formats.agentinputlab.compact import CheckpointIdentity, PayloadIdentity
from evalledger.domain.formats.agentinputlab.exchange import Checkpoint, Payload
from evalledger.domain.formats.agentinputlab.policy_binding import PolicyBinding
from evalledger.domain.formats.agentinputlab.selector.policy import PolicyManifest
from evalledger.domain.formats.agentinputlab.types import BASELINE_RELEASE
from evalledger.domain.selector.arms import ArmPolicy
from evalledger.domain.selector.binding import bind, bundle_problems, release_problems
from evalledger.ledger.errors import InputError
from support.agentinputlab import ROOT, cases, config_of, file_digest, lines, read
from support.selectors import bundle, path_of

MANIFEST = "selectors/policy_manifest.json"
NO_DECISION = ("selector_input", "training_group")
FROZEN = bundle("cost_risk_guardrail", "frozen")
LOCKED, SELECTOR = "locked_best_eligible_global", "eligibility_aware_selector"


def bindings():
    manifest = PolicyManifest.parse(read(MANIFEST), MANIFEST), file_digest(MANIFEST)
    bound = bind(*manifest, FROZEN, file_digest(path_of("cost_risk_guardrail", "frozen")))
    return {LOCKED: bind(*manifest), SELECTOR: bound}


def policies():
    return {
        arm_id: ArmPolicy(
            PolicyBinding.parse(bound, arm_id), FROZEN if arm_id == SELECTOR else None
        )
        for arm_id, bound in bindings().items()
    }


def broken(transcript, *, own_builder=False, **changes):
    checkpoint = CheckpointIdentity.of(Checkpoint.parse(transcript["checkpoint"], "checkpoint"))
    checkpoint = checkpoint.model_copy(update=changes)
    payloads = {each["arm_id"]: Payload.parse(each, "payload") for each in transcript["payloads"]}
    findings = []
    for arm_id, policy in policies().items():
        payload = PayloadIdentity.of(payloads[arm_id])
        findings += policy.check_decision(payload, checkpoint, own_builder=own_builder)
    return {finding.rule.id for finding in findings}


def test_the_bindings_are_those_of_the_reference_run():
    fingerprint = read("campaigns/policy/run/run_identity.json")["driver_fingerprint"]
    assert bindings() == fingerprint["resolved_policy_bindings"]
    assert list(release_problems(policies()[LOCKED].binding, config_of("policy"))) == []


def test_a_campaign_without_the_representatives_cannot_carry_the_policy_out():
    assert list(release_problems(policies()[LOCKED].binding, config_of("webarena")))


@pytest.mark.parametrize("case", cases("policy_manifest"))
def test_a_changed_policy_manifest_is_refused(case):
    try:
        manifest = PolicyManifest.from_json((ROOT / case["path"]).read_bytes(), "policy")
    except InputError:
        assert case["name"] != "other_discovery"
    else:
        assert list(bundle_problems(FROZEN, manifest))


def test_only_a_frozen_bundle_for_our_extractor_can_be_tested():
    binding = policies()[SELECTOR].binding
    foreign = FROZEN.changed(extractor=FROZEN.document["extractor"] | {"revision": "v2"})
    assert list(bundle_problems(FROZEN, binding)) == []
    assert "another extractor" in next(bundle_problems(foreign, binding))
    assert "only calibrated" in next(bundle_problems(bundle("rule", "calibrated"), binding))


def test_every_reference_decision_is_made_again():
    for transcript in lines("campaigns/policy/transcripts.jsonl"):
        assert broken(transcript) <= {"policy.narrowed"}
        assert broken(transcript, eligible_families=None) == set()


def test_a_decision_that_turns_on_eligibility_is_listed():
    transcript = lines("campaigns/policy/transcripts.jsonl")[0]
    for payload in transcript["payloads"][1:]:
        payload["selector_decision"].update(
            selected_family="no_op", selected_release_id=BASELINE_RELEASE, abstained=True
        )
    assert broken(transcript) == {"policy.decision"}
    assert broken(transcript, eligible_families=()) == {"policy.narrowed"}


def test_our_own_builder_is_held_to_its_confidence_too():
    transcript = lines("campaigns/policy/transcripts.jsonl")[0]
    assert broken(transcript, own_builder=True) == {"policy.decision"}


@pytest.mark.parametrize(
    "case",
    cases("cell", lambda case: case["campaign"] == "policy" and case["name"] not in NO_DECISION),
)
def test_a_changed_cell_breaks_a_policy_rule(case):
    assert broken(read(case["path"])) == {"policy.decision"}
