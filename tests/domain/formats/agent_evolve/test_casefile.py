"""Case files that the upstream package wrote, and edited copies of them."""

import json

from evalledger.domain.formats.agent_evolve.case_check import verify_case
from evalledger.domain.formats.agent_evolve.values import record_digest
from evalledger.ledger.findings import verdict_of
from support.shared import data


def load(file):
    return json.loads(data("agent-evolve", file).read_bytes())


def reasons(value):
    return {each.rule.id.split(".")[-1] for each in verify_case(value)[1] if each.fails}


def scalars(value):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        if isinstance(item, dict | list):
            yield from scalars(item)
        else:
            yield value, key


def edited(item):
    if isinstance(item, str):
        return item[:-1] + ("1" if item[-1] == "0" else "0")
    return 0 if item is None else not item if isinstance(item, bool) else item + 1


def test_no_single_edit_passes_outside_memory_and_cards():
    case = load("valid/prompt.json")
    case["memory"], case["bindings"][0]["cards"] = {}, []
    assert not reasons(case)
    for holder, key in scalars(case):
        original = holder[key]
        holder[key] = edited(original)
        assert reasons(case), key
        if type(original) in (int, bool):
            holder[key] = float(original)
            assert reasons(case), key
        holder[key] = original


def redigest(case):
    """Recompute what depends on the policies and the schedule."""
    prepared = case["preparation"]
    receipt = prepared["runtime_receipt"]
    prepared["policies_sha256"] = record_digest("campaign-policies", case["policies"])
    prepared["schedule_sha256"] = record_digest("evolution-campaign-schedule", prepared["schedule"])
    parts = "protocol schedule seed_batch workload_ports policies budget concurrency"
    request = {f"{part}_sha256": prepared[f"{part}_sha256"] for part in parts.split()}
    request["session_sha256"] = prepared["benchmark_session_sha256"]
    receipt["request_sha256"] = record_digest("campaign-runtime-request", request)
    del receipt["receipt_sha256"], prepared["preparation_sha256"]
    receipt["receipt_sha256"] = record_digest("campaign-runtime-receipt", receipt)
    prepared["preparation_sha256"] = record_digest("campaign-preparation", prepared)


def test_an_unknown_cadence_is_unsupported_and_not_tampered():
    case = load("valid/bound.json")
    for holder in (case["policies"], case["preparation"]["schedule"]):
        holder["cadence"]["policy_version"] = 4
    redigest(case)
    findings = verify_case(case)[1]
    assert (verdict_of(findings), findings[0].rule.id) == (
        "inconclusive",
        "agent_evolve.unsupported",
    )


def test_the_delayed_cadence_does_not_go_with_terminal_reflections():
    case = load("valid/bound.json")
    delayed = load("valid/delayed.json")["policies"]["cadence"]
    case["policies"]["cadence"] = case["preparation"]["schedule"]["cadence"] = delayed
    redigest(case)
    assert reasons(case) == {"schedule"}


def test_children_and_options_must_have_the_same_ids():
    case = load("valid/bound.json")
    del case["bindings"][0]["children"]["steps.up"]
    assert reasons(case) == {"contract"}
