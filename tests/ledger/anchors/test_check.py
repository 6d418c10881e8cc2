"""Anchors as a reviewer meets them, honest and forged."""

from hashlib import sha256

import pytest

from evalledger.ledger.anchors.check import AnchorTrust, check_anchors
from evalledger.ledger.anchors.consistency import ConsistencyProof
from evalledger.ledger.anchors.policy import WitnessPolicy
from evalledger.ledger.findings import verdict_of
from evalledger.ledger.format.encoding import from_base64
from evalledger.ledger.format.merkle import EMPTY_ROOT, ProofError, verify_inclusion
from evalledger.ledger.format.note import Verifier
from evalledger.ledger.format.seal import Seal
from support.anchors import Cosigner, Log
from support.authority import Authority, certify
from support.shared import data

LOG = Log("abcdefg")
FORK = LOG.fork("abXdefg")
A, B = Cosigner("a"), Cosigner("b")
BOTH = f"{A.policy_line}\n{B.policy_line}\ngroup g all a b\nquorum g\n"


def trusting(text):
    return AnchorTrust(WitnessPolicy.parse(text.encode(), "policy"))


def cosigned(seal, *witnesses):
    return bytes(seal) + b"".join(each.line(seal) for each in witnesses)


def rules(report):
    return [finding.rule.id for finding in report.findings]


def check(anchors, trust=None, **options):
    trust = trust or trusting(BOTH)
    return check_anchors(anchors, LOG.seal(), trust, **{"root_at": LOG.tree.root} | options)


def vector(name):
    return data("transparency", name).read_bytes()


def real_policy(log, threshold):
    keys = vector("witnesses.vkeys").decode().split()
    lines = [f"witness w{number} {key}\n" for number, key in enumerate(keys)]
    log_key = vector(f"{log}/log.vkey").decode()
    return trusting(f"log {log_key}{''.join(lines)}group g {threshold} w0 w1 w2\nquorum g\n")


def test_rekors_cosigned_receipt_has_all_three_witnesses():
    head, _, note = vector("rekor-staging/entry.tlog-proof").partition(b"\n\n")
    _, index, *path = [line for line in head.split(b"\n") if not line.startswith(b"extra ")]
    seal = Seal.parse(note)
    leaf = vector("rekor-staging/entry.leaf")
    verify_inclusion(leaf, int(index[6:]), list(map(from_base64, path)), seal.size, seal.root)
    report = check_anchors({}, seal, real_policy("rekor-staging", "all"))
    assert [(each.size, len(each.by)) for each in report.attestations] == [(seal.size, 3)]
    assert rules(report) == []


@pytest.mark.parametrize(("size", "witnesses"), [(412115, 0), (139911860, 1)])
def test_rekors_production_checkpoints(size, witnesses):
    seal = Seal.parse(vector(f"rekor-production/{size}.checkpoint"))
    log = Verifier.parse(vector("rekor-production/log.vkey").decode().strip())
    seal.verify(log.name, [log.key])
    report = check_anchors({}, seal, real_policy("rekor-production", "any"))
    assert (seal.size, sum(len(each.by) for each in report.attestations)) == (size, witnesses)
    assert rules(check_anchors({}, seal, real_policy("rekor-production", 2))) == ["anchor.required"]


def test_a_quorum_vouches_for_its_prefix_and_warns_of_the_rest():
    anchors = {"3.seal": cosigned(LOG.seal(3), A, B), "5.seal": cosigned(LOG.seal(5), A, B)}
    report = check(anchors, needed=5)
    assert [each.sentence() for each in report.furthest()] == [
        "The first 5 events were cosigned by a, b no later than 2027-01-15 08:00:00 UTC."
    ]
    assert report.furthest()[0].digest == f"sha256:{sha256(anchors['5.seal']).hexdigest()}"
    assert rules(report) == []
    assert rules(check(anchors, needed=6)) == ["anchor.reach"]


