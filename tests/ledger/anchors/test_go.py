"""Go's sumdb/note and sumdb/tlog judge our seals and proofs."""

import json
import os
import shutil
import subprocess
from base64 import b64encode
from dataclasses import replace
from pathlib import Path
from string import ascii_letters

import pytest

from evalledger.ledger.format.merkle import prove_inclusion
from support.anchors import Cosigner, Log
from support.authority import require

GOPATH = Path("/usr/share/gocode")  # Where Debian's golang-golang-x-mod-dev puts the sources.
LOG = Log(ascii_letters[:33])
PAIRS = [(low, size) for size in range(1, 34) for low in range(size)]


@pytest.fixture(scope="module")
def go(tmp_path_factory):
    present = shutil.which("go") and (GOPATH / "src/golang.org/x/mod").is_dir()
    require(present, "Go with golang-golang-x-mod-dev")
    program = tmp_path_factory.mktemp("go") / "sumdb_check"
    source = Path(__file__).with_name("sumdb_check.go")
    offline = os.environ | {"GO111MODULE": "off", "GOPATH": str(GOPATH), "GOPROXY": "off"}
    subprocess.run(["go", "build", "-o", program, source], env=offline, check=True)

    def judge(cases):
        given = json.dumps([{"Key": str(LOG.verifier)} | case for case in cases])
        done = subprocess.run([program], input=given, capture_output=True, text=True, check=True)
        return [line == "ok" for line in done.stdout.splitlines()]

    return judge


def inclusion(index, size, *, leaf=None, seal=None):
    path = b"".join(b64encode(h) + b"\n" for h in prove_inclusion(LOG.tree.node, index, size))
    proof = b"c2sp.org/tlog-proof@v1\nindex %d\n%s\n%s" % (index, path, seal or LOG.seal(size))
    leaf = leaf or ascii_letters[index].encode()
    return {"Proof": proof.decode(), "Leaf": b64encode(leaf).decode()}


def consistency(old, proof):
    return {"Old": bytes(old).decode(), "Proof": bytes(proof).decode()}


def test_go_accepts_every_proof_up_to_33_leaves(go):
    cases = [inclusion(index, size) for index, size in PAIRS]
    cases += [consistency(LOG.seal(low + 1), LOG.proof(low + 1, size)) for low, size in PAIRS]
    cases.append(inclusion(2, 7, seal=bytes(LOG.seal(7)) + Cosigner("w").line(LOG.seal(7))))
    assert go(cases) == [True] * len(cases)


def test_go_refuses_damaged_seals_and_proofs(go):
    fork = LOG.fork("abXdefg")
    proof = LOG.proof(3, 7)
    cases = [
        inclusion(2, 7, leaf=b"X"),
        inclusion(2, 7, seal=fork.seal()),
        inclusion(2, 7, seal=Log("abcdefg").seal()),
        inclusion(2, 7, seal=bytes(LOG.seal(7)).replace(b"\n7\n", b"\n8\n")),
        consistency(fork.seal(3), proof),
        consistency(LOG.seal(3), fork.proof(3)),
        consistency(LOG.seal(3), replace(proof, hashes=proof.hashes[::-1])),
        consistency(LOG.seal(3), replace(proof, hashes=proof.hashes[:-1])),
    ]
    assert go(cases) == [False] * len(cases)
