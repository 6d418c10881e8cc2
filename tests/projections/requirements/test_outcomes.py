"""Each requirement is met by evidence that shows it, and by nothing less."""

import re

import pytest

from evalledger.ledger.audit.run import Trust
from evalledger.ledger.format.signing import Signer
from evalledger.projections.requirements.apply import apply_to_excerpt
from evalledger.projections.requirements.models import Requirements
from evalledger.tools.operations.ledgers import auditing_excerpt
from support.anchors import Cosigner
from support.campaigns import write_campaign
from support.cautions import live
from support.excerpts import withhold
from support.requirements import FAIL_ONCE, approved_comparison, excerpt, figure, outcome, receipt
from support.systems import CRITERION, NEW, write_comparison
from support.workspace import Workspace

REVIEWER = Signer.generate().public
ALL = {
    "replayed": "replayed = true",
    "approved": "approved = true",
    "criteria_met": "criteria_met = true",
    "unretracted": "unretracted = true",
    "max_missing": "max_missing = 0",
    "max_retried": "max_retried = 0.125",
    "max_related": "max_related = 0",
    "figures": figure("old", 0.5),
}


@pytest.fixture(scope="module")
def honest(tmp_path_factory):
    """Eight cells, one of them retried, with each kind of evidence made of them."""
    space = approved_comparison(tmp_path_factory.mktemp("honest"), solve=FAIL_ONCE)
    excerpt(space, space.id)
    space.ok("export", "whole.zip")
    excerpt(space, space.id, "unvouched.zip", "--ledger", "whole.zip")
    space.ok("export", "unvouched", "--only", space.id, "--ledger", "whole.zip")
    cell = space.ok("log", "--type", "output.graded")[0]["stream"]
    space.ok("receipt", cell, "-o", "cell.json", "--attachments")
    space.ok("receipt", f"cell/{space.id}/", "-o", "cells.json")
    space.ok("receipt", space.id, "-o", "close.json", "--attachments")
    space.ok("receipt", space.id, "-o", "bare.json")
    space.ok("receipt", "keys", "-o", "keys.json")
    return space


def met_by(space, *command):
    (space.folder / "all.toml").write_text("\n".join(ALL.values()))
    found = space.run(*command, "--require", "all.toml", "--json").json["requirements"]
    assert [each["name"] for each in found] == list(ALL)
    assert {each["outcome"] for each in found} <= {"met", "unknown"}, found
    return {each["name"] for each in found if each["outcome"] == "met"}


@pytest.mark.parametrize(
    ("file", "shown"),
    [
        ("e.zip", set(ALL)),
        ("unvouched", set(ALL) - {"unretracted", "max_related"}),
        ("unvouched.zip", set()),  # Its text is withheld on nobody's word, so it is inconclusive.
        ("close.json", {"criteria_met", "max_missing", "figures"}),
        ("bare.json", {"criteria_met", "max_missing"}),
        ("cells.json", {"approved", "max_missing", "max_retried"}),
        ("cell.json", set()),
        ("keys.json", set()),
    ],
)
def test_each_kind_of_evidence_meets_just_what_it_shows(honest, file, shown):
    assert met_by(honest, "verify", file) == shown


def test_a_ledger_meets_all_but_not_as_of_an_earlier_size(honest):
    assert met_by(honest, "report", honest.id) == set(ALL)
    size = honest.ok("audit")["size"]
    earlier = met_by(honest, "report", honest.id, "--at", size - 1)
    assert earlier == set(ALL) - {"unretracted", "max_related", "approved"}


def test_nothing_is_met_without_the_fingerprint_or_with_another(honest, tmp_path):
    stranger, file = Workspace(tmp_path), honest.folder / "e.zip"
    assert met_by(stranger, "verify", file) == set()
    assert met_by(stranger, "verify", file, "--trust", "0" * 64) == set()
    assert met_by(stranger, "verify", file, "--trust", honest.fingerprint) == set(ALL)


