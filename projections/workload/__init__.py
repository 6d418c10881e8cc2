"""The report of an optimiser's search.

Start with ``report.py``.
"""
