"""An audit pauses the garbage collector, which belongs to the program that calls it."""

import gc

import pytest

from evalledger.tools.operations.home import Home
from evalledger.tools.operations.ledgers import auditing, create_ledger


@pytest.mark.parametrize("enabled", [True, False])
def test_an_audit_leaves_the_collector_as_it_was(tmp_path, enabled):
    location, home = str(tmp_path / "ledger.db"), Home(tmp_path / "home")
    create_ledger(location, home)
    try:
        if not enabled:
            gc.disable()
        with auditing(location, home) as audited:
            assert (audited.verdict(), gc.isenabled()) == ("passed", enabled)
    finally:
        gc.enable()
