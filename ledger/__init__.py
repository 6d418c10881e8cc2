"""A signed, sealed event log that knows nothing of evaluation.

Each folder imports only those after it: ``receipts``, ``audit``, ``anchors``, ``write``, ``store``,
``rules``, ``format``. Start with ``rules/judge.py``, which decides about every event.
"""
