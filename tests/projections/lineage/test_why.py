import pytest

from evalledger.ledger.audit.replay import AuditHistory
from evalledger.ledger.rules.erasures import AttachmentErased
from evalledger.ledger.write.writer import EventDraft
from support.agentinputlab import EXPECTED, ROOT
from support.receipts import grant


def reached(found):
    indexes = [index for node in found["nodes"] for index in node["indexes"]]
    assert len(indexes) == len(set(indexes))
    return set(indexes)


def rests_on(events):
    """Every event's ancestors, worked out the slow way."""
    ancestors = {}
    for event in events:
        cited = [event["prev"], *(each for group in event["refs"].values() for each in group)]
        prefixes = tuple(each for each in cited if each and each.endswith("/"))
        earlier = events[: event["index"]]
        direct = [
            e["index"] for e in earlier if e["id"] in cited or e["stream"].startswith(prefixes)
        ]
        ancestors[event["index"]] = {event["index"]}.union(*(ancestors[each] for each in direct))
    return ancestors


def test_both_directions_reach_exactly_the_events_that_prev_and_refs_lead_to(studied):
    ancestors = rests_on(studied.ok("log"))
    last = max(ancestors)
    for index in (2, 3, 4, 9, 22, last):
        assert reached(studied.ok("why", index)) == ancestors[index]
        after = {later for later, earlier in ancestors.items() if index in earlier}
        assert reached(studied.ok("why", index, "--forward")) == after


def test_like_events_are_folded_and_single_ones_say_what_happened(studied):
    text = studied.run("why", "helpdesk").out
    assert "cells: 30 × pair.recorded" in text and "in 6 streams under cell/helpdesk-" in text
    assert "registration: 4 campaign.registered" in text and "a plan of 6 cells" in text
    assert len(text.splitlines()) < 12


def test_the_lineage_of_one_cell_looks_at_no_later_cell(studied, monkeypatch):
    start = studied.ok("log", "--type", "cell.started")[2]["index"]
    looked_at, outline = set(), AuditHistory.outline
    monkeypatch.setattr(AuditHistory, "outline", lambda h, i: looked_at.add(i) or outline(h, i))
    assert max(reached(studied.ok("why", start))) == max(looked_at) == start


def test_a_long_chain_is_folded_past_the_depth_of_the_tree(space):
    def chain(context):
        for _ in range(1200):
            yield EventDraft(
                "notices", fact, {"after": [context.head("notices") or space.fingerprint]}
            )

    fact = AttachmentErased(attachment="hmac-sha256:" + "0" * 64, reason="x")
    with space.writing() as writer:
        writer.decide(chain)
    found = space.ok("why", 1202)
    assert reached(found) == {0, *range(3, 1203)} and len(found["nodes"]) < 20


def test_a_frozen_bundle_leads_back_past_the_calibration_that_was_not_chosen(space):
    space.ok("selector", "import", ROOT / EXPECTED["discovery"]["path"])
    space.ok("selector", "fit", "ridge_utility")
    for revision, harm in (("tried", 0.5), ("chosen", 0.4), ("later", 0.3)):
        setting = f"max_harm_rate={harm}"
        space.ok("selector", "calibrate", "ridge_utility", "--revision", revision, "--set", setting)
    space.ok("selector", "freeze", "ridge_utility/chosen", "--revision", "final")
    found = space.ok("why", "ridge_utility/final")
    edges = {(each["from"], each["to"], each["name"] or each["kind"]) for each in found["edges"]}
    assert {(8, 6, "calibrated"), (6, 4, "fitted"), (6, 5, "sibling"), (6, 7, "sibling")} <= edges
    assert reached(found) == set(range(3, 9))
    bundle = space.ok("show", 8)["data"]["bundle_hash"]
    assert space.ok("why", bundle) == space.ok("why", bundle[:12]) == found
    assert space.ok("why", "ridge_utility/chosen")["roots"] == [6]
    onward = space.ok("why", "--forward", "disc-1")["edges"]
    assert [(e["from"], e["name"]) for e in onward if e["to"] == 8] == [(6, "calibrated")]


def test_forward_from_a_retraction_shows_what_is_affected(studied):
    (index,) = studied.ok("retract", "helpdesk", "--task", "test-0000a", "--reason", "x")["events"]
    nodes = studied.ok("why", "--forward", index)["nodes"]
    marked = {each["stream"] for each in nodes if each["retracted"]}
    assert marked == {studied.cells["test-0000a"]}
    assert "campaign.closed" in {each["type"] for each in nodes}


def test_users_text_stays_text_in_mermaid_and_on_a_terminal(space):
    with space.writing() as writer:
        writer.append(EventDraft("keys", grant(holder='"]\n click e0 <b>`x`\x1b')))
    chart = space.run("why", 3, "--mermaid").out
    assert chart.startswith("flowchart TD\n") and "e3 -.->" in chart
    (line,) = [each for each in chart.splitlines() if "click" in each]
    assert line.count('"') == 2 and not set("<`\x1b") & set(line)
    assert "\x1b" not in space.run("why", 3).out


@pytest.mark.parametrize(
    ("typed", "cause"),
    [("cell/help/", "could be any of"), ("f" * 12, "no event"), ("9999", "no event 9999")],
)
def test_what_names_nothing_or_too_much_is_refused(studied, typed, cause):
    assert cause in studied.ok("why", typed, code=2)["error"]
