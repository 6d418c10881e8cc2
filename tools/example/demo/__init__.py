"""The demo: each protocol on the toy help desk, in one ledger.

Start with ``steps.py``, which lists the steps in order.
"""
