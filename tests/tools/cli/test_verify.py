"""``verify`` as a reviewer uses it: its first sentence, claims, many files, and bad input."""

import re
import tomllib
from xml.etree.ElementTree import parse

import pytest

from evalledger.projections.requirements.models import Requirements
from support.campaigns import write_campaign
from support.cautions import live
from support.manual import blocks, follow
from support.requirements import approved_comparison, excerpt, receipt
from support.systems import NEW
from support.workspace import Workspace


@pytest.fixture(scope="module")
def owner(tmp_path_factory):
    space = approved_comparison(tmp_path_factory.mktemp("owner"))
    excerpt(space, space.id, "result.zip")
    space.ok("receipt", space.id, "-o", "close.json", "--attachments")
    space.ok("receipt", space.id, "-o", "bare.json")
    space.ok("receipt", "keys", "-o", "keys.json")
    return space


def test_it_opens_with_what_is_vouched_for(owner, tmp_path):
    said = (
        f"the campaign {owner.id} (closed), with mean accuracy old 0.500, {NEW} 1.000 over 8 of 8 "
        "cells; criteria met: 1 of 1; approved by compliance.\n"
    )
    assert owner.run("verify", "result.zip").out.startswith(f"This excerpt vouches for {said}")
    assert owner.run("verify", "close.json").out.startswith(f"This receipt vouches for {said}")
    assert owner.run("verify", "keys.json").out.startswith("This receipt holds no result")
    assert (
        "vouches for the" not in Workspace(tmp_path).run("verify", owner.folder / "bare.json").out
    )
    failed = owner.run("verify", "result.zip", "--trust", "0" * 64).out
    assert failed.startswith("This excerpt vouches for nothing") and "0.500" not in failed


@pytest.mark.parametrize(
    ("claim", "code"),
    [
        ("accuracy,old=0.50", 0),
        ("Accuracy, old = 50", 0),
        (f"accuracy,{NEW}=100%", 0),
        ("accuracy,old=0.51", 1),
        ("accuracy=0.5", 2),
        ("accuracy,nobody=0.5", 2),
        ("accuracy,old=half", 2),
        ("0.5", 2),
    ],
)
def test_a_claim_is_held_to_the_digits_that_were_printed(owner, claim, code):
    for command in (("verify", "result.zip"), ("verify", "close.json"), ("report", "quiz")):
        result = owner.run(*command, "--claim", claim, "--json")
        assert result.code == code, result.out
        assert ("claim.mismatch" in result.rules) == (code == 1)


def test_a_claim_that_the_evidence_cannot_show_is_inconclusive(owner):
    for file in ("keys.json", "bare.json"):
        result = owner.run("verify", file, "--claim", "accuracy,old=0.5", "--json")
        assert (result.code, result.rules) == (3, {"claim.not_recomputable"})
    owner.ok("verify", "result.zip", "--claim", "latency,old=1.5")
    owner.ok("verify", "result.zip", "--claim", "latency,old=150", code=1)


def test_claims_on_a_paired_campaign_and_on_a_run(space):
    write_campaign(space).ok("run")
    claims = ["--claim", "valid_success,curate=0.25", "--claim", "score,clarify,test=1"]
    space.ok("verify", excerpt(space, "sums"), *claims, "--claim", "effect,curate=-25")
    space.ok("verify", receipt(space, "sums"), *claims)
    file = excerpt(space, live(space, [1, 0, 1, 1]))
    assert space.ok("verify", file, "--claim", "mean=75%")["claims"][0]["recomputed"] == 0.75
    space.ok("verify", file, "--claim", "mean=76%", code=1)


