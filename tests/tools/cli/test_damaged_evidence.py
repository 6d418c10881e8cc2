"""Evidence that is damaged fails. What is no evidence, or our own fault, has no verdict."""

import sqlite3
import zipfile
from contextlib import closing

import pytest

from evalledger.ledger.store import sqlite_reader
from support.cautions import live
from support.workspace import Workspace

COMMANDS = {
    "evalledger.db": [["audit"], ["report", "--ledger"]],
    "whole.zip": [["audit"], ["report", "--ledger"], ["verify"]],
    "one.zip": [["audit"], ["report", "--ledger"], ["verify"]],
    "r.json": [["verify"]],
}


@pytest.fixture(scope="module")
def owner(tmp_path_factory):
    space = Workspace(tmp_path_factory.mktemp("owner")).init()
    run = live(space, [1, 0])
    space.ok("export", "one.zip", "--only", run)
    space.ok("export", "whole.zip")
    space.ok("receipt", run, "-o", "r.json")
    return space


@pytest.mark.parametrize("share", [0.05, 0.5, 0.8])
@pytest.mark.parametrize("name", COMMANDS)
def test_a_cut_file_fails(owner, tmp_path, name, share):
    whole = (owner.folder / name).read_bytes()
    (tmp_path / name).write_bytes(whole[: int(share * len(whole))])
    for command in COMMANDS[name]:
        result = owner.run(*command, tmp_path / name, "--json")
        assert (result.code, result.json["verdict"]) == (1, "failed")
        assert result.rules == {"evidence.readable"}
        said = owner.run(*command, tmp_path / name)
        assert "Failed: do not rely on this evidence" in said.out + said.err


def test_a_damaged_entry_turns_an_earlier_junit_file_red(owner, tmp_path):
    owner.ok("audit", "whole.zip", "--junit", tmp_path / "audit.xml")
    damaged = bytearray((owner.folder / "whole.zip").read_bytes())
    damaged[500] ^= 0xFF
    (tmp_path / "a.zip").write_bytes(damaged)
    owner.ok("audit", tmp_path / "a.zip", "--junit", tmp_path / "audit.xml", code=1)
    assert "<failure" in (tmp_path / "audit.xml").read_text()


def test_other_files_have_no_verdict_even_if_they_are_cut(owner, tmp_path):
    with zipfile.ZipFile(tmp_path / "other.zip", "w") as archive:
        archive.writestr("photo.png", bytes(3000))
    with closing(sqlite3.connect(tmp_path / "other.db")) as database:
        database.execute("CREATE TABLE events (x)")
    (tmp_path / "other.json").write_text('{"format": "something", "entries": []}')
    for path in tmp_path.iterdir():
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    for path in (*tmp_path.iterdir(), tmp_path / "absent"):
        for command in ("audit", "verify"):
            assert owner.ok(command, path, code=2)["verdict"] is None


def test_an_sqlite_that_lacks_a_function_is_not_blamed_on_the_ledger(owner, monkeypatch):
    monkeypatch.setattr(sqlite_reader, "_LEAF", "a_newer_function(state)")
    assert "says nothing about the evidence" in owner.ok("audit", code=2)["error"]
