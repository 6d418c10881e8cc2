"""Reaching into a ledger's stored view, and making tiny ledgers fill many of its pages."""

import sqlite3
from contextlib import closing

from evalledger.ledger.audit import paging, stream_states


def change_view(space, statement):
    """Run SQL on the one stored view in a workspace's cache, and return the rows."""
    [path] = space.home.cache.glob("*.view")
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(statement).fetchall()


def small_pages(monkeypatch):
    """Keep so little in memory that nearly everything is read back from a page."""
    monkeypatch.setattr(paging, "ITEMS_PER_PAGE", 4)
    monkeypatch.setattr(paging, "_PAGES_IN_MEMORY", 2)
    monkeypatch.setattr(paging, "_BYTES_BEFORE_A_FILE", 100)
    monkeypatch.setattr(stream_states, "STREAMS_IN_MEMORY", 2)
