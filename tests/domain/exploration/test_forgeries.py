"""Each rule of an exploration, against someone who holds every key."""

import copy
import json
from dataclasses import replace

import pytest

from evalledger.domain.exploration import events
from evalledger.domain.exploration.answers import PAYLOADS
from evalledger.domain.formats.chainlesschain.digests import own_digest
from evalledger.domain.formats.chainlesschain.plan import RoleManifest
from evalledger.domain.formats.chainlesschain.receipts import (
    signature_text,
    signed_bytes,
    unsigned_receipt,
)
from evalledger.domain.formats.chainlesschain.values import Metrics
from evalledger.ledger.format.seal import Seal
from evalledger.tools.operations.ledgers import grant_new_key
from support.explorations import OPAQUE, Troupe, findings
from support.forger import Forger
from support.workspace import Workspace


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    """Rounds 1 and 3 are accepted, 2 fails, 4 is rejected; so is the first evaluation."""
    space = Workspace(tmp_path_factory.mktemp("played")).init()
    troupe = Troupe()
    troupe.scripts = {
        "runner": {"tools": ["pm.read"], "billed": 10, "ms": 5},
        ("runner", "round-2"): {"tools": ["shell"], "ms": 5},
        ("grader", "round-2"): {"decision": "reject"},
        ("grader", "round-4"): {"decision": "reject"},
        "evaluator": {"decision": "reject"},
    }
    with troupe.hosting(space) as host:
        host.round("task-a", "a")
        host.round("task-a", "b")
        host.merge()
        host.enter_deep()
        host.round("task-b")
        host.round("task-b")
        host.evaluate()
        del troupe.scripts["evaluator"]
        host.round("task-a")
        host.evaluate()
        grant_new_key(host.repository.writer, space.home, "grader", "a stranger")
    return space


@pytest.fixture(scope="module")
def original(played):
    return Forger(played)


@pytest.fixture
def forger(original):
    forger = copy.copy(original)
    forger.events, forger.files = copy.deepcopy(original.events), dict(original.files)
    return forger


def end_at(forger, event):
    """Drop all that follows, so that only the forged event can be at fault."""
    forger.drop(*forger.events[forger.events.index(event) + 1 :])
    return event


def last(forger, kind, nth=0):
    return end_at(forger, forger.find(kind, nth=nth))


def resign(forger, event):
    """Sign an edited receipt again, as its role could."""
    role = forger.grants.grants[event.key].role
    manifest = RoleManifest.parse(forger.read(forger.find("exploration.opened"), "manifest"), "")
    payload = PAYLOADS[role].parse(event.data["payload"], "")
    receipt = unsigned_receipt(manifest.authorities[role], payload)
    event.data["signature"] = signature_text(forger.signers[event.key].sign(signed_bytes(receipt)))


def test_the_true_history_passes(forger):
    assert forger.rules() == set()


def test_the_execution_key_cannot_grade(forger):
    forger.sign_as(last(forger, "round.graded"), "execution")
    assert forger.errors() == {"event.role"}


def test_nor_can_a_grader_whom_the_manifest_does_not_name(forger):
    grant = forger.events[-1]
    graded = last(forger, "round.graded")
    forger.insert(grant, before=graded)
    forger.sign_as(graded, "grader")
    assert forger.errors() == {"exploration.signer"}


def test_a_receipts_own_signature_must_hold(forger):
    last(forger, "round.graded").data["payload"]["scoreBasisPoints"] = 10_000
    assert forger.errors() == {"exploration.signer"}


def metrics(tokens=10, calls=1, ms=5):
    return {"metrics": Metrics.of(tokens, calls, ms).plain()}


@pytest.mark.parametrize(
    ("kind", "nth", "change", "rule"),
    [
        ("round.graded", 1, {"decision": "accept"}, "exploration.acceptable"),
        ("round.executed", 0, metrics(ms=60_001), "exploration.budget"),
        ("round.executed", 0, metrics(tokens=11), "exploration.metered"),
        ("round.executed", 0, metrics(calls=0), "exploration.metered"),
        ("round.executed", 0, metrics(ms=4), "exploration.metered"),
        ("round.executed", 0, {"taskId": "task-b"}, "exploration.binding"),
        ("round.graded", 0, {"executionReceiptDigest": OPAQUE}, "exploration.binding"),
        ("memory.merged", 0, {"requestDigest": OPAQUE}, "exploration.binding"),
        ("memory.evaluated", 0, {"finalMemoryDigest": OPAQUE}, "exploration.binding"),
        ("round.executed", 1, {"outputMemoryDigest": OPAQUE}, "exploration.ending"),
        ("round.executed", 0, {"traceDigest": OPAQUE}, "exploration.settlement"),
        ("memory.merged", 0, {"outputMemoryDigest": OPAQUE}, "exploration.content"),
    ],
)
def test_a_role_cannot_sign_what_it_likes(forger, kind, nth, change, rule):
    event = last(forger, kind, nth)
    event.data["payload"].update(change)
    resign(forger, event)
    assert forger.errors() == {rule}


