"""Readers of the result files of other harnesses. None needs its harness installed.

Each module fills a ``Draft`` from ``scores``. Start with ``tau``, the shortest.
"""
