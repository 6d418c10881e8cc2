import json
import shutil
import subprocess
from base64 import b64decode, b64encode
from hashlib import sha256

import pytest

from evalledger.ledger.errors import EvidenceError
from evalledger.ledger.format.attestation import public_pem, sign_statement
from evalledger.tools.operations.keyfiles import load_key, read_public_key
from evalledger.tools.operations.reviews import read_review
from support.authority import require
from support.excerpts import restored
from support.forger import Forger
from support.rechecks import recheck, recorded, reviewer_of
from support.shared import data

EVIDENCE = ("--ledger", "result.zip")


def reviewing(owner, folder):
    reviewer = reviewer_of(owner, folder)
    owner.ok("export", reviewer.folder / "result.zip", "--only", "quiz")
    reviewer.key = reviewer.ok("key", "new")
    return reviewer


def review(reviewer, *options, code=0, output="new.json", excerpt="result.zip"):
    path = reviewer.folder / output
    path.unlink(missing_ok=True)
    result = reviewer.ok(
        "review", excerpt, "--key", reviewer.key["path"], "-o", path, *options, code=code
    )
    assert path.exists() == (code == 0)
    return result


def verify(reviewer, *options, code=0, excerpt="result.zip", file="review.json", key=None):
    key = key or reviewer.key["public_key"]
    return reviewer.ok("verify", excerpt, "--review", file, "--reviewer", key, *options, code=code)


def statement_in(path):
    return json.loads(b64decode(json.loads(path.read_text())["dsseEnvelope"]["payload"]))


def edited(reviewer):
    bundle = json.loads((reviewer.folder / "review.json").read_text())
    payload = b64decode(bundle["dsseEnvelope"]["payload"]).replace(b'"sampled":8', b'"sampled":9')
    bundle["dsseEnvelope"]["payload"] = b64encode(payload).decode()
    (reviewer.folder / "edited.json").write_text(json.dumps(bundle))
    return "edited.json"


@pytest.fixture(scope="module")
def owner(tmp_path_factory):
    return recorded(tmp_path_factory.mktemp("owner"))


@pytest.fixture(scope="module")
def reviewer(owner, tmp_path_factory):
    reviewer = reviewing(owner, tmp_path_factory.mktemp("reviewer"))
    wanted = f'criteria_met = true\nreviewers = ["{reviewer.key["public_key"]}"]'
    (reviewer.folder / "wanted.toml").write_text(wanted)
    recheck(reviewer, *EVIDENCE, "-o", "recheck.json")
    options = ("--require", "wanted.toml", "--recheck", "recheck.json", "--whole", owner.ledger)
    review(reviewer, *options, output="review.json")
    return reviewer


def test_a_review_states_what_held_of_the_zips_bytes(reviewer):
    statement = statement_in(reviewer.folder / "review.json")
    digest = sha256((reviewer.folder / "result.zip").read_bytes()).hexdigest()
    assert statement["subject"] == [{"name": "result.zip", "digest": {"sha256": digest}}]
    assert statement["predicateType"] == "https://in-toto.io/attestation/svr/v0.2"
    assert statement["predicate"]["verifier"]["policies"][0]["name"] == "wanted.toml"
    [checked] = verify(reviewer)["reviews"]
    assert (len(checked["properties"]), checked["recheck"]["sampled"]) == (4, 8)
    assert review(reviewer)["properties"] == ["EVALLEDGER_AUDIT_PASSED"]
    public = reviewer.key["public_key"]
    text = reviewer.run("verify", "result.zip", "--review", "new.json", "--reviewer", public).out
    assert f"Review by {public}" in text
    assert "They rechecked no measurement." in text


def test_a_review_meets_the_requirement_that_names_its_key(reviewer):
    reviewer.ok("verify", "result.zip", "--require", "wanted.toml", code=4)
    reviewer.ok("verify", "result.zip", "--require", "wanted.toml", "--review", "review.json")


def test_verify_refuses_another_files_another_keys_and_an_edited_review(owner, reviewer):
    owner.ok("export", reviewer.folder / "other.zip", "--only", "quiz")
    assert "another file" in verify(reviewer, excerpt="other.zip", code=1)["error"]
    stranger = reviewer.ok("key", "new")["public_key"]
    assert "another key" in verify(reviewer, key=stranger, code=1)["error"]
    assert "was edited" in verify(reviewer, file=edited(reviewer), code=1)["error"]
    assert "not a review" in verify(reviewer, file="recheck.json", code=2)["error"]
    unnamed = reviewer.ok("verify", "result.zip", "--review", "review.json", code=2)
    assert "--reviewer" in unnamed["error"]
    assert (
        "another root"
        in review(reviewer, "--recheck", "recheck.json", excerpt="other.zip", code=2)["error"]
    )


