import struct
from base64 import b64encode
from hashlib import sha256
from itertools import combinations

import pytest
from cryptography.hazmat.primitives.asymmetric.mldsa import MLDSA44PrivateKey

from evalledger.ledger.anchors.cosignature import COSIGNATURE, cosigners
from evalledger.ledger.anchors.policy import WitnessPolicy
from evalledger.ledger.errors import InputError
from evalledger.ledger.format.note import NoteError, SignedNote, Verifier
from evalledger.ledger.format.signing import PublicKey
from support.anchors import Cosigner, Log

A, B, C, D = EVERYONE = [Cosigner(name) for name in "abcd"]
LOG = Log("abc")
DEFINED = "".join(f"{each.policy_line}\n" for each in EVERYONE)
WEAK = Verifier("weak", PublicKey(b"\x01" + bytes(31)), COSIGNATURE)
TWIN = Verifier("twin", A.key.public, COSIGNATURE)


def parse(text):
    return WitnessPolicy.parse(text.encode(), "policy.txt")


def test_nested_groups_are_met_by_exactly_the_right_sets():
    policy = parse(f"{DEFINED}group most 2 a b c\ngroup both all most d\nquorum both\n")
    met = {
        "".join(each.verifier.name for each in chosen)
        for count in range(5)
        for chosen in combinations(EVERYONE, count)
        if policy.met_by([each.verifier for each in chosen])
    }
    assert met == {"abd", "acd", "bcd", "abcd"}


def test_any_needs_one_and_none_needs_nobody():
    policy = parse(f"{DEFINED}group g any a b\nquorum g")
    assert [policy.met_by([each.verifier]) for each in EVERYONE] == [True, True, False, False]
    assert parse("quorum none").met_by([])


def test_comments_tabs_and_windows_line_ends_change_nothing():
    plain = f"log {LOG.verifier}\n{A.policy_line} https://a.example/w\nquorum a\n"
    edited = "\ufeff  # ours\n\n" + plain.replace(" ", " \t")
    assert parse(edited.replace("\n", "\r\n")) == parse(plain)
    assert parse(plain).witnesses[0].url == "https://a.example/w"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (f"witness twin {TWIN}", "listed twice"),
        (f"witness weak {WEAK}", "weak"),
        (f"witness e {LOG.verifier}", "a witness key has 4"),
        (f"log {A.verifier}", "a log key has 1"),
        ("witness e nonsense", "name\\+hint\\+base64"),
        (f"witness a {Cosigner('e').verifier}", "is taken"),
        ("group none any a", "is taken"),
        ("group g 2 a a", "count twice"),
        ("group g any g", "defined above"),
        ("group g 0 a b", "from 1 to 2"),
        ("group g 3 a b", "from 1 to 2"),
        ("group g ٢ a b", "from 1 to 2"),
        ("group g any", "not a line"),
        ("quorum e", "defined above"),
        ("quorom a", "not a line"),
    ],
    # The keys are new in each process, and parallel workers must agree on the tests' names.
    ids=lambda text: text.partition("+")[0],
)
def test_a_wrong_line_is_named(line, cause):
    with pytest.raises(InputError, match=f"policy.txt, line 5: .*{cause}"):
        parse(f"{DEFINED}{line}\nquorum a\n")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b"", "no quorum"),
        (b"quorum none\nquorum none", "second quorum"),
        ("quorum none".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_policy_is_text_with_one_quorum(text, cause):
    with pytest.raises(InputError, match=cause):
        WitnessPolicy.parse(text, "policy.txt")


def test_a_cosignature_holds_for_its_own_seal_and_time_only():
    seal = LOG.seal()
    note = SignedNote.parse(bytes(seal) + A.line(seal, 7) + A.line(seal, 5) + B.line(seal))
    times = cosigners(note, [A.verifier, C.verifier])
    assert {each.name: time.timestamp() for each, time in times.items()} == {"a": 5}

    line = note.lines[1]
    backdated = type(line)(line.name, line.hint, bytes(8) + line.signature[8:])
    for wrong in (A.line(LOG.seal(2)), bytes(backdated), A.line(seal, 2**63)):
        with pytest.raises(NoteError, match="cosignature of a"):
            cosigners(SignedNote.parse(bytes(seal) + wrong), [A.verifier])


class PostQuantum:
    """A witness with an ML-DSA-44 key, written from the specification."""

    def __init__(self):
        self.key = MLDSA44PrivateKey.generate()
        typed = b"\x06" + self.key.public_key().public_bytes_raw()
        self.hint = sha256(b"pq\n" + typed).digest()[:4]
        self.vkey = f"pq+{self.hint.hex()}+{b64encode(typed).decode()}"

    def line(self, seal, seconds, stated=None):
        origin = seal.origin.encode()
        message = struct.pack(
            f">12s3pQ{len(origin) + 1}pQQ32s",
            *(b"subtree/v1\n\0", b"pq", seconds, origin, 0, seal.size, seal.root),
        )
        signature = self.hint + struct.pack(">Q", stated or seconds) + self.key.sign(message)
        return "— pq ".encode() + b64encode(signature) + b"\n"


def test_an_ml_dsa_witness_counts_for_its_own_seal_and_time_only():
    pq, seal = PostQuantum(), LOG.seal()
    policy = parse(f"{A.policy_line}\nwitness pq {pq.vkey}\ngroup g all a pq\nquorum g")
    keys = [each.verifier for each in policy.witnesses]

    def signed(line):
        return cosigners(SignedNote.parse(bytes(seal) + A.line(seal) + line), keys)

    assert policy.met_by(signed(pq.line(seal, 7)))
    assert not policy.met_by(signed(b""))
    for wrong in (pq.line(LOG.seal(2), 7), pq.line(LOG.fork("abX").seal(), 7), pq.line(seal, 7, 6)):
        with pytest.raises(NoteError, match="cosignature of pq"):
            signed(wrong)


def test_an_ml_dsa_key_must_be_whole_and_may_be_that_of_another_log():
    vkey = PostQuantum().vkey
    assert len(parse(f"log {vkey}\nlog {LOG.verifier}\nquorum none").logs) == 2
    for wrong, cause in [(vkey[:-8], "1,312 bytes"), (f"x{vkey}", "hint")]:
        with pytest.raises(InputError, match=cause):
            parse(f"witness pq {wrong}\nquorum pq")
