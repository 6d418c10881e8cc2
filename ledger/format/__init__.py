"""The bytes of a ledger: leaves, the Merkle tree, seals and attachments.

These are plain functions over bytes, with no storage, clock or network. Start with ``leaf.py``.
"""
