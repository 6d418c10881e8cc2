"""Reports on one subject or on a whole ledger, put together from each protocol's figures.

Start with ``build.py``. ``kinds.py`` lists the protocols.
"""
