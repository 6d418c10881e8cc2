"""The arguments by which several commands name a study, and loading it."""

import os
import sys
from collections.abc import Generator
from contextlib import ExitStack, closing, contextmanager, redirect_stdout, suppress
from pathlib import Path
from typing import Annotated

import typer

from ..campaign.study import Study

CampaignArgument = Annotated[
    Path | None, typer.Argument(metavar="FILE", help="By default, campaign.toml.")
]


@contextmanager
def loaded_study(file: Path | None) -> Generator[Study]:
    """Load a study. Meanwhile, whatever its code prints goes to standard error."""
    from ..campaign.from_toml import load_toml

    with prints_to_stderr():
        study = load_toml(file or Path("campaign.toml"))
        with closing(study.runtime):
            yield study


@contextmanager
def prints_to_stderr() -> Generator[None]:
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
