"""Receipts: single files that prove some events to a reader who has no ledger.

Start with ``receipt.py``, the file's format; then ``make.py`` and ``verify.py``.
"""
