"""Case files, against records that upstream's code made."""

import copy
import json

import pytest

from evalledger.domain.exploration.outcomes import OUTCOMES, outcome_digest, reason_behind
from evalledger.domain.formats.chainlesschain.case_check import verify_case
from evalledger.domain.formats.chainlesschain.case_rules import RULES
from evalledger.domain.formats.chainlesschain.digests import PREFIX, canonical, digest
from evalledger.ledger.errors import EvidenceError
from evalledger.ledger.findings import verdict_of
from support.shared import data


def read(name):
    return json.loads(data("chainlesschain", name).read_bytes())


CASES = read("expected.json")["cases"]
VECTORS = read("vectors.json")


def refusal(document):
    with pytest.raises(EvidenceError) as caught:
        verify_case(document)
    (finding,) = caught.value.findings
    return finding


@pytest.mark.parametrize("vector", VECTORS["canonical"], ids=range(len(VECTORS["canonical"])))
def test_canonical_text_and_digest(vector):
    value = json.loads(vector["json"])
    assert canonical(value) == vector["canonical"]
    assert digest(vector["domain"], value) == vector["digest"]


@pytest.mark.parametrize(
    ("value", "text"),
    [(-4.35, "-4.35"), (-1.5e-7, "-1.5e-7"), (2**53 + 1, "9007199254740992"), (1200, "1200")],
)
def test_numbers_print_as_in_javascript(value, text):
    assert canonical(value) == text


@pytest.mark.parametrize("vector", VECTORS["outcomes"], ids=lambda vector: vector["reason"])
def test_an_outcome_digest_gives_its_reason_back(vector):
    assert OUTCOMES[vector["reason"]] == (vector["status"], vector["failureClass"])
    assert outcome_digest(vector["reason"]) == vector["traceDigest"]
    assert reason_behind(vector["traceDigest"]) == vector["reason"]


@pytest.mark.parametrize("expected", [c for c in CASES if c["valid"]], ids=lambda c: c["name"])
def test_a_valid_case_gives_its_summary_and_is_written_back_the_same(expected):
    document = read(expected["file"])
    case = verify_case(document)
    assert expected["summary"] == {
        "stage": case.journal.stage,
        "stopReason": case.journal.stop,
        "dispositions": [each.disposition for each in case.journal.checkpoints],
        "aggregateMetrics": case.journal.totals.plain(),
        "deepHead": case.journal.head(None),
        "receipts": len(case.receipts),
        "evidenceDigest": case.bundle()["evidenceDigest"],
        "findings": [f.rule.id.removeprefix("chainlesschain.") for f in case.warnings()],
    }
    assert case.file() == document


@pytest.mark.parametrize("expected", [c for c in CASES if not c["valid"]], ids=lambda c: c["name"])
def test_an_invalid_case_is_refused_for_its_reason(expected):
    assert refusal(read(expected["file"])).rule.id == f"chainlesschain.{expected['reason']}"


@pytest.mark.parametrize(
    ("path", "schema"),
    [
        (["manifest"], "execution-manifest/v1"),
        (["manifest"], "execution-manifest/v3"),
        (["bundle"], "evidence-bundle/v4"),
        (["bundle", "executionReceipts", 0], "execution-receipt/v2"),
        (["bundle", "evaluatorReceipt"], "evaluator-receipt/v2"),
    ],
)
def test_another_version_is_unsupported_and_not_tampered(path, schema):
    record = document = read("valid/minimal.json")
    for step in path:
        record = record[step]
    record.update(schema=PREFIX + schema, curriculum={})
    finding = refusal(document)
    assert finding.rule.id == "chainlesschain.unsupported"
    assert verdict_of([finding]) == "inconclusive"


def test_whole_numbers_may_be_written_as_fractions():
    text = data("chainlesschain", "valid", "settlements.json").read_text(encoding="utf-8")
    assert verify_case(json.loads(text, parse_int=float)).file() == json.loads(text)


def places(value, path=()):
    members = value.items() if isinstance(value, dict) else enumerate(value)
    for key, member in members:
        yield (*path, key)
        if isinstance(member, dict | list):
            yield from places(member, (*path, key))


@pytest.mark.parametrize("name", ["minimal", "settlements"])
def test_a_dropped_or_replaced_field_is_a_finding_and_no_crash(name):
    original = read(f"valid/{name}.json")
    strangers = [[[]], "x", -1, {"x": 10**400}, 0.5]
    for number, (*parents, last) in enumerate(list(places(original))[::2]):
        record = document = copy.deepcopy(original)
        for step in parents:
            record = record[step]
        if number % 6 == 5:
            del record[last]
        else:
            record[last] = strangers[number % 6]
        assert refusal(document).fails, (parents, last)


def test_the_cases_break_every_rule_but_that_on_versions():
    reasons = {case["reason"] for case in CASES if not case["valid"]}
    warned = {name for case in CASES if case["valid"] for name in case["summary"]["findings"]}
    broken = {f"chainlesschain.{code}" for code in reasons | warned}
    assert {rule.id for rule in RULES.rules} - broken == {"chainlesschain.unsupported"}
    assert broken == {
        "chainlesschain.accepted_failure",
        "chainlesschain.authority",
        "chainlesschain.binding",
        "chainlesschain.bundle_digest",
        "chainlesschain.hidden_overspend",
        "chainlesschain.key_mismatch",
        "chainlesschain.legacy_grade_request",
        "chainlesschain.malformed",
        "chainlesschain.manifest_digest",
        "chainlesschain.manifest_plan",
        "chainlesschain.metrics",
        "chainlesschain.plan_digest",
        "chainlesschain.receipt_digest",
        "chainlesschain.receipt_extra",
        "chainlesschain.receipt_missing",
        "chainlesschain.replay",
        "chainlesschain.roles_not_independent",
        "chainlesschain.settlement",
        "chainlesschain.settlement_tokens_unrecorded",
        "chainlesschain.signature",
        "chainlesschain.snapshot_digest",
        "chainlesschain.time_goes_backwards",
    }
