"""Loading, digesting and supervising the code that users write.

Nothing here opens a ledger or a key. Start with ``arena.py``, the class that users extend.
"""
