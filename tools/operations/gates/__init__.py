"""Answering a gate's request for approval, at the ledger or from another machine.

Start with ``answers.py``. ``remote.py`` serves an approver who has only a request file.
"""
