"""The environment of a process that runs users' code."""

import os
from collections.abc import Container


def without_credentials(keep: Container[str] = ()) -> dict[str, str]:
    """Leave out where the keys are, their passphrase, and what would open the ledger."""
    return {
        name: value
        for name, value in os.environ.items()
        if name in keep or not (name.startswith("EVALLEDGER_") or name == "PGPASSWORD")
    }
