"""Prints docs/commands.md from the commands' own help: ``make docs``."""

import sys
from collections.abc import Iterator
from typing import Any

import typer

from .commands import COMMANDS
from .main import application

_INTRODUCTION = """\
# Commands

<!-- Generated from the code by `make docs`. -->

Ids may be abbreviated. [Concepts](concepts.md) has the exit codes, and
`evalledger --install-completion` sets up your shell. These options mean the same everywhere.

| Option | Meaning |
|---|---|
| `--json` | Print one JSON value and nothing else. Every command takes it. |
| `--ledger PATH` | The ledger. By default `$EVALLEDGER_LEDGER`, or else `evalledger.db`. |
| `--trust FINGERPRINT` | The ledger that you expect. By default, any that you trust. |
| `--strict` | Exit with 1 if there is a warning. |
"""
_COMMON = ("--ledger", "--trust", "--strict", "--json")


def leaf_commands() -> Iterator[tuple[str, Any]]:
    """Yield each command that can be run, such as ``gate approve``, in the order of the help."""
    top: Any = typer.main.get_command(application())
    for name in (each.name for commands in COMMANDS.values() for each in commands):
        command = top.commands[name]
        inner: dict[str, Any] = getattr(command, "commands", {"": command})
        yield from ((f"{name} {word}".strip(), each) for word, each in inner.items())


def reference() -> str:
    """Return the text of ``docs/commands.md``."""
    return "\n".join([_INTRODUCTION, *(_section(*each) for each in leaf_commands())])


def _section(name: str, command: Any) -> str:
    text, *examples = (command.help or "").split("Example")
    usage = [f"evalledger {name}"]
    rows: list[str] = []
    for parameter in command.params:
        if parameter.param_type_name == "argument":
            shown = parameter.metavar or parameter.name.upper()
            usage.append(shown if parameter.required or shown.startswith("[") else f"[{shown}]")
        elif parameter.opts[0] in _COMMON:
            usage.append(f"[{parameter.opts[0]}]")
            continue
        else:
            value = "" if parameter.is_flag else f" {parameter.metavar or 'VALUE'}"
            shown = ", ".join(parameter.opts) + value
        if parameter.help:
            rows.append(f"| `{shown}` | {parameter.help} |".replace("<", "&lt;"))
    parts = [f"## {name}", " ".join(text.split()), f"    {' '.join(usage)}"]
    if rows:
        parts.append("\n".join(["| Takes | Meaning |", "|---|---|", *rows]))
    for example in examples:
        parts.append(f"Example: `{' '.join(example.partition(':')[2].split())}`")
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    sys.stdout.buffer.write(reference().encode())
