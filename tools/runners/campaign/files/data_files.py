"""The ``files`` of a campaign file, whose digests go in its plan."""

import os
from pathlib import Path

from .....ledger.errors import InputError
from ....usercode.file_guard import FileChangeGuard
from ....usercode.sources import is_file


def data_files(
    names: list[str], folder: Path, watch: FileChangeGuard, section: str
) -> dict[str, Path]:
    """Return the files that ``section`` lists, and those inside the folders that it lists."""
    files: dict[str, Path] = {}
    for name in (each.replace("\\", "/").rstrip("/") for each in names):
        if not os.path.isdir(path := folder / name):  # noqa: PTH112
            files[name] = path
        elif folder.resolve().is_relative_to(path.resolve()):
            raise InputError(
                f"{section}.files: {name!r} takes in the campaign's whole folder, where a ledger "
                f"and reports keep changing; list the {section}'s own files and folders"
            )
        else:
            inside = watch.add_tree(path).items()
            files |= {f"{name}/{each}": file for each, file in inside if is_file(file)}
    return files
