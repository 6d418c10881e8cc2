"""Watching the processes and attempts of a run from outside."""

import subprocess
import time

from evalledger.projections.common.cells import cell_records


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, "it never came to pass"
        time.sleep(0.05)


def noted(space):
    """Return the ids of the processes that left a file named ``pid-<id>``."""
    return [int(path.name[4:]) for path in space.folder.glob("pid-*")]


def is_gone(pid):
    try:
        with open(f"/proc/{pid}/stat") as file:  # noqa: PTH123
            return file.read().rpartition(")")[2].split()[0] == "Z"
    except OSError:
        return subprocess.run(["/bin/sh", "-c", f"kill -0 {pid} 2>&-"]).returncode != 0


def all_gone(space):
    assert noted(space)
    until(lambda: all(map(is_gone, noted(space))))


def aborts(space):
    """Return each recorded abort of the ledger's one campaign."""
    (campaign,) = space.ok("list")
    with space.auditing() as audited:
        assert audited.intact
        records = cell_records(audited, campaign["id"])
        return [abort for record in records for _, abort in record.aborts]
