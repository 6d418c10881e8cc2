"""Raises a score in a copy of the demo's ledger, to show the audit catching that."""

import sqlite3
from contextlib import closing
from pathlib import Path

import orjson

from ....ledger.format.encoding import to_base64
from ....ledger.format.leaf import open_envelope
from .campaign import STUDY


def edit_a_copy(ledger: Path, copy: Path) -> int:
    """Set the lowest score among the main campaign's last pairs to 1, and return its index."""
    with closing(sqlite3.connect(ledger)) as source, closing(sqlite3.connect(copy)) as target:
        source.backup(target)
        pairs = "SELECT rowid, state FROM events WHERE topic = 'pair.recorded.v1'"
        query = f"{pairs} AND originator_id LIKE 'cell/{STUDY}-%' ORDER BY rowid DESC LIMIT 50"
        row, leaf = min(target.execute(query), key=lambda found: _success(found[1]))
        payload = open_envelope(leaf)[0]
        body = orjson.loads(payload)
        metrics = body["data"]["pair"]["treatment"]["metrics"]
        metrics["success"] = 1.0 if metrics["success"] < 1 else 0.0
        edited = leaf.replace(to_base64(payload), to_base64(orjson.dumps(body)))
        with target:
            target.execute("DROP TRIGGER events_update")
            target.execute("UPDATE events SET state = ? WHERE rowid = ?", (edited, row))
    return row - 1


def _success(leaf: bytes) -> float:
    return orjson.loads(open_envelope(leaf)[0])["data"]["pair"]["treatment"]["metrics"]["success"]
