"""Asking witnesses and timestamp authorities to anchor a ledger, and running a witness.

Start with ``anchoring.py``. It reads whom to ask from ``settings.py``, and asks them through
``clients.py``.
"""
