"""Receipts of real cells and campaigns, and the examples on the pages about all this."""

import re
import shlex

import pytest

from support.shared import ROOT


def verified(space, reference, *options):
    space.ok("receipt", reference, "-o", "r.json", *options)
    return space.ok("verify", "r.json")


def types(found):
    return [each["type"] for each in found["events"] if each["stream"] != "keys"]


def test_a_closed_campaigns_receipt_carries_the_figures_of_its_report(studied):
    found = verified(studied, "helpdesk", "--attachments")
    assert types(found) == ["preflight.passed", "campaign.registered", "campaign.closed"]
    signed, reported = found["events"][-1]["data"]["arms"], studied.ok("report", "helpdesk")["arms"]
    assert [(a["arm"], a["mean"]) for a in signed] == [(a["arm"], a["mean"]) for a in reported]
    assert "6 of 6 cells completed; means: no_op" in studied.run("verify", "r.json").out


def test_a_cells_receipt_holds_what_it_rests_on_and_no_other_cell(studied):
    cell = studied.cells["test-0000a"]
    for reference in (cell, cell.rpartition("/")[2], cell[:-52]):
        found = verified(studied, reference)
        assert types(found)[:3] == ["preflight.passed", "campaign.registered", "cell.started"]
        assert {e["stream"] for e in found["events"] if e["stream"].startswith("cell/")} == {cell}
    assert types(verified(studied, cell[:-64])).count("cell.completed") == 6


def test_a_retraction_travels_with_what_it_touches(studied):
    first, second, *_ = studied.cells.values()
    verified(studied, first)
    studied.ok("retract", first, "--reason", "flaky")
    assert studied.ok("verify", "r.json")["findings"] == []
    assert verified(studied, second)["findings"] == []
    for reference in (first, 5, "helpdesk"):
        rules = [each["rule"] for each in verified(studied, reference)["findings"]]
        assert rules == ["retraction.in_receipt"]
    studied.ok("retract", "helpdesk", "--reason", "all wrong")
    assert "all wrong" in verified(studied, second)["findings"][-1]["message"]


def test_a_retraction_does_not_disclose_the_results_of_another_cell(studied):
    first, second, *_ = studied.cells.values()
    for cell in (first, second):
        studied.ok("retract", cell, "--reason", "flaky")
    events = verified(studied, second)["events"]
    assert [each["type"] for each in events if each["stream"] == first] == []
    assert [each["data"]["stream"] for each in events if each["stream"] == "notices"] == [second]


def test_the_audit_names_the_campaign_that_a_suspect_key_touched(studied):
    studied.ok("key", "rotate", "runner", "--suspect-from", 10)
    (finding,) = studied.ok("audit")["findings"]
    assert studied.ok("list")[0]["id"] in finding["message"]
    assert verified(studied, 9)["findings"] == []
    assert verified(studied, 10)["findings"][0]["rule"] == "keys.suspect"


@pytest.mark.parametrize("page", ["keys", "corrections", "viewer"])
def test_the_examples_of_a_page_run(studied, page):
    studied.ok("receipt", "helpdesk", "-o", "receipt.json")
    blocks = re.findall("```sh\n(.*?)```", (ROOT / "docs" / f"{page}.md").read_text("utf-8"), re.S)
    assert blocks
    for line in "".join(blocks).replace("FINGERPRINT", studied.fingerprint).splitlines():
        result = studied.run(*shlex.split(line)[1:])
        assert result.code == 0, line + result.err


def test_a_holder_who_signed_nothing_does_not_stand_behind_a_campaign(studied):
    (owner,) = studied.ok("audit")["holders"]
    studied.ok("key", "grant", "operator", "--holder", "compliance")
    studied.ok("receipt", "helpdesk", "-o", "r")
    alone = f"only {owner} signed these events"
    for command in (("audit",), ("report", "helpdesk"), ("verify", "r")):
        assert alone in " ".join(studied.run(*command).out.split())
    studied.ok("retract", "helpdesk", "--task", "test-0000a", "--reason", "leaked")
    assert "2 of them signed" in studied.run("audit").out
    assert alone in " ".join(studied.ok("report", "helpdesk")["standing"])
