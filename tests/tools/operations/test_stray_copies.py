import shutil

import pytest

from support.postgres import PASSWORD, pgbouncer, schema_of
from support.workspace import Workspace

GRANT = ("key", "grant", "approver", "--holder", "someone")


def grant(space, ledger="evalledger.db"):
    return space.run(*GRANT, "--ledger", ledger)


@pytest.mark.parametrize("knows_the_place", [True, False])
def test_a_stray_copy_is_read_and_not_written_while_the_original_is_there(space, knows_the_place):
    if not knows_the_place:  # As in a home of version 0.1.0.
        shutil.rmtree(space.home.folder / "places")
    shutil.copy(space.ledger, space.folder / "scratch.db")
    (space.folder / "s.csv").write_text("task,score\na,1\n")
    for command in (("import", "s.csv"), GRANT, ("copy", "moved.db", "--move")):
        refusal = space.run(*command, "--ledger", "scratch.db")
        assert refusal.code == 1 and "scratch.db is a copy of" in refusal.err
    space.ok("export", "a.zip", "--ledger", "scratch.db")
    assert space.ok("audit", "scratch.db")["size"] == 3
    space.ok("import", "s.csv", "--tasks", "1")
    space.ok("audit", "--strict")


def test_a_ledger_may_be_renamed_or_linked_and_is_then_guarded_in_its_new_place(space):
    (space.folder / "sub").mkdir()
    space.ledger.rename(space.folder / "sub/new.db")
    assert grant(space, "sub/new.db").code == 0
    (space.folder / "link.db").symlink_to("sub/new.db")
    assert grant(space, "link.db").code == 0
    shutil.copy(space.folder / "sub/new.db", space.ledger)
    assert "is a copy of" in grant(space).err


@pytest.mark.parametrize("left", ["nothing", "junk", "another ledger", "an older backup"])
def test_a_copy_takes_over_when_the_original_is_no_longer_there(space, left):
    older = space.ledger.read_bytes()
    grant(space)
    shutil.copy(space.ledger, space.folder / "copy.db")
    space.ledger.unlink()
    if left == "another ledger":
        space.ok("init")
    elif left != "nothing":
        space.ledger.write_bytes(older if left == "an older backup" else b"junk")
    assert grant(space, "copy.db").code == 0


def test_a_folder_that_is_copied_or_moved_with_its_home_has_its_own_original(tmp_path):
    first = Workspace(tmp_path / "first").init()
    second = first.copy(tmp_path / "second")
    shutil.copy(second.ledger, second.folder / "scratch.db")
    assert f"a copy of {second.ledger}" in " ".join(grant(second, "scratch.db").err.split())
    assert grant(second).code == grant(first).code == 0
    assert grant(Workspace(first.folder.rename(tmp_path / "third"))).code == 0


def test_after_a_restore_the_old_file_is_the_stray_one(space):
    space.ok("copy", "a.zip")
    space.ok("copy", "a.zip", "new.db", "--restore")
    assert "is a copy of" in grant(space).err
    assert grant(space, "new.db").code == 0


def test_a_ledger_is_guarded_before_the_first_write_in_its_renamed_folder(space):
    (space.folder / "before").mkdir()
    space.ledger.rename(space.folder / "before/main.db")
    assert grant(space, "before/main.db").code == 0
    folder = (space.folder / "before").rename(space.folder / "after")
    shutil.copy(folder / "main.db", folder / "scratch.db")
    assert "is a copy of" in grant(space, "after/scratch.db").err
    assert grant(space, "after/main.db").code == 0


def test_a_dump_in_another_database_is_refused_while_the_original_is_there(team, postgres):
    schema = schema_of(team.ledger)
    postgres.execute(team.ledger, f"CREATE DATABASE trial_{schema}")
    trial = postgres.url(schema, database=f"trial_{schema}")
    import psycopg

    with psycopg.connect(postgres.url(database=f"trial_{schema}")) as connection:
        connection.execute(postgres.dump(schema))
    for command in (GRANT, ("copy", "moved.db", "--move")):
        refusal = team.ok(*command, "--ledger", trial, code=1)["error"]
        assert f"a copy of the schema {schema} of the database postgres" in refusal
        assert PASSWORD not in refusal
    team.ok("audit", trial)
    postgres.execute(team.ledger, f"ALTER SCHEMA {schema} RENAME TO old_{schema}")
    assert grant(team, trial).code == 0


def test_a_new_ledger_is_guarded_even_if_its_pool_has_one_connection(tmp_path, postgres):
    with pgbouncer(postgres, "session") as pooled:
        space = Workspace(tmp_path, pooled(schema_of(postgres.new_url()), "one")).init()
        assert grant(space, space.ledger).code == 0
    assert (space.home.folder / f"places/{space.fingerprint}.postgres").exists()


def test_another_way_to_the_same_schema_is_no_copy_and_a_restored_one_takes_over(team, postgres):
    with pgbouncer(postgres) as pooled:
        assert grant(team, pooled(schema_of(team.ledger), "one")).code == 0
        team.ok("copy", "a.zip")
        team.ok("copy", "a.zip", restored := postgres.new_url(), "--restore")
        for old in (team.ledger, pooled(schema_of(team.ledger), "one")):
            assert "is a copy of" in grant(team, old).err
        assert grant(team, pooled(schema_of(restored))).code == 0
