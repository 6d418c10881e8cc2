import os
import sqlite3
import sys
from contextlib import closing

import pytest

from evalledger.ledger.attachments import Attachment
from evalledger.ledger.errors import EvidenceError
from evalledger.ledger.writer import Draft
from support.counter import Counted, audited, count, counting
from support.tamper import edit_body, execute


@pytest.fixture
def counted(space):
    with counting(space) as writer:
        writer.append(Draft("counter/a", Counted(value=1), {}, {"f": Attachment.plain(b"plan")}))
        count(writer, "a")
        writer.seal()
    return space


@pytest.mark.parametrize(
    "accident",
    [
        "UPDATE events SET topic = 'x'",
        "DELETE FROM events",
        "INSERT OR REPLACE INTO events SELECT * FROM events WHERE rowid = 2",
        "INSERT OR REPLACE INTO events VALUES (6, 'keys', 1, 't', x'00', x'', x'')",
        "INSERT INTO events VALUES (9, 'gap', 1, 't', x'00', x'', x'')",
        "DELETE FROM seals",
        "INSERT OR REPLACE INTO seals VALUES (3, x'')",
        "UPDATE attachments SET content = x''",
        "DELETE FROM attachments",
        "INSERT OR REPLACE INTO attachments SELECT name, x'' FROM attachments",
    ],
)
def test_triggers_stop_an_accident(counted, accident):
    with (
        closing(sqlite3.connect(counted.ledger)) as connection,
        pytest.raises(sqlite3.IntegrityError, match="append-only"),
    ):
        connection.execute(accident)


@pytest.mark.parametrize(
    "column",
    [
        "originator_id = 'other'",
        "originator_version = 7",
        "topic = 'this:s'",
        "event_id = 'text'",
        "nodes = x'00'",
        "rowid = 9",
    ],
)
def test_an_edited_index_column_is_found_and_never_imported(counted, column):
    execute(counted.ledger, f"UPDATE events SET {column} WHERE rowid = 5")
    with audited(counted) as result:
        assert [(each.rule.id, each.index) for each in result.findings] == [("store.index", 4)]
    assert "this" not in sys.modules


@pytest.mark.parametrize("state", ["'text'", "5", "x''", "zeroblob(100000)"])
def test_any_value_in_place_of_a_leaf_is_a_finding(counted, state):
    execute(counted.ledger, f"UPDATE events SET state = {state} WHERE rowid = 4")
    with audited(counted) as result:
        assert ("event.form", 3) in [(each.rule.id, each.index) for each in result.findings]


def test_a_row_hidden_before_the_first_is_seen(counted):
    execute(counted.ledger, "INSERT INTO events VALUES (-1, 'x', 1, 't', x'00', x'', x'')")
    with audited(counted) as result:
        assert result.verdict() == "failed"


def test_an_edited_event_is_neither_built_on_nor_sealed(space):
    with counting(space) as writer:
        count(writer, "a")
    edit_body(space.ledger, 3, lambda body: body["data"].update(note="edited"))
    with counting(space) as writer:
        for action in (writer.seal, lambda: count(writer, "a")):
            with pytest.raises(EvidenceError, match="event 3: the signature"):
                action()


def test_the_librarys_own_readers_work_on_our_table(counted):
    with counting(counted) as writer:
        events = writer.store.events
        assert [each.leaf.body.data["value"] for each in events.get("counter/a")] == [1, 2]
        assert [each.id for each in events.recorder.select_notifications(1, 10)] == [1, 2, 3, 4, 5]


def test_the_librarys_settings_are_not_taken_from_the_environment(space):
    space.env |= {
        "SQLITE_DBNAME": "elsewhere.db",
        "PERSISTENCE_MODULE": "this",
        "COMPRESSOR_TOPIC": "zlib",
        "CIPHER_KEY": "x",
        "TZINFO_TOPIC": "this:s",
    }
    out, _ = space.start("init", "--ledger", "second.db", "--json").communicate()
    assert out.startswith("{") and "Zen" not in out
    assert space.ok("audit", "second.db")["size"] == 3
    assert not (space.folder / "elsewhere.db").exists()


def test_reading_sees_a_crashed_writers_commits_and_changes_no_byte(space, tmp_path):
    with counting(space) as writer:
        count(writer, "a")
        # Copying from another process keeps this one's locks.
        assert os.system(f"cp -r '{space.folder}' '{tmp_path}/crashed?#%'") == 0
    crashed = type(space)(tmp_path / "crashed?#%")
    files = [crashed.ledger, crashed.folder / "evalledger.db-wal"]
    before = [path.read_bytes() for path in files]
    assert crashed.ok("audit", code=3)["events"] == 4
    assert before[1] and [path.read_bytes() for path in files] == before


def test_a_ledger_holds_no_private_key_and_keys_are_the_owners_alone(space):
    keys = list((space.folder / "home").rglob("*.pem"))
    assert [path.stat().st_mode & 0o777 for path in keys] == [0o600] * 4
    with counting(space) as writer:
        secret = writer.signer("admin").private.private_bytes_raw()
    stored = space.ledger.read_bytes()
    assert secret not in stored and b"PRIVATE" not in stored
