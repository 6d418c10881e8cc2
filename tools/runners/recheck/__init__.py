"""Running a reviewer's copy of a campaign's code on a sample. Nothing here writes to a ledger.

Start with ``sampled_run.py``.
"""
