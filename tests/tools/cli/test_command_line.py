"""What a newcomer meets first: help, typos, completion and terminals."""

import errno
import fcntl
import io
import os
import pty
import struct
import termios
from contextlib import redirect_stderr, redirect_stdout, suppress

import pytest

from evalledger.projections.common.document import Table
from evalledger.tools.cli.commands import COMMANDS
from evalledger.tools.cli.main import run
from evalledger.tools.cli.output import show


@pytest.mark.parametrize("columns", [40, 80])
def test_the_overview_fits_the_terminal_and_names_every_command(space, columns):
    space.env["COLUMNS"] = str(columns)
    text = space.run().out
    assert max(map(len, text.splitlines())) <= columns
    for job, commands in COMMANDS.items():
        assert f"\n{job}:\n" in text
        assert all(f"\n  {each.name} " in text for each in commands)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("help", "--help"),
        ("help run", "run --help"),
        ("help gate approve", "gate approve --help"),
        ("gate", "gate --help"),
    ],
)
def test_help_is_given_however_it_is_asked_for(space, typed, meant):
    result = space.run(*typed.split())
    assert result == space.run(*meant.split())
    assert result.out.startswith(f"Usage: evalledger {meant.removesuffix('--help')}")


@pytest.mark.parametrize(
    ("typed", "suggestion", "command"),
    [
        ("audt", "'audit'", "evalledger"),
        ("help audt", "'audit'", "evalledger"),
        ("audit --jobs", "requires an argument", "evalledger audit"),
        ("--jsn audit", "--jsn", "evalledger"),
        ("gate aprove", "'approve'", "evalledger gate"),
        ("gate approve --reson x", "--reason", "evalledger gate approve"),
    ],
)
def test_a_typo_gets_a_suggestion_and_the_nearest_help(space, typed, suggestion, command):
    result = space.run(*typed.split())
    assert result.code == 2 and suggestion in result.err
    assert result.err.endswith(tuple(f"{stop} See: {command} --help\n" for stop in ".?"))


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("au", ["audit"]), ("gate app", ["approve"]), ("audit --tru", ["--trust"])],
)
def test_the_shell_completes_commands_and_options(space, typed, offered):
    space.env |= {
        "_EVALLEDGER_COMPLETE": "complete_bash",
        "COMP_WORDS": f"evalledger {typed}",
        "COMP_CWORD": str(len(typed.split())),
    }
    assert space.start().communicate()[0].split() == offered


@pytest.mark.parametrize(
    ("command", "code"),
    [
        ("--help", 0),
        ("audit", 0),
        ("verify r.json", 0),
        ("log --json", 0),
        (f"audit --trust {'0' * 64}", 1),
        ("log -h", 2),
    ],
)
def test_a_reader_that_has_gone_is_not_called_bad_evidence(space, command, code):
    class BrokenPipe(io.StringIO):
        def write(self, text):
            if isinstance(text, str) and text:
                raise BrokenPipeError(errno.EPIPE, "Broken pipe")
            return super().write(text)

    space.ok("receipt", "keys", "-o", "r.json")
    with space.entered(), redirect_stdout(BrokenPipe()), redirect_stderr(io.StringIO()) as said:
        assert run(command.split()) == code
    assert said.getvalue() == ""


def test_a_file_given_to_the_wrong_command_names_the_right_one(space):
    space.ok("receipt", "keys", "-o", "receipt.json")
    space.ok("export", "archive.zip")
    space.ok("export", "archive")
    for right, name in (
        ("verify", "receipt.json"),
        ("audit", "archive.zip"),
        ("audit", "archive"),
        ("audit", "evalledger.db"),
    ):
        for wrong in {"audit", "check", "verify"} - {right}:
            result = space.run(wrong, name)
            assert result.code == 2 and f"evalledger {right}" in result.err, (wrong, name)


def on_a_terminal(space, *arguments, columns=80, **env):
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    space.env |= {"TERM": "xterm", "NO_COLOR": "", "COLUMNS": ""} | env
    with space.start(*arguments, stdin=theirs, stdout=theirs) as process:
        os.close(theirs)
        shown = b""
        with suppress(OSError):
            while chunk := os.read(ours, 4096):
                shown += chunk
    os.close(ours)
    assert process.returncode == 0
    return shown.decode()


def test_colour_is_for_terminals_that_want_it(space):
    green = "\x1b[32m"
    assert green in on_a_terminal(space, "audit")
    assert green not in on_a_terminal(space, "audit", NO_COLOR="1")
    assert "\x1b" not in space.run("audit").out


def test_a_table_folds_on_a_narrow_terminal_and_not_in_a_pipe(space):
    assert max(map(len, space.run("log").out.splitlines())) > 60
    folded = on_a_terminal(space, "log", columns=50, TERM="vt100", NO_COLOR="1")
    rows = [line for line in folded.splitlines() if line.startswith(" ") and "\x1b" not in line]
    assert rows and max(map(len, rows)) <= 50


def test_a_table_whose_figures_would_be_cut_is_shown_row_by_row(monkeypatch):
    monkeypatch.setenv("COLUMNS", "30")
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    row = ("reformulate", "-0.086 to +0.220", "10%/87%/3%", "")
    show([Table(("Arm", "Interval", "Win/tie/harm", "Note"), [row])], terminal)
    lines = terminal.getvalue().splitlines()
    assert max(map(len, lines)) <= 30
    assert " ".join(terminal.getvalue().split()) == (
        "Arm reformulate Interval -0.086 to +0.220 Win/tie/harm 10%/87%/3%"
    )


def test_an_archive_in_place_of_an_id_is_pointed_to_its_option(space):
    space.ok("export", "results.zip")
    assert "--ledger results.zip" in space.run("report", "results.zip").err


def test_a_reader_that_stops_early_causes_no_complaint(space):
    with space.start("log") as process:
        process.stdout.close()
        assert process.stderr.read() == ""
