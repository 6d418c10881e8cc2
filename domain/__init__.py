"""Events and rules, one subpackage for each protocol. Nothing here does I/O.

Start with ``catalog.py``, which lists every protocol. ``notices`` is the smallest one to read.
"""
