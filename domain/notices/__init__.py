"""Corrections to what is recorded, on the ``notices`` stream.

A signed event is never edited, so a correction is a later event. Start with ``retractions.py``.
"""
