"""Case files through ``check`` and ``import``."""

import json

import pytest

from evalledger.domain.workload.aggregate import CaseImported
from evalledger.tools.importers import Options, Source
from evalledger.tools.importers.registry import recognise
from support.forger import Forger
from support.shared import data

CASES = json.loads(data("agent-evolve", "expected.json").read_bytes())["cases"]


def check(path):
    source = Source(path)
    return recognise(source).check(source, Options())


def record(space, path):
    with space.writing() as writer:
        return check(path).record(writer)


@pytest.mark.parametrize("expected", CASES, ids=lambda case: case["name"])
def test_a_case_gives_its_stated_result(expected):
    checked = check(data("agent-evolve", expected["file"]))
    assert "agent_evolve.unsigned" in {finding.rule.id for finding in checked.findings}
    if expected["valid"]:
        assert checked.refusals() == []
        assert checked.fields == expected["summary"] | {"signed": False}
    else:
        rules = {finding.rule.id for finding in checked.refusals()}
        assert rules == {f"agent_evolve.{expected['reason']}"}


def test_an_import_is_recorded_once_and_never_passes_for_signed(space, tmp_path):
    original = data("agent-evolve", "valid", "delayed.json")
    respelt = tmp_path / "case.json"
    respelt.write_text(json.dumps(json.loads(original.read_bytes()), indent=1, sort_keys=True))
    first, second = record(space, original), record(space, respelt)
    assert (first.new, second.new, second.id) == (True, False, first.id)
    assert space.ok("list") == [{"id": first.id, "kind": "workload", "status": "imported"}]
    report = space.ok("report", first.id)
    assert (report["signed"], report["planned_candidate_evaluations"]) == (False, 22)
    rules = {finding["rule"] for finding in report["findings"]}
    assert rules >= {"agent_evolve.unsigned", "agent_evolve.unchecked"}


def test_the_audit_checks_an_imported_file_again(space):
    record(space, data("agent-evolve", "valid", "bound.json"))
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
