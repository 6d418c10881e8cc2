import pytest

from evalledger.domain.common.canonical import canonical, digest
from evalledger.domain.formats.agentinputlab.cell import CellTerms
from evalledger.domain.formats.agentinputlab.cell_payload import TrainingState, cell_payload
from evalledger.domain.formats.agentinputlab.compact import (
    CheckpointIdentity,
    PairRecord,
    PayloadIdentity,
)
from evalledger.domain.formats.agentinputlab.exchange import (
    BridgeAnswer,
    Checkpoint,
    Payload,
    ResourceReceipt,
    Usage,
)
from evalledger.domain.formats.agentinputlab.gate_receipt import GateReceipt
from evalledger.ledger.errors import InputError
from support.agentinputlab import (
    ROOT,
    cases,
    config_of,
    file_digest,
    lines,
    plan_of,
    read,
    run_dir,
)


def require(problems):
    if problems:
        raise InputError("; ".join(problems))


def terms_of(name, transcript):
    plan = plan_of(name)
    cell = next(cell for cell in plan if cell.cell_id == transcript["cell_id"])
    return CellTerms.of(plan.manifest, config_of(name), cell)


def play(name, transcript):
    """Take a transcript through every check, as a runner does, and return the cell's payload."""
    terms = terms_of(name, transcript)
    checkpoint = Checkpoint.parse(transcript["checkpoint"], "checkpoint")
    require(terms.checkpoint_problems(checkpoint))
    identity = CheckpointIdentity.of(checkpoint)
    payloads = {}
    for arm_id, value in zip(terms.arms, transcript["payloads"], strict=True):
        payloads[arm_id] = Payload.parse(value, "payload")
        require(terms.payload_problems(arm_id, payloads[arm_id], identity))
    pairs = []
    for arm_id, value in zip(terms.treatments, transcript["pairs"], strict=True):
        request = terms.request(identity, payloads[terms.baseline_arm_id], payloads[arm_id])
        answer = BridgeAnswer.parse(value, "answer")
        require(terms.answer_problems(identity, arm_id, answer))
        pairs.append(PairRecord.of(answer, request.hash))
        assert terms.receipt_sha256(identity, pairs[-1]) == answer.receipt.hash
        drift = pairs[-1].baseline_drift(pairs[0])
        digests = {terms.baseline_consistency(identity, pair) for pair in pairs}
        assert bool(drift) == (len(digests) > 1)
        require(drift)
    path = f"campaigns/{name}/gate_receipt.json"
    gated = (ROOT / path).exists()
    return cell_payload(
        terms,
        identity,
        map(PayloadIdentity.of, payloads.values()),
        reversed(pairs),
        gate=GateReceipt.parse(read(path), path).binding(file_digest(path)) if gated else None,
        training=TrainingState.of(checkpoint) if plan_of(name).manifest.trains_selectors else None,
    )


def first_transcript(name="smoke"):
    return lines(f"campaigns/{name}/transcripts.jsonl")[0]


@pytest.mark.parametrize("name", ["smoke", "gated", "webarena", "policy"])
def test_every_transcript_gives_the_payload_that_agentinputlab_wrote(name):
    for transcript in lines(f"campaigns/{name}/transcripts.jsonl"):
        stored = read(run_dir(name) / "results" / f"{transcript['cell_id']}.json")
        assert canonical(play(name, transcript)) == canonical(stored["result"]["payload"])


def test_a_retail_cell_finishes_and_its_extra_slots_always_apply():
    payload = play("retail_aborted", first_transcript("retail_aborted"))
    assert "user_simulator" in payload["observed_dependency_hashes"]
    assert payload["not_applicable_dependency_slots"] == ["embedder", "reranker"]


CAUSES = {
    "no_op_drift": "metrics|trace_hash",
    "no_op_usage_drift": r"usage\.",
    "shared_instance": "same runtime instance",
    "arm_origin": r"arms\[\d\]\.origin_state_hash",
    "other_scorer": "scorer_revision",
    "incomplete_arm": "completed",
    "metric_names_differ": "only one of",
    "precomputed_valid_success": "only the host",
    "component_missing": "does not report the metric privileged_leakage",
    "component_range": "outside 0 to 1",
    "ineligible_family": "not eligible",
    "payload_identity": "the payload's",
    "checkpoint_unit": "checkpoint_id",
    "selector_input": "selector's input",
}


