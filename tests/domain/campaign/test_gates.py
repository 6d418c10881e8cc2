"""Gates: at the ledger, from another machine, and against a forger."""

import json
import os
import pty
import shutil
import time

import pytest

from evalledger.domain.campaign.gate_events import GateRejected, GateRevoked
from evalledger.ledger.rules.keys import KeyRevoked
from support.campaigns import small_campaign, types, write_campaign
from support.forger import Forger
from support.workspace import Workspace

GATED = {"arena_keys": "gated = true", "tasks": 2}


@pytest.fixture
def gated(space):
    space.ok("key", "grant", "approver", "--holder", "compliance")
    return write_campaign(space, **GATED)


@pytest.fixture
def approver(space, tmp_path):
    """Someone on another machine, whose key the operator never has."""
    far = Workspace(tmp_path / "far")
    space.ok("key", "grant", "approver", far.ok("key", "new")["public_key"], "--holder", "far")
    write_campaign(space, **GATED).ok("gate", "request", "-o", far.folder / "request.json")
    return far


def answer(far, space, verb, code=0):
    far.ok("gate", verb, "request.json", "--trust", space.fingerprint, "-o", "answer.json")
    return space.ok("gate", "submit", far.folder / "answer.json", code=code)


def status(space):
    return [gate["status"] for gate in space.ok("gate", "list")]


def test_a_gated_target_runs_only_under_an_approval(gated):
    assert "gate request" in gated.ok("run", code=1)["blockers"][0]
    probes = gated.ok("gate", "request", "--probes", "5")["gates"][0]["probes"]
    assert [probe["unit"] for probe in probes] == ["t00", "t01"]
    assert gated.run("run").code == 1 and status(gated) == ["awaiting approval"]
    shown = gated.run("gate", "approve").out
    assert all(each in shown for each in ("sums:test", "clarify", "arena.py", "reset in 2 probes"))
    assert gated.ok("run")["status"] == "closed"
    approval = gated.ok("log", "--type", "gate.approved")[0]["id"]
    assert gated.ok("log", "--type", "cell.started")[0]["refs"]["approval"] == [approval]
    assert gated.ok("audit")["findings"] == []


def test_a_changed_plan_needs_a_new_approval(gated):
    gated.ok("gate", "request")
    gated.ok("gate", "approve")
    write_campaign(gated, hook="pass  # edited", **GATED)
    assert gated.run("run").code == 1
    gated.ok("gate", "request")
    assert status(gated) == ["approved", "awaiting approval"]
    gated.ok("gate", "revoke")
    assert status(gated) == ["revoked", "awaiting approval"]


@pytest.mark.parametrize(
    ("hook", "words"),
    [
        ("hook.n = getattr(hook, 'n', 0) + 1; return Outcome(1, trace=hook.n)", "did not repeat"),
        ("raise OSError('down')", "the checks failed"),
    ],
)
def test_failed_checks_are_recorded_and_cannot_be_approved(gated, hook, words):
    write_campaign(gated, hook=hook, **GATED)
    assert words in gated.ok("gate", "request", code=1)["gates"][0]["shortcomings"][0]
    assert gated.run("gate", "approve", "--json").rules == {"gate.evidence"}
    assert status(gated) == ["failed its checks"]


def test_one_rejection_outweighs_an_approval(gated):
    first = gated.ok("key", "list")[-1]["key"]
    second = gated.ok("key", "grant", "approver")["key"]
    gated.ok("gate", "request")
    gated.ok("gate", "reject", "--key", first[:8], "--reason", "too costly")
    gated.ok("gate", "approve", "--key", second[:8])
    assert status(gated) == ["rejected"] and gated.run("run").code == 1
    gated.ok("gate", "approve", "--key", first[:8])
    assert gated.run("run").code == 0


def test_only_the_approvers_that_the_plan_names_count(gated):
    write_campaign(gated, keys=f'approvers = ["{"0" * 64}"]', **GATED).ok("gate", "request")
    assert "no approver key that counts" in gated.run("gate", "approve").err


def test_a_revocation_stops_a_process_that_is_running(gated):
    hook = """\
import os, time
if os.path.exists("hold") and step == "run":
    open("holding", "w").close()
    while os.path.exists("hold"): time.sleep(0.01)"""
    write_campaign(gated, hook=hook, **GATED).ok("gate", "request")
    gated.ok("gate", "approve")
    (gated.folder / "hold").touch()
    process = gated.start("run")
    while process.poll() is None and not (gated.folder / "holding").exists():
        time.sleep(0.01)
    try:
        gated.ok("gate", "revoke")
    finally:
        (gated.folder / "hold").unlink()
    assert "cell.approval" in process.communicate()[1] and process.returncode == 1
    assert gated.ok("report", "sums")["cells"]["missing"] == 1
    gated.ok("gate", "approve")
    assert gated.ok("run")["status"] == "closed"


def test_on_a_terminal_the_approver_sees_the_request_and_may_decline(gated):
    gated.ok("gate", "request")
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"n\n")
    _, err = gated.start("gate", "approve", stdin=terminal).communicate()
    os.close(keyboard), os.close(terminal)
    assert err.index("sums:test") < err.index("Approve this?") < err.index("nothing was signed")
    assert status(gated) == ["awaiting approval"]


