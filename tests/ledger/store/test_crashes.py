"""Break a writer or its database, then run the audit that users run.

EVALLEDGER_TEST_KILLS sets how many runners are killed on each store; -s prints what happened.
"""

import itertools
import os
import random
import resource
import sqlite3
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from evalledger.ledger.errors import StorageError
from evalledger.ledger.format.attachments import Attachment
from evalledger.ledger.format.signing import Signer
from evalledger.ledger.rules.keys import KeyGranted
from evalledger.ledger.write.writer import EventDraft
from evalledger.tools.operations.locations import open_source
from support import killer
from support.campaigns import write_campaign
from support.postgres import Server
from support.sizes import sized
from support.stores import Sqlite, eventually
from support.workspace import Workspace

KILLS = int(os.environ.get("EVALLEDGER_TEST_KILLS", sized(6, full=40)))
NOTE_EACH_RUN = """\
if step == "run" and arm == "clarify":
    with open("executed", "a") as file:
        file.write(task.id + "\\n")"""


def grants(count=2, size=10):
    """A batch of real events, each with an attachment."""
    keys = (str(Signer.generate().public) for _ in range(count))
    return [
        EventDraft(
            "keys",
            KeyGranted(public_key=key, role="approver", holder="someone"),
            attachments={"file": Attachment.erasable(os.urandom(size))},
        )
        for key in keys
    ]


def record(writer, drafts):
    return [event.id for event in writer.decide(lambda _: drafts)]


def recovered(space, acknowledged):
    """Seal and audit, find all that was acknowledged, and return the number of events."""
    space.ok("seal")
    with space.auditing() as audited:
        assert audited.verdict() == "passed", audited.findings
        assert set(acknowledged) <= {audited.replay.id_at(n) for n in range(audited.count)}
        return audited.count


@pytest.fixture(scope="module")
def doomed():
    """A server of this file's own."""
    with Server() as server:
        yield server


@pytest.fixture
def crashing(tmp_path, doomed, monkeypatch):
    monkeypatch.setattr("evalledger.ledger.store.postgres_session.RECONNECT_SECONDS", 0)
    yield Workspace(tmp_path / "space", doomed.new_url()).init()
    doomed.crash()
    doomed.start()


def test_runners_killed_at_random_lose_nothing_and_never_fork(store):
    space, seed = store.space, random.randrange(2**32)
    write_campaign(space, tasks=30, hook=NOTE_EACH_RUN, keys="max_attempts = 1000")
    command = [sys.executable, "-P", killer.__file__, str(KILLS), str(seed)]
    subprocess.run(command, cwd=space.folder, env=os.environ | space.env, check=True)

    assert killer.noted(space.folder / "errors") == []
    told = [each for path in space.folder.glob("acknowledged-*") for each in killer.noted(path)]
    events = {each["index"]: each["id"] for each in told if "id" in each}
    seals = {(each["size"], each["root"]) for each in told if "root" in each}
    assert len(events) == sum("id" in each for each in told) > KILLS
    space.ok("seal")
    assert space.ok("audit")["verdict"] == "passed"
    with space.auditing() as audited:
        replay = audited.replay
        assert all(replay.id_at(index) == told_id for index, told_id in events.items())
        assert seals and all(replay.root(size).hex() == root for size, root in seals)
        kinds = Counter(event.fact.TYPE for event in audited.events())
    executed = len((space.folder / "executed").read_text().split())
    assert kinds["cell.completed"] <= executed <= kinds["cell.started"]
    print(
        f"\n{type(store).__name__}, seed {seed}: {KILLS} kills, {audited.count} events, of which "
        f"{audited.count - len(events) - 3} were stored but never acknowledged; {len(seals)} "
        f"seals; {kinds['cell.aborted']} attempts taken over; {kinds['cell.completed']} cells"
    )


