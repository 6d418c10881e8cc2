"""An owner exports one result, and a stranger who has only the fingerprint checks it."""

import json
import random
import shutil

import pytest

from evalledger.ledger.format.excerpt import WithheldSubtree
from evalledger.ledger.format.merkle import TreeEdge, leaf_hash
from evalledger.ledger.format.seal import Seal
from evalledger.ledger.store.archive import attachment_path
from evalledger.tools.operations.excerpts import LedgerMoved, export_excerpt
from evalledger.tools.operations.ledgers import whole_ledger_catalog
from support.campaigns import write_campaign
from support.excerpts import (
    SECRETS,
    body_of,
    decoded_text,
    interleaved,
    lines_of,
    two_campaigns,
    withhold,
    write_lines,
)
from support.forger import Forger
from support.workspace import Workspace

SAME_FOR_OWNER = ("status", "cells", "arms", "retractions", "timeline")


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    return two_campaigns(tmp_path_factory.mktemp("recorded"))


@pytest.fixture(scope="module")
def exported(recorded, tmp_path_factory):
    space = interleaved(recorded, tmp_path_factory.mktemp("exported"), random.Random(0))
    space.ok("seal", "-o", "before.seal")
    space.ok("export", "secret.zip", "--only", space.secret)
    space.ok("export", "public.zip", "--only", space.public)
    space.ok("export", "public", "--only", space.public)
    return space


@pytest.fixture
def owner(exported, tmp_path):
    space = exported.copy(tmp_path / "owner")
    space.fingerprint, space.public = exported.fingerprint, exported.public
    space.secret = exported.secret
    return space


@pytest.fixture
def excerpt(exported, tmp_path):
    return shutil.copytree(exported.folder / "public", tmp_path / "excerpt")


@pytest.fixture
def stranger(exported, tmp_path):
    """Runs a command with no keys, and with nothing but the fingerprint to trust."""
    space = Workspace(tmp_path / "stranger")
    return lambda *arguments: space.run(*arguments, "--trust", exported.fingerprint)


def findings(result, code):
    assert result.code == code, result.out + result.err
    return result.rules


def test_nothing_of_the_secret_campaign_is_in_the_excerpt_its_report_or_a_receipt(owner):
    owner.ok("report", owner.public, "--ledger", "public.zip", "-o", "report.html")
    owner.ok("receipt", owner.public, "-o", "receipt.json")
    receipt = json.loads((owner.folder / "receipt.json").read_text())
    given = [
        decoded_text(owner.folder / "public.zip"),
        (owner.folder / "report.html").read_text(),
        json.dumps(owner.ok("report", owner.public, "--ledger", "public.zip")),
        json.dumps([body_of(entry["leaf"]) for entry in receipt["entries"]]),
    ]
    with owner.auditing() as audited:
        events = list(audited.events(f"campaign/{owner.secret}", f"cell/{owner.secret}/"))
    digests = {name.partition(":")[2] for event in events for name in event.attachments.values()}
    own = decoded_text(owner.folder / "secret.zip")
    assert all(secret in own for secret in (*SECRETS, *digests))
    for text in given:
        assert "its answer was in the prompt" in text
        assert [secret for secret in (*SECRETS, *digests) if secret in text] == []
    assert "retraction.in_receipt" in owner.run("verify", "receipt.json", "--json").rules


def test_a_stranger_gets_the_owners_figures_without_the_text(owner, stranger):
    said = owner.ok("export", "bare.zip", "--only", owner.public, "--withhold-erasable")
    path = owner.folder / "bare.zip"
    assert "Count to" not in decoded_text(path) and said["withheld"] > 0
    audited = stranger("audit", path, "--json")
    assert audited.json["verdict"] == "passed"
    about_text = [
        f for f in audited.json["findings"] if f["rule"].startswith(("attach", "excerpt"))
    ]
    assert [each["rule"] for each in about_text] == ["excerpt.text_withheld"]
    theirs = stranger("report", owner.public, "--ledger", path, "--json").json
    ours = owner.ok("report", owner.public)
    assert [theirs[key] for key in SAME_FOR_OWNER] == [ours[key] for key in SAME_FOR_OWNER]
    assert theirs["excerpt"]["related"] == {"closed": 1} and theirs["related"] == []
    assert "On the owner's signed word" in " ".join(theirs["standing"])