def test_nothing_is_met_once_a_failed_attempt_is_hidden(honest, tmp_path):
    space = honest.copy(tmp_path)
    withhold(space.folder / "unvouched", lambda body: body["type"] == "cell.aborted")
    assert met_by(space, "verify", "unvouched") == set()
    assert "failed its checks" in outcome(space, "replayed = true", "verify", "unvouched", code=1)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("max_retried = 0.12", "not_met: 1 of 8 planned cells were tried again"),
        ("anchored_first = true", "not_met: a start cites no anchor"),
        (figure("old", 0.51), "not_met: .* the estimate is 0.5$"),
        (figure("old", 0.5, more=""), "not_met: .* the lower end of the 95% interval"),
        (figure(NEW, 0.5, more='against = "old"\non = "estimate"'), "met: "),
        (figure("old", 1, "latency"), "met: .* is 1.5$"),
        (figure("old", 1, "latency", ""), "unknown: .* 10 groups"),
        (figure("olld", 0), "unknown: .*did you mean 'old'"),
        pytest.param(f'reviewers = ["{REVIEWER}"]', "not_met: no review", id="reviewers"),
    ],
)
def test_limits_and_marks_are_the_reviewers_own(honest, text, said):
    assert re.match(said, outcome(honest, text, "verify", "e.zip"))


def test_only_a_named_reviewers_review_counts(honest):
    wanted = Requirements(reviewers=[str(REVIEWER)])
    with auditing_excerpt(honest.folder / "e.zip", Trust([honest.fingerprint])) as audited:
        for key, due in ((REVIEWER, "met"), (Signer.generate().public, "not_met")):
            assert [each.outcome for each in apply_to_excerpt(wanted, audited, [key])] == [due]
    text = f'reviewers = ["{REVIEWER}"]'
    assert outcome(honest, text, "verify", "close.json").startswith("unknown")


def test_a_withdrawal_a_retraction_and_a_second_attempt_each_show(honest, tmp_path):
    space = honest.copy(tmp_path)
    space.ok("gate", "revoke", "--reason", "wrong data")
    space.ok("retract", honest.id, "--task", "t00", "--reason", "leaked")
    write_comparison(space, keys="trials = 2").ok("run")
    commands = [("verify", excerpt(space, honest.id)), ("report", honest.id)]
    for command in [*commands, ("verify", receipt(space, honest.id))]:
        assert "not_met: compliance revoked" in outcome(space, "approved = true", *command)
        assert re.match("not_met: .*leaked", outcome(space, "unretracted = true", *command))
        assert re.match("met: .*leaked", outcome(space, "criteria_met = true", *command))
    for command in commands:
        assert outcome(space, "max_related = 0", *command).startswith("not_met: the ledger holds 1")
        assert outcome(space, "max_related = 1", *command).startswith("met")


@pytest.mark.parametrize("holder", ["ana", " Ana."])
def test_an_approver_who_also_ran_it_does_not_count(tmp_path, holder):
    space = approved_comparison(tmp_path, holder, tasks=2)
    for file in (excerpt(space, space.id), receipt(space, space.id)):
        assert "not_met" in (said := outcome(space, "approved = true", "verify", file))
        assert "also signed its plan or its results" in said


def test_an_outsiders_approval_after_the_run_or_under_a_stolen_key_does_not_count(honest, tmp_path):
    late = approved_comparison(tmp_path / "late", "ana", tasks=2)
    key = late.ok("key", "grant", "approver", "--holder", "compliance")["key"]
    late.ok("gate", "approve", "--key", key)
    assert "not_met: compliance approved it only after" in outcome(
        late, "approved = true", "report", late.id
    )
    stolen = honest.copy(tmp_path / "stolen")
    key = stolen.ok("log", "--type", "gate.approved")[0]["key"]
    stolen.ok("key", "revoke", key, "--reason", "stolen", "--suspect-from", "0")
    assert re.match("not_met: .* suspect", outcome(stolen, "approved = true", "report", honest.id))


def test_lost_cells_count_at_their_worst(space):
    solve = f"if task.id == 't01' and system.name == {NEW!r}: raise OSError()"
    criteria = CRITERION.replace("0.5", "0.3")
    write_comparison(space, solve=solve, keys="max_attempts = 1", criteria=criteria).run("run")
    for file in (excerpt(space, "quiz"), receipt(space, "quiz", "--attachments")):
        assert outcome(space, "max_missing = 0.1", "verify", file).startswith("not_met: 1 of 8")
        assert outcome(space, "criteria_met = true", "verify", file).startswith("not_met")
        assert not outcome(space, figure(NEW, 0.9), "verify", file).startswith("met")
    assert outcome(space, "approved = true", "verify", "e.zip") == "not_met: nobody approved it"


