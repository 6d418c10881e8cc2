import shutil
import subprocess

import pytest
from cryptography.hazmat.primitives import serialization as forms
from cryptography.hazmat.primitives.asymmetric import ec

from evalledger.ledger.format.encoding import to_base64
from evalledger.ledger.format.signing import Signer
from support.workspace import Workspace


def ids(space, role):
    listed = space.ok("key", "list")
    return [each["key"] for each in listed if each["role"] == role and not each["revoked_at"]]


@pytest.fixture
def colleague(space, tmp_path):
    other = Workspace(tmp_path / "colleague")
    other.env["EVALLEDGER_LEDGER"] = str(space.ledger)
    return other


def test_a_colleague_is_granted_by_public_key_and_signs_from_their_own_home(space, colleague):
    made = colleague.ok("key", "new")
    assert colleague.run("key", "grant", "approver").code == 2
    granted = space.ok("key", "grant", "admin", made["public_key"], "--holder", "second")
    assert (granted["key"], granted["path"]) == (made["key"], None)
    assert colleague.ok("key", "grant", "approver")["sealed"] is False
    space.ok("seal")
    assert space.ok("log", "-n", 1)[0]["holder"] == "second"


@pytest.mark.parametrize("passphrase", ["", "tidy horse"])
def test_a_key_from_ssh_keygen_signs(space, colleague, passphrase):
    path = colleague.folder / "id"
    make = ["ssh-keygen", "-q", "-t", "ed25519", "-a", "1", "-N", passphrase, "-f", path]
    subprocess.run(make, check=True)
    granted = space.ok("key", "grant", "admin", f"{path}.pub", "--holder", "second")
    colleague.env["EVALLEDGER_PASSPHRASE"] = passphrase
    added = colleague.ok("key", "add", path)
    assert added["key"] == granted["key"] == colleague.ok("key", "public", path)["key"]
    kept = colleague.home.key_path(added["key"])
    assert (b"ENCRYPTED" in kept.read_bytes()) == bool(passphrase)
    assert kept.stat().st_mode & 0o777 == 0o600
    colleague.ok("key", "grant", "grader")


def test_a_locked_key_needs_its_own_passphrase(space):
    space.env["EVALLEDGER_PASSPHRASE"] = "right"
    space.ok("key", "rotate", "admin", "--passphrase")
    for typed, cause in (("", "needs a passphrase"), ("wrong", "passphrase is wrong")):
        space.env["EVALLEDGER_PASSPHRASE"] = typed
        assert cause in space.ok("key", "grant", "grader", code=2)["error"]
    space.env["EVALLEDGER_PASSPHRASE"] = "right"
    space.ok("key", "grant", "grader")


def test_a_key_comes_from_standard_input_as_in_ci(space, colleague):
    admin = space.home.key_path(ids(space, "admin")[0]).read_text()
    for _ in range(2):
        colleague.ok("key", "add", "-", stdin=admin.replace("\n", "\r\n"))
    colleague.ok("key", "grant", "grader")


@pytest.mark.parametrize("role", ["admin", "log", "operator", "runner"])
def test_after_rotation_the_old_key_is_not_needed(space, role):
    (old,) = ids(space, role)
    rotated = space.ok("key", "rotate", role)
    assert (rotated["revoked"], rotated["sealed"]) == (old, True)
    space.home.key_path(old).unlink()
    space.ok("key", "grant", "grader")
    assert ids(space, role) == [rotated["key"]]
    assert space.ok("audit")["findings"] == []


def test_a_revocation_puts_in_doubt_what_the_key_and_its_grants_signed(space):
    (first,) = ids(space, "admin")
    second = space.ok("key", "grant", "admin")
    child = space.ok("key", "grant", "grader")
    space.home.key_path(second["key"]).unlink()
    space.ok(
        "key", "revoke", second["key"][:8], "--reason", "token sk-abcdefgh123", "--suspect-from", 0
    )
    (finding,) = space.ok("audit")["findings"]
    assert (finding["rule"], finding["index"]) == ("keys.suspect", child["index"])
    doubted = {each["key"] for each in space.ok("key", "list") if each["suspect_from"] is not None}
    assert doubted == {second["key"], child["key"]} and first not in doubted
    assert space.ok("log", "-n", 1)[0]["data"]["reason"] == "token <redacted>"


WEAK = "ed25519:" + to_base64(b"\x01" + bytes(31)).decode()
SOUND = str(Signer.generate().public)


