import os
import subprocess
import sys
from contextlib import ExitStack, closing

import pytest

from evalledger.domain.common.redaction import redact
from evalledger.ledger.errors import InputError, RefusedError, StorageError
from evalledger.ledger.format.attachments import Attachment
from evalledger.ledger.format.signing import Signer
from evalledger.ledger.rules.keys import KeyGranted
from evalledger.ledger.store.postgres_url import Address, without_urls
from evalledger.ledger.write.writer import EventDraft
from evalledger.tools.example.demo.exploration import tune_memory
from evalledger.tools.example.demo.stage import Stage
from evalledger.tools.example.demo.workload import search_settings
from evalledger.tools.operations.locations import file_at, open_source, open_store
from evalledger.tools.usercode.process import LineChild
from support.anchors import Outside
from support.campaigns import write_campaign
from support.counter import count, counting
from support.explorations import Troupe
from support.postgres import PASSWORD, schema_of
from support.store_contract import StoreContract
from support.stores import Postgres
from support.workspace import Workspace


class TestPostgres(StoreContract):
    @pytest.fixture
    def store(self, tmp_path, postgres):
        return Postgres(tmp_path, postgres)


def test_a_role_that_may_only_select_and_insert_runs_a_campaign(team, postgres):
    write_campaign(team, tasks=2)
    writer, reader = (postgres.as_role(team.ledger, r) for r in ("SELECT, INSERT", "SELECT"))
    refusal = team.run("run", "--ledger", reader)
    assert refusal.code == 2 and "writing needs INSERT" in refusal.err
    standby = f"{writer}&options=-cdefault_transaction_read_only%3Don"
    assert "name the primary" in team.ok("run", "--ledger", standby, code=2)["error"]
    assert team.ok("run", "--ledger", writer)["status"] == "closed"
    assert team.ok("audit", reader, "--strict")["verdict"] == "passed"
    refusal = team.run("copy", writer, "moved.db", "--move")
    assert "role that owns its tables" in refusal.err and not list(team.folder.glob("*moved*"))


@pytest.mark.parametrize("exists", [False, True])
def test_a_role_that_may_not_open_a_ledger_is_told_the_cure(team, postgres, exists):
    url = postgres.as_role(team.ledger, "SELECT") + "_own"
    if exists:
        postgres.execute(url, f"CREATE SCHEMA {schema_of(url)}")
    refusal = team.ok("init", "--ledger", url, code=2)["error"]
    postgres.execute(url, refusal.partition("have an administrator run: ")[2])
    team.ok("init", "--ledger", url)
    assert team.ok("audit", url)["size"] == 3


@pytest.mark.parametrize("table", ["events", "seals", "attachments"])
def test_a_trigger_stops_truncation(team, postgres, table):
    with pytest.raises(Exception, match="append-only"):
        postgres.execute(team.ledger, f"TRUNCATE {table}")


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ("ALTER TABLE events RENAME TO e; CREATE VIEW events AS SELECT * FROM e", "events table"),
        ("ALTER TABLE events ENABLE ROW LEVEL SECURITY", "events table"),
        ("ALTER TABLE seals ALTER note TYPE text", "seals table"),
        ("CREATE TABLE more () INHERITS (attachments)", "attachments table"),
        ("UPDATE format SET version = 3", "upgrade evalledger"),
        ("DROP TABLE format", "other tables"),
    ],
)
def test_only_plain_tables_of_a_known_format_are_read(team, postgres, change, words):
    postgres.execute(team.ledger, change)
    result = team.run("audit")
    assert result.code == 2 and words in result.err


def test_a_null_in_place_of_a_leaf_is_a_finding(tmp_path, postgres):
    store = Postgres(tmp_path, postgres)
    store.tamper("ALTER TABLE events ALTER state DROP NOT NULL, ALTER nodes DROP NOT NULL")
    store.tamper("UPDATE events SET state = NULL, nodes = NULL WHERE notification_id = 3")
    assert "event.form" in store.space.run("audit", "--json").rules


def test_a_reader_cannot_write_and_a_writer_waits_for_the_disk(team):
    lax = team.ledger.replace("?", "?options=-c%20synchronous_commit%3Doff&")
    with closing(open_store(lax)) as store:
        assert store._session.value("SHOW synchronous_commit") == "on"
    with closing(open_source(lax)) as source, pytest.raises(StorageError, match="read-only"):
        source._session.query("INSERT INTO {schema}.seals VALUES (9, '')")


def test_a_name_that_postgresql_cannot_hold_is_refused(team):
    long = "".join(chr(0x4E00 + n * 7919 % 20000) for n in range(3000))
    with counting(team) as writer:
        for name in ("a\0b", long):
            with pytest.raises(InputError, match="cannot hold"):
                count(writer, name)
        assert count(writer, "a").index == 3


