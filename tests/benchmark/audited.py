"""Audits and commands that must pass, since a figure for a failed one would mean nothing."""

import os
import subprocess
import sys
from collections.abc import Callable, Generator, Sequence
from contextlib import closing, contextmanager

from evalledger.ledger.audit.audited import Audited
from evalledger.ledger.errors import EvidenceError
from evalledger.ledger.findings import Finding
from evalledger.ledger.format.seal import Seal
from evalledger.tools.operations.ledgers import auditing
from evalledger.tools.operations.locations import open_source

from .setting import Ledger

COMMAND = [sys.executable, "-P", "-m", "evalledger.tools.cli.main"]


def audit_output(
    ledger: Ledger,
    output: Callable[[Audited], str] = Audited.verdict,
    *,
    jobs: int = 1,
    cached: bool = True,
) -> str:
    with passed(ledger, jobs=jobs, cached=cached) as audited:
        return output(audited)


@contextmanager
def passed(ledger: Ledger, *, jobs: int = 1, cached: bool) -> Generator[Audited]:
    with auditing(ledger.location, ledger.home, jobs=jobs, cached=cached) as audited:
        if audited.verdict() != "passed":
            raise _stale(ledger, audited.findings)
        yield audited


def run_command(ledger: Ledger, *arguments: str, wrapper: Sequence[str] = ()) -> str:
    """Run ``evalledger`` on a ledger as a new process, and return what it printed."""
    place = {"EVALLEDGER_HOME": str(ledger.home.folder), "EVALLEDGER_LEDGER": ledger.location}
    command = [*wrapper, *COMMAND, *arguments]
    done = subprocess.run(command, env=os.environ | place, capture_output=True, text=True)
    if done.returncode:
        print(done.stdout, done.stderr, file=sys.stderr)
        raise _stale(ledger)
    return done.stdout


def sealed_size(ledger: Ledger) -> int:
    with closing(open_source(ledger.location)) as source:
        return Seal.parse(source.seals()[-1]).size


def _stale(ledger: Ledger, findings: Sequence[Finding] = ()) -> EvidenceError:
    message = f"{ledger.location} did not pass its audit; delete its folder to have it built again"
    return EvidenceError(message, findings)