def test_many_files_end_with_a_line_for_each_that_falls_short(owner):
    (owner.folder / "req.toml").write_text("replayed = true\nmax_missing = 0")
    (owner.folder / "cut.zip").write_bytes((owner.folder / "result.zip").read_bytes()[:900])
    options = ("--require", "req.toml", "--junit", "out.xml")
    result = owner.run("verify", "result.zip", "close.json", "cut.zip", *options)
    tally, first, second = result.out.splitlines()[-3:]
    assert result.code == 1 and tally.startswith("2 of 3 files passed, and 1 met every")
    assert first.startswith("close.json: replayed is unknown")
    assert second.startswith("cut.zip: failed [evidence.readable]")
    suites = parse(owner.folder / "out.xml").getroot()
    assert [each.get("errors") for each in suites] == ["0", "1", "0"]
    assert suites[2].get("failures") != "0"
    assert suites[1].find("testcase[@name='replayed']/error") is not None

    both = owner.ok("verify", "result.zip", "close.json", *options, code=3)
    assert both["verdict"] == "passed" and "requirements" not in both
    assert [each["requirements"][0]["outcome"] for each in both["receipts"]] == ["met", "unknown"]
    (owner.folder / "req.toml").write_text("replayed = true\nanchored_first = true")
    owner.ok("verify", "result.zip", "close.json", *options, code=4)
    assert "2 of 2 excerpts passed" in owner.run("verify", "result.zip", "result.zip").out


def test_a_report_holds_its_requirements_in_every_form(owner):
    (owner.folder / "req.toml").write_text("anchored_first = true")
    outputs = [each for name in ("r.html", "r.md", "r.xml", "r.json") for each in ("-o", name)]
    owner.ok("report", "quiz", "--require", "req.toml", *outputs, code=4)
    for name in outputs[1::2]:
        assert "a start cites no anchor" in (owner.folder / name).read_text()
    assert "name the work" in owner.run("report", "--require", "req.toml").err


def test_the_starter_names_every_key_and_is_not_overwritten(owner):
    owner.ok("requirements", "new")
    text = (owner.folder / "requirements.toml").read_text()
    whole = tomllib.loads(re.sub(r"(?m)^# (?=\w+ = |\[\[)", "", text))
    assert whole.keys() == Requirements.model_fields.keys()
    owner.ok("verify", "result.zip", "--require", "requirements.toml")
    owner.ok("requirements", "new", code=2)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_gives_the_same(owner, encoding):
    (owner.folder / "req.toml").write_bytes("# é\r\nanchored_first = true\r\n".encode(encoding))
    owner.ok("verify", "result.zip", "--require", "req.toml", code=4)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("aproved = true", "did you mean approved"),
        ('approved = "yes"', "approved: should be a valid boolean"),
        ("approved = True", "line 1"),
        ("approved = tr", "not valid TOML"),
        ("max_missing = 2", "0.02 for 2%"),
        ("max_missing = nan", "max_missing"),
        ('max_missing = "2%"', "max_missing"),
        ("max_missing = true", "max_missing"),
        ("max_related = -1", "max_related"),
        ("reviewers = []", "reviewers"),
        ('reviewers = ["ana"]', "a public key is written"),
        ('[[figures]]\nmetric = "a"\nsystem = "b"', "at_least or at_most"),
        ('[[figures]]\nmetric = "a"\nsystem = "b"\nat_most = 1\napproved = true', "top level"),
        ("[figures]", "should be a list"),
        pytest.param("a = " + "[" * 9999, "nested too deeply", id="deep"),
        pytest.param("#" * (5 << 20), "req.toml", id="large"),
    ],
)
def test_a_bad_requirements_file_is_refused_with_its_cause(owner, text, said):
    (owner.folder / "req.toml").write_text(text)
    result = owner.run("verify", "result.zip", "--require", "req.toml")
    assert (result.code, result.out) == (2, "") and said in result.err


def test_a_part_of_an_unpacked_excerpt_leads_to_its_folder(owner):
    assert "name its folder" in owner.run("verify", "result/excerpt.jsonl").err


def test_the_reviewers_guide(owner, tmp_path):
    reviewer = Workspace(tmp_path)
    (tmp_path / "result.zip").write_bytes((owner.folder / "result.zip").read_bytes())
    commands = [f"FINGERPRINT={owner.fingerprint}", *blocks("docs/reviewer.md", "sh")]
    printed = follow("docs/reviewer.md", reviewer, commands)
    assert "Requirements: 5 of 5 met" in printed and re.search("accuracy,old .* match", printed)
