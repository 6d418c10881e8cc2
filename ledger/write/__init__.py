"""Appending events: decide, sign, judge, and store if nothing that was read has changed.

Start with ``writer.py``.
"""
