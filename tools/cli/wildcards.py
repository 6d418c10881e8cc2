"""Expanding ``*`` and ``?`` in file names, which the shells of Windows leave to the program."""

import glob
import os
from collections.abc import Sequence
from pathlib import Path


def expand_wildcards(paths: Sequence[Path]) -> list[Path]:
    """Replace each pattern by the files that match it, in order.

    A name that exists or matches nothing stays as typed, so that the command can report on it.
    """
    expanded: list[Path] = []
    for path in paths:
        matches: list[str] = []
        if not os.path.lexists(path):
            # On Windows a bracket is an ordinary part of a name.
            matches = glob.glob(str(path).replace("[", "[[]"))  # noqa: PTH207
        expanded += sorted(map(Path, matches)) or [path]
    return expanded
