"""Clearing what a killed export or copy left behind, since it may hold users' text.

Work in progress is named ``.<destination>.<random>.partial``. Its process holds a lock on a file
of that name plus ``.lock``, which the system frees however the process ends.
"""

import re
import shutil
import time
from collections.abc import Generator
from contextlib import contextmanager, suppress
from pathlib import Path

# SQLite adds the other endings. The lock comes first; see `staged`.
_ENDINGS = (".lock", "", "-wal", "-shm", "-lock", "-journal")
_PARTIAL = re.compile(rf"(\.(.+)\.[0-9a-f]{{8}}\.partial)({'|'.join(map(re.escape, _ENDINGS))})")
_UNLOCKED_SECONDS = 3600


def lock_of(partial: Path) -> Path:
    """Return the file whose lock shows that ``partial`` is still being written."""
    return Path(f"{partial}.lock")


@contextmanager
def in_progress(partial: Path) -> Generator[None]:
    """Keep others from clearing ``partial`` until the block ends."""
    from filelock import FileLock

    lock = FileLock(lock_of(partial), thread_local=False)
    try:
        with suppress(NotImplementedError):  # This file system has no locks.
            lock.acquire()
        lock_of(partial).touch()
        yield
    finally:
        lock.release()
        _remove(lock_of(partial))


def clear_leftovers(folder: Path, destination_name: str | None = None) -> None:
    """Remove the partial files in ``folder`` that nobody is writing. This never fails.

    Version 0.1.0 and small writes take no lock. Their files are removed after an hour, or at once
    if they were meant for ``destination_name``.
    """
    try:
        matches = [_PARTIAL.fullmatch(path.name) for path in folder.iterdir()]
    except OSError:
        return
    for name, destination in {(match[1], match[2]) for match in matches if match}:
        paths = [folder / f"{name}{ending}" for ending in _ENDINGS]
        with suppress(OSError, NotImplementedError):
            if lock_of(folder / name).exists():
                abandoned = _is_free(lock_of(folder / name))
            else:
                abandoned = destination == destination_name or _are_old(paths)
            if abandoned:
                for path in paths:
                    _remove(path)


def _is_free(path: Path) -> bool:
    from filelock import FileLock, Timeout

    try:
        with FileLock(path, timeout=0):
            return True
    except Timeout:
        return False


def _are_old(paths: list[Path]) -> bool:
    ages = (time.time() - path.stat().st_mtime for path in paths if path.exists())
    return all(age > _UNLOCKED_SECONDS for age in ages)


def _remove(path: Path) -> None:
    shutil.rmtree(path, ignore_errors=True)
    with suppress(OSError):
        path.unlink()
