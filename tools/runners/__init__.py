"""Running each protocol and recording it: campaigns, selectors, explorations and workloads.

Start with ``campaign/runner.py``.
"""