@pytest.mark.parametrize(
    ("anchor", "broken"),
    [
        (cosigned(LOG.seal(5), A), []),
        (cosigned(LOG.seal(5), A, A), []),
        (cosigned(LOG.seal(5), A, Cosigner("b")), []),
        (cosigned(LOG.seal(0), A, B), []),
        (cosigned(LOG.seal(5), A) + B.line(LOG.seal(4)), ["anchor.intact"]),
        (cosigned(LOG.seal(5), A, B)[:-1], ["anchor.intact"]),
        (cosigned(FORK.seal(5), A, B), ["anchor.history"]),
        (cosigned(FORK.seal(7), A, B), ["anchor.history"]),
        (cosigned(LOG.fork("abcdefgh").seal(), A, B), ["anchor.history"]),
        (cosigned(Log("abcde", LOG.key, "other").seal(), A, B), ["anchor.history"]),
    ],
    ids=lambda _: "",
)
def test_a_forged_or_short_quorum_vouches_for_nothing(anchor, broken):
    report = check({"5.seal": anchor})
    assert (rules(report), report.attestations) == ([*broken, "anchor.required"], ())
    assert verdict_of(report.findings) == ("failed" if broken else "inconclusive")


def test_a_policy_that_names_logs_binds_the_seal_to_them():
    anchors = {"5.seal": cosigned(LOG.seal(5), A, B)}
    assert rules(check(anchors, trusting(f"log {LOG.verifier}\n{BOTH}"))) == []
    other = trusting(f"log {Log('').verifier}\n{BOTH}")
    assert rules(check(anchors, other)) == ["anchor.unchecked", "anchor.required"]


def test_nothing_counts_unless_the_reader_names_whom_to_trust():
    anchors = {"5.seal": cosigned(LOG.seal(5), A, B), "5.tsr": b"?", "policy.txt": BOTH.encode()}
    report = check(anchors, AnchorTrust())
    assert (rules(report), report.attestations) == (["anchor.unchecked"] * 3, ())
    assert check(anchors, trusting("quorum none")).attestations == ()


def test_without_the_tree_an_earlier_seal_needs_its_proof():
    def with_proof(seal, proof):
        return rules(check({"5.seal": cosigned(seal, A, B), "5.proof": bytes(proof)}, root_at=None))

    assert with_proof(LOG.seal(5), LOG.proof(5)) == []
    for seal, proof in [
        (LOG.seal(5), LOG.proof(4)),
        (LOG.seal(5), LOG.proof(5, 6)),
        (FORK.seal(5), FORK.proof(5)),
    ]:
        assert with_proof(seal, proof) == ["anchor.unchecked", "anchor.required"]
    for seal, proof in [(FORK.seal(5), LOG.proof(5)), (FORK.seal(7), FORK.proof(7))]:
        assert with_proof(seal, proof) == ["anchor.history", "anchor.required"]


def test_the_timestamp_of_a_seal_without_a_proof_neither_counts_nor_fails(tmp_path):
    authority = Authority(tmp_path)
    anchors = {"5.seal": bytes(LOG.seal(5)), "5.tsr": authority.stamp(LOG.seal(5).note.text)}
    report = check(anchors, AnchorTrust(roots=[authority.root[1]]), root_at=None)
    assert (rules(report), report.attestations) == (["anchor.unchecked", "anchor.required"], ())


def test_a_timestamp_counts_under_the_readers_root_and_for_this_history_only(tmp_path):
    authority = Authority(tmp_path)
    trust = AnchorTrust(roots=[authority.root[1]])
    anchors = {"5.seal": bytes(LOG.seal(5)), "7.tsr": authority.stamp(LOG.seal(5).note.text)}
    report = check(anchors, trust)
    assert [(each.size, each.by) for each in report.attestations] == [(5, ("CN=Test authority",))]
    stranger = AnchorTrust(roots=[certify("other")[1]])
    assert rules(check(anchors, stranger)) == ["anchor.unchecked", "anchor.required"]
    anchors["7.tsr"] = authority.stamp(FORK.seal(5).note.text)
    assert rules(check(anchors, trust)) == ["anchor.intact", "anchor.required"]


@pytest.mark.parametrize("old", range(8))
def test_a_proof_file_leads_from_its_own_seal_only(old):
    proof = ConsistencyProof.parse(bytes(LOG.proof(old)))
    proof.verify(old, LOG.tree.root(old))
    for size, root in [(old + 1, EMPTY_ROOT), (old, bytes(32))]:
        with pytest.raises(ProofError):
            proof.verify(size, root)
