import os
import sqlite3
from contextlib import closing

import pytest

from evalledger.ledger.format.attachments import Attachment
from evalledger.ledger.write.writer import EventDraft
from support.counter import Counted, audited, count, counting
from support.store_contract import StoreContract
from support.stores import Sqlite
from support.tamper import execute


class TestSqlite(StoreContract):
    @pytest.fixture
    def store(self, tmp_path):
        return Sqlite(tmp_path)


@pytest.fixture
def counted(space):
    with counting(space) as writer:
        writer.append(
            EventDraft("counter/a", Counted(value=1), {}, {"f": Attachment.plain(b"plan")})
        )
        count(writer, "a")
        writer.seal()
    return space


@pytest.mark.parametrize(
    "accident",
    [
        "INSERT OR REPLACE INTO events SELECT * FROM events WHERE rowid = 2",
        "INSERT OR REPLACE INTO events VALUES (6, 'keys', 1, 't', x'00', x'', x'')",
        "INSERT INTO events VALUES (9, 'gap', 1, 't', x'00', x'', x'')",
        "INSERT OR REPLACE INTO seals VALUES (3, x'')",
        "INSERT OR REPLACE INTO attachments SELECT name, x'' FROM attachments",
    ],
)
def test_triggers_stop_a_replacement_and_a_gap(counted, accident):
    with (
        closing(sqlite3.connect(counted.ledger)) as connection,
        pytest.raises(sqlite3.IntegrityError, match="append-only"),
    ):
        connection.execute(accident)


@pytest.mark.parametrize(
    "column",
    [
        "event_id = 'text'",
        "nodes = x'00'",
        "rowid = 9",
    ],
)
def test_an_edited_index_column_is_found(counted, column):
    execute(counted.ledger, f"UPDATE events SET {column} WHERE rowid = 5")
    with audited(counted) as result:
        assert [(each.rule.id, each.index) for each in result.findings] == [("store.index", 4)]


@pytest.mark.parametrize("state", ["'text'", "5", "x''", "zeroblob(100000)"])
def test_any_value_in_place_of_a_leaf_is_a_finding(counted, state):
    execute(counted.ledger, f"UPDATE events SET state = {state} WHERE rowid = 4")
    with audited(counted) as result:
        assert ("event.form", 3) in [(each.rule.id, each.index) for each in result.findings]


def test_a_row_hidden_before_the_first_is_seen(counted):
    execute(counted.ledger, "INSERT INTO events VALUES (-1, 'x', 1, 't', x'00', x'', x'')")
    with audited(counted) as result:
        assert result.verdict() == "failed"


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
