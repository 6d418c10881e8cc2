"""How every command that reads a ledger gets at it: through an audit."""

import os
import sys
from collections.abc import Generator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from ...ledger.anchors.check import AnchorTrust
from ...ledger.audit.audited import Audited
from ...ledger.findings import Verdict, Weight
from ...projections.common.document import finding_lines
from ...projections.report.assurance import verdict_line
from ..operations.home import Home
from ..operations.ledgers import auditing
from ..operations.locations import locate
from .output import progress, show

# Each process holds every state and follows every event, so more would gain little.
_MOST_JOBS = 4


@contextmanager
def audited_ledger(
    ledger: str | None,
    trust: Sequence[str] | None = None,
    *,
    since: Path | None = None,
    anchors: AnchorTrust | None = None,
    until: int | None = None,
    jobs: int | None = None,
    cached: bool = True,
) -> Generator[Audited]:
    """Audit the ledger that a command's options name, and keep it open for reading."""
    with ExitStack() as stack:
        with progress("Auditing") as update:
            audited = stack.enter_context(
                auditing(
                    locate(ledger),
                    Home(),
                    trust=trust or (),
                    since=since,
                    anchors=anchors,
                    until=until,
                    jobs=jobs or min(os.cpu_count() or 1, _MOST_JOBS),
                    cached=cached,
                    progress=update,
                )
            )
        yield audited


def caution(audited: Audited) -> Verdict:
    """Warn on standard error if the audit did not pass, and return its verdict."""
    verdict = audited.verdict()
    if verdict != "passed":
        grave = (Weight.FAILS, Weight.INCONCLUSIVE)
        findings = [each for each in audited.findings if each.rule.weight in grave]
        show([*finding_lines(findings)[:10], verdict_line(verdict, audited.findings)], sys.stderr)
    return verdict
