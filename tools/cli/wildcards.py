"""Expanding ``*`` and ``?`` in file names, which the shells of Windows leave to the program."""

import glob
import os
from collections.abc import Sequence
from pathlib import Path


def expand_wildcards(paths: Sequence[Path]) -> list[Path]:
    """Replace each pattern by the files that match it, in order."""
    return [Path(name) for path in paths for name in files_matching(str(path))]


def files_matching(pattern: str) -> list[str]:
    """Return the names of the files that match a pattern, in order.

    A name that exists or matches nothing stays as typed, so that the command can report on it.
    """
    if os.path.lexists(pattern):
        return [pattern]
    # On Windows a bracket is an ordinary part of a name.
    return sorted(glob.glob(pattern.replace("[", "[[]"))) or [pattern]  # noqa: PTH207
