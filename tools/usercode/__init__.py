"""Loading, digesting and supervising the code that users write. Nothing here opens a ledger or key.

``arena.py`` has the class that users extend. ``loading.py`` finds their code, and ``sources.py``
digests it. ``process.py`` runs it in a child process, which speaks through ``lines.py``.
"""
