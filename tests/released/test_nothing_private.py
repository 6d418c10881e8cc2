"""No release's folder holds a private key, a trace of a machine, or any of the reference data."""

import gzip
import io
import json
import zipfile
from base64 import b64encode
from functools import cache

import pytest
import zstandard

from evalledger.ledger.format.attachments import Attachment
from support.releases import RELEASES
from support.shared import data
from support.stored_bytes import RECORDING_HOST, private_things, texts, unpacked

contents_of = cache(unpacked)
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)


@each_release
def test_no_key_path_or_host_is_kept(release):
    assert private_things(contents_of(release)) == []


@each_release
def test_the_search_reaches_every_attachment_in_both_databases(release, tmp_path):
    with zipfile.ZipFile(release / "archive.zip") as archive:
        attachments = {archive.read(name) for name in archive.namelist() if "sha256/" in name}
    for name in ("evalledger.db.gz", "postgres.sql.gz"):
        (tmp_path / "database").write_bytes((release / name).read_bytes())
        contents = unpacked(tmp_path)
        assert attachments and attachments <= contents.keys()
        is_compressed = any(each.startswith(zstandard.FRAME_HEADER) for each in contents)
        assert is_compressed == (release.name != "0.1.0")


@pytest.fixture(scope="module")
def reference_texts():
    return texts(path.read_bytes() for path in data().rglob("*") if path.is_file())


@each_release
def test_nothing_of_the_reference_data_is_kept(release, reference_texts):
    assert texts(contents_of(release)) & reference_texts == set()


def test_an_imported_file_is_found_until_it_is_erased(space, tmp_path, reference_texts):
    def found_in(archive):
        space.ok("export", archive)
        return texts(unpacked(archive)) & reference_texts

    case = space.ok("import", data("agent-evolve", "valid", "prepared-only.json"))["id"]
    assert found_in(tmp_path / "before")
    space.ok("erase", case, "--reason", "another project's file")
    assert not found_in(tmp_path / "after")


def test_a_copied_sentence_is_found_but_not_the_name_of_a_format():
    sentence, name = b"Which of these four cards has the lowest yearly fee?", b"a.format/v1" * 5
    theirs, ours = (b'["%s", "%s", %d]' % (sentence, name, number) for number in (1, 2))
    assert texts([theirs]) & texts([ours]) == {sentence}


def zipped(content):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("member", content)
    return packed.getvalue()


def deeply_packed(text):
    """Return the text as a compressed attachment, in JSON, in a zip, in a gzip."""
    attachment = zstandard.compress(Attachment.erasable(text.encode() + b" " * 5000).stored)
    return gzip.compress(zipped(json.dumps({"payload": b64encode(attachment).decode()})))


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("-----BEGIN PRIVATE KEY-----", ["a private key"]),
        ('File "/home/ana/arena.py", line 7', ["a local path"]),
        (f"worker-1@{RECORDING_HOST}", ["a host's name"]),
        ('{"written on": "n7"}', ["n7"]),
        ("a public key, docs/home/page and the task n70", []),
    ],
)
def test_what_is_private_is_found_however_it_is_packed(tmp_path, text, found):
    (tmp_path / "kept.gz").write_bytes(deeply_packed(text))
    said = private_things(unpacked(tmp_path), ["n7"])
    assert said == [f"kept.gz:member holds {what}" for what in found]
