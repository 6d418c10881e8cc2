"""A reviewer's requirements, and what a piece of evidence shows of each.

Start at ``apply.py``. ``evidence.py`` turns a receipt, an excerpt or a ledger into the work that it
shows, and each kind of work answers the questions of ``work.py``.
"""
