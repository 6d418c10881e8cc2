"""Archives that another implementation wrote."""

import json
import shutil

import pytest

from support.shared import data
from support.workspace import Workspace

CASES = json.loads(data("ledger", "expected.json").read_text())
GOOD = CASES[0]
RULE = {
    "good": None,
    "older-seen": None,
    "unsealed-tail": "seal.tail",
    "unknown-type": "event.unknown",
    "cut-tail": "seal.root",
    "edited-body": "event.signature",
    "dropped-event": "event.chain",
    "respelled-leaf": "event.form",
    "revoked-log-key": "seal.signature",
    "wrong-role": "event.role",
    "wrong-seen": "event.seen",
    "wrong-origin": "event.origin",
    "duplicate-field": "event.form",
    "granted-twice": "keys.granted_once",
    "weak-key": "keys.weak",
    "last-admin": "keys.last",
}


@pytest.fixture
def stranger(tmp_path):
    return Workspace(tmp_path)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["archive"])
def test_each_sample_gets_its_stated_exit_for_the_right_reason(stranger, case):
    path = data("ledger", case["archive"])
    result = stranger.run("audit", path, "--trust", case["trust"], "--json")
    assert result.code == case["exit"]
    expected = RULE[case["archive"]]
    assert expected in result.rules if expected else not result.rules


def test_size_and_root_are_those_of_the_seal(stranger):
    for name, code in (("good", 0), ("unsealed-tail", 3)):
        found = stranger.ok("audit", data("ledger", name), "--trust", GOOD["trust"], code=code)
        assert (found["size"], found["root"]) == (GOOD["size"], GOOD["root"])
        assert found["fingerprint"] == GOOD["trust"]


def test_trust_never_comes_from_the_evidence(stranger):
    good = data("ledger", "good")
    alone = stranger.run("audit", good, "--json")
    assert (alone.code, alone.rules) == (3, {"trust.missing"})
    other = stranger.run("audit", good, "--trust", "0" * 64, "--json")
    assert (other.code, other.rules) == (1, {"trust.fingerprint"})


@pytest.mark.parametrize("base", [None, "good"])
def test_a_zip_is_read_with_or_without_its_top_folder(stranger, base):
    root = data("ledger") if base else data("ledger", "good")
    zipped = shutil.make_archive(str(stranger.folder / "a"), "zip", root, base)
    assert stranger.ok("audit", zipped, "--trust", GOOD["trust"])["root"] == GOOD["root"]


def test_export_copies_the_bytes_and_stops_at_the_seal(stranger):
    written = stranger.ok("export", "out", "--ledger", data("ledger", "unsealed-tail"))
    assert written["unsealed"] == 1
    for name in ("events.jsonl", "seal"):
        assert (stranger.folder / "out" / name).read_bytes() == data(
            "ledger/good", name
        ).read_bytes()
