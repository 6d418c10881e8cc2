"""Corrections, on the ``notices`` stream."""
