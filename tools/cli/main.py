"""The entry point: find the command, call it, and turn any error into words and an exit code."""

import atexit
import gc
import io
import os
import shutil
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cache
from importlib import import_module
from textwrap import fill

import typer

from ... import __version__
from .commands import COMMANDS, Command
from .exit_codes import INTERRUPTED
from .signals import interrupt_on_termination

_ABOUT = "A signed ledger for AI evaluations, with an audit that replays the rules."
_ALLOCATIONS_BETWEEN_COLLECTIONS = 50_000
_FOOTER = (
    "Every command takes --json, and its --help has an example.",
    "--ledger or EVALLEDGER_LEDGER names the ledger.",
    "Exit codes: 0 passed, 1 failed, 2 wrong usage or input, 3 inconclusive, "
    "4 a criterion or requirement is not met.",
    "Other options: --version, --install-completion.",
)


def main() -> None:
    """Run the process's command line, and exit with its code."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    interrupt_on_termination()
    # What the imports make stays until the end. Python would search it for garbage again and again,
    # which took a third of a short command's time. Users' code is loaded after the freeze, so its
    # files are still closed at exit.
    gc.disable()
    code = 1
    if sys.argv[1:2] == ["verify"]:
        # It runs none of users' code, so it can do without two things that take longer than
        # verifying a receipt: pydantic's search of every installed package for plugins, and
        # Python's freeing of each module at the end. Other exit handlers run before this one.
        os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
        atexit.register(lambda: os._exit(code))
    code = run(sys.argv[1:], once_imported=_collect_only_newer_garbage)
    try:
        sys.stdout.flush()
    except OSError:
        # The reader has gone, as `head` does; Python would complain while it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    sys.exit(code)


def _collect_only_newer_garbage() -> None:
    gc.freeze()
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    gc.enable()


def run(arguments: Sequence[str], once_imported: Callable[[], None] = lambda: None) -> int:
    """Run one command line, and return its exit code.

    ``once_imported`` is called between importing the command and calling it.
    """
    arguments = _command_first(list(arguments))
    if arguments[:1] == ["help"]:
        arguments = [*arguments[1:], "--help"]
    completing = "_EVALLEDGER_COMPLETE" in os.environ
    first = arguments[0] if arguments else "--help"
    if first in ("--help", "-h") and not completing:
        with suppress(BrokenPipeError):
            print(overview(max(40, shutil.get_terminal_size().columns)))
        return 0
    if first == "--version":
        with suppress(BrokenPipeError):
            print(f"evalledger {__version__}")
        return 0
    try:
        parse_and_call, is_group = _command_line(None if completing else first)
        once_imported()
        if arguments == [first] and is_group:
            arguments.append("--help")
        code = parse_and_call(arguments, prog_name="evalledger", standalone_mode=False)
        if code == INTERRUPTED:
            raise KeyboardInterrupt
        return code if isinstance(code, int) else 0
    except SystemExit as error:
        # When the reader has gone, typer exits with 1, which would say that the evidence is bad.
        if isinstance(error.__context__, BrokenPipeError):
            return 2
        raise
    except (Exception, KeyboardInterrupt) as error:
        from .failure import report_failure

        with suppress(OSError):  # The pipe or the terminal has gone.
            return report_failure(error, arguments)
        return 2


@cache
def _command_line(only: str | None) -> tuple[Callable[..., object], bool]:
    """Return a command's parser, built once in a process, and whether it has subcommands."""
    app = application(only)
    return typer.main.get_command(app), bool(app.registered_groups)


def application(only: str | None = None) -> typer.Typer:
    """Build the command line. With ``only``, no other command is imported."""
    app = typer.Typer(
        help=_ABOUT,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["--help", "-h"]},
    )
    # The other names serve only to suggest one for a typo, and typer takes time over each.
    commands = [each for each in _all() if each.name == only] or _all()
    app.callback()(lambda: None)  # Without it, typer would take a single command for the whole.
    for command in commands:
        module, _, attribute = command.target.partition(":")
        if only not in (None, command.name):
            app.command(command.name)(lambda: None)
            continue
        target = getattr(import_module(f".{module}", __package__), attribute)
        if isinstance(target, typer.Typer):
            app.add_typer(target, name=command.name, short_help=command.summary)
        else:
            app.command(command.name, short_help=command.summary)(target)
    return app


def overview(width: int) -> str:
    """Return the help page that lists every command by job."""
    lines = ["Usage: evalledger COMMAND [OPTIONS]", "", fill(_ABOUT, width)]
    for job, commands in COMMANDS.items():
        lines += ["", f"{job}:"]
        for each in commands:
            name = f"  {each.name:<13}"
            lines.append(fill(name + each.summary, width, subsequent_indent=" " * len(name)))
    return "\n".join([*lines, "", *(fill(each, width, break_on_hyphens=False) for each in _FOOTER)])


def _all() -> Iterable[Command]:
    return (command for commands in COMMANDS.values() for command in commands)


def _command_first(arguments: list[str]) -> list[str]:
    """Let the two options that every command takes stand before its name, too."""
    count = 0
    while count < len(arguments) and arguments[count].partition("=")[0] in ("--json", "--ledger"):
        count += 2 if arguments[count] == "--ledger" else 1
    return arguments[count:] + arguments[:count]


if __name__ == "__main__":
    main()
