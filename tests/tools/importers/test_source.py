import gzip
import math
import os

import pytest

from evalledger.ledger.errors import InputError
from evalledger.tools.importers import Source, registry


def source(tmp_path, content, name="file"):
    (tmp_path / name).write_bytes(content)
    return Source(tmp_path / name)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
)
def test_a_document_is_the_same_however_it_was_saved(tmp_path, encoding, pack):
    content = '\r\n{\r\n "é": Infinity}\r\n'.encode(encoding)
    saved = source(tmp_path, pack(content))
    assert saved.members == {"é": math.inf}
    assert saved.read() == content


def test_json_lines_are_not_a_document(tmp_path):
    lines = source(tmp_path, b'{"a": 1}\n\n{"a": 2}\n')
    assert (lines.document, lines.is_json_lines, lines.first_row) == (None, True, {"a": 1})


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'{"a": 1, "a": 2}', "given twice"),
        (b'{"a": ', "line 1, column 7"),
        (b"[" * 200 + b"]" * 200, "deeper than 128"),
        (b'["\xff"]', "save it as UTF-8"),
    ],
)
def test_broken_json_is_no_document_and_says_why(tmp_path, content, cause):
    broken = source(tmp_path, content)
    assert broken.document is None
    with pytest.raises(InputError, match=cause):
        broken.json()


def test_a_cut_gzip_file_is_refused(tmp_path):
    with pytest.raises(InputError, match="cut short"):
        source(tmp_path, gzip.compress(b"[1, 2, 3]")[:-6]).read()


def test_a_compression_bomb_is_refused(tmp_path):
    bomb = source(tmp_path, gzip.compress(bytes(2**20)) * 200)
    with pytest.raises(InputError, match="compression bomb"):
        registry.recognise(bomb) or bomb.read()


def test_a_file_past_a_limit_is_refused_unread(tmp_path):
    with pytest.raises(InputError, match="limit of 1 MiB"):
        source(tmp_path, bytes(2**20 + 1)).read(2**20)
    os.truncate(tmp_path / "file", 4 * 2**30 + 1)
    with pytest.raises(InputError, match="4 GiB"):
        Source(tmp_path / "file").json()


def test_a_folder_offers_its_files_through_gzip(tmp_path):
    source(tmp_path, gzip.compress(b"[1]"), "a.json.gz")
    source(tmp_path, b"", ".hidden")
    (tmp_path / "loop").symlink_to(tmp_path)
    folder = Source(tmp_path)
    assert [child.path.name for child in folder.children()] == ["a.json.gz"]
    assert folder.child("a.json").document == [1]
    assert (folder.child("b.json"), folder.document, folder.first_row) == (None, None, {})


def test_a_missing_path_is_named(tmp_path):
    with pytest.raises(InputError, match="absent: no such file"):
        Source(tmp_path / "absent")
