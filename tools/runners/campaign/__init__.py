"""Running campaigns: preflight, cells and the close. Start with ``runner.py``.

``files`` reads what the user wrote, ``arenas`` and ``locked`` run their code, and ``parallel``
spreads that over processes.
"""
