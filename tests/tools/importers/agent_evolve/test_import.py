"""Case files through ``check`` and ``import``."""

import json

import pytest

from evalledger.domain.workload.aggregate import CaseImported
from support.forger import Forger
from support.shared import data

CASES = json.loads(data("agent-evolve", "expected.json").read_bytes())["cases"]


@pytest.mark.parametrize("expected", CASES, ids=lambda case: case["name"])
def test_a_case_gives_its_stated_result(space, expected):
    for command in ("check", "import"):
        path = data("agent-evolve", expected["file"])
        result = space.ok(command, path, code=0 if expected["valid"] else 1)
        severities = {finding["rule"]: finding["severity"] for finding in result["findings"]}
        if result.get("id") or command == "check":
            assert severities.pop("agent_evolve.unsigned") == "note"
        if expected["valid"]:
            assert {name: result[name] for name in expected["summary"]} == expected["summary"]
        else:
            assert severities == {f"agent_evolve.{expected['reason']}": "error"}
    assert len(space.ok("list")) == expected["valid"]


def test_an_import_is_recorded_once_and_never_passes_for_signed(space, tmp_path):
    original = data("agent-evolve", "valid", "delayed.json")
    respelt = tmp_path / "case.json"
    respelt.write_text(json.dumps(json.loads(original.read_bytes()), indent=1, sort_keys=True))
    first, second = space.ok("import", original), space.ok("import", respelt)
    assert (first["new"], second["new"], second["id"]) == (True, False, first["id"])
    [listed] = space.ok("list")
    assert (listed["id"], listed["kind"], listed["status"]) == (first["id"], "workload", "imported")
    report = space.ok("report", first["id"])
    assert (report["signed"], report["planned_candidate_evaluations"]) == (False, 22)
    rules = {finding["rule"] for finding in report["findings"]}
    assert rules >= {"agent_evolve.unsigned", "agent_evolve.unchecked"}


def test_the_audit_checks_an_imported_file_again(space):
    space.ok("import", data("agent-evolve", "valid", "bound.json"))
    for name, rule in {
        "protocol-range": "agent_evolve.malformed",
        "child-equals-parent": "agent_evolve.contract",
        "seed-float-to-int": "agent_evolve.digest",
        "receipt-swapped": "agent_evolve.link",
        "schedule-edited": "agent_evolve.schedule",
        "budget-short": "agent_evolve.admission",
        "known-readmitted": "agent_evolve.eligibility",
    }.items():
        forger = Forger(space)
        event = forger.find("workload.imported")
        case = json.loads(data("agent-evolve", "invalid", f"{name}.json").read_bytes())
        forger.attach(event, "case", case)
        assert forger.errors() == {rule, "workload.content"}
        fact = CaseImported.of(case)
        event.stream, event.data = fact.stream, fact.plain()
        assert forger.errors() == {rule}