def test_an_approver_works_from_files_and_can_revoke_from_the_same_one(space, approver):
    assert "no approver key" in space.run("gate", "approve").err
    assert answer(approver, space, "approve")["gates"][0]["status"] == "approved"
    assert "already" in space.run("gate", "submit", approver.folder / "answer.json").out
    assert space.ok("run", "--shard", "0/2")["completed_now"] == 1
    assert answer(approver, space, "revoke")["gates"][0]["status"] == "revoked"
    assert space.run("run").code == 1
    assert answer(approver, space, "reject")["gates"][0]["status"] == "rejected"
    shutil.rmtree(approver.folder / "home" / "answers")
    assert answer(approver, space, "approve", code=1)["findings"][0]["rule"] == "event.chain"
    space.ok("gate", "export", "-o", approver.folder / "request.json")
    answer(approver, space, "approve")
    assert space.ok("run")["status"] == "closed" and space.ok("audit")["findings"] == []


def test_nothing_is_signed_from_a_request_file_that_does_not_verify(space, approver):
    def refusal(*trust):
        result = approver.run("gate", "approve", "request.json", "-o", "a.json", "--json", *trust)
        assert not (approver.folder / "a.json").exists()
        return result.code, result.rules

    assert refusal() == (3, {"trust.missing"})
    assert refusal("--trust", "0" * 64) == (1, {"trust.fingerprint"})
    path = approver.folder / "request.json"
    request = json.loads(path.read_text())
    path.write_text(
        json.dumps({**request, "attachments": dict.fromkeys(request["attachments"], "e30=")})
    )
    assert refusal("--trust", space.fingerprint) == (1, {"attachment.bytes"})
    path.write_text(json.dumps({**request, "attachments": {}}))
    assert refusal("--trust", space.fingerprint) == (2, set())


def test_an_edited_answer_or_another_event_is_not_submitted(space, approver):
    approver.ok("gate", "reject", "request.json", "--trust", space.fingerprint, "-o", "a.json")
    path = approver.folder / "a.json"
    file = json.loads(path.read_text())
    leaf = file["leaves"][0]
    flipped = leaf[:-20] + ("A" if leaf[-20] != "A" else "B") + leaf[-19:]
    other = json.loads((approver.folder / "request.json").read_text())["entries"][1]["leaf"]
    for text, code in ((flipped, 1), (other, 2), ("{}", 2)):
        path.write_text(json.dumps({**file, "leaves": [text]}))
        assert space.run("gate", "submit", path).code == code
    assert "gate approve" in space.run("gate", "submit", path.with_name("request.json")).err
    assert types(space)[-1] == "gate.requested"


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    space = small_campaign(tmp_path_factory.mktemp("gated"), **GATED)
    space.ok("key", "grant", "approver")
    for command in (["gate", "request"], ["gate", "approve"], ["run"]):
        space.ok(*command)
    return space


@pytest.fixture
def forger(finished):
    return Forger(finished)


def test_a_forger_who_drops_the_approval(forger):
    assert forger.rules() == set()
    forger.drop(forger.find("gate.approved"))
    assert forger.errors() == {"preflight.approval", "cell.approval"}


@pytest.mark.parametrize("kind", [GateRevoked, GateRejected, KeyRevoked])
def test_a_forger_who_runs_on_after_the_approval_ended(forger, kind):
    approved, last = forger.find("gate.approved"), forger.find("cell.started", nth=1)
    if kind is KeyRevoked:
        forger.add("keys", kind(key=approved.key, reason="", suspect_from=None), before=last)
    else:
        forger.add(approved.stream, kind(reason=""), approved.refs, before=last)
    assert forger.errors() == {"cell.approval"}


def test_a_forger_who_approves_as_the_operator(forger):
    forger.sign_as(forger.find("gate.approved"), "operator")
    assert forger.errors() == {"event.role", "preflight.approval", "cell.approval"}


@pytest.mark.parametrize(
    ("kind", "edit", "rule"),
    [
        ("gate.requested", lambda e: e.data.update(target="sums:other"), "gate.scope"),
        ("gate.requested", lambda e: e.data["probes"][0].update(unit="easy"), "gate.scope"),
        ("gate.requested", lambda e: e.data.update(probes=[]), "gate.evidence"),
        (
            "gate.requested",
            lambda e: e.data["probes"][0]["checkpoints"].__setitem__(0, "0" * 64),
            "gate.evidence",
        ),
        ("gate.approved", lambda e: e.refs.clear(), "gate.request"),
        (
            "gate.approved",
            lambda e: setattr(e, "stream", e.stream[:-64] + "0" * 64),
            "gate.approver",
        ),
        ("gate.approved", lambda e: setattr(e, "type", "gate.revoked"), "gate.order"),
    ],
)
def test_a_forged_request_or_answer(forger, kind, edit, rule):
    edit(forger.find(kind))
    assert rule in forger.errors()
