"""Writing a site as a folder of files, whole or not at all."""

import json
import secrets
import shutil
from collections.abc import Generator
from contextlib import contextmanager, suppress
from pathlib import Path

from ....ledger.errors import InputError
from ....ledger.store.files import staged
from ....projections.site.site import Site

MANIFEST = "evalledger-site.json"
"""Lists the files of a site, so that a later one replaces those and nothing else."""


def require_replaceable(folder: Path) -> None:
    """Raise InputError unless the folder is absent, empty, or holds only a site that we wrote."""
    if not folder.exists():
        return
    if not folder.is_dir():
        raise InputError(f"{folder} is a file, and a site is a folder; choose another name")
    if Path.cwd().is_relative_to(folder.resolve()):
        raise InputError(f"{folder} is the folder that you are in; name a new one, such as site")
    ours: set[str] = set()
    with suppress(OSError, ValueError, TypeError, KeyError):
        ours = {MANIFEST, *json.loads((folder / MANIFEST).read_bytes())["files"]}
    for path in folder.rglob("*"):
        name = path.relative_to(folder).as_posix()
        if name not in ours and (path.is_symlink() or not path.is_dir()):
            raise InputError(
                f"{folder} holds {name}, which is no part of a site that evalledger wrote. "
                "Nothing was changed; move that away, or choose another folder"
            )


@contextmanager
def new_site_folder(folder: Path) -> Generator[Path]:
    """Yield an empty folder, which takes the place of ``folder`` if all goes well.

    Raises:
        InputError: ``folder`` holds something other than a site.
        StorageError: It could not be written; what was there before is as it was.
    """
    require_replaceable(folder)
    folder = folder.resolve()
    earlier = folder.with_name(f".{folder.name[:100]}.{secrets.token_hex(4)}.earlier")
    try:
        with staged(folder) as staging:
            staging.mkdir()
            yield staging
            files = (path for path in staging.rglob("*") if path.is_file())
            names = sorted(path.relative_to(staging).as_posix() for path in files)
            (staging / MANIFEST).write_text(json.dumps({"files": names}, indent=0), "utf-8")
            # One folder cannot be renamed over another, so the earlier site steps aside first.
            if folder.exists():
                require_replaceable(folder)
                folder.rename(earlier)
    finally:
        if earlier.exists() and not folder.exists():
            earlier.rename(folder)
        shutil.rmtree(earlier, ignore_errors=True)


def write_pages(site: Site, folder: Path) -> int:
    """Write every file of a site into a folder, and return the number of pages."""
    pages = 0
    for name, text in site.files():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
        pages += name.endswith(".html")
    return pages
