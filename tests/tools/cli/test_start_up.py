"""A command imports only what its input needs."""

import subprocess
import sys

from evalledger.domain.catalog import CATALOG
from evalledger.domain.receipt_catalog import ReceiptCatalog

OTHER_PROTOCOLS = ("exploration", "run", "selector", "workload")


def test_a_receipts_table_of_types_is_the_whole_catalog():
    table = ReceiptCatalog()
    for aggregate in CATALOG.aggregates:
        for fact in aggregate.facts:
            assert table.find(fact.TYPE, fact.SCHEMA) == (aggregate, fact)
            assert table.find(fact.TYPE, 99) is None
    assert table.find("run.invented", 1) is None


def test_verifying_a_receipt_of_keys_imports_no_other_protocol_and_no_store(space):
    space.ok("receipt", "1", "-o", "one.json")
    script = (
        "import sys; from evalledger.tools.cli.main import run; "
        "code = run(['verify', 'one.json']); print(*sys.modules); sys.exit(code)"
    )
    with space.entered():
        done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    imported = set(done.stdout.splitlines()[-1].split())
    assert "evalledger.ledger.receipts.verify" in imported
    unwanted = {f"evalledger.domain.{each}" for each in OTHER_PROTOCOLS}
    unwanted |= {"evalledger.ledger.audit.audited", "evalledger.projections.common.pictures"}
    assert not imported & {*unwanted, "sqlite3", "numpy", "jinja2", "evalledger.ledger.write"}
    assert "evalledger.ledger.store.archive" not in imported
