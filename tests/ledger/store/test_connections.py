"""PostgreSQL behind PgBouncer, and connections that drop."""

from contextlib import closing

import pytest

from evalledger.ledger.errors import RefusedError, StorageError
from evalledger.tools.operations.claims import claim_as_runner, claim_work
from evalledger.tools.operations.locations import open_source
from support.campaigns import write_campaign
from support.counter import count, counting
from support.postgres import pgbouncer, schema_of
from support.stores import Postgres, roll_back
from support.workspace import Workspace

SESSION = "evalledger.ledger.store.postgres_session"
STATE = """
SELECT pg_backend_pid(), (SELECT count(*) FROM pg_prepared_statements),
    (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'),
    (SELECT array_agg(name || setting ORDER BY name) FROM pg_settings)
"""
DROP = (
    "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity "
    "WHERE backend_type = 'client backend' AND pid != pg_backend_pid()"
)


@pytest.fixture(scope="module")
def pool(postgres):
    with pgbouncer(postgres) as url:
        yield url


@pytest.fixture(params=["direct", "pooled"])
def either(request, team):
    """A team that connects directly, or through a pool in transaction mode."""
    if request.param == "direct":
        return team
    return Workspace(team.folder, request.getfixturevalue("pool")(schema_of(team.ledger)))


def test_nothing_is_left_on_a_pooled_connection(team, pool):
    import psycopg

    url = pool(schema_of(team.ledger), "one")
    with psycopg.connect(pool(database="one"), autocommit=True) as other_program:
        before = other_program.execute(STATE).fetchall()
        team.ok("key", "grant", "approver", "--holder", "someone", "--ledger", url)
        team.ok("export", "a.zip", "--ledger", url)
        assert team.ok("audit", url, "--strict")["size"] == 4
        assert other_program.execute(STATE).fetchall() == before


def test_our_settings_hold_behind_a_pool(team, pool):
    with closing(open_source(pool(schema_of(team.ledger)))) as source:
        assert source._session.value("SHOW search_path") == "pg_catalog"
        with pytest.raises(StorageError, match="read-only"):
            source._session.query("INSERT INTO {schema}.seals VALUES (9, '')")
        assert source.size() == 3


@pytest.mark.parametrize("mode", ["transaction", "session"])
def test_a_campaign_runs_behind_a_pool(tmp_path, postgres, mode):
    with pgbouncer(postgres, mode) as url:
        team = Workspace(tmp_path, url(f"pooled_{mode}")).init()
        assert write_campaign(team, tasks=2).ok("run")["status"] == "closed"
        team.ok("audit", "--strict")
        assert postgres.execute(team.ledger, STATE)[0][2] == 0


def test_a_pool_that_cannot_serve_is_refused_before_any_work(team, postgres, pool, monkeypatch):
    monkeypatch.setattr(f"{SESSION}.POOL_WAIT_SECONDS", 1)
    schema = schema_of(team.ledger)
    refusal = write_campaign(team, tasks=1).ok("run", "--ledger", pool(schema, "one"), code=2)
    assert "no connection free" in refusal["error"]
    assert team.ok("audit")["size"] == 3
    monkeypatch.undo()
    with pgbouncer(postgres, "statement") as url:
        assert "statement mode" in team.ok("audit", url(schema), code=2)["error"]


def test_a_claim_behind_a_pool_is_exclusive_and_does_not_hold_up_an_erasure(team, pool):
    pooled = Workspace(team.folder, pool(schema_of(team.ledger)))
    with pooled.writing() as writer, claim_as_runner(writer.store) as mine:
        work = writer.store, writer.fingerprint, "a"
        with claim_work(*work) as claim:
            assert mine.is_held(claim.name)
            with pytest.raises(RefusedError), claim_work(*work):
                pass
        assert not mine.is_held(claim.name)
        with claim_work(*work):
            writer.store.erase([])


def test_a_writer_goes_on_after_a_drop_and_has_its_claim_again(either, postgres):
    with counting(either) as writer, claim_as_runner(writer.store) as mine:
        count(writer, "a")
        assert len(postgres.execute(either.ledger, DROP)) >= 2
        assert count(writer, "a").index == 4
        with claim_as_runner(writer.store) as other:
            assert other.is_held(mine.name)
            postgres.execute(either.ledger, DROP)
            assert not mine.is_held("0" * 16) and other.is_held(mine.name)


def test_a_live_run_loses_nothing_to_dropped_connections(team, postgres, monkeypatch):
    from evalledger.ledger.store.postgres import PostgresStore

    insert, calls = PostgresStore.insert, []

    def insert_then_drop(*given):
        insert(*given)
        calls.append(given)
        if len(calls) % 5 == 0:
            postgres.execute(team.ledger, DROP)

    monkeypatch.setattr(PostgresStore, "insert", insert_then_drop)
    assert write_campaign(team, tasks=2).ok("run")["cells"]["completed"] == 2
    assert len(calls) >= 10
    team.ok("audit", "--strict")


def test_a_server_that_lacks_our_last_event_is_not_written_to(tmp_path, postgres):
    store = Postgres(tmp_path, postgres)
    with counting(store.space) as writer:
        count(writer, "a")
        postgres.execute(store.space.ledger, DROP)
        roll_back(store, 3)
        store.space.ok("key", "grant", "approver", "--holder", "another history")
        for _ in range(2):
            with pytest.raises(StorageError, match="lacks event 3"):
                count(writer, "a")
    assert store.space.ok("audit")["size"] == 4


def test_work_that_another_took_over_meanwhile_is_not_gone_on_with(team, postgres, monkeypatch):
    from evalledger.ledger.store.postgres_session import _SETTINGS

    monkeypatch.setitem(_SETTINGS, "lock_timeout", "100ms")
    with counting(team) as first, claim_work(first.store, team.fingerprint, "a"):
        postgres.execute(team.ledger, DROP)
        with counting(team) as second, claim_work(second.store, team.fingerprint, "a"):
            with pytest.raises(StorageError, match="taken over"):
                count(first, "a")
            assert count(second, "a").index == 3
