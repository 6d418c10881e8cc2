"""What a person does to a ledger: open it, manage its keys, copy, export, erase and anchor it.

Start with ``ledgers.py``, which wires a store, the catalog and the user's keys together.
"""
