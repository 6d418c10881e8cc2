"""A zip of results, unpacked for as long as it is being checked."""

import zipfile
import zlib
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from ...ledger.errors import InputError
from .limits import open_zip, require_bounded
from .source import Source

_MOST_MEMBERS = 100_000


@contextmanager
def unpacked(source: Source) -> Generator[Path]:
    """Unpack a zip into a temporary folder of the same name.

    Raises:
        InputError: It is damaged, encrypted, or past the limits.
    """
    with TemporaryDirectory() as temporary:
        folder = Path(temporary).resolve() / source.path.name
        folder.mkdir()
        with source.open() as stream:
            try:
                _extract(source, open_zip(stream, str(source)), folder)
            except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError):
                raise InputError(
                    f"{source}: this zip file is damaged or encrypted; "
                    "unpack it yourself, and name the folder"
                ) from None
        yield folder


def _extract(source: Source, archive: zipfile.ZipFile, folder: Path) -> None:
    members = [each for each in archive.infolist() if not each.filename.startswith("__MACOSX/")]
    require_bounded(str(source), source.size, sum(each.file_size for each in members))
    if len(members) > _MOST_MEMBERS:
        raise InputError(f"{source}: holds over {_MOST_MEMBERS:,} files; unpack it yourself")
    if len({PurePosixPath(each.filename) for each in members}) < len(members):
        raise InputError(f"{source}: holds two files of one name; pack it again")
    if any(
        each.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for each in members
    ):
        raise InputError(f"{source}: is not packed with deflate; unpack it, and name the folder")
    # The library keeps every member inside the folder, and makes no links.
    archive.extractall(folder, members)
    # Members that are packed again count with their own content.
    size = 0
    for path in filter(Path.is_file, folder.rglob("*")):
        size += Source(path).size
        require_bounded(str(source), source.size, size)
