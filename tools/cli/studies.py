"""The arguments by which several commands name a study, and loading it.

A command gets them all by taking ``named: StudyOptions`` under ``@with_study_options``.
"""

import inspect
import os
import sys
from collections.abc import Callable, Generator
from contextlib import ExitStack, closing, contextmanager, redirect_stdout, suppress
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from ...domain.campaign.plan import Conditions
from ...ledger.errors import InputError
from ...ledger.write.writer import Writer
from ..runners.campaign.study import AnyStudy
from ..usercode.reads import stop_noticing

CampaignArgument = Annotated[
    Path | None, typer.Argument(metavar="FILE", help="By default, campaign.toml.")
]


def _option(flag: str, metavar: str, text: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=text)


@dataclass(frozen=True)
class StudyOptions:
    """A study as the command line names it: a campaign file, or a manifest and its conditions."""

    file: CampaignArgument = None
    manifest: Annotated[
        Path | None, _option("--manifest", "FILE", "An agentinputlab manifest, in place of FILE.")
    ] = None
    config: Annotated[
        Path | None,
        _option("--config", "FILE", "Its config. By default $AILAB_EXTERNAL_ARENA_DRIVER_CONFIG."),
    ] = None
    arenas: Annotated[
        Path | None, _option("--arenas", "FILE", "For a manifest: a TOML file of your own arenas.")
    ] = None
    max_attempts: Annotated[
        int | None, _option("--max-attempts", "N", "For a manifest: tries a cell. By default 3.")
    ] = None
    parity: Annotated[
        str | None, _option("--parity", "HOW", "For a manifest: exact (the default) or measured.")
    ] = None
    approvers: Annotated[
        list[str] | None,
        _option("--approver", "KEY_ID", "For a manifest: count only these approvers. Repeatable."),
    ] = None
    runners: Annotated[
        list[str] | None,
        _option("--runner", "KEY_ID", "For a manifest: count only these runners. Repeatable."),
    ] = None

    def load(self, writer: Writer | None = None) -> AnyStudy:
        """Load the study from its campaign file or its manifest."""
        if self.file and self.manifest:
            raise InputError(f"both {self.file} and --manifest name a study; give one of them")
        path = self.manifest or self.file or Path("campaign.toml")
        if self.manifest or path.suffix.lower() == ".json":
            from ..runners.campaign.files.from_manifest import load_manifest, read_arenas

            arenas = read_arenas(self.arenas) if self.arenas else []
            conditions = Conditions.parse({**self._conditions(), "arenas": arenas}, "the options")
            return load_manifest(path, self.config, conditions, writer=writer)
        if self.config or self.arenas:
            raise InputError("--config and --arenas go with a manifest; add --manifest FILE")
        if given := list(self._conditions()):
            raise InputError(f"that option goes with --manifest; set {given[0]} in {path} instead")
        from ..importers.launch_output import LaunchOutputReader
        from ..runners.campaign.files.from_toml import load_toml

        return load_toml(path, writer, LaunchOutputReader())

    def _conditions(self) -> dict[str, object]:
        # Sorted, so that the order of the options does not make another plan.
        values = {
            "max_attempts": self.max_attempts,
            "parity": self.parity,
            "approvers": sorted(set(self.approvers)) if self.approvers else None,
            "runners": sorted(set(self.runners)) if self.runners else None,
        }
        return {name: value for name, value in values.items() if value is not None}


def with_study_options(command: Callable[..., None]) -> Callable[..., None]:
    """Show typer the fields of ``StudyOptions`` in place of the command's first parameter."""
    shared = inspect.signature(StudyOptions).parameters
    _, *own = inspect.signature(command).parameters.values()

    @wraps(command)
    def expanded(**arguments: Any) -> None:
        command(StudyOptions(**{name: arguments.pop(name) for name in shared}), **arguments)

    parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in (*shared.values(), *own)]
    vars(expanded)["__signature__"] = inspect.Signature(parameters)
    expanded.__annotations__ = {each.name: each.annotation for each in parameters}
    return expanded


@contextmanager
def loaded_study(
    named: StudyOptions | Path | None, writer: Writer | None = None
) -> Generator[AnyStudy]:
    """Load a study. Meanwhile, whatever its code prints goes to standard error."""
    with prints_to_stderr(), ExitStack() as stack:
        stack.callback(stop_noticing)
        study = (named if isinstance(named, StudyOptions) else StudyOptions(named)).load(writer)
        with closing(study.runtime):
            yield study


@contextmanager
def prints_to_stderr() -> Generator[None]:
    """Send all standard output to standard error, so that JSON output stays clean."""
    with ExitStack() as stack:
        # The descriptor too, for the sake of child processes and extension modules.
        with suppress(OSError, ValueError):
            out, error = sys.stdout.fileno(), sys.stderr.fileno()
            sys.stdout.flush()
            saved = os.dup(out)
            stack.callback(os.close, saved)
            stack.callback(os.dup2, saved, out)
            stack.callback(sys.stdout.flush)
            os.dup2(error, out)
        stack.enter_context(redirect_stdout(sys.stderr))
        yield
