"""The ``evalledger`` command: it reads options, calls the other tools, and prints the result.

Start with ``commands.py``, which lists every command; ``main.py`` runs one. To keep start-up quick,
modules here import heavy libraries inside their commands.
"""