def test_an_open_campaign_meets_nothing_that_its_other_cells_could_undo(space):
    space.ok("key", "grant", "approver", "--holder", "compliance")
    write_comparison(space, evaluation_keys="gated = true").ok("gate", "request")
    space.ok("gate", "approve")
    space.run("run", "--shard", "0/2")
    shown = met_by(space, "verify", excerpt(space, "quiz"))
    assert shown == {"replayed", "unretracted", "max_related"}
    space.ok("abandon", "quiz", "--reason", "it looked bad")
    assert outcome(space, "max_missing = 0", "verify", excerpt(space, "quiz")).startswith("not_met")
    assert outcome(space, "max_retried = 0", "verify", "e.zip").startswith("unknown")


def test_only_an_anchor_that_the_starts_cite_and_the_reviewer_named_counts(
    space, outside, tmp_path
):
    text, named = "anchored_first = true", outside.options
    write_campaign(outside.serve(space), tasks=2).ok("run")
    run = live(space, [1, 0])
    for file in (excerpt(space, "sums"), excerpt(space, run, "run.zip")):
        assert outcome(space, text, "verify", file, *named).startswith("met: every")
        assert outcome(space, text, "verify", file).startswith("unknown")
    policy = tmp_path / "policy"
    policy.write_text(f"{Cosigner('witness.example').policy_line}\nquorum witness.example")
    assert outcome(space, text, "verify", "e.zip", "--policy", policy).startswith("unknown")
    cell = space.ok("log", "--type", "cell.completed")[0]["stream"]
    assert "1 of 2 cells" in outcome(space, text, "verify", receipt(space, cell), *named)


def test_an_anchor_after_the_results_does_not_count(space, outside):
    write_campaign(space, tasks=2).ok("run")
    outside.serve(space).ok("seal", "--anchor")
    command = ("verify", excerpt(space, "sums"), *outside.options)
    assert outcome(space, "anchored_first = true", *command).startswith("not_met")


def test_the_owners_own_authority_first_and_the_reviewers_later_does_not_count(space, outside):
    """The starts cite a timestamp, and only a later anchor has the witness that is named."""
    space.ok("anchor", "set", *outside.options[2:], "--tsa", outside.tsa_url)
    write_campaign(space, tasks=2).ok("run")
    outside.serve(space).ok("seal", "--anchor")
    command = ("verify", excerpt(space, "sums"), *outside.options[:2])
    assert "cites no anchor that counts" in outcome(space, "anchored_first = true", *command)


def test_a_paired_campaign_without_criteria_has_figures(space):
    write_campaign(space).ok("run")
    command = ("verify", excerpt(space, "sums"))
    gain = 'against = "no_op"\non = "estimate"'
    for mark, due in ((0.5, "met"), (0.51, "not_met")):
        text = figure("clarify", mark, "valid_success", gain)
        assert outcome(space, text, *command).startswith(due)
    assert outcome(space, figure("curate", 0.25, "success"), *command).startswith("met")
    assert outcome(space, figure("curate", 0, "speed"), *command).startswith("unknown")
    assert outcome(space, "criteria_met = true", *command) == "not_met: its plan has no criteria"


def test_a_run_is_held_to_its_plan(space):
    rows = "task,score\n" + "".join(f"t{n},{int(n < 3)}\n" for n in range(4))
    (space.folder / "a.csv").write_text(rows)
    run = space.run("import", "a.csv", "--json").json["id"]
    assert "states no plan" in outcome(space, "max_missing = 1", "report", run)
    later = space.run("import", "a.csv", "--tasks", "5", "--json").json["id"]
    assert outcome(space, "unretracted = true", "verify", excerpt(space, run)).startswith("not_met")
    for file in (excerpt(space, later), receipt(space, later)):
        for text, due in [
            ("max_missing = 0.2", "met"),
            ("max_missing = 0.1", "not_met"),
            ("max_retried = 1", "unknown"),
            ("anchored_first = true", "not_met"),
            ("approved = true", "not_met"),
            (figure("a", 0.6, "score"), "met"),
            (figure("a", 0.75, "score"), "not_met"),
            (figure("other", 0, "score"), "unknown"),
        ]:
            assert outcome(space, text, "verify", file).startswith(due), text
    retried = live(space, [1, 1], retried=[0])
    assert outcome(space, "max_retried = 0.4", "report", retried).startswith("not_met: 1 of 2")