@pytest.mark.parametrize(
    "case", cases("cell", lambda case: case["campaign"] != "policy" or case["name"] in CAUSES)
)
def test_a_cell_that_breaks_the_protocol_is_refused_for_that_cause(case):
    with pytest.raises(InputError, match=CAUSES[case["name"]]):
        play(case["campaign"], read(case["path"]))


def test_the_order_of_a_receipts_arms_survives_reduction():
    transcript = first_transcript()
    receipt = transcript["pairs"][0]["receipt"]
    receipt["arms"].reverse()
    assert play("smoke", transcript)["atomic_pairs"][0]["receipt_sha256"] == digest(receipt)


def test_whole_metrics_become_floats_but_usage_keeps_its_spelling():
    transcript = first_transcript()
    for pair in transcript["pairs"]:
        pair["arms"][0]["metrics"]["contract_preserved"] = 1
        pair["arms"][0]["usage"]["cpu_seconds"] = 0
    baseline = play("smoke", transcript)["arms"][0]
    assert repr(baseline["metrics"]["contract_preserved"]) == "1.0"
    assert repr(baseline["usage"]["cpu_seconds"]) == "0"
    transcript["pairs"][1]["arms"][0]["usage"]["cpu_seconds"] = 0.0
    with pytest.raises(InputError, match="cpu_seconds"):
        play("smoke", transcript)


@pytest.mark.parametrize("value", [True, "1", None, float("nan"), 10**400])
def test_a_metric_or_a_cost_must_be_a_finite_number(value):
    for part, name in (("metrics", "cost"), ("usage", "cost_usd")):
        answer = first_transcript()["pairs"][0]
        answer["arms"][1][part][name] = value
        with pytest.raises(InputError, match=name):
            BridgeAnswer.parse(answer, "answer")


def test_a_difference_or_a_total_that_overflows_is_refused():
    transcript = first_transcript()
    for arm, value in zip(transcript["pairs"][0]["arms"], (-1e308, 1e308), strict=True):
        arm["metrics"]["cost"] = value
    with pytest.raises(InputError, match="overflows"):
        play("smoke", transcript)
    with pytest.raises(InputError, match="too large"):
        Usage.of({"cost_usd": 1e308, "compute_cost_usd": 1e308})


def test_an_answer_for_another_arm_is_refused():
    transcript = first_transcript()
    transcript["pairs"].reverse()
    with pytest.raises(InputError, match="should be for arm clarify"):
        play("smoke", transcript)


def test_a_bridge_must_repeat_its_lock():
    terms = terms_of("smoke", first_transcript())
    assert terms.bridge_problems(terms.bridge_identity()) == []
    [problem] = terms.bridge_problems({**terms.bridge_identity(), "scorer_id": "other"})
    assert "scorer_id" in problem


@pytest.mark.parametrize(
    "change", [{"timed_out": True}, {"exit_code": 3}, {"exit_reason": "nonzero_exit"}]
)
def test_a_resource_receipt_must_agree_with_its_exit_reason(change):
    receipt = first_transcript()["pairs"][0]["resource_receipts"][0]
    with pytest.raises(InputError, match="contradicts"):
        ResourceReceipt.parse({**receipt, **change}, "receipt")


def test_a_training_state_is_tied_to_its_checkpoint():
    checkpoint = Checkpoint.parse(first_transcript()["checkpoint"], "checkpoint")
    identity, training = CheckpointIdentity.of(checkpoint), TrainingState.of(checkpoint)
    assert training.problems(checkpoint.benchmark_id, identity) == []
    other = TrainingState.parse({"state": {"query": "other"}, "group_id": "other"}, "state")
    assert len(other.problems(checkpoint.benchmark_id, identity)) == 2
