"""Any change to the leaves is caught; most are even if the log key seals the result."""

from dataclasses import replace

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from evalledger.domain.catalog import CATALOG
from evalledger.ledger.audit.run import Trust, audit
from evalledger.ledger.format.merkle import TreeEdge, leaf_hash
from evalledger.ledger.format.seal import Seal
from support.campaigns import small_campaign
from support.forger import Forger

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=120)


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    space = small_campaign(tmp_path_factory.mktemp("space"), tasks=2)
    space.ok("run")
    forger = Forger(space)
    return forger, forger.forge()


@st.composite
def changes(draw, leaves):
    leaves, place = list(leaves), draw(st.integers(0, len(leaves) - 1))
    other = draw(st.integers(0, len(leaves) - 1))
    match draw(st.sampled_from(["edit", "drop", "add", "move"])):
        case "edit":
            leaf, at = leaves[place], draw(st.integers(0, len(leaves[place])))
            cut = draw(st.integers(0, 2))
            leaves[place] = leaf[:at] + draw(st.binary(max_size=2)) + leaf[at + cut :]
        case "drop":
            del leaves[place]
        case "add":
            leaves.insert(place + 1, draw(st.just(leaves[other]) | st.binary(max_size=20)))
        case "move":
            leaves.insert(other, leaves.pop(place))
    return leaves


def verdict(forger, archive):
    return audit(archive, CATALOG, Trust([forger.fingerprint], True)).verdict()


def test_the_unchanged_history_passes(world):
    assert verdict(*world) == "passed"


@seeded
@given(st.data())
def test_any_edited_dropped_added_or_moved_leaf_fails(world, data):
    forger, good = world
    leaves = data.draw(changes(good.leaves))
    assume(leaves != good.leaves)
    assert verdict(forger, replace(good, leaves=leaves)) == "failed"


@seeded
@given(st.data())
def test_the_log_key_alone_can_only_cut_the_end(world, data):
    forger, good = world
    leaves = data.draw(changes(good.leaves))
    assume(leaves != good.leaves[: len(leaves)])
    edge = TreeEdge()
    for leaf in leaves:
        edge.append(leaf_hash(leaf))
    seal = Seal.sign(forger.origin, edge.size, edge.root(), forger.signers[forger.log_key])
    assert verdict(forger, replace(good, leaves=leaves, seal=bytes(seal))) == "failed"
