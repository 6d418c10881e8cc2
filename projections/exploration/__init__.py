"""The report of an exploration.

Start with ``report.py``.
"""
