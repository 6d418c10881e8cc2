import os
import sqlite3
from contextlib import closing
from pathlib import PurePosixPath, PureWindowsPath
from unittest import mock

import pytest

from evalledger.ledger.errors import StorageError
from evalledger.ledger.store import hosts
from evalledger.ledger.store.sqlite_reader import sqlite_uri
from support.stores import eventually

GRANT = ("key", "grant", "approver", "--holder", "someone")


def on(host):
    return mock.patch("socket.gethostname", return_value=host)


def marks(space):
    return list(space.folder.glob("*-writer-*"))


def test_a_second_machine_is_refused_while_the_first_writes_and_may_take_its_turn(space):
    with on("gpu-1"), space.writing():
        space.ok(*GRANT)
        with on("gpu-2"):
            for command in (GRANT, ("audit",)):
                error = space.ok(*command, code=2)["error"]
                assert "gpu-1" in error and "PostgreSQL" in error
            with pytest.raises(StorageError, match="gpu-1"):
                hosts.WriterMark(space.ledger)
        assert len(marks(space)) == 1
    with on("gpu-2"):
        space.ok(*GRANT)
    assert (space.ok("audit")["size"], marks(space)) == (5, [])


def test_a_killed_writer_keeps_other_machines_out_for_a_while_only(space):
    (mark := space.folder / "evalledger.db-writer-gpu-1-0123abcd").touch()
    with on("gpu-1"):
        space.ok(*GRANT)
    space.ok(*GRANT, code=2)
    os.utime(mark, (0, mark.stat().st_mtime - hosts.STALE_SECONDS - 1))
    space.ok(*GRANT)
    assert marks(space) == []


def test_a_writer_that_waits_for_a_slow_model_keeps_its_mark_fresh(space, monkeypatch):
    monkeypatch.setattr(hosts, "TOUCH_SECONDS", 0.01)
    with space.writing():
        [mark] = marks(space)
        os.utime(mark, (0, 0))
        eventually(lambda: mark.stat().st_mtime > 0)


@pytest.mark.parametrize(
    ("path", "uri"),
    [
        (PureWindowsPath(r"\\server\share\a b.db"), "file:////server/share/a%20b.db?mode=ro"),
        (PureWindowsPath(r"C:\evals\#1.db"), "file:///C:/evals/%231.db?mode=ro"),
        (PurePosixPath("/evals/é?%.db"), "file:///evals/%C3%A9%3F%25.db?mode=ro"),
    ],
)
def test_a_uri_never_names_a_host(path, uri):
    assert sqlite_uri(path, "mode=ro") == uri


def test_sqlite_opens_the_uri_of_a_unc_path(space):
    # Two leading slashes make it a UNC path to Windows, and the same file here.
    unc = PureWindowsPath(f"/{space.ledger}")
    with pytest.raises(sqlite3.OperationalError, match="authority"):
        sqlite3.connect(unc.as_uri(), uri=True)
    with closing(sqlite3.connect(sqlite_uri(unc, "mode=ro"), uri=True)) as database:
        assert database.execute("SELECT count(*) FROM events").fetchone() == (3,)