def test_a_budget_overspent_by_host_and_runner_together_must_be_marked(forger):
    forger.find("usage.recorded").data["tokens"] = 5000
    forger.drop(forger.find("tool.called"), forger.find("tool.returned"))
    event = last(forger, "round.executed")
    event.refs = {"step": [forger.find("usage.recorded").id]}
    event.data["payload"].update(metrics(tokens=5000, calls=0))
    resign(forger, event)
    assert forger.errors() == {"exploration.budget"}


def test_a_refused_tool_cannot_be_passed_off_as_a_plain_failure(forger):
    last(forger, "round.executed", 1).data["reason"] = "operation-failed"
    assert forger.errors() == {"exploration.metered", "exploration.ending"}


@pytest.mark.parametrize(
    ("kind", "nth", "path", "value", "rule"),
    [
        ("exploration.opened", 0, "terms.maxTokens", 5000, "exploration.terms"),
        ("round.started", 0, "round.taskId", "held-out", "exploration.order"),
        ("round.started", 1, "round.roundId", "round-1", "exploration.order"),
        ("round.started", 2, "round.inputMemoryDigest", OPAQUE, "exploration.order"),
        ("deep.entered", 0, "merge_digest", OPAQUE, "exploration.order"),
        ("evaluation.started", 0, "memory", OPAQUE, "exploration.order"),
        ("round.started", 1, "reserved.tokens", 1000, "exploration.reservation"),
        ("merge.started", 0, "reserved.tokens", 1, "exploration.reservation"),
        ("usage.recorded", 0, "phase", "grader", "exploration.activity"),
        ("tool.called", 0, "elapsed_ms", 0, "exploration.activity"),
        ("tool.returned", 0, "call", 2, "exploration.activity"),
        ("tool.called", 0, "tool", "pm.write", "exploration.content"),
        ("tool.refused", 0, "tool", None, "exploration.content"),
        ("tool.returned", 0, "failed", True, "exploration.content"),
        ("round.completed", 1, "disposition", "accept", "exploration.closing"),
        ("round.completed", 3, "result.decision", "accept", "exploration.closing"),
        ("merge.completed", 0, "memory", OPAQUE, "exploration.closing"),
        ("evaluation.completed", 0, "decision", "accept", "exploration.closing"),
        ("merge.completed", 0, "charged.tokens", 0, "exploration.charge"),
        ("round.completed", 0, "stop", "max-rounds", "exploration.charge"),
        ("memory.frozen", 0, "memory", OPAQUE, "exploration.freeze"),
    ],
)
def test_the_host_cannot_write_what_it_likes(forger, kind, nth, path, value, rule):
    record = last(forger, kind, nth).data
    *parents, name = path.split(".")
    for parent in parents:
        record = record[parent]
    record[name] = value
    assert forger.errors() == {rule}


@pytest.mark.parametrize(
    ("kind", "rule"),
    [
        ("round.executed", "exploration.turn"),
        ("round.completed", "exploration.closing"),
        ("memory.frozen", "exploration.freeze"),
    ],
)
def test_an_event_must_cite_what_it_rests_on(forger, kind, rule):
    last(forger, kind).refs = {}
    assert forger.errors() == {rule}


@pytest.mark.parametrize(
    ("kind", "rule"),
    [
        ("exploration.opened", "exploration.opened"),
        ("round.graded", "exploration.turn"),
        ("round.completed", "exploration.closing"),
        ("memory.frozen", "exploration.freeze"),
    ],
)
def test_nothing_is_said_twice(forger, kind, rule):
    forger.repeat(last(forger, kind))
    assert forger.errors() == {rule}


@pytest.mark.parametrize("relabelled", [False, True])
def test_a_freeze_cannot_follow_a_rejection(forger, relabelled):
    closing = last(forger, "evaluation.completed")
    if relabelled:
        closing.data["decision"] = "accept"
    frozen = events.MemoryFrozen(memory=forger.find("evaluation.started").data["memory"])
    forger.add(closing.stream, frozen, {"evaluation": [forger.find("memory.evaluated").id]})
    assert "exploration.freeze" in forger.errors()


def test_a_graded_round_cannot_be_abandoned_to_hide_its_grade(forger):
    closing = last(forger, "round.completed", 1)
    closing.type = "step.abandoned"
    del closing.data["result"], closing.data["disposition"]
    closing.data["cause"] = "interrupted"
    assert forger.errors() == {"exploration.closing"}


@pytest.mark.parametrize(("kind", "tool"), [("tool.called", "shell"), ("tool.refused", "pm.read")])
def test_the_broker_keeps_to_the_allow_list(forger, kind, tool):
    event = last(forger, kind)
    event.data["tool"] = tool
    forger.attach(event, "call", {"tool": tool, "input": None})
    assert forger.errors() == {"exploration.tool"}


