"""Noticing when a file that a plan was made from changes during a run."""

import os
from collections.abc import Callable, Sequence
from hashlib import file_digest, sha256
from pathlib import Path

from ...ledger.errors import InputError, RefusedError

# What changes inside a folder merely because it is used.
_UNBOUND_NAMES = frozenset({".git", "__pycache__", ".DS_Store"})


class FileChangeGuard:
    """The files that a plan was made from. A run stops if one changes."""

    def __init__(self, paths: Sequence[Path] = ()) -> None:
        self._seen = {path: (stamp_of(path), _digest(path)) for path in paths}
        self.further_check: Callable[[], None] | None = None
        """Called with each check, for the files that are noticed only as they are read."""

    def add(self, path: Path) -> str | None:
        """Watch a file, or a folder's list of names. Return its digest, if it can be read."""
        if path not in self._seen:
            self._seen[path] = (stamp_of(path), _digest(path))
        return self._seen[path][1]

    def add_tree(self, root: Path) -> dict[str, Path]:
        """Watch the folders under ``root``, through links, and return their files by name.

        Raises:
            InputError: A folder cannot be listed, or a link leads in a circle.
        """
        files: dict[str, Path] = {}
        waiting: list[tuple[Path, tuple[Path, ...]]] = [(root, ())]
        while waiting:
            folder, above = waiting.pop()
            name = folder.relative_to(root)
            if (real := folder.resolve()) in above:
                raise InputError(f"the link {name} leads in a circle; remove it")
            if self.add(folder) is None:
                raise InputError(f"cannot list {name}; check its permissions")
            for path in (each for each in folder.iterdir() if each.name not in _UNBOUND_NAMES):
                if os.path.isdir(path):  # noqa: PTH112
                    waiting.append((path, (*above, real)))
                else:
                    files[path.relative_to(root).as_posix()] = path
        return files

    def digests(self) -> dict[str, str | None]:
        """Return each watched path's digest, as it was when the watching began."""
        return {str(path.absolute()): digest for path, (_, digest) in self._seen.items()}

    def changed(self) -> list[Path]:
        """Return the paths whose content differs now."""
        changed: list[Path] = []
        for path, (stamp, digest) in list(self._seen.items()):
            if (now := stamp_of(path)) != stamp:
                if _digest(path) == digest:
                    self._seen[path] = (now, digest)
                else:
                    changed.append(path)
        return changed

    def require_unchanged(self) -> None:
        """Raise RefusedError if a file's content is no longer what the plan was made from."""
        if changed := self.changed():
            # This may be signed as an abort's message, so it gives no whole path.
            raise RefusedError(
                f"{changed[0].name} changed during the run, so the run was stopped. "
                "Put it back, or run the same command again to see what that means"
            )
        if self.further_check is not None:
            self.further_check()


def stamp_of(path: Path) -> tuple[int, ...]:
    """Return numbers that change whenever a file does. Empty if it is not there."""
    try:
        status = path.stat()
    except OSError:
        return ()
    return (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def _digest(path: Path) -> str | None:
    try:
        if path.is_dir():
            names = sorted({each.name for each in path.iterdir()} - _UNBOUND_NAMES)
            return sha256(ascii(names).encode()).hexdigest()
        if not path.is_file():
            return None  # Reading a pipe here would leave nothing for whoever parses it.
        with path.open("rb") as file:
            return file_digest(file, sha256).hexdigest()
    except OSError:
        return None