def test_a_run_that_ended_before_its_last_seal_is_sealed_by_the_next(store):
    space = write_campaign(store.space, tasks=1)
    space.ok("run")
    size = space.ok("audit")["size"]
    store.tamper(f"DELETE FROM seals WHERE size = {size}")
    colleague = Workspace(space.folder / "colleague")
    without_key = colleague.run("run", space.folder / "campaign.toml", "--ledger", space.ledger)
    assert "not sealed yet" in without_key.out
    assert space.ok("run")["sealed"] and space.ok("audit")["size"] == size


class Faulty:
    """A driver's connection or cursor, whose statement ``number`` fails before or after it runs."""

    def __init__(self, real, number, after, error):
        self._real, self._left, self._after, self._error = real, number, after, error
        self.statement = None

    def __getattr__(self, name):
        real = getattr(self._real, name)

        def execute(sql, *arguments, **options):
            self._left -= 1
            if self._left != -1:
                return real(sql, *arguments, **options)
            self.statement = sql if isinstance(sql, str) else sql.decode()
            if self._after:
                real(sql, *arguments, **options)
            raise self._error

        return execute if name.startswith("execute") else real


@pytest.mark.parametrize("after", [False, True], ids=["before", "after"])
@pytest.mark.parametrize("interrupt", [False, True], ids=["error", "interrupt"])
def test_a_fault_at_any_step_of_an_append_stores_all_or_nothing(store, after, interrupt):
    acknowledged, failed = [], []
    for number in itertools.count():
        with store.space.writing() as writer, pytest.MonkeyPatch.context() as patch:
            acknowledged += record(writer, grants(1))
            if isinstance(store, Sqlite):
                holder, name, error = writer.store, "_connection", sqlite3.OperationalError("I/O")
                error.sqlite_errorname = "SQLITE_IOERR"
            else:
                from psycopg import OperationalError

                holder, name, error = writer.store._session, "_cursor", OperationalError("I/O")
            error = KeyboardInterrupt() if interrupt else error
            patch.setattr(
                holder, name, faulty := Faulty(getattr(holder, name), number, after, error)
            )
            size, batch = len(acknowledged) + 3 + 2 * (after and "COMMIT" in failed), grants()
            try:
                acknowledged += record(writer, batch)
                patch.undo()
                break
            except (KeyboardInterrupt, StorageError) as raised:
                assert isinstance(raised, KeyboardInterrupt) == interrupt
                failed.append(faulty.statement)
            stored = after and faulty.statement == "COMMIT"
            assert writer.store.size() == size + 2 * stored
            for draft in batch:
                assert bool(writer.store.attachment(draft.attachments["file"].name)) == stored
            # The same writer goes on: it neither holds the lock nor trusts a stale tree.
            acknowledged += record(writer, grants(1))
    assert faulty.statement is None
    assert {"BEGIN", "SELECT", "INSERT", "COMMIT"} <= {s.split()[0].rstrip(";") for s in failed}
    assert recovered(store.space, acknowledged) == 3 + len(acknowledged) + 2 * after


def no_file_beyond(size):
    """Writes past this size fail, as they do on a full disk."""
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def test_a_full_disk_under_sqlite_stops_a_run_that_then_resumes(space):
    write_campaign(space, tasks=12)
    process = space.start("run", preexec_fn=no_file_beyond(600_000))
    _, err = process.communicate()
    assert process.returncode == 2 and "free space" in err and "Traceback" not in err
    assert 8 < recovered(space, []) < 12 * 6
    assert space.ok("run")["cells"]["completed"] == 12
    assert space.ok("audit")["verdict"] == "passed"


def test_a_full_database_file_loses_nothing_that_was_acknowledged(space):
    acknowledged = []
    with space.writing() as writer:
        writer.store._connection.execute("PRAGMA max_page_count = 60")
        with pytest.raises(StorageError, match="full"):
            for _ in range(100):
                acknowledged += record(writer, grants(size=10_000))
    assert 3 < recovered(space, acknowledged) == 3 + len(acknowledged)


