"""Runs: per-task scores from other harnesses, and the figures that follow from them.

Start with ``events`` for what is recorded and ``aggregate`` for its rules. ``metrics`` recomputes
a figure from the records, and ``assessment`` turns the outcome into findings.
"""
