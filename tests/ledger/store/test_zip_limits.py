"""A stranger's zip or excerpt costs work only in proportion to its size."""

import codecs
import struct
import zipfile

import pytest

from evalledger.ledger.errors import InputError
from evalledger.ledger.store import zip_limits
from evalledger.ledger.store.archive import Archive
from support.campaigns import small_campaign


@pytest.fixture(scope="module")
def owner(tmp_path_factory):
    space = small_campaign(tmp_path_factory.mktemp("owner"), tasks=1)
    space.ok("export", "cut.zip", "--only", space.ok("run")["id"])
    return space


@pytest.fixture
def files(owner):
    with zipfile.ZipFile(owner.folder / "cut.zip") as excerpt:
        return {name: excerpt.read(name) for name in excerpt.namelist()}


def zipped(folder, files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(folder / "given.zip", "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return folder / "given.zip"


def refusal(owner, path):
    results = [owner.run(command, path) for command in ("audit", "verify")]
    assert [each.code for each in results] == [2, 2]
    return results[0].err


@pytest.mark.parametrize("name", ["events.jsonl", "excerpt.jsonl"])
@pytest.mark.parametrize(
    ("byte", "count", "words"),
    [(b"A", 24 << 20, "would unpack to"), (b"\n", 1 << 20, "more lines")],
)
def test_lines_that_no_signer_could_have_made_are_refused(
    owner, tmp_path, name, byte, count, words
):
    assert words in refusal(owner, zipped(tmp_path, {name: byte * count}))


@pytest.mark.parametrize("name", ["events.jsonl", "excerpt.jsonl"])
def test_a_line_that_is_too_long_for_an_event_fails(owner, tmp_path, name):
    path = zipped(tmp_path, {name: b"A" * (1 << 20)})
    assert "far too long" in owner.ok("audit", path, code=1)["error"]


@pytest.mark.parametrize("method", [zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
def test_a_method_that_unpacks_without_limit_is_refused(owner, files, tmp_path, method):
    assert "another method than Deflate" in refusal(owner, zipped(tmp_path, files, method))


@pytest.mark.parametrize(("offset", "words"), [(20, "overlap"), (24, "would unpack to")])
def test_sizes_beyond_the_file_are_refused(owner, files, tmp_path, offset, words):
    path = zipped(tmp_path, files)
    content = bytearray(path.read_bytes())
    struct.pack_into("<I", content, content.rindex(b"PK\x01\x02") + offset, 3 << 30)
    path.write_bytes(content)
    assert words in refusal(owner, path)


def test_an_attachment_is_not_unpacked_without_end(files, tmp_path, monkeypatch):
    monkeypatch.setattr(zip_limits, "_SPARE_FOR_ATTACHMENTS", 0)
    archive = Archive(zipped(tmp_path, files | {"attachments/sha256/00": bytes(1 << 20)}))
    assert archive.attachment("sha256:00") == bytes(1 << 20)
    with pytest.raises(InputError, match="over and over"):
        for _ in range(100):
            archive.attachment("sha256:00")
    archive.close()


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda lines: lines.replace(b"\n", b"\r\n"), "CRLF"),
        (lambda lines: codecs.BOM_UTF8 + lines, "byte order mark"),
        (lambda lines: lines.decode().encode("utf-16"), "byte order mark"),
    ],
)
def test_an_excerpt_that_was_saved_anew_names_the_cause(owner, files, tmp_path, change, words):
    files["excerpt.jsonl"] = change(files["excerpt.jsonl"])
    assert words in refusal(owner, zipped(tmp_path, files))


def test_a_cut_excerpt_fails(owner, files, tmp_path):
    path = zipped(tmp_path, files)
    path.write_bytes(path.read_bytes()[:-40])
    for command in ("audit", "verify"):
        assert owner.ok(command, path, code=1)["findings"][0]["rule"] == "evidence.readable"
    for size in (0, 10, len(files["excerpt.jsonl"]) - 1):
        path = zipped(tmp_path, files | {"excerpt.jsonl": files["excerpt.jsonl"][:size]})
        assert owner.run("audit", path).code == owner.run("verify", path).code == 1


def test_two_exports_in_one_are_refused(owner, files, tmp_path):
    assert "has both" in refusal(owner, zipped(tmp_path, files | {"events.jsonl": b""}))


def test_an_excerpt_that_was_zipped_again_in_its_folder_passes(owner, files, tmp_path):
    path = zipped(
        tmp_path, {f"cut/{name}": data for name, data in files.items()}, zipfile.ZIP_STORED
    )
    assert owner.ok("verify", path)["verdict"] == "passed"