def test_a_database_in_another_encoding_is_refused(team, postgres):
    postgres.execute(team.ledger, "CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0")
    assert "UTF8" in team.run("init", "--ledger", postgres.url(database="latin")).err


@pytest.mark.parametrize(
    ("url", "shown", "conninfo"),
    [
        ("postgres://u:p%40@h:1/d", "postgres://u@h:1/d?schema=evalledger", None),
        ("postgresql://", "postgresql://?schema=evalledger", None),
        ("postgresql://:p@[::1]:1,b/d", "postgresql://[::1]:1,b/d?schema=evalledger", None),
        (
            "postgresql:///d?password=p&schema=s&host=/run&sslpassword=q",
            "postgresql:///d?host=/run&schema=s",
            "postgresql:///d?password=p&host=/run&sslpassword=q",
        ),
    ],
)
def test_an_address_is_shown_without_its_secrets(url, shown, conninfo):
    address = Address.parse(url)
    assert (str(address), address.conninfo) == (shown, conninfo or url)
    assert "conninfo" not in repr(address)


@pytest.mark.parametrize(
    "typed",
    [
        *(f"postgresql://h/d{c}password=hunter2" for c in ";&# "),
        *(f"postgresql://h/d?user=u{c}password=hunter2" for c in ";? "),
        "postgresql://h password=hunter2",
        "postgresql://u:hunter2/d",
        "postgresql://u%3Ahunter2@h/d",
        "postgresql://u%3Ahunter2%40h/d",
        "postgresql://h/d?dbname=postgresql://u:hunter2%40h/d",
        "postgresql//u:hunter2@h/d",
        "pg://u:hunter2@h/d",
        "u:hunter2@h:5432/d",
        "Host=h;Password=hunter2",
    ],
)
def test_a_misspelt_address_is_refused_and_never_quoted(typed):
    with pytest.raises(InputError) as refusal:
        (Address.parse if typed.startswith("postgresql:") else file_at)(typed)
    assert "hunter2" not in str(refusal.value) + without_urls(f"what is {typed}?", [typed])


@pytest.mark.parametrize("typed", ["postgresql://u%40x@h:1/d", "rubric:pass@1", "a:b/c@d.db"])
def test_what_holds_no_password_is_quoted(typed):
    message = f"there is no {typed}?schema=evalledger"
    assert without_urls(message, [typed]) == message


def test_an_empty_name_does_not_mean_the_default_ledger(space):
    for command in (("audit", ""), ("key", "grant", "approver", "--ledger", "")):
        assert "name is empty" in space.ok(*command, code=2)["error"]


def test_no_mistake_shows_or_stores_the_password(team, postgres):
    good = team.ledger
    bad = [
        *(postgres.url("a", password=f"hunter2{c}s3cret") for c in "@/?% #&"),
        *(postgres.url(schema) for schema in ("absent", "Bad-Name", "pg_x", "a&schema=b")),
        postgres.url("a", database="absent"),
        postgres.url("a", user="absent"),
        good.replace("port=5432", "port=1"),
        good + "&password=hunter2&s3cret",
        good + "&password=hunter2@s3cret",
        good.replace("postgresql:", "postgresql+psycopg:"),
        good.replace("//", "/"),
        f"host={postgres.folder} password={PASSWORD}",
    ]
    commands = [("audit", url) for url in bad] + [("init", "--ledger", url) for url in bad[-3:]]
    commands += [
        ("init",),
        ("init", "--origin", good, "--ledger", "other.db"),
        ("export", good),
        ("check", good),
        ("seal", good),
        ("seal", f"--output={good}"),
        ("report", good),
        ("compare", good, good),
        ("run", good),
        ("demo", good),
        ("copy", good, good),
        (good,),
    ]
    for command in commands:
        result = team.run(*command, "--json")
        assert result.code == 2, (command, result)
        said = result.out + result.err + str(list(team.folder.rglob("*")))
        assert "hunter2" not in said and "s3cret" not in said, command
    assert "hunter2" not in redact(f"could not reach {good}")


@pytest.mark.parametrize("absent", ["psycopg", "psycopg_pool"])
def test_without_the_extra_the_error_names_it(tmp_path, postgres, absent):
    script = f"import sys, evalledger.tools.cli.main as m; sys.modules['{absent}'] = None; m.main()"
    command = [sys.executable, "-P", "-c", script, "init", "--ledger", postgres.new_url()]
    result = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert result.returncode == 2 and "evalledger[postgres]" in result.stderr


