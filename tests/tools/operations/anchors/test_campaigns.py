"""Results are said to follow the plan only where the reader's own anchors show it."""

import shutil

import pytest

from evalledger.ledger.anchors.recorded import ANCHORS
from evalledger.ledger.format.seal import Seal
from evalledger.tools.operations.ledgers import grant_new_key
from support.anchors import Cosigner, answering
from support.forger import Forger
from support.workspace import Workspace


def example(folder, outside):
    space = outside.serve(Workspace(folder).init("--example"))
    plan = space.folder / "campaign.toml"
    plan.write_text(plan.read_text().replace("tasks = 60", "tasks = 4"))
    return space


def counts(result):
    return [(each["started_after"], each["started"]) for each in result["anchored_plans"]]


def cited(space):
    with space.auditing() as audited:
        starts = [each for each in audited.events("cell/") if each.fact.TYPE == "cell.started"]
        anchors = [each.id for each in audited.context.state(ANCHORS, "notices")]
    return [each.refs.get("anchor") for each in starts], anchors


@pytest.fixture
def owner(tmp_path, outside):
    return example(tmp_path / "owner", outside)


@pytest.fixture(scope="module")
def finished(tmp_path_factory, outside):
    space = example(tmp_path_factory.mktemp("finished"), outside)
    assert space.ok("run", "--shard", "0/2")["anchors"] == space.ok("run")["anchors"]
    return space


def test_the_plan_is_anchored_once_and_every_start_cites_that(finished):
    citations, anchors = cited(finished)
    assert (len(anchors), citations) == (1, [anchors] * 4)


def test_only_the_readers_own_policy_or_root_supports_the_claim(finished, outside, tmp_path):
    for options in (outside.options[:2], outside.options[2:]):
        assert counts(finished.ok("audit", *options)) == [(4, 4)]
        assert finished.ok("report", "help", *options)["anchored_plan"]["started_after"] == 4
        for command in (["audit"], ["report", "help"]):
            assert (
                "every one began, with all results signed" in finished.run(*command, *options).out
            )

    (tmp_path / "p").write_text(
        f"{Cosigner('witness.example').policy_line}\nquorum witness.example"
    )
    for options, code in [([], 0), (["--policy", tmp_path / "p"], 3)]:
        assert counts(finished.ok("audit", *options, code=code)) == []
        assert finished.ok("report", "help", *options, code=code)["anchored_plan"] is None
        assert "saw a seal" not in finished.run("audit", *options).out


def test_a_cells_receipt_carries_the_plans_anchor(finished, outside, tmp_path):
    with finished.auditing() as audited:
        cell = next(iter(audited.replay.streams_under("cell/")))
    finished.ok("receipt", cell, "-o", tmp_path / "receipt.json")
    verify = ["verify", "receipt.json", "--trust", finished.fingerprint, *outside.options]
    result = Workspace(tmp_path).ok(*verify)
    assert sorted(each["kind"] for each in result["anchors"]) == ["timestamp", "witnesses"]


def test_an_anchor_that_was_away_loses_no_event_and_earns_no_claim(owner, outside):
    owner.ok("seal", "--anchor")  # From before the plan, so it says nothing of the plan.
    with answering(lambda _: (503, b"")) as away:
        owner.ok("anchor", "set", "--tsa", away, *outside.options[2:])
        first = owner.ok("run", "--shard", "0/2")
    assert "anchor.obtained" in {each["rule"] for each in first["findings"]}
    assert (first["anchors"], counts(owner.ok("audit", *outside.options))) == ([], [])

    second = outside.serve(owner).ok("run")
    assert (second["status"], second["completed_now"]) == ("closed", 2)
    assert counts(owner.ok("audit", *outside.options)) == [(2, 4)]
    assert "only 2 began" in owner.run("report", "help", *outside.options).out


def test_anchoring_afterwards_does_not_put_the_plan_first(owner, outside):
    owner.ok("anchor", "clear")
    owner.ok("run")
    outside.serve(owner).ok("seal", "--anchor")
    assert counts(owner.ok("audit", *outside.options, "--strict")) == [(0, 4)]


def test_a_required_anchor_holds_the_cells_back(owner, outside):
    with answering(lambda _: (503, b"")) as away:
        owner.ok("anchor", "set", "--required", "--tsa", away, *outside.options[2:])
        assert "must be anchored first" in owner.ok("run", code=1)["error"]
    assert cited(owner) == ([], [])
    outside.serve(owner).ok("run")
    assert counts(owner.ok("audit", *outside.options)) == [(4, 4)]


def test_a_runner_without_settings_cites_the_operators_anchor(owner, tmp_path):
    anchors = owner.ok("run", "--shard", "0/2")["anchors"]
    shutil.rmtree(owner.home.folder / "anchors")
    assert owner.ok("run")["anchors"] == anchors


def test_no_cell_runs_on_a_history_that_the_witness_refuses(owner, tmp_path):
    restored = owner.copy(tmp_path / "restored")
    with owner.writing() as writer:
        grant_new_key(writer, owner.home, "approver", "someone")
    owner.ok("seal", "--anchor")
    assert "refused the seal" in restored.ok("run", code=1)["error"]
    assert cited(restored) == ([], [])


def test_a_start_cannot_cite_something_else_as_its_anchor(finished):
    forger = Forger(finished)
    start = forger.find("cell.started")
    assert "cell.anchor" not in forger.errors()
    start.refs["anchor"] = start.refs["registration"]
    assert "cell.anchor" in forger.errors()

    forger = Forger(finished)
    forger.find("anchor.recorded").data["size"] = 3
    assert "cell.anchor" in forger.errors()


def resealed(forger):
    """Return the anchor and a seal for it, both fitted to the forger's own history."""
    event = forger.find("anchor.recorded")
    size = event.data["size"]
    root = forger.audit().replay.root(size)
    seal = Seal.sign(forger.origin, size, root, forger.signers[forger.log_key])
    event.data["root"] = root.hex()
    forger.attach(event, "seal", bytes(seal) + Cosigner("friend").line(seal))
    return event, seal


def test_a_timestamp_slipped_in_later_shows_no_order(finished, outside, tmp_path):
    """The owner records a worthless anchor, and has the same seal stamped after the results."""
    forger = Forger(finished)
    event, seal = resealed(forger)
    del event.attachments["timestamp1"]
    archive = forger.write(tmp_path / "archive")
    (archive / "anchors").mkdir()
    (archive / "anchors" / "late.tsr").write_bytes(outside.authority.stamp(seal.note.text))
    result = finished.ok("audit", archive, *outside.options[2:])
    assert ([each["size"] for each in result["anchors"]], counts(result)) == ([seal.size], [])


def test_a_start_signed_before_the_anchor_gains_nothing_by_standing_after_it(
    finished, outside, tmp_path
):
    forger = Forger(finished)
    event, seal = resealed(forger)
    forger.attach(event, "timestamp1", outside.authority.stamp(seal.note.text))
    start = forger.find("cell.started")
    del start.refs["anchor"]
    start.override["seen"] = {"size": seal.size, "root": seal.root.hex()}
    archive = forger.write(tmp_path / "archive")
    assert counts(finished.ok("audit", archive, *outside.options[2:])) == [(3, 4)]
