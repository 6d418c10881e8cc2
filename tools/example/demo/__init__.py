"""The demo: each protocol on the toy help desk, in one ledger."""
