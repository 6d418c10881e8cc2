"""The paged structures of an audit give what plain ones in memory would."""

from hashlib import sha256

import pytest

from evalledger.ledger.audit import paging
from evalledger.ledger.audit.paged_tree import PagedTree
from evalledger.ledger.audit.paging import (
    DigestIndex,
    PagedList,
    PageStore,
    dump_in_pages,
    load_from_pages,
)
from evalledger.ledger.errors import StorageError
from evalledger.ledger.format.merkle import TreeEdge, leaf_hash
from support.stored_view import small_pages


@pytest.fixture(autouse=True)
def _small(monkeypatch):
    small_pages(monkeypatch)


@pytest.mark.parametrize("length", [0, 1, 3, 4, 5, 8, 41])
def test_a_paged_list_reads_like_a_list(length):
    plain, paged = [f"item {n}" for n in range(length)], PagedList(PageStore())
    paged.extend(plain[: length // 2])
    for item in plain[length // 2 :]:
        paged.append(item)
    assert list(paged) == plain
    assert [paged[index] for index in range(-length, length)] == plain * 2
    assert paged[1::3] == plain[1::3]
    for beyond in (length, -length - 1):
        with pytest.raises(IndexError):
            paged[beyond]


@pytest.mark.parametrize("batch", [1, 2, 3, 7, 64])
def test_a_paged_tree_has_every_earlier_root_however_its_leaves_arrive(batch):
    leaves = [leaf_hash(b"%d" % number) for number in range(64)]
    tree, edge = PagedTree(PageStore()), TreeEdge()
    for start in range(0, len(leaves), batch):
        tree.extend(leaves[start : start + batch])
    for index, leaf in enumerate(leaves):
        edge.append(leaf)
        assert tree.root(index + 1) == edge.root()
        assert list(tree.indexes_of(leaf.hex())) == [index]
    assert not list(tree.indexes_of(leaves[0].hex()[:8] + "0" * 56))


def test_a_digest_index_is_not_misled_by_bytes_that_span_two_entries():
    index, first = DigestIndex(), b"\x00\x00\x00\x01" + sha256().digest()
    index.add([first, b"\x00\x07\x07\x07", first], 0)
    # The number of the second entry has the same four bytes as the first digest.
    assert list(index.candidates(first)) == [0, 2]
    assert not list(index.candidates(b"\x00\x00\x00\x02"))


def test_a_list_is_read_back_through_another_store_with_the_same_pages():
    store, copy = PageStore(), PageStore()
    paged = PagedList(store)
    paged.extend(range(23))
    numbers = dump_in_pages(paged, store)
    for number in range(len(store)):
        copy.add(store.content(number))
    assert list(load_from_pages(numbers, copy)) == list(range(23))


def test_a_temporary_folder_that_cannot_be_written_is_named(monkeypatch, tmp_path):
    store = PageStore()
    store.add(b"fits in memory")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "absent"))
    with pytest.raises(StorageError, match=r"absent.*TMPDIR"):
        store.add(bytes(paging._BYTES_BEFORE_A_FILE))