def test_a_signed_statement_of_another_kind_is_no_review(reviewer):
    statement = statement_in(reviewer.folder / "review.json") | {"predicateType": "urn:other"}
    signer = load_key(reviewer.home.key_path(reviewer.key["key"]))
    (reviewer.folder / "kind.json").write_bytes(
        sign_statement(json.dumps(statement).encode(), signer)
    )
    assert "predicateType" in verify(reviewer, file="kind.json", code=2)["error"]


def test_a_key_that_the_ledger_granted_is_not_independent(owner, reviewer):
    [runner] = [each for each in owner.ok("key", "list") if each["role"] == "runner"]
    reviewer.ok("review", "result.zip", "--key", runner["path"], "-o", "own.json")
    checked = verify(reviewer, file="own.json", key=runner["public_key"])
    assert not checked["reviews"][0]["independent"]
    assert "review.independent" in {each["rule"] for each in checked["cautions"]}
    assert verify(reviewer)["reviews"][0]["independent"]


def test_nothing_is_signed_unless_all_held(reviewer, tmp_path):
    (reviewer.folder / "strict.toml").write_text("approved = true")
    assert review(reviewer, "--require", "strict.toml", code=4)["path"] is None
    review(reviewer, "--trust", "0" * 64, code=1)
    picked = json.loads((reviewer.folder / "recheck.json").read_text())
    picked["cells"].pop()
    (reviewer.folder / "picked.json").write_text(json.dumps(picked))
    assert "its seed draws" in review(reviewer, "--recheck", "picked.json", code=1)["error"]

    cheated = reviewing(recorded(tmp_path / "owner", inflate=True), tmp_path / "reviewer")
    recheck(cheated, *EVIDENCE, "-o", "recheck.json", code=1)
    assert "disagreement" in review(cheated, "--recheck", "recheck.json", code=1)["error"]


def test_the_whole_ledger_shows_what_an_excerpt_hides(tmp_path):
    owner = recorded(tmp_path / "owner")
    reviewer = reviewing(owner, tmp_path / "reviewer")
    assert "is an excerpt" in review(reviewer, "--whole", "result.zip", code=2)["error"]
    owner.ok("key", "grant", "approver")
    review(reviewer, "--whole", owner.ledger)

    forger = Forger(owner)
    forger.find("campaign.closed").time = "2027-01-05T09:30:00.000001Z"
    forger.drop(forger.find("excerpt.issued"))
    owner.public = owner.secret = None
    fork = restored(owner, forger, tmp_path / "fork")
    assert "another history" in review(reviewer, "--whole", fork.ledger, code=1)["error"]

    owner.ok("retract", owner.id, "--task", "t01", "--reason", "it leaked")
    assert "out of date" in review(reviewer, "--whole", owner.ledger, code=1)["error"]


def test_we_read_the_bundles_that_cosign_judged():
    key = read_public_key(str(data("in-toto/key.pub.pem")))
    assert public_pem(key) == data("in-toto/key.pub.pem").read_text().strip()
    statement = read_review(data("in-toto/svr.sigstore.json"), [key]).statement
    assert statement.is_about(sha256(data("in-toto/subject.txt").read_bytes()).hexdigest())
    with pytest.raises(EvidenceError):
        read_review(data("in-toto/svr.edited.sigstore.json"), [key])


def test_cosign_accepts_our_review_and_refuses_an_edited_one(reviewer):
    require(shutil.which("cosign"), "cosign")
    pem = reviewer.run("key", "public", reviewer.key["path"], "--pem").out
    (reviewer.folder / "key.pub.pem").write_text(pem)
    root = '{"mediaType":"application/vnd.dev.sigstore.trustedroot+json;version=0.1"}'
    (reviewer.folder / "root.json").write_text(root)

    def accepts(bundle, subject="result.zip"):
        command = (
            "cosign verify-blob-attestation --key key.pub.pem --insecure-ignore-tlog "
            f"--trusted-root root.json --bundle {bundle} "
            f"--type https://in-toto.io/attestation/svr/v0.2 {subject}"
        )
        return (
            subprocess.run(command.split(), cwd=reviewer.folder, capture_output=True).returncode
            == 0
        )

    assert accepts("review.json")
    assert not accepts(edited(reviewer))
    assert not accepts("review.json", "campaign.toml")