@pytest.mark.parametrize("kind", ["tool.called", "tool.refused", "tool.returned"])
def test_a_tools_text_cannot_be_left_out(forger, kind):
    last(forger, kind).attachments.clear()
    assert forger.errors() == {"event.replay"}


def test_a_withheld_grade_shows_as_an_abandoned_step(forger):
    closing = last(forger, "round.completed", 1)
    forger.drop(forger.find("round.graded", nth=1))
    executed = forger.find("round.executed", nth=1)
    forger.drop(*forger.events[forger.events.index(executed) + 1 : -1])
    closing.type, closing.refs = "step.abandoned", {"receipts": [executed.id]}
    charged = executed.data["payload"]["metrics"]
    closing.data = {"step": "round-2", "charged": charged, "stop": None, "cause": "interrupted"}
    assert forger.rules() == {"exploration.abandoned"}


def test_a_new_exploration_does_not_wipe_out_a_rejection(space):
    for number, decision in enumerate(["reject", "accept", "accept"]):
        troupe = Troupe(branches=["a"], environment=number)
        troupe.scripts["evaluator"] = {"decision": decision}
        with troupe.hosting(space) as host:
            host.round("task-a", "a")
            host.merge()
            host.enter_deep()
            host.round("task-a")
            host.evaluate()
    assert findings(space) == ["exploration.asked_again"] * 2


def test_two_roles_cannot_share_a_key(forger):
    opened = last(forger, "exploration.opened")
    manifest = forger.read(opened, "manifest")
    manifest["grader"]["publicKeyDigest"] = manifest["runner"]["publicKeyDigest"]
    manifest["manifestDigest"] = own_digest(manifest, "manifestDigest")
    forger.attach(opened, "manifest", manifest)
    opened.data["keys"]["grader"] = opened.data["keys"]["execution"]
    opened.stream = f"exploration/play-{manifest['manifestDigest'][7:19]}"
    assert forger.errors() == {"exploration.independent", "exploration.granted"}


def test_steps_need_an_opening_under_the_right_id(forger):
    last(forger, "round.started").stream = "exploration/other"
    assert forger.errors() == {"exploration.opened"}
    last(forger, "exploration.opened").stream = "exploration/other"
    assert forger.errors() == {"exploration.opened"}


def test_a_step_that_is_never_closed_is_a_warning(forger):
    last(forger, "round.executed")
    assert (forger.rules(), forger.errors()) == ({"exploration.unfinished"}, set())


def test_a_grade_dated_before_the_last_is_a_warning(space):
    troupe = Troupe()
    with troupe.hosting(space) as host:
        host.round("task-a", "a")
        troupe.clock.ms -= 1
        host.round("task-a", "b")
    assert space.run("audit", "--json").rules == {"exploration.clock"}


def of_step(forger, name):
    return [event for event in forger.events if name in (event.stream + json.dumps(event.data))]


def test_a_rejection_cannot_be_cut_from_the_middle(forger):
    forger.drop(*of_step(forger, "evaluation-1"))
    assert "exploration.reservation" in forger.errors()


def test_rounds_cannot_be_swapped_even_with_every_key(forger):
    anchor = forger.find("round.started")
    for event in of_step(forger, "round-2"):
        forger.insert(event, before=anchor)
    assert {"exploration.reservation", "exploration.binding"} <= forger.errors()


def test_without_a_key_rounds_can_be_neither_cut_nor_swapped(forger, played):
    true = forger.forge()
    first, second, end = (
        forger.events.index(event)
        for event in (*forger.all("round.started")[:2], forger.find("merge.started"))
    )
    leaves = true.leaves
    swapped = [*leaves[:first], *leaves[second:end], *leaves[first:second], *leaves[end:]]
    for name, edited in {"cut": leaves[:second], "swapped": swapped}.items():
        archive = replace(true, leaves=edited).write(played.folder / name)
        assert played.ok("audit", archive, code=1)["verdict"] == "failed"


def test_a_cut_under_a_new_seal_fails_against_a_kept_one(forger):
    kept = Seal.parse(forger.forge().seal)
    last(forger, "round.completed")
    assert {finding.rule.id for finding in forger.audit(kept).findings} == {"seal.since"}


def test_every_event_has_a_summary_and_a_failed_ledger_gives_no_figures(forger, played):
    lines = played.run("log").out
    assert "graded round-2: reject, 7500 basis points" in lines
    last(forger, "round.completed", 1).data["disposition"] = "accept"
    archive = forger.write(played.folder / "forged")
    assert "withheld" in played.ok("report", "play", "--ledger", archive, code=1)
    played.ok("exploration", "export", "play", "-o", "case.json", "--ledger", archive, code=1)
    assert not (played.folder / "case.json").exists()
