"""Readers that only say where a harness keeps its rows, and what it states of them.

``formats`` lists them, and ``scores.listing`` makes a run of what they yield.
"""