@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        (("grant", "runner", WEAK, "--holder", "x"), 1, "keys.weak"),
        (("rotate", "runner", "--to", WEAK), 1, "keys.weak"),
        (("revoke", "admin", "--reason", "x"), 1, "keys.last"),
        (("revoke", "log", "--reason", "x"), 1, "keys.last"),
        (("grant", "aprover"), 2, "did you mean approver"),
        (("grant", "runner", SOUND), 2, "--holder"),
        (("grant", "runner", SOUND[:-3], "--holder", "x"), 2, "not an Ed25519 public key"),
        (("grant", "runner", "x" * 5000, "--holder", "x"), 2, "neither a file"),
        (("revoke", "runner", "--reason", " "), 2, "is empty"),
        (("revoke", "grader", "--reason", "x"), 2, "0 valid keys"),
        (("revoke", "a", "--reason", "x"), 2, "too short"),
        (("revoke", "runner", "--reason", "x", "--suspect-from", 99), 2, "past the end"),
        (("rotate", "admin", "--suspect-from", 1), 2, "suspect too"),
    ],
)
def test_a_refusal_records_nothing(space, arguments, code, cause):
    assert cause in space.ok("key", *arguments, code=code)["error"]
    assert space.ok("audit")["events"] == 3


def test_public_key_files_as_people_save_them(space):
    def grant(content, code=0):
        (space.folder / "key").write_bytes(content)
        return space.ok("key", "grant", "grader", "key", "--holder", "x", code=code)

    def pem(key):
        return key.public_bytes(forms.Encoding.PEM, forms.PublicFormat.SubjectPublicKeyInfo)

    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        key = Signer.generate().public
        assert grant(f"{key}\r\n".encode(encoding))["key"] == key.id
    signer = Signer.generate()
    assert grant(pem(signer.private.public_key()))["key"] == signer.id
    assert "granted_once" in grant(str(signer.public).encode(), 1)["error"]
    assert (
        "not an Ed25519"
        in grant(pem(ec.generate_private_key(ec.SECP256R1()).public_key()), 2)["error"]
    )
    assert "several" in grant(f"{SOUND}\n{WEAK}\n".encode(), 2)["error"]
    assert (
        "private key" in grant(space.home.key_path(ids(space, "log")[0]).read_bytes(), 2)["error"]
    )


def test_a_trusted_fingerprint_is_remembered_until_it_is_removed(space, tmp_path):
    stranger = Workspace(tmp_path / "stranger")
    shutil.copy(space.ledger, stranger.ledger)
    stranger.ok("audit", code=3)
    stranger.ok("trust", "add", "../x", code=2)
    stranger.ok("trust", "add", space.fingerprint.upper(), "--label", "vendor")
    stranger.ok("trust", "add", space.fingerprint)
    assert stranger.ok("trust", "list") == [{"fingerprint": space.fingerprint, "label": "vendor"}]
    stranger.ok("audit")
    stranger.ok("trust", "remove", space.fingerprint[:8])
    stranger.ok("audit", code=3)


def test_a_leaked_admin_key_is_replaced_by_one_that_is_in_no_doubt(space):
    leaked = space.ok("key", "grant", "admin")
    planted = space.ok("key", "grant", "admin", "--holder", "thief")
    rotated = space.ok("key", "rotate", leaked["key"], "--suspect-from", planted["index"])
    assert rotated["still_valid_suspects"] == [planted["key"]]
    space.home.key_path(rotated["key"]).unlink()
    space.ok("key", "grant", "grader")  # The newest admin key at hand is the planted one.
    suspects = {each["key"] for each in space.ok("key", "list") if each["suspect_from"]}
    assert suspects == {leaked["key"], planted["key"]}
    assert [each["index"] for each in space.ok("audit")["findings"]] == [planted["index"]]


def test_a_key_that_a_leaked_admin_granted_cannot_clear_it(space):
    (first,) = ids(space, "admin")
    space.ok("key", "grant", "admin")
    space.home.key_path(first).unlink()
    assert "suspect too" in space.ok("key", "rotate", first, "--suspect-from", 3, code=2)["error"]


def test_a_sole_admin_recovers_from_a_leak_as_the_manual_says(space, colleague):
    (leaked,) = ids(space, "admin")
    colleague.ok("key", "add", space.home.key_path(leaked))
    planted = colleague.ok("key", "grant", "admin", "--holder", "thief")
    child = colleague.ok("key", "grant", "runner", "--holder", "thief")
    rotated = space.ok("key", "rotate", leaked, "--reason", "leaked; in doubt from event 3")
    assert planted["index"] in [e["index"] for e in space.ok("log", "--key", leaked, "--from", 3)]
    told = space.run("key", "revoke", planted["key"], "--reason", "planted", "--suspect-from", 3)
    assert f"can still sign: {child['key'][:8]} (runner, thief)" in told.out
    assert ids(space, "admin") == [rotated["key"]]
    assert [each["index"] for each in space.ok("audit")["findings"]] == [child["index"]]
