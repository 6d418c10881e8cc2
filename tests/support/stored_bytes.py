"""What a folder's files hold once they are unpacked, and what in that must not be published."""

import gzip
import io
import json
import re
import sqlite3
import zipfile
from base64 import b64decode
from contextlib import closing

import zstandard

from evalledger.ledger.format.attachments import SALT_SIZE

RECORDING_HOST = "recording-host.example"
"""What the machine is called while a release is recorded, so that a test can search for it."""

_PRIVATE = {
    # The second is how an Ed25519 key begins in PKCS #8 and base64.
    "a private key": rb"PRIVATE[ +]KEY|MC4CAQAwBQYDK2VwBCIE|openssh-key-v1",
    "a local path": rb"/(?<![\w+]/)(?:tmp|home|root|work|Users|var|usr|opt|mnt|dev/shm)/",
    "a host's name": re.escape(RECORDING_HOST.encode()) + rb"|localhost|127\.0\.0\.1",
}
_ENCODED = re.compile(rb"\\x([0-9a-f]+)'|\"([A-Za-z0-9+/]{24,}={0,2})\"")
_LINE = re.compile(rb'[^"\\\n\x00]{40,}')


def unpacked(folder):
    """Map all that a folder holds, at every depth of packing, to where it was first found."""
    found = {}
    waiting = [(str(each.relative_to(folder)), each.read_bytes()) for each in _files(folder)]
    while waiting:
        place, content = waiting.pop()
        if content not in found:
            found[content] = place
            waiting += ((place + inner, part) for inner, part in _parts(content))
    return found


def private_things(contents, words=()):
    """Say where ``contents`` have a key, a path or a host's name, or text with one of ``words``."""
    found = {
        f"{place} holds {what}"
        for what, pattern in _PRIVATE.items()
        for search in [re.compile(pattern).search]
        for content, place in contents.items()
        if search(content)
    }
    for word in words:
        # A short name occurs in any random bytes, so it counts only between marks of plain text.
        search = re.compile(rb"[ -~]{7}[ \"'@=(]%s[ \"'.:/)]" % re.escape(word.encode())).search
        found |= {f"{place} holds {word}" for content, place in contents.items() if search(content)}
    return sorted(found)


def texts(contents):
    """Return what would show a copy: whole files, and the sentences in lines and JSON strings.

    Digests and the names of formats have no spaces, and so do not count as sentences.
    """
    found = set()
    for content in contents:
        lines = (each.strip() for each in _LINE.findall(content))
        found |= {each for each in lines if len(each) >= 40 and each.count(b" ") >= 4}
        if len(content) >= 100:
            found |= {_in_one_layout(content), _in_one_layout(content[SALT_SIZE:])}
    return found


def _in_one_layout(content):
    try:
        return json.dumps(json.loads(content), sort_keys=True).encode()
    except (ValueError, RecursionError):
        return content


def _files(folder):
    return sorted(each for each in folder.rglob("*") if each.is_file())


def _parts(content):
    """Yield what is packed directly in these bytes, each with an addition to its place."""
    for start in (content, content[SALT_SIZE:]):
        if start.startswith(b"\x1f\x8b\x08"):
            yield "", gzip.decompress(start)
        elif start.startswith(b"\x28\xb5\x2f\xfd"):
            yield "", zstandard.ZstdDecompressor().decompressobj().decompress(start)
    if content.startswith(b"PK\x03\x04"):
        with zipfile.ZipFile(io.BytesIO(content)) as packed:
            yield from ((f":{name}", packed.read(name)) for name in packed.namelist())
    elif content.startswith(b"SQLite format 3\x00"):
        yield from _blobs(content)
    else:
        # A dump has bytes in hexadecimal. Events, receipts and reviews have them in base64.
        for in_hex, in_base64 in _ENCODED.findall(content):
            if in_hex and len(in_hex) % 2 == 0:
                yield "", bytes.fromhex(in_hex.decode())
            elif len(in_base64) % 4 == 0:
                yield "", b64decode(in_base64)


def _blobs(database):
    with closing(sqlite3.connect(":memory:")) as connection:
        # A database in memory cannot have a write-ahead log, which these two bytes ask for.
        connection.deserialize(database[:18] + b"\x01\x01" + database[20:])
        tables = connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
        for (table,) in tables.fetchall():
            for row in connection.execute(f"SELECT * FROM {table}"):
                yield from ((f":{table}", value) for value in row if isinstance(value, bytes))
