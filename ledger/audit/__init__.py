"""Verifying a whole ledger and replaying every rule on it.

Start with ``run.py``. Its result, in ``audited.py``, is the only way to verified events.

Events are checked in pages of 256, which several processes can share (``workers.py``). A page that
changes keys, issues an excerpt or closes a large campaign is checked in order. The Merkle tree and
the states that were not used lately are kept on disk, and ``stored_view.py`` keeps them between
commands.
"""
