"""A random sample of a campaign's cells, and what follows from checking it again.

Start with ``sample.py``, then ``conclusion.py``. The code that is run is in ``tools/runners``.
"""
