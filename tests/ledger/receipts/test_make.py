import json
import shutil
import sqlite3
from contextlib import ExitStack, closing
from unittest import mock

import pytest

from evalledger.ledger.format.attachments import Attachment
from evalledger.ledger.rules.erasures import AttachmentErased
from evalledger.ledger.store.sqlite_reader import SqliteReader
from evalledger.ledger.write.writer import EventDraft
from support.anchors import Outside
from support.receipts import grant
from support.shared import data
from support.workspace import Workspace


def notice(**more):
    fact = AttachmentErased(attachment=Attachment.erasable(b"").name, reason="asked")
    return EventDraft("notices", fact, **more)


def shown(space, reference, *options):
    space.ok("receipt", reference, "-o", "r.json", *options)
    return [each["index"] for each in space.ok("verify", "r.json")["events"]]


def test_it_holds_the_keys_and_no_other_notice(space):
    with space.writing() as writer:
        events = [writer.append(notice()) for _ in range(3)]
    space.ok("key", "revoke", "runner", "--reason", "lost")
    for reference in (4, events[1].id, events[1].id[:10].upper()):
        assert shown(space, reference) == [0, 1, 2, 4, 6]
    assert shown(space, 0) == shown(space, "keys") == [0, 1, 2, 6]
    assert shown(space, "notices") == list(range(7))


def test_an_archive_gives_the_same_bytes_as_its_database(space):
    with space.writing() as writer:
        writer.append(notice(refs={"on": [space.fingerprint]}))
    space.ok("export", "a.zip")
    space.ok("receipt", 3, "-o", "one")
    space.ok("receipt", 3, "-o", "other", "--ledger", "a.zip")
    assert (space.folder / "one").read_bytes() == (space.folder / "other").read_bytes()


def test_it_stops_at_the_seal_and_says_so(tmp_path):
    stranger, archive = Workspace(tmp_path), ("--ledger", data("ledger", "unsealed-tail"))
    made = stranger.ok("receipt", "keys", "-o", "r", *archive)
    assert made["unsealed"] == 1
    refused = stranger.ok("receipt", made["size"], "-o", "r", *archive, code=2)
    assert "not sealed" in refused["error"]


def test_attachments_go_along_only_when_asked_for(space):
    files = {"plan": Attachment.plain(b"plan"), "text": Attachment.erasable(b"text")}
    with space.writing() as writer:
        writer.append(notice(attachments=files))
    for options, names in (((), []), (["--attachments"], ["plan"]), (["--erasable"], ["text"])):
        shown(space, 3, *options)
        held = json.loads((space.folder / "r.json").read_text()).get("attachments", {})
        assert list(held) == [files[name].name for name in names]


def test_its_cost_does_not_grow_with_the_ledger(space):
    with space.writing() as writer:
        writer.append(notice())
    counts = []
    for _ in range(2):
        with mock.patch.object(
            SqliteReader, "node", autospec=True, side_effect=SqliteReader.node
        ) as node:
            space.ok("receipt", 0, "-o", "r")
        counts.append(node.call_count)
        with space.writing() as writer:
            writer.decide(lambda _: [notice() for _ in range(500)])
    assert counts[1] < counts[0] + 30


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE events SET nodes = zeroblob(32) WHERE rowid = 2",
        "UPDATE events SET state = x'00' WHERE rowid = 2",
        "UPDATE events SET originator_id = 'other' WHERE rowid = 2",
        "UPDATE seals SET note = x'00'",
    ],
)
def test_a_damaged_database_gives_no_receipt(space, damage):
    with closing(sqlite3.connect(space.ledger)) as database:
        database.executescript(f"DROP TRIGGER events_update; DROP TRIGGER seals_update; {damage}")
    space.ok("receipt", 2, "-o", "r", code=1)
    assert not (space.folder / "r").exists()


def test_a_restored_backup_gives_no_receipt(space):
    shutil.copy(space.ledger, space.folder / "old.db")
    with space.writing() as writer:
        writer.append(EventDraft("keys", grant()))
    assert space.run("receipt", 0, "-o", "r", "--ledger", "old.db", "--json").rules == {
        "seal.since"
    }


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((99, "-o", "r"), "there is no event 99"),
        (("kyes", "-o", "r"), "did you mean keys"),
        (("", "-o", "r"), "no event, stream or id"),
        (("0" * 64, "-o", "r"), "no event"),
        (("cell/", "-o", "r"), "no event, stream or id"),
        ((0, "-o", "evalledger.db"), "would overwrite"),
    ],
)
def test_wrong_usage_names_its_cause(space, arguments, cause):
    assert cause in space.ok("receipt", *arguments, code=2)["error"]
    space.ok("audit")


def test_anchors_travel_with_it_and_count_under_the_reviewers_policy(space, tmp_path):
    with ExitStack() as stack:
        outside = Outside(tmp_path, stack)
        outside.serve(space).ok("seal", "--anchor")
    space.ok("receipt", 2, "-o", "r")
    assert space.ok("verify", "r")["anchors"] == []
    found = space.ok("verify", "r", *outside.options, "--strict")
    assert {(e["kind"], e["size"]) for e in found["anchors"]} == {
        ("witnesses", 3),
        ("timestamp", 3),
    }
    receipt = json.loads((space.folder / "r").read_text())
    del receipt["anchors"]["3.proof"]
    (space.folder / "r").write_text(json.dumps(receipt))
    # The proof of event 2 gives the root of 3 events too.
    assert space.ok("verify", "r", *outside.options, "--strict")["anchors"] == found["anchors"]
