"""Reports on runs of other harnesses, and comparisons between them.

Start with ``report.py``.
"""
