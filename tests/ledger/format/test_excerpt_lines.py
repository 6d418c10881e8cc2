"""The lines of an excerpt give the roots of the whole tree, also by Go's sumdb/tlog."""

import json
import os
import random
import shutil
import subprocess
from itertools import combinations
from pathlib import Path

import pytest

from evalledger.ledger.errors import InputError
from evalledger.ledger.format.excerpt import WithheldSubtree, excerpt_lines
from evalledger.ledger.format.merkle import MerkleTree, SparseTree, leaf_hash
from support.authority import require

GOPATH = Path("/usr/share/gocode")
ROOT = "ab" * 32


def leaf(index):
    return b'{"payload":"%d"}' % index


TREE = MerkleTree()
for each in range(300):
    TREE.append(leaf_hash(leaf(each)))


def lines_for(shown, size, cuts=()):
    leaves = [(index, leaf(index)) for index in sorted({0, *shown})]
    return list(excerpt_lines(leaves, size, cuts, TREE.node))


def tree_of(lines):
    tree = SparseTree()
    for line in lines:
        subtree = WithheldSubtree.parse(line, tree.size) or WithheldSubtree(1, leaf_hash(line))
        tree.append(subtree.root, subtree.height)
    return tree


def random_excerpt(seed):
    chance = random.Random(seed)
    size = chance.randint(4, 300)
    cuts = chance.sample(range(1, size), 3)
    return lines_for(chance.sample(range(size), chance.randint(0, size // 4)), size, cuts), cuts


@pytest.mark.parametrize("size", range(2, 14))
def test_any_two_leaves_and_any_cut_give_the_trees_roots(size):
    for shown in combinations(range(size), 2):
        for cut in range(1, size + 1):
            tree = tree_of(lines_for(shown, size, [cut]))
            assert tree.size == size and tree.has_root(cut)
            for known in filter(tree.has_root, range(size + 1)):
                assert tree.root(known) == TREE.root(known)


def test_a_long_stretch_takes_few_lines_and_hides_the_roots_inside_it():
    lines = lines_for([299], 300)
    assert len(lines) == 14 and not tree_of(lines).has_root(200)


@pytest.mark.parametrize(
    ("line", "index", "words"),
    [
        (f'{{"withheld":3,"root":"{ROOT}"}}', 12, "no power of two"),
        (f'{{"withheld":4,"root":"{ROOT}"}}', 6, "begins at event 6"),
        (f'{{"withheld":4,"root":"{ROOT}"}}', 0, "event 0"),
        (f'{{"withheld":{2**52},"root":"{ROOT}"}}', 2**52, "more than a ledger holds"),
        (f'{{"withheld": 4, "root": "{ROOT}"}}', 4, "not spelt"),
        (f'{{"withheld":-4,"root":"{ROOT}"}}', 4, "not spelt"),
        (f'{{"withheld":{"9" * 5000},"root":"{ROOT}"}}', 4, "not spelt"),
    ],
    ids=range(7),
)
def test_a_line_that_is_no_whole_subtree_is_refused(line, index, words):
    with pytest.raises(InputError, match=words):
        WithheldSubtree.parse(line.encode(), index)


def test_go_computes_the_same_roots_from_the_lines():
    present = shutil.which("go") and (GOPATH / "src/golang.org/x/mod").is_dir()
    require(present, "Go with golang-golang-x-mod-dev")
    cases, due = [], []
    for lines, cuts in map(random_excerpt, range(50)):
        for size in (*cuts, tree_of(lines).size):
            cases.append({"Lines": [line.decode() for line in lines], "Size": size})
            due.append(TREE.root(size).hex())
    offline = os.environ | {"GO111MODULE": "off", "GOPATH": str(GOPATH), "GOPROXY": "off"}
    command = ["go", "run", Path(__file__).with_name("excerpt_root.go")]
    given = json.dumps(cases)
    done = subprocess.run(command, input=given, env=offline, capture_output=True, text=True)
    assert done.stdout.splitlines() == due, done.stderr
