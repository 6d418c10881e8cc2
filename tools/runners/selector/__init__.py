"""Training selectors on a ledger, and reading and writing their files.

Start with ``discovering.py``, which freezes a training table, and then ``training.py``.
``store.py`` is the folder of files that agentinputlab keeps.
"""
