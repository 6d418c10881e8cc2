"""Writing a file or a folder whole or not at all."""

import os
import re
import secrets
import shutil
from collections.abc import Generator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from ..errors import InputError, StorageError
from .leftovers import clear_leftovers, in_progress, lock_of

_NAME_LENGTH = 100


@contextmanager
def staged(destination: Path, *, replace: bool = True) -> Generator[Path]:
    """Yield an unused path beside ``destination``, and move it there if all goes well.

    Whatever killed processes left half-written in that folder is removed first.

    Raises:
        InputError: The destination exists, and ``replace`` is false.
        StorageError: It could not be written; nothing is left behind.
    """
    with ExitStack() as lock, _staged(destination, replace=replace) as staging:
        clear_leftovers(staging.parent, destination.name[:_NAME_LENGTH])
        lock.enter_context(in_progress(staging))
        yield staging
        # Where machines do not share locks, another could have taken this for a leftover.
        if not lock_of(staging).exists():
            raise StorageError(f"another program removed part of {destination}; try again")


@contextmanager
def _staged(destination: Path, *, replace: bool) -> Generator[Path]:
    if re.match(r"postgres[a-z0-9+]*:/", destination.as_posix(), re.IGNORECASE):
        # Otherwise folders would be made, and named after the password.
        raise InputError("a file is needed here, not a database's URL; see: evalledger copy --help")
    destination = Path(os.path.abspath(destination))  # noqa: PTH100
    name = destination.name[:_NAME_LENGTH]
    staging = destination.parent / f".{name}.{secrets.token_hex(4)}.partial"
    try:
        destination.parent.mkdir(parents=True, exist_ok=True)
        yield staging
        if staging.is_file():
            _sync(staging, os.O_RDWR)
        if replace or staging.is_dir():
            staging.replace(destination)
        else:
            _place_new(staging, destination)
        with suppress(OSError):  # Not every system can sync a folder.
            _sync(destination.parent, os.O_RDONLY)
    except OSError as error:
        raise StorageError(
            f"cannot write {destination}: {error.strerror or error}. "
            "Check the path, its permissions and the free space, then try again"
        ) from None
    finally:
        shutil.rmtree(staging, ignore_errors=True)
        with suppress(OSError):
            staging.unlink()


def write_file(path: Path, data: bytes, *, mode: int = 0o666, replace: bool = True) -> None:
    """Write ``data`` durably; errors are those of :func:`staged`."""
    with (
        _staged(path, replace=replace) as staging,
        open(staging, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file,
    ):
        file.write(data)


def write_output(path: Path, data: bytes) -> None:
    """Write a file that the user named, but never over a database, an archive or a private key."""
    with suppress(OSError):
        if path.is_file() and _is_precious(path):
            raise InputError(f"that would overwrite {path}, a ledger or a key; choose another name")
    write_file(path, data)


def _is_precious(path: Path) -> bool:
    from .sqlite_reader import MAGIC, first_bytes

    start = first_bytes(path, 40)
    return start.startswith((MAGIC, b"PK\x03\x04")) or b"PRIVATE KEY" in start


def read_file(path: Path, limit: int) -> bytes:
    """Read a file of at most ``limit`` bytes, or raise InputError."""
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}; check the path") from None
    if len(data) > limit:
        raise InputError(f"{path} is larger than the limit of {limit:,} bytes")
    return data


def _place_new(staging: Path, destination: Path) -> None:
    try:
        # Unlike a rename, a link fails if someone else got there first.
        os.link(staging, destination)
    except OSError:
        if destination.exists():
            raise InputError(f"{destination} exists already; choose another name") from None
        staging.replace(destination)


def _sync(path: Path, flags: int) -> None:
    descriptor = os.open(path, flags)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
