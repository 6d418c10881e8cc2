"""Where a ledger is kept: a SQLite file, a PostgreSQL schema, or a read-only archive.

Start with ``source.py``, which defines the interfaces, and then ``sqlite.py``. Only this package
imports ``eventsourcing``.

We use its ``EventStore``, its ``Mapper`` interface and its two datastores. The ``events`` table has
its column names, so its stock readers can page through a ledger, and the stored view extends its
tracking recorder. The insert is ours, since it must check what a decision read and extend the
Merkle tree under one lock.
"""

import os
from importlib import import_module


def load_eventsourcing() -> None:
    """Import the library without letting it import what an environment variable names."""
    named = os.environ.pop("TZINFO_TOPIC", None)
    try:
        import_module("eventsourcing.domain")
    finally:
        if named is not None:
            os.environ["TZINFO_TOPIC"] = named
