"""Excerpts of every kind of subject, of what release 0.1.0 recorded, and with anchors."""

import json

import pytest

from evalledger.ledger.store import zip_limits
from support.campaigns import small_campaign, write_campaign
from support.cautions import live
from support.excerpts import decoded_text, write_secret_campaign
from support.manual import follow
from support.shared import ROOT, data
from support.systems import small_comparison, write_comparison
from support.workspace import Workspace

RELEASED = ROOT / "tests/released/0.1.0"
OF_THE_WHOLE_LEDGER = {"size", "root", "events", "standing", "related", "findings", "cautions"}


def fingerprint_of_release():
    return json.loads((RELEASED / "expected/audit.json").read_text())["fingerprint"]


def figures(report):
    own = {k: v for k, v in report.items() if k not in {*OF_THE_WHOLE_LEDGER, "excerpt"}}
    # An excerpt says less about retractions than a whole ledger can, and has cautions of its own.
    return own | {"summary": report["summary"]["finding"].partition(" Read the ")[0]}


@pytest.mark.parametrize(
    "subject",
    ["sums-f30e", "refunds", "search", "trials", "play"],
)
def test_what_the_first_release_recorded_can_be_cut(tmp_path, subject):
    space = Workspace(tmp_path)
    fingerprint = fingerprint_of_release()
    whole = ("--ledger", RELEASED / "archive.zip", "--trust", fingerprint)
    assert space.ok("export", "cut.zip", "--only", subject, *whole)["discloses"]["work"] == []
    part = space.ok("report", subject, "--ledger", "cut.zip", "--trust", fingerprint)
    assert figures(part) == figures(space.ok("report", subject, *whole))


def test_a_selectors_test_brings_its_whole_lineage(tmp_path):
    space = Workspace(tmp_path)
    whole = ("--ledger", RELEASED / "archive.zip", "--trust", fingerprint_of_release())
    said = space.ok("export", "cut.zip", "--only", "helpdesk-selector", *whole)
    stages = [f"ridge_t_learner.v1/{each}-1" for each in ("fit", "cal", "frozen")]
    assert said["discloses"]["work"] == ["helpdesk-discovery-b40e70d6102b", "disc-1", *stages]
    assert space.ok("audit", "cut.zip", *whole[2:])["verdict"] == "passed"


def test_a_comparison_of_systems_is_cut_from_beside_another(tmp_path):
    space = small_comparison(tmp_path, tasks=2, criteria="", evaluation_keys="gated = true")
    space.ok("key", "grant", "approver", "--holder", "compliance")
    space.ok("gate", "request")
    space.ok("gate", "approve")
    secret = space.ok("run")["id"]
    write_comparison(space, tasks=3, criteria="")
    public = space.ok("run")["id"]
    for subject, other in ((public, secret), (secret, public)):
        said = space.ok("export", f"{subject}.zip", "--only", subject, "--withhold-erasable")
        assert said["discloses"]["plans"] == said["discloses"]["work"] == []
        assert other[-12:] not in decoded_text(space.folder / f"{subject}.zip")
        part = space.ok("report", subject, "--ledger", f"{subject}.zip")
        assert part["systems"] == space.ok("report", subject)["systems"]
        assert part["excerpt"]["related"] == {"closed": 1}
    assert space.ok("audit")["verdict"] == "passed"


def test_a_superseded_run_says_so_without_naming_its_successor(space):
    original = data("evals", "inspect-mockllm/errors_dropped.json")
    first = space.ok("import", original)["id"]
    log = json.loads(original.read_text("utf-8"))
    log["samples"][0]["scores"]["includes"]["value"] = "I"
    (space.folder / "edited.json").write_text(json.dumps(log))
    second = space.ok("import", "edited.json")["id"]
    space.ok("export", "first.zip", "--only", first)
    assert second not in decoded_text(space.folder / "first.zip")
    assert space.ok("report", first, "--ledger", "first.zip")["status"] == "superseded"
    assert space.ok("export", "second.zip", "--only", second)["discloses"]["work"] == [first]
    assert space.ok("audit", "second.zip")["verdict"] == "passed"


def test_anchors_count_in_an_excerpt(tmp_path, outside):
    space = outside.serve(small_campaign(tmp_path, tasks=2))
    public = space.ok("run")["id"]
    write_secret_campaign(space)
    space.ok("run")
    space.ok("seal", "--anchor")
    space.ok("export", "cut.zip", "--only", public)
    part, whole = (space.ok("audit", each, *outside.options) for each in ("cut.zip", space.ledger))
    assert part["anchors"] == whole["anchors"] != []
    assert part["anchored_plans"] == whole["anchored_plans"][:1]
    assert not [each for each in part["findings"] if each["rule"].startswith("anchor.")]
    assert "skunkworks" not in decoded_text(space.folder / "cut.zip")


def test_the_page_works_as_written(tmp_path):
    space = small_campaign(tmp_path, tasks=2)
    space.env |= {"CAMPAIGN": space.ok("run")["id"], "FINGERPRINT": space.fingerprint}
    printed = follow("docs/evidence.md", space)
    assert "It discloses:" in printed and "On the owner's signed word" in printed


def test_an_operator_vouches_for_a_campaign_that_the_first_release_ran(tmp_path, first_release):
    space = Workspace(tmp_path / "owner")
    fingerprint = first_release.ok(space, "init")["fingerprint"]
    first_release.ok(write_campaign(space, tasks=2), "run")
    space.ok("export", "e.zip", "--only", "sums", "--withhold-erasable")
    stranger, wanted = Workspace(tmp_path / "stranger"), tmp_path / "wanted.toml"
    wanted.write_text("unretracted = true\nmax_related = 0\nmax_missing = 0")
    options = ("--trust", fingerprint, "--require", wanted, "--claim", "score,clarify=1.0")
    stranger.ok("verify", space.folder / "e.zip", *options)
    assert space.ok("audit", "--strict")["findings"] == []


def test_a_zip_cannot_make_the_audit_recompute_excerpts_without_end(space, monkeypatch):
    run = live(space, [1, 0])
    space.ok("export", "e.zip", "--only", run)
    monkeypatch.setattr(zip_limits, "_MOST_REVISITS", 2)
    monkeypatch.setattr(zip_limits, "_SPARE_REVISITS", 0)
    space.ok("export", "few.zip")
    space.ok("audit", "--ledger", "few.zip")
    for number in range(3):
        space.ok("export", f"{number}.zip", "--only", run)
    space.ok("export", "many")
    space.ok("export", "many.zip")
    assert "so many excerpts" in space.ok("audit", "--ledger", "many.zip", code=2)["error"]
    space.ok("audit", "--ledger", "many")