def test_the_audit_counts_what_is_withheld(excerpt, stranger, exported):
    result = stranger("audit", excerpt, "--json").json
    places, index = [], 0
    for line in lines_of(excerpt):
        if body := body_of(line):
            places.append((index, body["stream"]))
        index += json.loads(line).get("withheld", 1)
    own = [place for place, stream in places if exported.public in stream]
    within = sum(each not in dict(places) for each in range(own[0], own[-1]))
    stated = result["excerpt"]
    assert (stated["subject"], stated["withheld"]) == (exported.public, index - len(places))
    assert stated["withheld_within"] == within > 0
    assert "campaign.one_open" in stated["unchecked"] and result["verdict"] == "passed"


def test_other_commands_read_an_excerpt_or_say_that_they_cannot(excerpt, stranger, owner):
    assert stranger("why", owner.public, "--ledger", excerpt).code == 0
    assert stranger("log", "--ledger", excerpt).code == 0
    verified = stranger("verify", excerpt, owner.folder / "public.zip", "--json")
    assert verified.code == 0
    assert [each["excerpt"]["subject"] for each in verified.json["receipts"]] == [owner.public] * 2
    hidden = owner.ok("log", "--stream", f"campaign/{owner.secret}")[0]["index"]
    assert "withholds event" in stranger("show", hidden, "--ledger", excerpt).err
    for refused in (
        ["export", "whole.zip", "--ledger", excerpt],
        ["export", "again.zip", "--only", owner.public, "--ledger", excerpt],
        ["copy", excerpt, "copy.db"],
        ["receipt", owner.public, "--ledger", excerpt, "-o", "r.json"],
        ["report", owner.public, "--ledger", excerpt, "--at", "5"],
    ):
        result = owner.run(*refused)
        assert result.code == 2 and "excerpt" in result.err


def last_cell(excerpt):
    return [b["stream"] for b in map(body_of, lines_of(excerpt)) if b and "cell/" in b["stream"]][
        -1
    ]


@pytest.mark.parametrize(
    ("hidden", "rule"),
    [
        ("a cell", "campaign.complete"),
        ("cell.aborted", "event.chain"),
        ("gate.revoked", "excerpt.complete"),
        ("gate.approved", "event.refs"),
        ("result.retracted", "excerpt.complete"),
        ("key.revoked", "excerpt.complete"),
    ],
)
def test_an_event_cannot_be_replaced_by_its_hash(excerpt, stranger, exported, hidden, rule):
    cell = last_cell(excerpt) if hidden == "a cell" else None
    withhold(excerpt, lambda body: body["type"] == hidden or body["stream"] == cell)
    found = findings(stranger("audit", excerpt, "--json"), 1)
    assert rule in found and "seal.root" not in found
    assert "arms" not in stranger("report", exported.public, "--ledger", excerpt, "--json").json


def test_without_the_owners_word_the_audit_warns(excerpt, stranger):
    withhold(excerpt, lambda body: body["stream"] == "notices")
    result = stranger("audit", excerpt, "--json")
    assert "excerpt.issued" in findings(result, 0) and result.json["excerpt"]["related"] is None


@pytest.mark.parametrize(
    ("change", "rule"),
    [
        (lambda count, root: (count, "0" * 64), "seal.root"),
        (lambda count, root: (count * 3, root), "excerpt.form"),
        (lambda count, root: (0, root), "excerpt.form"),
        (lambda count, root: (count * 2, root), None),
        (lambda count, root: (2**60, root), "excerpt.form"),
    ],
)
def test_a_withheld_hash_or_count_cannot_be_changed(excerpt, stranger, change, rule):
    lines = lines_of(excerpt)
    numbers = [number for number, line in enumerate(lines) if body_of(line) is None]
    for number in (numbers[0], numbers[-1]):
        count, root = change(*json.loads(lines[number]).values())
        changed = b'{"withheld":%d,"root":"%s"}' % (count, root.encode())
        write_lines(excerpt, [*lines[:number], changed, *lines[number + 1 :]])
        found = findings(stranger("audit", excerpt, "--json"), 1)
        assert rule is None or rule in found


