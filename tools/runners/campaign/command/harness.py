"""A plan's command: filling in its placeholders, checking it, and running it."""

import json
import os
import re
import shutil
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from .....domain.campaign.launch_events import LaunchBatch, LaunchEnding, LaunchStarted
from .....domain.campaign.systems_plan import SystemsPlan
from .....ledger.errors import InputError
from ....usercode.lines import NoAnswer
from ....usercode.process import run_command
from ....usercode.sources import is_file, source_files
from ..runtime import CellRuntime
from .results import HarnessReader

OUTPUTS = "evalledger-out"
"""The folder, beside the campaign file, that holds the ``{out}`` of every launch."""

_PLACEHOLDER = re.compile(r"\{(system|trial|out|parameters\.[^{}]+)\}")
_SCRIPTS = (".py", ".sh", ".js", ".mjs", ".ts", ".R", ".rb")


@dataclass(frozen=True)
class HarnessCommand:
    """The runtime of a campaign whose work is done by a command."""

    plan: SystemsPlan
    folder: Path
    """Where the campaign file is, and where the command runs."""
    reader: HarnessReader
    keep_text: bool = False

    @property
    def factory(self) -> Callable[[], CellRuntime]:
        """Raise InputError: a command is launched where its output can be read."""
        raise InputError("a command runs on this machine; drop --scheduler, and use --jobs")

    def close(self) -> None:
        """Do nothing, as no process outlives its launch."""

    def words(self, batch: LaunchBatch, out: Path) -> list[str]:
        """Return the command for one launch.

        Raises:
            InputError: The system lacks a parameter that the command asks for.
        """
        system = next(each for each in self.plan.systems if each.name == batch.system)
        values = {"system": system.name, "trial": str(batch.trial), "out": str(out)}
        for name, value in (self.plan.evaluation.parameters | system.parameters).items():
            values[f"parameters.{name}"] = value if isinstance(value, str) else json.dumps(value)

        def value_of(found: re.Match[str]) -> str:
            if found[1] not in values:
                raise InputError(
                    f"evaluation.command has {found[0]}, and the system {system.name} has no "
                    f"such parameter; give it parameters = {{ {found[1].partition('.')[2]} = ... }}"
                )
            if "\0" in values[found[1]]:
                raise InputError(f"{found[0]} of {system.name} holds a zero byte; remove it")
            return values[found[1]]

        return [_PLACEHOLDER.sub(value_of, word) for word in self.plan.evaluation.command]

    def blockers(self) -> list[str]:
        """Say why the command could not be started, without starting it. May raise InputError."""
        found: list[str] = []
        for system in self.plan.systems:
            found += self._absent_files(self.words(LaunchBatch(system.name, 0), Path(OUTPUTS)))
        if len(self.plan.systems) > 1 and not self._tells_systems_apart():
            found.append(
                "every system would run the very same command; put {system} in "
                "evaluation.command, or {parameters.NAME} for a parameter of the systems"
            )
        return list(dict.fromkeys(found))

    def _tells_systems_apart(self) -> bool:
        own = {f"parameters.{name}" for each in self.plan.systems for name in each.parameters}
        command = self.plan.evaluation.command
        used = {name for word in command for name in _PLACEHOLDER.findall(word)}
        return "system" in used or not own.isdisjoint(used)

    def _absent_files(self, words: list[str]) -> Iterator[str]:
        program = words[0]
        if os.sep in program:
            program = str(self.folder / program)
        if shutil.which(program) is None:
            yield (
                f"the command's program {words[0]!r} is not found, or may not be run; install it, "
                "or give its path. There is no shell, so each argument is a text of its own, and "
                'a variable is set as in ["env", "NAME=value", "program"]'
            )
        for word in words[1:2]:
            is_script = word.endswith(_SCRIPTS) and not word.startswith("-")
            if is_script and not is_file(self.folder / word):
                yield f"the command's {word} is not found; give its path from the campaign file"

    def out_of(self, launch: LaunchStarted) -> Path:
        """Return a launch's ``{out}``. Its start names it, so that a resumed run finds it."""
        name = re.sub(r"[^A-Za-z0-9]+", "-", launch.system)[:60].strip("-")
        position = self.plan.cells.systems.index(launch.system)
        trial = "" if launch.trial is None else f"-trial-{launch.trial}"
        own = f"{position}-{name}{trial}-launch-{launch.launch}-{launch.worker}"
        return self.folder / OUTPUTS / self.plan.campaign_id / own

    def run(self, launch: LaunchStarted, stop: threading.Event) -> tuple[LaunchEnding, int | None]:
        """Run one launch to its end. Return how it ended, and its exit code if it has one.

        Raises:
            OSError: The program cannot be started.
        """
        words = self.words(launch.batch, self.out_of(launch))
        try:
            return "exited", run_command(words, self.folder, self.plan.evaluation.timeout, stop)
        except NoAnswer as error:
            if error.cause == "timed_out":
                return "timed_out", None
            return "interrupted", None


def scripts_of(command: list[str], folder: Path) -> dict[str, Path]:
    """Return the scripts under ``folder`` that a command names, with the modules they import."""
    files: dict[str, Path] = {}
    for word in command:
        # Inspect names one task of a file as "file.py@task".
        path = Path(os.path.normpath(folder / word.partition("@")[0]))
        if path.suffix in _SCRIPTS and path.is_relative_to(folder) and is_file(path):
            own = source_files(path, path.parent).values() if path.suffix == ".py" else [path]
            files |= {each.relative_to(folder).as_posix(): each for each in own}
    return files
