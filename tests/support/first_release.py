"""Release 0.1.0, taken from this repository's history and installed as its wheel would be."""

import io
import json
import os
import sqlite3
import subprocess
import sysconfig
import tarfile
import venv
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import pydantic
import pytest

from evalledger.ledger.store.compression import ContentColumn
from support.shared import ROOT
from support.tamper import execute
from support.workspace import Result

COMMIT = "4115371"
LAYERS = ("domain", "ledger", "projections", "tools")


class FirstRelease:
    """An interpreter that has the released code, and the libraries of the one that runs tests."""

    def __init__(self, folder):
        packed = subprocess.run(["git", "archive", COMMIT, *LAYERS], cwd=ROOT, capture_output=True)
        if packed.returncode != 0:
            reason = f"this checkout's history lacks the released commit {COMMIT}"
            (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
        venv.create(folder, symlinks=True)
        self.python = folder / "bin" / "python"
        self.site = Path(sysconfig.get_path("purelib", vars={"base": str(folder)}))
        with tarfile.open(fileobj=io.BytesIO(packed.stdout)) as files:
            files.extractall(self.site / "evalledger", filter="data")
        # Searching for garbage would take a third of each short command's time.
        libraries = Path(pydantic.__file__).parents[1]
        (self.site / "libraries.pth").write_text(f"{libraries}\nimport gc; gc.disable()\n")

    def python_in(self, space, *arguments):
        """Run the released interpreter in a user's folder."""
        done = subprocess.run(
            [self.python, "-P", *map(str, arguments)],
            cwd=space.folder,
            env={**os.environ, **space.env, "PYTHONPATH": "", "PYTHONDONTWRITEBYTECODE": ""},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        return Result(done.returncode, done.stdout, done.stderr)

    def run(self, space, *arguments):
        return self.python_in(space, "-m", "evalledger.tools.cli.main", *arguments)

    def ok(self, space, *arguments, code=0):
        """Run a released command with --json, insist on its exit code, and return its JSON."""
        result = self.run(space, *arguments, "--json")
        assert result.code == code, result.out + result.err
        return json.loads(result.out)

    def audit(self, space, code=0):
        """Audit the user's ledger as it would be if the release had created its database.

        The release refuses a newer database before it reads any event.
        """
        with TemporaryDirectory() as folder:
            old = Path(folder, "old.db")
            with closing(sqlite3.connect(space.ledger)) as new:
                new.execute("VACUUM INTO ?", (str(old),))
            column = ContentColumn.in_format(execute(old, "PRAGMA user_version")[0][0], old)
            for name, value in execute(old, "SELECT name, content FROM attachments"):
                if (stored := column.unpack(value)) != value:
                    query = "UPDATE attachments SET content = ? WHERE name = ?"
                    execute(old, query, (stored, name))
            execute(old, "PRAGMA user_version = 1")
            return self.ok(space, "audit", old, code=code)
