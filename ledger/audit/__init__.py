"""Verifying a whole ledger and replaying every rule on it.

Start with ``run.py``. Its result, in ``audited.py``, is the only way to verified events.
"""
