"""Attachments are compressed at rest, and nobody but the store can tell."""

import random
from contextlib import closing

import pytest
import zstandard

from evalledger.ledger.errors import InputError
from evalledger.ledger.format.attachments import MAX_STORED, Attachment
from evalledger.ledger.store.compression import ContentColumn
from evalledger.ledger.write.writer import EventDraft
from evalledger.tools.operations.locations import open_source
from support.receipts import grant
from support.tamper import execute
from support.workspace import Workspace

MAGIC = b"\x28\xb5\x2f\xfd"
TEXT = "".join(f"line {n}: the customer is Ada\n" for n in range(4000)).encode()
NOISE = random.Random(1).randbytes(20_000)
CONTENTS = {
    "empty": b"",
    "small": b"short " * 100,
    "just large enough": TEXT[:4096],
    "text": TEXT,
    "noise": NOISE,
    "zeros": bytes(3_000_000),
    "only the magic": MAGIC,
    "a frame of the user's": zstandard.compress(TEXT),
    "noise after the magic": MAGIC + NOISE,
}


def attach(space, *files):
    with space.writing() as writer:
        named = {str(number): each for number, each in enumerate(files)}
        writer.append(EventDraft("keys", grant(), attachments=named))


def value_of(store, file):
    return store.tamper("SELECT content FROM attachments WHERE name = ?", (file.name,))[0][0]


def test_every_kind_of_content_comes_back_from_the_ledger_and_from_its_copies(store):
    space, there = store.space, store.elsewhere("there")
    kinds = (Attachment.plain, Attachment.erasable)
    files = [kind(content) for content in CONTENTS.values() for kind in kinds]
    attach(space, *files)
    space.ok("copy", there)
    space.ok("export", archive := str(space.folder / "all.zip"))
    for place in (str(space.ledger), there, archive):
        assert space.ok("audit", place, "--strict")["verdict"] == "passed"
        with closing(open_source(place)) as source:
            assert all(source.attachment(each.name) == each.stored for each in files)


def test_only_what_is_large_and_shrinks_is_compressed(store):
    small, text, noise = (Attachment.plain(CONTENTS[n]) for n in ("small", "text", "noise"))
    attach(store.space, small, text, noise)
    assert (value_of(store, small), value_of(store, noise)) == (small.stored, noise.stored)
    assert len(value_of(store, text)) < len(TEXT) / 10


def test_a_bulk_read_holds_nothing_that_unpacks_to_much(store):
    files = [Attachment.plain(TEXT[:size]) for size in (100, 16_384, 16_385)]
    attach(store.space, *files)
    with closing(open_source(str(store.space.ledger))) as source:
        found = dict(source.small_attachments([each.name for each in files]))
    assert found == {each.name: each.stored for each in files[:2]}


def test_a_damaged_frame_is_a_finding(store):
    file = Attachment.erasable(TEXT)
    attach(store.space, file)
    whole = value_of(store, file)
    for damaged in (
        MAGIC,
        whole[:-9],
        whole[:40] + bytes(20) + whole[60:],
        zstandard.compress(file.stored + b"!"),
        zstandard.ZstdCompressor(write_content_size=False).compress(file.stored),
    ):
        store.tamper("UPDATE attachments SET content = ?", (damaged,))
        audit = store.space.run("audit", "--json")
        assert (audit.code, audit.rules) == (1, {"attachment.bytes"})
    store.tamper("UPDATE attachments SET content = ?", (whole,))
    store.space.ok("audit", "--strict")


def test_no_change_of_one_byte_raises():
    column = ContentColumn(compresses=True)
    frame = column.pack(TEXT[:5000])
    for at in range(len(frame)):
        for byte in (0, 255, frame[at] ^ 1):
            assert len(column.unpack(frame[:at] + bytes([byte]) + frame[at + 1 :])) < 1_000_000


def test_a_frame_past_a_limit_is_not_unpacked():
    column = ContentColumn(compresses=True)
    tight = zstandard.compress(bytes(3_000_000))
    assert column.unpack(tight) == tight
    assert column.unpack(tight.ljust(3000, b"\x00")) == bytes(3_000_000)
    huge = zstandard.compress(bytes(MAX_STORED + 1), 1).ljust(1_000_000, b"\x00")
    assert column.unpack(huge) == huge


def test_no_piece_of_an_erased_frame_stays_in_the_files(space):
    file = Attachment.erasable(b"Ada " + NOISE.hex().encode())
    attach(space, file, Attachment.erasable(b"kept " * 9000))
    frame = ContentColumn(compresses=True).pack(file.stored)
    pieces = [frame[at : at + 16] for at in range(100, len(frame) - 16, 500)]

    def left():
        held = b"".join(each.read_bytes() for each in space.folder.glob("evalledger.db*"))
        return sum(piece in held for piece in pieces)

    assert frame.startswith(MAGIC) and left() > 30
    erased = space.ok("erase", "--containing", "Ada", "--reason", "asked")
    assert (erased["attachments"], left()) == ([file.name], 0)


def test_an_old_database_keeps_its_format_and_a_new_one_is_refused_clearly(tmp_path, first_release):
    space = Workspace(tmp_path)
    first_release.ok(space, "init")
    files = [Attachment.plain(CONTENTS[name]) for name in ("text", "a frame of the user's")]
    attach(space, *files)
    assert execute(space.ledger, "SELECT content FROM attachments ORDER BY rowid") == [
        (each.stored,) for each in files
    ]
    assert space.ok("audit")["verdict"] == first_release.ok(space, "audit")["verdict"] == "passed"
    space.ok("copy", "new.db")
    assert (tmp_path / "new.db").stat().st_size < space.ledger.stat().st_size - len(TEXT) / 2
    refusal = first_release.ok(space, "audit", "new.db", code=2)["error"]
    assert "upgrade evalledger" in refusal and "damaged" not in refusal
    space.ok("copy", "new.db", "new.zip")
    assert first_release.ok(space, "audit", "new.zip")["verdict"] == "passed"


def test_the_same_holds_in_postgresql(tmp_path, postgres, first_release):
    old, new = Workspace(tmp_path, postgres.new_url()), postgres.new_url()
    first_release.ok(old, "init")
    attach(old, Attachment.erasable(TEXT))
    assert old.ok("audit")["verdict"] == first_release.ok(old, "audit")["verdict"] == "passed"
    old.ok("copy", new)
    assert postgres.execute(new, "SELECT length(content) FROM attachments")[0][0] < len(TEXT) / 10
    assert "upgrade evalledger" in first_release.ok(old, "audit", new, code=2)["error"]


@pytest.mark.parametrize("version", [0, 3, None, "2"])
def test_an_unknown_format_is_refused(version):
    with pytest.raises(InputError, match="upgrade evalledger"):
        ContentColumn.in_format(version, "a.db")
