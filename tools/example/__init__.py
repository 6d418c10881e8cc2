"""A toy help desk, used by ``evalledger demo`` and ``evalledger init --example``."""
