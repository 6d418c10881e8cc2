"""agentinputlab's policy campaign and its cases, through our commands."""

import json

import pytest

from evalledger.domain.formats.agentinputlab.cell_payload import cell_payload
from evalledger.projections.common.cells import cell_records
from support.agentinputlab import ROOT, cases, plan_of, read, run_dir
from support.builders import MANIFEST, bind, lay_out, transcripts_of, with_our_builder
from support.selectors import path_of

POLICY = ROOT / "selectors" / "policy_manifest.json"


def of_policy(case):
    return case["campaign"] == "policy"


@pytest.fixture
def frozen(space):
    space.ok("selector", "import", POLICY, path_of("cost_risk_guardrail", "frozen"))
    return space


def results(space, campaign_id):
    with space.auditing() as audited:
        return list(cell_records(audited, campaign_id))


def blockers(space):
    return space.ok("preflight", *MANIFEST, code=1)["blockers"]


def test_the_transcript_gives_upstreams_cell_payloads(frozen):
    lay_out(frozen, "policy")
    records = results(frozen, frozen.ok("run", *MANIFEST)["id"])
    assert len(records) == 6
    for record in records:
        made = record.result
        ours = cell_payload(record.terms, made.checkpoint, made.payloads, made.pairs.values())
        theirs = read(run_dir("policy") / "results" / f"{record.terms.cell.cell_id}.json")
        assert json.dumps(ours, sort_keys=True) == json.dumps(theirs["result"]["payload"])


def test_the_files_must_be_in_the_ledger_before_the_run(space):
    lay_out(space, "policy")
    assert all("evalledger selector import" in each for each in blockers(space))


@pytest.mark.parametrize("case", cases("policy_manifest"))
def test_a_changed_policy_manifest_blocks(frozen, case):
    lay_out(frozen, "policy")
    bind(frozen, "POLICY", "policy.json", (ROOT / case["path"]).read_bytes())
    (blocker,) = blockers(frozen)
    assert blocker.startswith("policy binding: ")


def test_the_bundle_must_be_the_one_that_the_identity_names(frozen):
    lay_out(frozen, "policy")
    bind(frozen, "BUNDLE", "bundle.json", path_of("rule", "frozen").read_bytes())
    assert "not what SELECTOR_ID names" in blockers(frozen)[0]


@pytest.mark.parametrize("case", cases("preflight", of_policy))
def test_a_unit_of_a_training_group_blocks(frozen, case):
    lay_out(frozen, "policy", **read(case["path"]))
    (blocker,) = blockers(frozen)
    assert "task t64#variant belongs to a group" in blocker


@pytest.mark.parametrize("case", cases("cell", of_policy))
def test_a_cell_case_gives_no_result(frozen, case):
    transcript = read(case["path"])
    lay_out(frozen, "policy", transcripts=[transcript])
    ids = [cell.cell_id for cell in plan_of("policy")]
    shard = f"{ids.index(transcript['cell_id'])}/{len(ids)}"
    ran = frozen.ok("run", *MANIFEST, "--shard", shard, "--max-attempts", 1, code=3)
    [record] = results(frozen, ran["id"])
    abort = record.aborts[0][1]
    causes = {"training_group": "group", "selector_input": "protocol"}
    assert abort.category == causes.get(case["name"], "policy.decision")
    assert ("calibrat" in abort.message) == (case["name"] == "training_group")
    assert "pair.recorded" not in {event.fact.TYPE for event in record.events}


def test_our_builder_makes_upstreams_choices_from_the_representatives_builders(frozen):
    with_our_builder(frozen)
    wanted = {each["checkpoint"]["checkpoint_id"]: each for each in transcripts_of("policy")}
    for record in results(frozen, frozen.ok("run", *MANIFEST, "--jobs", 2)["id"]):
        theirs = wanted.pop(record.terms.cell.unit_id)
        for ours, payload in zip(record.result.payloads[1:], theirs["payloads"][1:], strict=True):
            confidence = {"confidence": ours.selector_decision["predicted_gain"]}
            assert ours.selector_decision == pytest.approx(
                payload["selector_decision"] | confidence
            )
        # A request's digest covers the inputs, so those are upstream's too.
        stated = read(run_dir("policy") / "results" / f"{record.terms.cell.cell_id}.json")
        for pair in stated["result"]["payload"]["atomic_pairs"]:
            ours = record.result.pairs[pair["treatment_arm_id"]]
            assert ours.request_sha256 == pair["request_sha256"]
    assert not wanted


def test_our_builder_says_which_fingerprint_locks_it(frozen):
    with_our_builder(frozen, fingerprint_sha256="0" * 64)
    assert "lock evalledger:policy with the fingerprint" in blockers(frozen)[0]
