"""Editing a ledger's file as its owner could, without any key."""

import json
import sqlite3
from base64 import b64decode, b64encode
from contextlib import closing


def execute(path, sql, parameters=()):
    """Run one statement with the triggers out of the way."""
    with closing(sqlite3.connect(path)) as connection, connection:
        triggers = connection.execute("SELECT name FROM sqlite_master WHERE type = 'trigger'")
        for (name,) in triggers.fetchall():
            connection.execute(f"DROP TRIGGER {name}")
        return connection.execute(sql, parameters).fetchall()


def edited(leaf, edit):
    old = json.loads(leaf)["payload"].encode()
    body = json.loads(b64decode(old))
    edit(body)
    return leaf.replace(old, b64encode(json.dumps(body).encode()))


def edit_body(path, index, edit):
    [(leaf,)] = execute(path, "SELECT state FROM events WHERE rowid = ?", (index + 1,))
    execute(path, "UPDATE events SET state = ? WHERE rowid = ?", (edited(leaf, edit), index + 1))
