"""A user's folder and home, in which commands run as they would from a shell."""

import io
import json
import os
import shutil
import subprocess
import sys
from contextlib import chdir, contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

from evalledger.tools.cli.main import run
from evalledger.tools.operations.home import Home
from evalledger.tools.operations.ledgers import auditing, writing

COMMAND = [sys.executable, "-P", "-m", "evalledger.tools.cli.main"]


@contextmanager
def _environment(variables):
    """Like ``mock.patch.dict``, which is slow: it removes and sets every variable again."""
    before = dict(os.environ)
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before.items() - os.environ.items())


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def rules(self):
        return {finding["rule"] for finding in self.json["findings"]}


class Workspace:
    def __init__(self, folder, url=None):
        """With ``url``, the ledger is there instead of in the folder."""
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.ledger = url or self.folder / "evalledger.db"
        self.env = {"EVALLEDGER_HOME": str(self.folder / "home"), "EVALLEDGER_DEBUG": "1"}
        if url:
            self.env["EVALLEDGER_LEDGER"] = url

    @property
    def home(self):
        return Home(self.folder / "home")

    def init(self, *options):
        self.fingerprint = self.ok("init", *options)["fingerprint"]
        return self

    def copy(self, folder):
        """Another workspace with the same files, ledger and keys."""
        shutil.copytree(self.folder, folder, dirs_exist_ok=True)
        return Workspace(folder)

    @contextmanager
    def entered(self):
        with chdir(self.folder), _environment(self.env):
            yield

    def run(self, *arguments, stdin=""):
        """Run a command in this process."""
        out, err = io.StringIO(), io.StringIO()
        typed = io.TextIOWrapper(io.BytesIO(stdin.encode()))
        with (
            self.entered(),
            redirect_stdout(out),
            redirect_stderr(err),
            mock.patch("sys.stdin", typed),
        ):
            code = run([str(each) for each in arguments])
        return Result(code, out.getvalue(), err.getvalue())

    def ok(self, *arguments, code=0, **options):
        """Run a command with --json, insist on its exit code, and return its JSON."""
        result = self.run(*arguments, "--json", **options)
        assert result.code == code, result.out + result.err
        return result.json

    def start(self, *arguments, **options):
        """Start a command as a process of its own."""
        return subprocess.Popen(
            [*COMMAND, *map(str, arguments)],
            cwd=self.folder,
            env={**os.environ, **self.env},
            text=True,
            **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options},
        )

    def writing(self):
        return writing(str(self.ledger), self.home)

    def auditing(self, **options):
        return auditing(str(self.ledger), self.home, **options)
