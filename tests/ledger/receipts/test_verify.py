import json
import subprocess
import sys

import pytest

from evalledger.ledger.format.merkle import MerkleTree, TreeEdge, leaf_hash, prove_inclusion
from support.receipts import CASES, Maker, b64
from support.workspace import Workspace

EXIT = {"passed": 0, "failed": 1, None: 2, "inconclusive": 3}


@pytest.fixture(scope="module")
def owner(tmp_path_factory):
    return Workspace(tmp_path_factory.mktemp("owner")).init()


@pytest.fixture
def reviewer(tmp_path):
    return Workspace(tmp_path)


def given(reviewer, owner, *names):
    for name in names:
        (reviewer.folder / name).write_bytes(CASES[name].content(owner))
    return [*names, "--trust", owner.fingerprint]


@pytest.mark.parametrize("name", CASES)
def test_each_receipt_gets_its_verdict_for_the_right_reason(owner, reviewer, name):
    case = CASES[name]
    result = reviewer.run("verify", *given(reviewer, owner, name), "--json")
    assert (result.code, result.json["verdict"]) == (EXIT[case.verdict], case.verdict)
    assert result.rules == case.rules
    assert bool(result.json.get("events")) == (case.verdict in ("passed", "inconclusive"))


def test_the_cases_break_each_rule_of_receipts():
    own = {"receipt.proof", "receipt.one_seal", "receipt.order", "retraction.in_receipt"}
    assert own <= {rule for case in CASES.values() for rule in case.rules}


def test_it_says_who_signed_and_what_it_cannot_show(owner, reviewer):
    text = reviewer.run("verify", *given(reviewer, owner, "whole")).out
    assert "erased the attachment" in text and "Signed by admin" in text and "\\u202e" in text
    assert "A revocation that is not among" in text and "evalledger audit" in text


def test_trust_never_comes_from_the_receipt(owner, reviewer):
    given(reviewer, owner, "whole")
    result = reviewer.run("verify", "whole", "--json")
    assert (result.code, result.rules) == (3, {"trust.missing"})
    reviewer.ok("trust", "add", owner.fingerprint)
    reviewer.ok("verify", "whole")


def test_strict_fails_on_a_warning(owner, reviewer):
    reviewer.ok("verify", *given(reviewer, owner, "suspect"), "--strict", code=1)


@pytest.mark.parametrize(
    ("names", "code"), [(("whole", "a list"), 2), (("a list", "weak key", "whole"), 1)]
)
def test_of_many_receipts_the_worst_decides_and_each_is_checked(owner, reviewer, names, code):
    found = reviewer.ok("verify", *given(reviewer, owner, *names), code=code)
    assert [each["verdict"] for each in found["receipts"]] == [CASES[n].verdict for n in names]


def test_receipts_that_pass_alone_fail_together_if_they_show_two_histories(owner, reviewer):
    maker = Maker(owner)
    (reviewer.folder / "early").write_text(json.dumps(maker.receipt()))
    maker.repeat(maker.notice)
    (reviewer.folder / "late").write_text(json.dumps(maker.receipt()))
    maker.notice.data["reason"] = "another"
    (reviewer.folder / "fork").write_text(json.dumps(maker.receipt()))
    reviewer.ok("trust", "add", owner.fingerprint)
    reviewer.ok("verify", "early", "late")
    reviewer.ok("verify", "fork")
    result = reviewer.run("verify", "early", "fork", "--json")
    assert (result.code, result.rules) == (1, {"receipt.fork"})


def test_an_earlier_seal_is_judged_by_the_roots_that_the_proofs_give(owner, reviewer):
    def rules(receipt, seal):
        (reviewer.folder / "r").write_text(json.dumps(receipt | {"anchors": {"kept": b64(seal)}}))
        return reviewer.run("verify", "r", "--trust", owner.fingerprint, "--json").rules

    maker = Maker(owner)
    earlier = maker.forge().seal
    maker.repeat(maker.notice)
    assert rules(maker.receipt(), earlier) == set()
    assert rules(maker.receipt(without=(4, 5)), earlier) == {"anchor.unchecked"}
    maker.notice.data["reason"] = "another"
    assert rules(maker.receipt(), earlier) == {"anchor.history"}


def test_a_kept_seal_ties_a_receipt_to_the_history_that_the_reviewer_saw(studied):
    def verified(space, *options):
        space.ok("receipt", "keys", "-o", studied.folder / "r", *options)
        result = studied.run("verify", "r", "--since", "kept", "--json")
        return result.code, result.rules

    def grown(space, task):  # The receipt holds neither this event nor the one before it.
        (space.folder / "s.csv").write_text(f"task,score\n{task},1\n")
        space.ok("import", "s.csv")

    fork = studied.copy(studied.folder.with_name("fork"))
    grown(studied, "a")
    studied.ok("seal", "-o", "kept")
    assert verified(studied) == (0, set())
    assert verified(fork) == (3, {"receipt.since"})  # Older than the kept seal.
    grown(fork, "b")
    fork.ok("seal", "-o", "own")
    assert verified(fork) == (1, {"seal.since"})
    grown(fork, "c")
    assert verified(fork, "--since", "own") == (1, {"seal.since"})
    fork.ok("receipt", "keys", "-o", "r", "--since", studied.folder / "kept", code=1)
    grown(studied, "c")
    assert verified(studied) == (3, {"receipt.since"})
    assert verified(studied, "--since", "kept") == (0, set())
    assert "A kept seal shows" in studied.run("verify", "r", "--since", "kept").out
    assert "A kept seal shows" not in studied.run("verify", "r").out


def test_a_proof_gives_the_tree_before_its_leaf():
    tree = MerkleTree()
    for size in range(1, 34):
        tree.append(leaf_hash(bytes([size])))
        for index in range(size):
            before = TreeEdge.before(index, prove_inclusion(tree.node, index, size), size)
            assert before.root() == tree.root(index)


def test_verifying_needs_no_database_library_and_no_network(owner, reviewer):
    script = (
        "import sys; from evalledger.tools.cli.main import run; code = run(sys.argv[1:]); "
        "sys.exit(code or sorted({'eventsourcing', 'http.client'} & set(sys.modules)) or 0)"
    )
    command = [sys.executable, "-P", "-c", script, "verify", *given(reviewer, owner, "whole")]
    done = subprocess.run(command, cwd=reviewer.folder, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