def test_a_full_disk_leaves_no_part_of_a_copy(space):
    with space.writing() as writer:
        record(writer, grants(size=200_000))
    process = space.start("copy", "there.db", "--move", preexec_fn=no_file_beyond(300_000))
    assert "free space" in process.communicate()[1] and not list(space.folder.glob("*there*"))
    with closing(open_source(str(space.ledger))) as source:
        assert source.takes_events()


def test_a_full_disk_under_postgresql_loses_nothing(crashing, doomed):
    [(offset,)] = doomed.execute(
        crashing.ledger, "SELECT file_offset FROM pg_walfile_name_offset(pg_current_wal_lsn())"
    )
    doomed.crash()
    doomed.start("restart_after_crash=off", preexec_fn=no_file_beyond(offset + 1_000_000))
    acknowledged = []
    with pytest.raises(StorageError), crashing.writing() as writer:
        for _ in range(100):
            acknowledged += record(writer, grants(size=50_000))
    doomed.crash()
    assert "File too large" in (doomed.folder / "log").read_text()
    doomed.start()
    assert acknowledged and recovered(crashing, acknowledged) == 3 + len(acknowledged)


PAUSE_IN_COMMIT = """
CREATE FUNCTION pause() RETURNS trigger LANGUAGE plpgsql
AS $$ BEGIN PERFORM pg_sleep(600); RETURN NULL; END $$;
CREATE CONSTRAINT TRIGGER pause AFTER INSERT ON events INITIALLY DEFERRED
FOR EACH ROW EXECUTE FUNCTION pause()
"""


@pytest.mark.parametrize(("waits_for", "kept"), [("PgSleep", 0), ("SyncRep", 2)])
def test_a_server_stopped_mid_commit_keeps_all_of_it_or_none(crashing, doomed, waits_for, kept):
    """Once before the commit's record is on disk, and once after that but before the answer."""
    url = crashing.ledger
    with crashing.writing() as writer:
        acknowledged = record(writer, grants())
    if waits_for == "PgSleep":
        doomed.execute(url, PAUSE_IN_COMMIT)
    else:
        doomed.crash()
        doomed.start("synchronous_standby_names=absent")
    waiting = "SELECT 1 FROM pg_stat_activity WHERE query = 'COMMIT' AND wait_event = %s"
    with crashing.writing() as writer, ThreadPoolExecutor(1) as pool:
        commit = pool.submit(record, writer, grants())
        try:
            eventually(lambda: doomed.execute(url, waiting, (waits_for,)))
        finally:
            doomed.crash()
    assert "the last step may be too" in str(commit.exception())
    doomed.start()
    assert recovered(crashing, acknowledged) == 5 + kept


@pytest.mark.parametrize("waits_for", ["PgSleep", "SyncRep"], ids=["not kept", "kept"])
def test_a_writer_outlives_a_restart_mid_commit_and_records_once(
    crashing, doomed, waits_for, monkeypatch
):
    monkeypatch.setattr("evalledger.ledger.store.postgres_session.RECONNECT_SECONDS", 120)
    url = crashing.ledger
    if waits_for == "PgSleep":
        # It pauses only until the restart.
        once = "IF current_setting('ledger.pause', true) = 'on' THEN PERFORM pg_sleep(600); END IF;"
        doomed.execute(url, PAUSE_IN_COMMIT.replace("PERFORM pg_sleep(600);", once))
    doomed.crash()
    doomed.start("ledger.pause=on", "synchronous_standby_names=absent")
    waiting = "SELECT 1 FROM pg_stat_activity WHERE query = 'COMMIT' AND wait_event = %s"
    with crashing.writing() as writer, ThreadPoolExecutor(1) as pool:
        commit = pool.submit(record, writer, grants())
        try:
            eventually(lambda: doomed.execute(url, waiting, (waits_for,)))
        finally:
            doomed.crash()
            doomed.start()
        acknowledged = commit.result() + record(writer, grants())
    assert recovered(crashing, acknowledged) == 7
