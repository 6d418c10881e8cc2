import json
from base64 import b64decode

from evalledger.ledger.format import merkle
from evalledger.ledger.format.merkle import MerkleTree, ProofError, leaf_hash
from support.shared import data


def vectors(name):
    return json.loads(data("transparency", "merkle", name).read_text())


def tree_of(leaves):
    tree = MerkleTree()
    for leaf in leaves:
        tree.append(leaf_hash(leaf))
    return tree


def accepts(check, *arguments):
    try:
        check(*arguments)
    except ProofError:
        return False
    return True


def test_the_classic_tree_has_the_published_nodes_and_roots():
    published = vectors("tree.json")
    tree = tree_of(map(bytes.fromhex, published["leaves_hex"]))
    for height, level in enumerate(published["complete_subtrees_by_level_hex"]):
        assert [tree.node(height, (n + 1) << height).hex() for n in range(len(level))] == level
    roots = next(value for key, value in published.items() if key.startswith("roots"))
    assert [tree.root(size).hex() for size in range(9)] == list(roots)


def test_every_inclusion_vector_gets_its_verdict():
    for case in vectors("inclusion.json"):
        proof = [b64decode(each) for each in case["proof"] or ()]
        arguments = (b64decode(case["leafHash"]), case["leafIdx"], proof, case["treeSize"])
        good = accepts(merkle.verify_path, *arguments, b64decode(case["root"]))
        assert good != case["wantErr"], case["case"]


def test_every_consistency_vector_gets_its_verdict():
    short_roots = "additional/sizes-are-equal-one-and-proof-is-empty"
    for case in vectors("consistency.json"):
        proof = [b64decode(each) for each in case["proof"] or ()]
        old, new = b64decode(case["root1"]), b64decode(case["root2"])
        good = accepts(merkle.verify_consistency, case["size1"], old, proof, case["size2"], new)
        assert good != (case["wantErr"] or case["case"] == short_roots), case["case"]


def test_a_proof_holds_for_its_own_leaf_and_its_own_past_only():
    leaves = [b"%d" % number for number in range(34)]
    tree, other = tree_of(leaves), tree_of([b"x", *leaves[1:]])
    for size in range(1, 35):
        root = tree.root(size)
        assert merkle.TreeEdge.of(tree.node, size).root() == root
        for index in range(size):
            proof = merkle.prove_inclusion(tree.node, index, size)
            assert accepts(merkle.verify_inclusion, leaves[index], index, proof, size, root)
            assert not accepts(merkle.verify_inclusion, b"x", index, proof, size, root)
            old = index + 1
            proof = merkle.prove_consistency(tree.node, old, size)
            assert accepts(merkle.verify_consistency, old, tree.root(old), proof, size, root)
            assert not accepts(merkle.verify_consistency, old, other.root(old), proof, size, root)
