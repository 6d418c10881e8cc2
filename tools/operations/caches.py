"""The user's cache of audits and views, keyed to this user and to the code that is running."""

import hmac
import os
import secrets
import sys
from functools import cache
from hashlib import sha256
from pathlib import Path

import nacl
import orjson
import pydantic

from ... import domain, ledger, projections
from ...ledger.errors import StorageError
from ...ledger.store.cache import Cache, CacheUnusable
from ...ledger.store.files import read_file, write_file
from ...ledger.store.postgres_url import is_url
from .home import Home

_SECRET_SIZE = 32


def cache_for(home: Home, location: str) -> Cache | None:
    """Return the cache, unless it or its secret would lie inside the evidence."""
    evidence = Path(os.path.realpath(os.path.expanduser(location)))  # noqa: PTH111
    if any(each.resolve().is_relative_to(evidence) for each in (home.cache, home.folder)):
        return None
    place = location if is_url(location) else str(evidence)
    return Cache(home.cache, lambda: hmac.digest(_secret(home), code_version(), "sha256"), place)


def clear_cache(home: Home, fingerprint: str) -> None:
    """Delete what is kept of a ledger or its archives, half-written files included."""
    try:
        for path in home.cache.glob(f"*{fingerprint}.*"):
            path.unlink(missing_ok=True)
    except OSError as error:
        raise StorageError(
            f"cannot delete {error.filename}: {error.strerror}. Check its permissions"
        ) from None


def _secret(home: Home) -> bytes:
    path = home.folder / "cache.secret"
    if not path.exists() or path.stat().st_size != _SECRET_SIZE:
        write_file(path, secrets.token_bytes(_SECRET_SIZE), mode=0o600)
    return read_file(path, _SECRET_SIZE)


@cache
def code_version() -> bytes:
    """Digest the source of every rule and view, and the versions of what they run on."""
    versions = (sys.version, pydantic.VERSION, orjson.__version__, nacl.__version__)
    state = sha256(repr(versions).encode())
    for package in (ledger, domain, projections):
        paths = sorted(Path(package.__path__[0]).rglob("*.py"))
        if not paths:
            raise CacheUnusable("the source is not at hand, so its version cannot be told")
        for path in paths:
            state.update(sha256(path.read_bytes()).digest())
    return state.digest()
