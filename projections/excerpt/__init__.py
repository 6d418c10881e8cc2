"""What an excerpt of one subject must show, and what its owner says of the rest.

Start with ``selection.py``. The export and the audit of a whole ledger both use these functions,
so the audit recomputes exactly what an honest export signs.
"""
