"""The same few powers over either store, for the tests that both must pass."""

import sqlite3
import time
from contextlib import closing

from support import tamper
from support.workspace import Workspace


class Sqlite:
    number = "rowid"

    def __init__(self, folder):
        self.space = Workspace(folder / "space").init()

    def elsewhere(self, name):
        """A location that is not in use."""
        return str(self.space.folder / f"{name}.db")

    def execute(self, sql):
        with closing(sqlite3.connect(self.space.ledger)) as connection:
            connection.executescript(sql)

    def tamper(self, sql, parameters=()):
        """Run one statement with the triggers out of the way."""
        return tamper.execute(self.space.ledger, sql, parameters)


class Postgres:
    number = "notification_id"

    def __init__(self, folder, server):
        self.server = server
        self.space = Workspace(folder / "space", server.new_url()).init()

    def elsewhere(self, name):
        return self.server.new_url()

    def execute(self, sql):
        self.server.execute(self.space.ledger, sql)

    def tamper(self, sql, parameters=()):
        self.execute("DROP FUNCTION IF EXISTS refuse CASCADE")
        return self.server.execute(self.space.ledger, sql.replace("?", "%s"), parameters)


def roll_back(store, size):
    """Leave what restoring an older backup would."""
    store.tamper(f"DELETE FROM events WHERE {store.number} > ?", (size,))
    store.tamper("DELETE FROM seals WHERE size > ?", (size,))


def edit_body(store, index, edit):
    where = f"WHERE {store.number} = {index + 1}"
    [(leaf,)] = store.tamper(f"SELECT state FROM events {where}")
    store.tamper(f"UPDATE events SET state = ? {where}", (tamper.edited(leaf, edit),))


def eventually(condition):
    deadline = time.monotonic() + 120
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value
