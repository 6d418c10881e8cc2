"""The records and digests of the arena protocol, as agentinputlab defines them.

Start with ``manifest.py`` and ``config.py``, which describe a study. ``plan.py`` expands it into
cells, and ``cell.py`` checks what happens in each.
"""
