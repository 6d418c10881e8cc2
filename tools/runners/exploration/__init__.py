"""Running an exploration: its host, its four roles and the broker of its tools.

Start with ``api.py``, then ``host.py``, which starts each step. ``role.py`` is the other side: it
runs a user's handler under ``supervisor.py``, and signs the outcome.
"""