def test_a_ledger_of_any_size_costs_nothing_to_withhold(excerpt, stranger, exported):
    lines, edge = lines_of(excerpt), TreeEdge()
    for line in lines:
        subtree = WithheldSubtree.parse(line, edge.size) or WithheldSubtree(1, leaf_hash(line))
        edge.append(subtree.root, subtree.height)
    while edge.size < 2**52:
        subtree = WithheldSubtree(edge.size & -edge.size, bytes(32))
        edge.append(subtree.root, subtree.height)
        lines.append(bytes(subtree))
    write_lines(excerpt, lines)
    forger = Forger(exported)
    seal = Seal.sign(forger.origin, edge.size, edge.root(), forger.signers[forger.log_key])
    (excerpt / "seal").write_bytes(bytes(seal))
    result = stranger("audit", excerpt, "--json")
    assert "excerpt.issued" in findings(result, 0) and result.json["size"] == 2**52
    for command in (["report", exported.public, "-o", "r.html"], ["why", exported.public], ["log"]):
        assert stranger(*command, "--ledger", excerpt).code == 0


def test_a_kept_seal_is_tied_only_if_the_export_knew_of_it(owner, stranger):
    forger = Forger(owner)
    counts = [json.loads(line).get("withheld", 1) for line in lines_of(owner.folder / "public")]
    size = 1 + next(number for number, count in enumerate(counts) if count > 1)
    with owner.auditing() as audited:
        roots = {"kept": audited.replay.root(size), "other": bytes(32)}
    for name, root in roots.items():
        seal = Seal.sign(forger.origin, size, root, forger.signers[forger.log_key])
        (owner.folder / name).write_bytes(bytes(seal))
    owner.ok("export", "tied.zip", "--only", owner.public, "--since", "kept")

    def against(name, seal):
        return stranger("audit", owner.folder / name, "--since", owner.folder / seal, "--json")

    assert "excerpt.since" in findings(against("public.zip", "kept"), 3)
    assert "kept seal shows" in " ".join(against("tied.zip", "kept").json["standing"])
    assert "seal.since" in findings(against("tied.zip", "other"), 1)
    assert owner.run("export", "no.zip", "--only", owner.public, "--since", "other").code == 1


def test_the_text_of_chosen_cells_is_kept_and_must_then_be_there(owner, stranger, excerpt):
    cell, folder = last_cell(excerpt), owner.folder / "sample"
    with owner.auditing() as audited:
        place = (str(owner.ledger), owner.home, owner.public, folder)
        export_excerpt(audited, *place, withhold=True, keep_text={cell})
        names = [name for event in audited.events(cell) for name in event.attachments.values()]
    kept = {folder / attachment_path(name) for name in names}
    assert set(folder.glob("attachments/hmac-sha256/*")) == kept
    assert "excerpt.text_withheld" in findings(stranger("audit", folder, "--json"), 0)
    kept.pop().unlink()
    assert "attachment.absent" in findings(stranger("audit", folder, "--json"), 3)


def test_text_that_is_not_declared_withheld_is_missed(excerpt, stranger):
    shutil.rmtree(excerpt / "attachments/hmac-sha256")
    assert "attachment.absent" in findings(stranger("audit", excerpt, "--json"), 3)


def test_an_archive_gives_an_excerpt_that_nobody_vouches_for(owner, stranger):
    owner.ok("export", "whole.zip")
    said = owner.run("export", "cut.zip", "--only", owner.public, "--ledger", "whole.zip").out
    assert "nobody signed what is withheld" in said
    result = stranger("audit", owner.folder / "cut.zip", "--json")
    assert "excerpt.issued" in findings(result, 0)
    assert result.json["excerpt"]["subject"] == owner.public


def test_a_refused_export_records_nothing(owner):
    size = owner.ok("audit")["events"]
    assert "exists already" in owner.run("export", "public.zip", "--only", owner.public).err
    assert "there is no id" in owner.run("export", "new.zip", "--only", "nothing").err
    assert owner.ok("audit")["events"] == size


def test_the_export_says_what_it_discloses(owner):
    owner.ok("key", "grant", "approver", "--holder", "the Skunkworks board")
    write_campaign(owner, tasks=3, arena_keys="gated = true")
    owner.ok("gate", "request")
    owner.ok("gate", "approve")
    again = owner.ok("run")["id"]
    said = owner.run("export", "again.zip", "--only", again).out.partition("It discloses:")[2]
    assert f"share its preflight stream: {owner.public}" in said
    assert "names skunkworks in its holder" in said and "left the team" in said
    assert "2 other attempts" in said
    assert owner.ok("audit", "again.zip")["verdict"] == "passed"
    # The later campaign shares that stream too, and the earlier one does not rest on it.
    assert owner.ok("export", "first.zip", "--only", owner.public)["discloses"]["plans"] == []


