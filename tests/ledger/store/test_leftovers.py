import os
import subprocess
import sys

import pytest

from evalledger.ledger.errors import StorageError
from evalledger.ledger.store.files import staged
from evalledger.ledger.store.leftovers import clear_leftovers, lock_of

# The process is killed when it has written everything, and is about to give it its name.
KILLED = """
import os, signal, pathlib, sys
from evalledger.tools.cli.main import run
os.link = pathlib.Path.replace = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
run(sys.argv[1:])
"""


def partials(folder):
    return sorted(path.name for path in folder.glob(".*.partial*"))


@pytest.mark.parametrize(
    ("killed", "later"),
    [
        (("export", "out/a"), ("export", "out/b.zip")),
        (("copy", "out/a.db"), ("copy", "out/a.db")),
        (("export", "a.zip"), ("erase", "--finish")),
    ],
)
def test_what_a_killed_command_left_is_cleared_by_the_next(space, killed, later):
    folder = (space.folder / killed[1]).parent
    with space.entered():
        assert subprocess.run([sys.executable, "-P", "-c", KILLED, *killed]).returncode == -9
    assert partials(folder)
    space.ok(*later)
    assert partials(folder) == []


def test_work_in_progress_is_left_alone(tmp_path):
    with staged(tmp_path / "a") as first:
        first.write_text("first")
        with staged(tmp_path / "a") as second:
            second.write_text("second")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("a", "first")]


def test_without_a_lock_only_old_files_and_those_of_the_same_name_are_cleared(tmp_path):
    kept = [".b.0123abcd.partial", ".download.partial"]
    for name in (*kept, ".a.0123abcd.partial-wal", ".old.0123abcd.partial"):
        (tmp_path / name).touch()
    for name in (".old.0123abcd.partial", ".download.partial"):
        os.utime(tmp_path / name, (0, 0))
    clear_leftovers(tmp_path, "a")
    assert partials(tmp_path) == kept


def test_work_that_another_machine_cleared_is_not_published(tmp_path):
    with pytest.raises(StorageError, match="try again"), staged(tmp_path / "a") as staging:
        lock_of(staging).unlink()
        staging.mkdir()
    assert list(tmp_path.iterdir()) == []