def test_two_schemas_are_two_ledgers(team, postgres, tmp_path):
    other = Workspace(tmp_path / "other", postgres.new_url()).init()
    with counting(team) as first, counting(other) as second, first.store.transaction():
        assert count(second, "a").index == 3
    assert team.ok("audit")["size"] == 3


def test_the_commands_and_every_protocol_work_on_a_url(team, tmp_path):
    with team.entered(), team.writing() as writer:
        for step in (search_settings, tune_memory):
            step(Stage(team.ledger, team.home, writer, tmp_path, 2))
    write_campaign(team, tasks=2)
    (team.folder / "scores.csv").write_text("task,score\na,1\nb,0\n")
    run = team.ok("import", "scores.csv")["id"]
    commands = [
        ("preflight",),
        ("run", "--jobs", "2"),
        ("list",),
        ("report", "sums", "-o", "report.html"),
        ("compare", run, run),
        ("why", "sums"),
        ("log",),
        ("show", "4"),
        ("key", "rotate", "log"),
        ("gate", "list"),
        ("retract", run, "--reason", "a trial"),
        ("seal", "-o", "kept.seal"),
        ("receipt", "sums", "-o", "receipt.json"),
        ("verify", "receipt.json"),
        ("exploration", "export", "helpdesk-memory", "-o", "case.json"),
        ("export", "archive"),
        ("audit", "--since", "kept.seal"),
    ]
    for command in commands:
        result = team.run(*command)
        assert result.code == 0 and PASSWORD not in result.out + result.err, (command, result)
    assert {"campaign", "exploration", "run", "workload"} <= {s["kind"] for s in team.ok("list")}
    files = [path for path in team.folder.rglob("*") if path.is_file()]
    assert not [path for path in files if PASSWORD.encode() in path.read_bytes()]
    assert not list(team.folder.glob("evalledger.db*"))


def test_a_host_on_another_machine_is_refused_while_the_first_runs(team, tmp_path):
    troupe = Troupe()
    with troupe.hosting(team):
        other = Workspace(team.copy(tmp_path / "other").folder, team.ledger)
        with pytest.raises(RefusedError, match="being run already"), troupe.hosting(other):
            pass
    with troupe.hosting(other):
        pass


@pytest.mark.parametrize("keep", [(), ("EVALLEDGER_PASSPHRASE",)])
def test_a_handlers_process_is_given_no_password(tmp_path, monkeypatch, keep):
    for name in ("EVALLEDGER_LEDGER", "EVALLEDGER_PASSPHRASE", "PGPASSWORD", "MODEL_KEY"):
        monkeypatch.setenv(name, PASSWORD)
    child = LineChild(["sh", "-c", "env > seen"], tmp_path, keep=keep)
    child.end(patience=60)
    lines = (tmp_path / "seen").read_text().splitlines()
    assert {line.split("=")[0] for line in lines if PASSWORD in line} == {"MODEL_KEY", *keep}


def test_anchors_are_recorded_on_a_url(team, tmp_path):
    with ExitStack() as stack:
        outside = Outside(tmp_path / "outside", stack)
        outside.serve(team)
        assert team.ok("seal", "--anchor")["anchored_by"]
    assert team.ok("audit", *outside.options)["anchors"]


def test_erasure_needs_the_owner_and_reaches_the_servers_tables(team, postgres, monkeypatch):
    secret, url = b"the customer is Ada " + os.urandom(8).hex().encode(), team.ledger
    fact = KeyGranted(public_key=str(Signer.generate().public), role="approver", holder="someone")
    files = {"a": Attachment.erasable(secret), "b": Attachment.erasable(b"kept")}
    with team.writing() as writer:
        writer.append(EventDraft("keys", fact, {}, files))

    def on_disk():
        postgres.execute(url, "CHECKPOINT")
        [(database,)] = postgres.execute(url, "SELECT pg_relation_filepath('attachments')")
        folder = (postgres.data / database).parent
        return any(secret in path.read_bytes() for path in folder.iterdir())

    postgres.execute(url, "ANALYZE attachments")
    erase = ("erase", "--containing", "Ada", "--reason", "asked")
    refusal = team.run(*erase, "--ledger", postgres.as_role(url, "SELECT, INSERT"))
    assert "role that owns" in refusal.err and "--finish" in refusal.err
    team.ok("copy", "copy.db")
    assert secret not in (team.folder / "copy.db").read_bytes()
    with monkeypatch.context() as patch, postgres.connect() as older:
        patch.setattr("evalledger.ledger.store.postgres.ERASURE_WAIT_SECONDS", 0)
        older.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        assert "older transaction" in team.run("erase", "--finish").err and on_disk()
    assert "write-ahead log" in team.run("erase", "--finish").out and not on_disk()
    assert team.run("audit", "--json").rules == {"attachment.erased"}