def test_an_excerpt_is_not_issued_past_an_event_that_it_would_miss(owner):
    place = (str(owner.ledger), owner.home, owner.public, owner.folder / "late.zip")
    with owner.auditing() as audited:
        owner.ok("retract", owner.public, "--reason", "second thoughts")
        with pytest.raises(LedgerMoved):
            export_excerpt(audited, *place)
    assert not place[-1].exists()


def test_unrelated_work_may_go_on_during_an_export(owner, stranger):
    write_campaign(owner, tasks=5, arena_keys="gated = true")
    place = (str(owner.ledger), owner.home, owner.public, owner.folder / "busy.zip")
    with owner.auditing() as audited:
        owner.ok("gate", "request")
        export_excerpt(audited, *place)
    assert "excerpt.issued" not in findings(stranger("audit", place[-1], "--json"), 0)
    assert owner.ok("audit")["verdict"] == "passed"


def without_head(word):
    def lie(contents, _):
        contents["heads"] = {name: h for name, h in contents["heads"].items() if word not in name}

    return lie


LIES = {
    "a cell": (without_head("cell/"), "newest event of cell/"),
    "a gate answer": (without_head("gate/"), "newest event of gate/"),
    "a retraction": (lambda contents, _: contents["notices"].clear(), "leaves out the notices"),
    "related work": (lambda _, data: data["related"].clear(), "counts 0 related"),
    "its status": (lambda _, data: data.update(status="open"), "calls it open"),
    "its subject": (lambda _, data: data.update(subject="none"), "held no campaign"),
}


@pytest.mark.parametrize("name", LIES)
def test_a_full_audit_names_what_an_issued_excerpt_understates(exported, name):
    lie, words = LIES[name]
    forger = Forger(exported, catalog=whole_ledger_catalog())
    issued = forger.find("excerpt.issued", nth=-1)
    assert forger.errors() == set()
    contents = forger.read(issued, "contents")
    lie(contents, issued.data)
    forger.attach(issued, "contents", contents)
    [finding] = [each for each in forger.audit().findings if each.fails]
    assert finding.rule.id == "excerpt.understated" and words in finding.message


def test_an_issued_excerpt_needs_its_contents_and_the_newest_keys(exported):
    forger = Forger(exported)
    issued = forger.find("excerpt.issued", nth=-1)
    contents = forger.read(issued, "contents")
    contents["heads"]["keys"] = forger.fingerprint
    forger.attach(issued, "contents", contents)
    assert forger.errors() == {"excerpt.contents"}
    issued.attachments.clear()
    assert forger.errors() == {"excerpt.contents"}


def test_later_work_and_erasure_do_not_make_an_honest_excerpt_look_false(owner):
    owner.ok("retract", owner.secret, "--reason", "all of it")
    for campaign in (owner.secret, owner.public):
        owner.ok("erase", campaign, "--reason", "retention")
        assert owner.ok("audit")["verdict"] == "passed"
    counts = owner.ok("export", "late.zip", "--only", owner.public)["excerpt"]["related"]
    assert sum(counts.values()) == len(owner.ok("report", owner.public)["related"])
    assert "attachment.erased" in owner.run("audit", "late.zip", "--json").rules
    assert owner.ok("audit")["verdict"] == "passed"


@pytest.mark.parametrize("seed", range(1, 5))
def test_an_excerpt_of_any_interleaving_has_the_root_and_the_findings(recorded, tmp_path, seed):
    space = interleaved(recorded, tmp_path, random.Random(seed))
    subject = (space.public, space.secret)[seed % 2]
    space.ok("export", "cut.zip", "--only", subject)
    part, whole = (space.ok("report", subject, "--ledger", x) for x in ("cut.zip", space.ledger))
    assert (part["size"], part["root"]) == (whole["size"], whole["root"])
    unchecked = part["excerpt"]["unchecked"]
    due = [each for each in whole["findings"] if each["rule"] not in unchecked]
    assert [each for each in part["findings"] if each["rule"] not in unchecked] == due
    assert [part[key] for key in SAME_FOR_OWNER] == [whole[key] for key in SAME_FOR_OWNER]


def test_the_first_release_finds_nothing_wrong_in_what_is_new(owner, first_release):
    owner.ok("receipt", owner.public, "-o", "receipt.json")
    assert first_release.audit(owner, code=3)["verdict"] == "inconclusive"
    assert first_release.run(owner, "audit", "public.zip").code == 2
    assert "upgrade evalledger" in first_release.run(owner, "verify", "receipt.json").err
